"""`print`: the files that come with monitord."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from monitord.core.errors import UserError


class Shipped(StrEnum):
    CONFIG = "config"
    NOVELTY = "novelty"
    UNIT = "unit"
    RULES = "rules"
    SCRAPE = "scrape"
    DASHBOARD = "dashboard"
    PROVIDER = "provider"
    SCHEMA = "schema"


_FILES = {
    Shipped.CONFIG: "config/monitord.yaml",
    Shipped.NOVELTY: "config/novelty.yaml",
    Shipped.UNIT: "systemd/monitord.service",
    Shipped.RULES: "config/prometheus/rules.yaml",
    Shipped.SCRAPE: "config/prometheus/scrape.yaml",
    Shipped.DASHBOARD: "config/grafana/dashboard.json",
    Shipped.PROVIDER: "config/grafana/provider.yaml",
}


def _text(name: Shipped) -> str:
    if name == Shipped.SCHEMA:
        from monitord.config.schema import json_schema

        return json.dumps(json_schema(), indent=2) + "\n"
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package; a checkout has them beside it.
    root = package / "shipped" if (package / "shipped").is_dir() else package.parent
    return (root / _FILES[name]).read_text(encoding="utf-8")


def print_file(
    name: Annotated[Shipped, Argument(metavar="|".join(Shipped))],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it here, unless that exists.")
    ] = None,
) -> None:
    """Print an example config, the systemd unit, Prometheus's or Grafana's files, or the JSON Schema."""
    text = _text(name)
    if output is None:
        sys.stdout.buffer.write(text.encode())  # a file is UTF-8, whatever the locale
        return
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
