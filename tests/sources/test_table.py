"""What holds for every source."""

import subprocess
import sys
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from monitord.core.units import quantity
from monitord.sources.endpoint import BasicAuth, Tls
from monitord.sources.table import AnySource

REFERENCE = (Path(__file__).parents[2] / "docs/sources.md").read_text()
REQUIRED = {"url": "http://127.0.0.1", "address": "127.0.0.1:1", "path": Path("a"), "queries": {"NAME": "up"}}


def test_loading_the_settings_imports_nothing_heavy():
    code = "import sys, monitord.sources.table; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"aiohttp", "psutil", "asyncio", "ssl"} & set(modules.split())


@pytest.mark.parametrize("kind", [*get_args(AnySource), Tls, BasicAuth])
def test_the_reference_names_every_key(kind):
    assert [key for key in kind.__struct_fields__ if f"`{key}`" not in REFERENCE] == []


@pytest.mark.parametrize("kind", get_args(AnySource))
def test_the_reference_gives_every_series_its_unit_and_direction(kind):
    settings = kind(
        **{field.name: REQUIRED[field.name] for field in msgspec.structs.fields(kind) if field.required}
    )
    rows = [row.split("|") for row in REFERENCE.splitlines() if row.startswith("| `")]
    for metric in set(settings.metrics() or ()) - {"NAME"}:
        traits = settings.traits(metric)
        cells = next(row for row in rows if f"`{metric}`" in row[1])
        assert [cell.strip() for cell in cells[2:4]] == [traits.unit, traits.direction]
        assert cells[4].strip() == (quantity(traits.min_change, traits.unit) if traits.min_change else "")
