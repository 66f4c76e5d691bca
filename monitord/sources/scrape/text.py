"""The Prometheus text format, split in bulk. A line's head, its name and labels, is parsed apart."""

import re
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.core.arrays import Floats, Ints
from monitord.core.keys import unescape
from monitord.sources.base import SourceError

_NEWLINE, _SPACE, _HASH, _BRACE = b"\n #}"
_TYPE = re.compile(rb'#[ \t]*TYPE[ \t]+(?:"(.*)"|(\S+))[ \t]+([a-z]+)\s*')
_EXEMPLAR = re.compile(rb'^((?:[^"#\n]++|"(?:[^"\\\n]++|\\.)*+")*+)# \{.*', re.MULTILINE)

_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
_NAME = re.compile(
    r"([a-zA-Z_:][a-zA-Z0-9_:]*+)(?:[ \t]*+\{(.*)\})?"
    rf"|\{{[ \t]*+{_QUOTED}[ \t]*+(?:,(.*))?\}}"  # a name in quotes, as Prometheus 3 allows
)
_LABEL = re.compile(
    rf"[ \t]*+(?:([a-zA-Z_][a-zA-Z0-9_]*+)|{_QUOTED})[ \t]*+=[ \t]*+{_QUOTED}[ \t]*+(?:,|\Z)"
    r"|([^ \t].*)|[ \t]++"  # junk, or the blanks before the closing brace
)
_decode_numbers = msgspec.json.Decoder(list[float]).decode


class Malformed(SourceError):
    """Only the metric's name is quoted, for the rest of a line could be anything, a secret included."""

    def __init__(self, head: bytes) -> None:
        name = re.match(rb"[a-zA-Z_:][\w:]{0,99}(?=\{|$)", head)
        where = f"a line of {name[0].decode()}" if name and b"_" in name[0] else "a line of the reply"
        super().__init__(f"{where} is not in the Prometheus text format")


class Samples(NamedTuple):
    heads: list[bytes]
    values: Floats
    stamps_ms: Floats | None  # None if no line has a timestamp; else NaN for those without


def _line_bounds(block: bytes) -> tuple[Ints, Ints]:
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == _NEWLINE)
    return np.concatenate([[0], ends + 1])[:-1], ends


def _without_comments(block: bytes, starts: Ints, ends: Ints, types: dict[str, str]) -> bytes:
    """Also without blank lines and indents: all of these start with a byte no greater than `#`."""
    odd = np.frombuffer(block, np.uint8)[starts] <= _HASH
    parts, position = [], 0
    for start, end in zip(starts[odd].tolist(), ends[odd].tolist(), strict=True):
        line = block[start : end + 1].lstrip()
        parts.append(block[position:start])
        position = end + 1
        if not line.startswith(b"#"):
            parts.append(line)
        elif declared := _TYPE.fullmatch(line):
            types[(declared[1] or declared[2]).decode(errors="replace")] = declared[3].decode()
    return b"".join([*parts, block[position:]]) if parts else block


def _numbers(words: list[bytes]) -> Floats:
    """JSON's reader is the quickest, but knows no NaN, +Inf or `1.`."""
    try:
        numbers = _decode_numbers(b"[%b]" % b",".join(words))
        if len(numbers) == len(words):
            return np.fromiter(numbers, float, len(words))
    except ValueError:
        pass
    return np.fromiter(map(float, words), float, len(words))


def _with_stamps(heads: list[bytes], tails: list[bytes], ms_per_unit: int) -> Samples:
    values, stamps = [], []
    for head, tail in zip(heads, tails, strict=True):
        try:
            value, stamp = words if len(words := tail.split()) == 2 else (tail, b"nan")
            values.append(float(value))
            stamps.append(float(stamp))
        except ValueError:
            raise Malformed(head) from None
    return Samples(heads, np.array(values), np.array(stamps) * ms_per_unit)


def _head_ends(text: NDArray[np.uint8], starts: Ints, ends: Ints) -> Ints:
    """A head ends after its line's last `}` or, without one, at its first blank."""
    cuts = np.flatnonzero(text == _BRACE) + 1
    if len(cuts) == len(ends) and ((starts < cuts) & (cuts <= ends)).all():
        return cuts
    cuts = np.append(0, cuts)[np.searchsorted(cuts, ends, side="right")]
    if (bare := cuts <= starts).any():
        blanks = np.flatnonzero(text <= _SPACE)
        cuts[bare] = blanks[np.searchsorted(blanks, starts[bare])]
    return cuts


def split_samples(block: bytes, types: dict[str, str], *, openmetrics: bool = False) -> Samples:
    """The samples in a block of whole lines. Its TYPE comments are added to `types`.

    >>> split_samples(b'# TYPE a gauge\\na{b="} 1"} 2\\nc 3e1\\n', {})
    Samples(heads=[b'a{b="} 1"}', b'c'], values=array([ 2., 30.]), stamps_ms=None)
    """
    if openmetrics and b"# {" in block:
        block = _EXEMPLAR.sub(rb"\1", block)
    starts, ends = _line_bounds(block)
    if (lines := _without_comments(block, starts, ends, types)) is not block:
        starts, ends = _line_bounds(lines)
    text = np.frombuffer(lines, np.uint8).copy()
    cuts = _head_ends(text, starts, ends)
    if (valueless := np.flatnonzero(cuts == ends)).size:
        raise Malformed(lines[starts[valueless[0]] : ends[valueless[0]]])
    # With a newline in place of the blank after each head, one call splits all into heads and tails.
    if (text[cuts] <= _SPACE).all():
        text[cuts] = _NEWLINE
    else:
        text = np.insert(text, cuts, _NEWLINE)
    words = text.tobytes().split(b"\n")
    heads, tails = words[:-1:2], words[1::2]
    try:
        return Samples(heads, _numbers(tails), None)
    except ValueError:
        return _with_stamps(heads, tails, 1000 if openmetrics else 1)


def parse_name(head: bytes) -> tuple[str, str]:
    """A head's metric name, and the text of its labels."""
    match = _NAME.fullmatch(head.decode(errors="replace"))
    if not match:
        raise Malformed(head)
    return (match[1], match[2] or "") if match[1] else (unescape(match[3]), match[4] or "")


def parse_labels(head: bytes, text: str) -> dict[str, str]:
    """
    >>> parse_labels(b"", r'b = "\\"1\\"", "c.d"="2",')
    {'b': '"1"', 'c.d': '2'}
    """
    labels = {}
    for plain, quoted, value, junk in _LABEL.findall(text):
        name = plain or unescape(quoted)
        if junk or name in labels:
            raise Malformed(head)
        if name:
            labels[name] = unescape(value)
    return labels
