"""The status page and the report in Chromium."""

import json

import pytest

from monitord.core.keys import make_key
from tests.offline.samples import monitord, service, write_csv
from tests.running import Gauges, daemon, scraping
from tests.servers import get, program, web_service

MARKUP = '<script>document.title="ran"</script><img src=x>\'&amp;#?'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])


@pytest.fixture(params=[(1200, "light"), (360, "dark")], ids=["desktop", "phone in the dark"])
def page(browser, request):
    width, scheme = request.param
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.dark, complaints = scheme == "dark", []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or complaints.append(sent.url))
    yield page
    page.close()
    assert not complaints


@pytest.fixture(scope="module")
def firing(tmp_path_factory):
    key = make_key("latency_seconds", {"instance": MARKUP})
    gauges = Gauges({key: 0.05, 'latency_seconds{instance="calm"}': 0.05})
    with web_service(body=gauges) as app:
        config = scraping(app, {"by": ["instance"]})
        config["monitors"] = {"calm": {"warmup_samples": 10**6}} | config["monitors"]
        with daemon(tmp_path_factory.mktemp("page"), config) as running:
            running.wait_state("ok", instance=MARKUP)
            gauges.levels[key] = 0.5
            running.wait_state("firing", instance=MARKUP)
            yield running


def look(page):
    """In one go, since a live page reloads itself."""
    seen = page.evaluate("""() => ({
        text: document.body.innerText,
        intruders: document.querySelectorAll("script, img").length,
        overflow: document.documentElement.scrollWidth - innerWidth,
        red: parseInt(getComputedStyle(document.body).backgroundColor.slice(4)),
        drawn: [...document.querySelectorAll("path.line")].map(path => path.getBoundingClientRect().width),
    })""")
    assert MARKUP in seen["text"] and not seen["intruders"]
    assert seen["overflow"] <= 0
    assert 0 < seen["red"] < 40 if page.dark else seen["red"] > 220
    assert max(seen["drawn"]) > 0
    return seen["text"]


def test_a_visitor_clicks_from_the_overview_to_an_incident(page, firing):
    reply = page.goto(firing.url)
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    text = look(page)
    assert text.index("app") < text.index("calm")
    for link, address in (
        ("app", "**/monitor?name=app"),
        ("instance=<script>", "**group=*"),
        ("#1", "**id=1"),
    ):
        page.get_by_role("link", name=link).first.click()
        page.wait_for_url(address)
        text = look(page)
    assert " ms expected " in text and "UTC" in text


def test_the_json_holds_the_same(firing):
    overview = json.loads(get(f"{firing.url}/?format=json"))
    assert [monitor["worst"]["state"] for monitor in overview["monitors"]] == ["firing", "learning"]
    assert overview["incidents"][0]["group"] == make_key("", {"instance": MARKUP})


def test_the_report_stands_alone(page, tmp_path):
    columns = service()
    columns[MARKUP] = columns.pop("latency")
    assert (
        monitord("replay", write_csv(tmp_path / "in.csv", columns), "--report", tmp_path / "r.html").code == 0
    )
    page.goto((tmp_path / "r.html").as_uri())
    assert "1 of 1" in look(page)
    page.locator("#labelled a").click()
    assert page.locator(":target h2").inner_text().startswith("Alert #1")
