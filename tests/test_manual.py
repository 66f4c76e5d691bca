"""The manual keeps up with the code."""

import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from monitord.config import load
from monitord.config.schema import json_schema
from monitord.outputs.families import HELP

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXAMPLES = {
    f"{name}:{text.count(chr(10), 0, block.start()) + 1}": block[1]
    for name, text in PAGES.items()
    for block in re.finditer(r"(?ms)^```ya?ml\n(.*?)^```", text)
    if not re.search(r"(?m)^(scrape_configs|groups):", block[1])  # those are Prometheus's
} | {path.name: path.read_text() for path in (ROOT / "config").glob("*.yaml")}
SCHEMA = jsonschema.Draft202012Validator(json_schema())


@pytest.mark.parametrize("where", EXAMPLES)
def test_every_example_is_valid_to_the_loader_and_the_schema(where, tmp_path):
    (tmp_path / "example.yaml").write_text(EXAMPLES[where])
    load(tmp_path / "example.yaml")
    SCHEMA.validate(yaml.safe_load(EXAMPLES[where]))


@pytest.mark.parametrize(
    "wrong",
    [
        "intervall: 5s",
        "interval: 5",
        "sources: {a: http}",
        "sources: {a: {type: host, url: x}}",
        "monitors: {a: {detector: {type: gaussian, epsilon: -1}}}",
        "monitors: {a: {detector: {type: gaussian, epsilon: often}}}",
    ],
)
def test_the_schema_refuses_mistakes(wrong):
    SCHEMA.check_schema(SCHEMA.schema)
    assert not SCHEMA.is_valid(yaml.safe_load(wrong))


def keys_of(schema):
    """Every key, and every `type` that selects a source, a baseline or a detector."""
    yield from schema.get("properties", ())
    yield from [schema["const"]] if isinstance(schema.get("const"), str) else ()
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in [*parts, schema.get("items"), schema.get("additionalProperties")]:
        yield from keys_of(part) if isinstance(part, dict) else ()


def test_the_references_name_every_key():
    pages = [
        PAGES.get(f"{name}.md", "") for name in ("configuration", "sources", "detectors", "model", "alerting")
    ]
    quoted = re.findall(r"`([^`\n]+)`", "\n".join(pages))
    assert set(keys_of(SCHEMA.schema)) - set(re.findall(r"\w+", " ".join(quoted))) == set()


def test_the_reference_names_exactly_the_metrics_that_exist():
    assert set(re.findall(r"(?m)^\| `((?:monitord|process)_\w+)`", PAGES["metrics.md"])) == set(HELP)


@pytest.mark.parametrize("name", PAGES)
def test_links_between_files_lead_somewhere(name):
    folder = ROOT if name == "README.md" else ROOT / "docs"
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", PAGES[name])
    assert [link for link in links if not (folder / link).exists()] == []


def test_the_python_example_runs_and_fires(capsys):
    exec(re.search(r"(?ms)^```python\n(.*?)^```", PAGES["architecture.md"])[1], {})
    assert re.search(r"api: latency 4\d\d, expected .* \(firing\)", capsys.readouterr().out)
