"""YAML text as a tree that remembers its lines.

Scalars stay text, since only the key's type can say what `02:30`, `1e-5` or `no` mean. No message quotes a
value: it may be a secret.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # with every alias counted as what it stands for

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_HARMLESS = re.compile(r"[\w.*?\[\]-]{1,60}")
_HINTS = {
    "cannot start any token": "indent with spaces, and quote a value that starts with @ or %",
    "alphabetic or numeric": "quote a value that starts with * or &",
    "mapping values are not allowed": "check the indentation and the spaces; quote a value that holds ': '",
    "<document start>": "check the indentation, and that a space follows each key's colon",
    "expected key": "check the indentation, and quote a value that starts with [ or {",
    "expected node content": "quote a value that starts with [ or {",
    "expected ','": "close the bracket, and quote a value that holds any of [ ] { } ,",
}


class Fault(Exception):
    """What is wrong, and on which line."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Node:
    line: int  # of its key, if it has one
    value: "str | list[Node] | dict[str, Node] | None"
    size: int = 1

    def find(self, *path: str | int) -> "Node":
        """The node at a path, or the last one on the way that exists."""
        if not path or isinstance(self.value, str | None):
            return self
        children: dict[Any, Node] = (
            dict(enumerate(self.value)) if isinstance(self.value, list) else self.value
        )
        return children[path[0]].find(*path[1:]) if path[0] in children else self


def shown(word: str) -> str:
    """A key or a name as a message may show it: a stray comma can make a key of part of a secret."""
    return word if _HARMLESS.fullmatch(word) else "…"


def parse(data: bytes) -> Node:
    """
    >>> parse(b"start: 02:30").find("start").value
    '02:30'
    """
    try:
        return _Composer(yaml.parse(data, _Loader)).document()
    except yaml.MarkedYAMLError as error:
        problem = error.problem or "cannot be read"
        unclosed = "end of stream" in problem or "expected ','" in problem or "expected ':'" in problem
        mark = error.context_mark if unclosed and error.context_mark else error.problem_mark
        hint = next((f"; {hint}" for words, hint in _HINTS.items() if words in problem), "")
        if (at := data.find(b":\xc2\xa0")) >= 0:
            raise Fault(
                data.count(b"\n", 0, at) + 1, "a no-break space follows a colon; type it again"
            ) from None
        raise Fault(mark.line + 1 if mark else 1, f"not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise Fault(line, f"not UTF-8 text ({error.reason}); save the file as UTF-8") from None


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Composer:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def document(self) -> Node:
        root = Node(1, None)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)).value is not None:
                if root.value is not None:
                    raise Fault(node.line, "a second YAML document starts here; remove the --- above it")
                root = node
        return root

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line, before = _line(event), self._values
        if depth > MAX_DEPTH:
            raise Fault(line, f"nested more than {MAX_DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Fault(line, "no anchor above has this name; quote a value that starts with *")
            target = self._anchors[event.anchor]
            self._count(line, target.size)
            return Node(line, target.value, target.size)
        if not (getattr(event, "tag", None) or "tag:yaml.org,2002:str").endswith((":str", ":int", ":float")):
            raise Fault(line, "YAML tags are not supported; quote a value that starts with !")
        self._count(line, 1)
        node = Node(line, None)
        if isinstance(event, yaml.ScalarEvent):
            if event.style or event.value not in ("", "~", "null", "Null", "NULL"):
                node.value = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            node.value = list(self._children(depth))
        else:
            node.value = self._mapping(depth)
        node.size = self._values - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        children = self._children(depth)
        for key, child in zip(children, children, strict=True):
            if not isinstance(key.value, str):
                raise Fault(key.line, "a key must be text; quote one that starts with [ or {")
            if key.value in own:
                first = own[key.value].line
                raise Fault(key.line, f"the key '{shown(key.value)}' is already on line {first}; keep one")
            own[key.value] = Node(key.line, child.value, child.size)
        merged = own.pop("<<", Node(0, []))
        for base in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(base.value, dict):
                raise Fault(base.line, "<< takes a mapping or a list of them, such as <<: *defaults")
            own.update({key: child for key, child in base.value.items() if key not in own})
        return own

    def _count(self, line: int, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise Fault(line, f"more than {MAX_VALUES:,} values, once aliases are expanded")
