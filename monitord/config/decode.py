"""From YAML nodes to settings, led by the settings' own types."""

import difflib
import math
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from monitord.config.nodes import Fault, Node, shown
from monitord.core.settings import Duration

_NUMBER = re.compile(r"[-+]?(\d[\d_]{0,400}(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_QUANTITY = re.compile(r"[\d.]{1,20} ?(%|[a-zA-Zµ/]{1,6})")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_WORDS = {
    str: "text",
    Path: "a path",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    Duration: "a duration with its unit, like 250ms, 5s or 1h30m",
    tuple: "a list, like [a, b]",
    list: "a list, like [a, b]",
}
_NOTHING = object()


def suggestion(word: str, choices: Iterable[str]) -> str:
    """
    >>> suggestion("intervall", ["interval", "listen"]), suggestion("x", ["a", "b"])
    ("did you mean 'interval'?", 'choose from: a, b')
    """
    choices = list(choices)
    close = difflib.get_close_matches(word[:200].lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(choices[:30])}"


def _fault(node: Node, where: str, message: str) -> Fault:
    return Fault(node.line, f"{where}: {message}" if where else message)


def _within(where: str, key: str) -> str:
    return f"{where}.{shown(key)}" if where else shown(key)


def _bare(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


@cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _wanted(kind: Any) -> str:
    bare = _bare(kind)
    if get_origin(bare) is Literal:
        return " or ".join(map(str, get_args(bare)))
    words = _WORDS.get(get_origin(bare) or bare, "a mapping of `key: value`")
    for meta in get_args(kind)[1:] if bare is not kind else ():
        bounds = [
            f"{word} {at:g}" for name, word in _BOUNDS.items() if (at := getattr(meta, name)) is not None
        ]
        words += f" that is {' and '.join(bounds)}" if bounds else ""
        words += ", that is not empty" if meta.min_length else ""
    return words


class Decoder:
    """Relative paths start at `folder`. `paths` lists each one met, with its line and its key."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths: list[tuple[int, str, Path]] = []

    def decode(self, node: Node, kind: Any, where: str = "") -> Any:
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        if node.value is None and NoneType in kinds:
            return None
        kinds = tuple(kind for kind in kinds if kind is not NoneType)
        if all(_is_struct(kind) and kind.__struct_config__.tag for kind in kinds):
            return self._tagged(node, {kind.__struct_config__.tag: kind for kind in kinds}, where)
        for kind in kinds:
            value = self._attempt(node, _bare(kind), where)
            if value is not _NOTHING and (kind is _bare(kind) or self._in_bounds(value, kind)):
                return value
        message = f"expected {', or '.join(map(_wanted, kinds))}"
        words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
        if isinstance(node.value, str) and "mean" in (hint := suggestion(node.value, map(str, words))):
            message += f"; {hint}"
        if float in map(_bare, kinds) and isinstance(node.value, str) and _QUANTITY.fullmatch(node.value):
            message += "; leave out the unit: 500ms is 0.5, 90% is 0.9, and sizes are in bytes"
        raise _fault(node, where, message)

    def _attempt(self, node: Node, kind: Any, where: str) -> Any:
        value, origin = node.value, get_origin(kind)
        if origin in (tuple, list) and isinstance(value, list):
            return origin(self.decode(item, get_args(kind)[0], where) for item in value)
        if isinstance(value, dict | None):
            if _is_struct(kind):
                return self._struct(node, value or {}, kind, where)
            if origin is dict:
                items = (value or {}).items()
                return {key: self.decode(item, get_args(kind)[1], _within(where, key)) for key, item in items}
        if not isinstance(value, str):
            return _NOTHING
        if kind is Path and value and "\0" not in value:
            path = Path(os.path.expanduser(os.path.expandvars(value)))  # noqa: PTH111 (Path's can raise)
            self.paths.append(
                (node.line, where, path := path if str(path)[0] == "$" else self._folder / path)
            )
            return path
        return _scalar(value, kind)

    @staticmethod
    def _in_bounds(value: Any, kind: Any) -> bool:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError:
            return False
        return True

    def _tagged(self, node: Node, kinds: dict[str, Any], where: str) -> Any:
        """`detector: mad` is short for `detector: {type: mad}`."""
        items = dict(node.value) if isinstance(node.value, dict) else {"type": node}
        tag = items.pop("type", Node(node.line, None))
        if not isinstance(tag.value, str):
            raise _fault(tag, where, f"needs a `type`, one of: {', '.join(kinds)}")
        if tag.value not in kinds:
            raise _fault(tag, where, f"unknown type '{shown(tag.value)}'; {suggestion(tag.value, kinds)}")
        return self._struct(node, items, kinds[tag.value], where)

    def _struct(self, node: Node, items: dict[str, Node], kind: Any, where: str) -> Any:
        fields, values = _fields(kind), {}
        for key, item in items.items():
            if key in fields:
                values[fields[key].name] = self.decode(item, fields[key].type, _within(where, key))
            elif where or not key.startswith("x-"):  # those are a place for anchors
                raise _fault(item, where, f"unknown key '{shown(key)}'; {suggestion(key, fields)}")
        for key, field in fields.items():
            if field.required and key not in items:
                raise _fault(node, where, f"the key '{key}' is missing; it takes {_wanted(field.type)}")
        try:
            return kind(**values)
        except ValueError as error:
            raise _fault(_culprit(node, items, str(error)), where, str(error)) from None


def _culprit(node: Node, items: dict[str, Node], message: str) -> Node:
    """A check of a whole mapping names the key at fault, or quotes its value."""
    quoted = [item for item in items.values() if isinstance(item.value, str) and repr(item.value) in message]
    named = [items[word] for word in re.findall(r"\w+", message) if word in items]
    return [*quoted, *named, node][0]


def _scalar(text: str, kind: Any) -> Any:
    if kind is str:
        return text
    if kind is bool:
        return _FLAGS.get(text.lower(), _NOTHING)
    if get_origin(kind) is Literal:
        return next((word for word in get_args(kind) if str(word).lower() == text.lower()), _NOTHING)
    try:
        if kind is Duration:
            return Duration.parse(text)
        if kind in (int, float) and _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
            return kind(number) if kind(number) == number else _NOTHING
    except ValueError:
        pass
    return _NOTHING
