"""Reads the Python that RL Zoo would hand to `eval`, and runs none of it."""

import ast
import warnings
from typing import Any

from sb3x.errors import InputError

_MOST_CHARACTERS = 4000
_MOST_ITEMS = 1000
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}


def parse_python(text: str, setting: str) -> Any:
    """Numbers, text, lists and dicts. A name such as `nn.ReLU` gives that name as text."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{setting} is over {_MOST_CHARACTERS:,} characters long.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _value(ast.parse(text.replace("\xa0", " ").strip(), mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"{setting} is not valid Python: {error.msg}.") from error
    except (MemoryError, RecursionError) as error:  # The parser's own limits.
        raise InputError(f"Cannot read {setting}: it is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"Cannot read {setting}: {error}.") from error


def _value(node: ast.expr) -> Any:
    """`ast.literal_eval` has no names, `dict(…)` or `[64] * 2`, which RL Zoo's files rest on."""
    match node:
        case ast.Constant(bool() | int() | float() | str() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(name):
            return _CONSTANTS.get(name.lower(), name)
        case ast.Attribute(ast.Name() | ast.Attribute() as owner, name):
            return f"{_value(owner)}.{name}"
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.BinOp(ast.List(items), ast.Mult(), ast.Constant(int() as times)) if (
            all(isinstance(item, ast.Constant) for item in items)
            and max(len(items), 1) * times <= _MOST_ITEMS
        ):
            return [_value(item) for item in items] * times
        case ast.Call(ast.Name("dict"), [], pairs):
            return _mapping([pair.arg for pair in pairs], [pair.value for pair in pairs])
        case ast.Dict(keys, values):
            return _mapping([key and _value(key) for key in keys], values)
    raise ValueError(f"{ast.unparse(node)[:80]!r} is code to run, and sb3x reads only plain values")


def _mapping(keys: list[Any], values: list[ast.expr]) -> dict[str, Any]:
    for key in keys:
        if not isinstance(key, str):
            raise ValueError("each key of a dict must be a name")
        if keys.count(key) > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(zip(keys, map(_value, values), strict=True))
