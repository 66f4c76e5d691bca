"""The configs that `tune --write` writes: the user's own, changed only where tuning has a say."""

from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from monitord.config.checks import problems
from monitord.config.decode import Decoder
from monitord.config.model import Config
from monitord.config.nodes import Node, parse
from monitord.core.errors import UserError
from monitord.engine.settings import MonitorSettings
from monitord.offline.files import replacing
from monitord.offline.textbook import Fitted


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """The loader hands every scalar over as text. A 5 is to go back as 5, without quotes."""
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        is_bare = tag.endswith((":int", ":float")) or text in ("true", "false")
        return self.represent_scalar(tag, text) if is_bare else self.represent_str(text)


_Dumper.add_representer(str, _Dumper.represent_text)


def write_fixed(fitted: Fitted, config: Config, source: Path | None, path: Path) -> None:
    """One monitor, `tuned`, in place of the source's."""
    keys, mean, variance = fitted.model
    for _, problem in problems(replace(config, monitors={"tuned": MonitorSettings(series=tuple(keys))})):
        raise UserError(f"a column does not fit {source or 'in a config'}: {problem}")
    normals = {key: {"mean": float(mean[n]), "variance": float(variance[n])} for n, key in enumerate(keys)}
    monitor = {
        "series": keys,
        "baseline": {"type": "fixed", "series": normals},
        "detector": {"type": "gaussian", "log_epsilon": fitted.log_epsilon},
    }
    _write(_document(source, path) | {"monitors": {"tuned": monitor}}, source, path)


def write_scaled(config: Config, source: Path | None, path: Path) -> None:
    """The source, with each monitor's `threshold_scale` as in `config`."""
    document = _document(source, path)
    written = document.get("monitors") or {
        name: {"series": list(m.series)} for name, m in config.monitors.items()
    }
    document["monitors"] = {
        name: (written[name] or {}) | {"threshold_scale": monitor.threshold_scale}
        for name, monitor in config.monitors.items()
    }
    _write(document, source, path)


def _document(source: Path | None, path: Path) -> dict[str, Any]:
    """Paths are relative to the config, so in another folder they are written in full."""
    if source is None:
        return {}
    if not source.is_file():
        raise UserError(f"--write reads --config again, so {source} must be a plain file")
    folder, root = source.absolute().parent, parse(source.read_bytes())
    decoder = Decoder(folder)
    decoder.decode(root, Config)
    moved = {(line, file) for line, _, file in decoder.paths if folder != path.absolute().parent}

    def plain(node: Node) -> Any:
        if isinstance(node.value, dict):
            return {key: plain(child) for key, child in node.value.items()}
        if isinstance(node.value, list):
            return [plain(child) for child in node.value]
        return (
            str(folder / node.value)
            if node.value and (node.line, folder / node.value) in moved
            else node.value
        )

    return plain(root) or {}


def _write(document: dict[str, Any], source: Path | None, path: Path) -> None:
    text = yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
    with replacing(path, mode_of=source) as sink:  # a config may hold secrets
        sink.write(f"# Written by monitord tune.\n{text}".encode())
