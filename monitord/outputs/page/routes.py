"""The status page's addresses. With `format=json`, each gives the same content as JSON."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

import msgspec
from aiohttp import web

from monitord.outputs.charts.panels import Plot
from monitord.outputs.page import content
from monitord.outputs.page.content import NotFound, Query, Scene

_TEMPLATES = {"/": "overview", "/monitor": "monitor", "/incident": "incident", "/incidents": "incidents"}
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_REFRESH_S = 3, 30  # the least and the most; between them, three intervals


def routes(scene: Callable[[], Scene]) -> list[web.RouteDef]:
    turn = asyncio.Lock()

    async def serve(page: str, request: web.Request) -> web.Response:
        async with turn:  # one page for each turn of the loop, so that a crowd of visitors delays no tick
            await asyncio.sleep(0)
            return respond(scene(), page, request.query)

    return [web.get(path, partial(serve, page)) for path, page in _TEMPLATES.items()]


def respond(scene: Scene, page: str, given: Mapping[str, str]) -> web.Response:
    span = given.get("range", "")
    query = Query(_number(given.get("page")), given.get("find", "").strip())
    query = query._replace(range=span) if span in content.RANGES_S else query
    try:
        status, values = 200, {"time": scene.view.time} | _content(scene, page, given, query)
    except NotFound as error:
        status, values, page = 404, {"error": str(error)}, "missing"
    if given.get("format") == "json":
        body = msgspec.json.encode(values, enc_hook=_plain)
        return web.Response(status=status, body=body, content_type="application/json", headers=_HEADERS)

    from monitord.outputs.charts import html  # a daemon that nobody looks at never loads Jinja

    body = html.render(
        f"{page}.html",
        **values,
        now=scene.now,
        query=query,
        ranges=content.RANGES_S,
        here=partial(html.link, "./" if page == "overview" else page, **_kept(given)),
        refresh_s=min(max(round(3 * scene.interval_s), _REFRESH_S[0]), _REFRESH_S[1]),
    )
    headers = _HEADERS | {"Content-Security-Policy": f"{html.POLICY}; frame-ancestors 'none'"}
    return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers=headers)


def _content(scene: Scene, page: str, given: Mapping[str, str], query: Query) -> dict[str, object]:
    if page == "monitor":
        return content.monitor_page(scene, given.get("name", ""), given.get("group"), query)
    if page == "incident":
        return content.incident_page(scene, _number(given.get("id")))
    if page == "incidents":
        return content.incident_list(scene, given.get("name"), given.get("group"), query)
    return content.overview(scene, query)


def _kept(given: Mapping[str, str]) -> dict[str, str]:
    return {name: given[name] for name in ("name", "group", "id", "range", "find", "page") if name in given}


def _number(text: str | None) -> int:
    try:
        return int(text or "")
    except ValueError:
        return 0


def _plain(value: object) -> object:
    return value.numbers() if isinstance(value, Plot) else str(value)
