"""Templates to HTML. Everything is escaped, and the policy lets a page load nothing and run nothing."""

import base64
import hashlib
import math
from datetime import datetime, tzinfo
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup
from msgspec.structs import replace

from monitord import __version__
from monitord.alerting.causes import Cause
from monitord.core.keys import make_key, split_key
from monitord.core.units import expectation, quantity
from monitord.outputs.charts.chart import SIDE, span_of

_STYLE = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'self'"
)


def moment(time: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M:%S %Z}"


def duration(seconds: float) -> str:
    """
    >>> duration(42.4), duration(5400), duration(90000)
    ('42 s', '1 h 30 min', '1 d 1 h')
    """
    whole = max(round(seconds), 0)
    parts = [(whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "min"), (whole % 60, "s")]
    first = next((at for at, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count or not whole)


def within(cause: Cause, group: str) -> Cause:
    """Without the labels that its group's name already shows."""
    name, labels = split_key(cause.series)
    shared = split_key(group)[1]
    return replace(cause, series=make_key(name, {k: v for k, v in labels.items() if k not in shared}))


def score_text(score: float | None) -> str:
    """Never rounded onto the wrong side of the threshold.

    >>> score_text(1.001), score_text(0.25), score_text(1234.5), score_text(None)
    ('1.01', '0.25', '1,234', '–')
    """
    if score is None or math.isnan(score):
        return "–"
    return quantity(score) if score >= 10 else f"{max(score, 1.01) if score > 1 else score:.2f}"


def link(page: str, /, **query: object) -> str:
    """Relative, so that it works under whatever prefix a proxy adds."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{page}?{urlencode(given, errors='replace')}" if given else page


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        moment=moment,
        duration=duration,
        within=within,
        value=Cause.value_text,
        score=score_text,
        split_key=split_key,
        span_of=span_of,
        count="{:,}".format,
        percent=lambda share: f"{100 * share:.1f}%",
    )
    environment.globals.update(
        style=Markup(_STYLE),
        policy=POLICY,
        version=__version__,
        side=SIDE,
        link=link,
        expectation=expectation,
    )
    return environment


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode(errors="replace")
