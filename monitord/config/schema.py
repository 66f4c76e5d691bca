"""The config's JSON Schema, for editors.

msgspec's own generator knows neither the loader's shorthands nor a union that holds a `Duration`.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from monitord.config.model import Config
from monitord.core.settings import Duration

Schema = dict[str, Any]

_DURATION = r"^(0|(?=\d)(\d+y)?(\d+w)?(\d+d)?(\d+h)?(\d+m)?(\d+s)?(\d+ms)?)$"
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_NUMBER = r"^[-+]?[\d.]+[eE][-+]?\d+$"  # text to the YAML 1.1 parsers of some editors


def json_schema() -> Schema:
    """
    >>> json_schema()["properties"]["interval"]["default"]
    '5s'
    """
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "monitord config",
        **_schema(inspect.type_info(Config)),
        "patternProperties": {"^x-": {}},
    }


def _schema(kind: inspect.Type) -> Schema:
    match kind:
        case inspect.StructType():
            return _struct(kind)
        case inspect.UnionType():
            return {"anyOf": [_schema(member) for member in kind.types]}
        case inspect.DictType():
            return {"type": ["object", "null"], "additionalProperties": _schema(kind.value_type)}
        case inspect.VarTupleType() | inspect.ListType():
            return {"type": "array", "items": _schema(kind.item_type), "minItems": kind.min_length or 0}
        case inspect.LiteralType():
            return {"enum": list(kind.values)}
        case inspect.IntType() | inspect.FloatType():
            bounds = {word: at for name, word in _BOUNDS.items() if (at := getattr(kind, name)) is not None}
            if isinstance(kind, inspect.IntType):
                return {"type": "integer", **bounds}
            return {"type": ["number", "string"], "pattern": _NUMBER, **bounds}
        case inspect.CustomType() if kind.cls is Duration:
            return {"anyOf": [{"type": "string", "pattern": _DURATION}, {"const": 0}]}
        case inspect.CustomType() if kind.cls is Path:
            return {"type": "string"}
        case inspect.StrType():
            return {"type": ["string", "number", "boolean"]}  # any scalar is read as it is written
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.NoneType():
            return {"type": "null"}
    raise TypeError(f"no schema for {kind}")


def _struct(kind: inspect.StructType) -> Schema:
    properties = {field.encode_name: _schema(field.type) | _default(field.default) for field in kind.fields}
    required = [field.encode_name for field in kind.fields if field.required]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    if kind.tag is None:
        return schema if required else schema | {"type": ["object", "null"]}
    schema |= {"properties": {"type": {"const": kind.tag}, **properties}, "required": ["type", *required]}
    return schema if required else {"anyOf": [schema, {"const": kind.tag}]}


def _default(value: object) -> Schema:
    if isinstance(value, msgspec.Struct):
        return {"default": value.__struct_config__.tag} if value.__struct_config__.tag else {}
    if isinstance(value, str | int | float):
        return {"default": str(value) if isinstance(value, Duration) else value}
    return {}
