"""YAML as people type it, from files and from `KEY=VALUE` arguments."""

import json
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from sb3x.errors import InputError, unreadable

# YAML 1.1, which PyYAML follows, reads 1e-3 as text and 010 as eight.
_EXPONENT_FLOAT = re.compile(r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$")
_ZERO_PADDED = re.compile(r"[-+]?0\d+")
_BOOLEAN = re.compile(r"^(true|false)$", re.IGNORECASE)
_LINE_START = re.compile(r"^[ \xa0-]*([\w./-]+:)?[ \xa0]*", re.MULTILINE)
_PAIR = re.compile(r"\s*([A-Za-z_]\w*)\s*[=:](.*)", re.DOTALL)

# The largest real configs are fifty times smaller, and five levels deep.
_MOST_BYTES = 2**20
_MOST_VALUES = 50_000
_MOST_DEPTH = 32


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Walks the levels first, with aliases unfolded, since a small file can hold a huge one."""
        level, room = [node], _MOST_VALUES
        for _ in range(_MOST_DEPTH):
            level = list(islice(chain.from_iterable(map(_children, level)), room + 1))
            if (room := room - len(level)) < 0:
                break
            if not level:
                return super().construct_document(node)
        raise RecursionError

    def construct_decimal_int(self, node: yaml.ScalarNode) -> int:
        is_padded = _ZERO_PADDED.fullmatch(node.value)
        return int(node.value) if is_padded else self.construct_yaml_int(node)


class _QuickLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Ten times as fast, where PyYAML was built with libyaml, but it checks nothing."""


def _children(node: yaml.Node) -> list[yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        return node.value if isinstance(node, yaml.SequenceNode) else []
    first: dict[str, yaml.Node] = {}
    for key, _ in node.value:  # PyYAML would let the last of two win.
        if isinstance(key, yaml.ScalarNode) and first.setdefault(key.value, key) is not key:
            problem = f"the key {key.value!r} is given twice"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
    return list(chain.from_iterable(node.value))


class _Dumper(yaml.SafeDumper):
    """Knows the loader's floats and booleans, so that it quotes text that looks like one."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal_int)
for _class in (_Loader, _QuickLoader, _Dumper):
    _class.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT_FLOAT, list("-+.0123456789"))
    _class.add_implicit_resolver("tag:yaml.org,2002:bool", _BOOLEAN, list("tTfF"))


def parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Use spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.{hint}") from error
    except RecursionError:
        raise InputError(
            f"{source}: too large for a config: with its aliases unfolded, it has over "
            f"{_MOST_VALUES:,} values or {_MOST_DEPTH} levels."
        ) from None
    # PyYAML lets these through from a value that does not fit its tag, such as `!!bool 3`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(raw) > _MOST_BYTES:
        raise InputError(f"{path}: too large for a config: it is over {_MOST_BYTES:,} bytes.")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it in that encoding.") from error
    # Text from a web page has no-break spaces, which YAML would take for letters.
    content = parse(_LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


def read_bundled(path: Path) -> dict[str, Any]:
    """`read_mapping`, for a file that comes with sb3x."""
    return yaml.load(path.read_bytes(), _QuickLoader)


def parse_pairs(pairs: Iterable[str], flag: str) -> dict[str, Any]:
    """`KEY=VALUE`, or RL Zoo's `KEY:VALUE`. The value is YAML, or Python's `None`."""
    values = {}
    for pair in pairs:
        match = _PAIR.fullmatch(pair)
        if match is None or not match[2].strip():
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        key, text = match.groups()
        if key in values:
            raise InputError(f"{flag} has {key} twice.")
        values[key] = _parse_value(text, f"{flag} {key}")
    return values


def _parse_value(text: str, source: str) -> Any:
    if text == "None":
        return None
    # A path is text, though YAML would see a comment or a mapping in some of them.
    if text[0] not in "[{'\"" and re.search(r"\s#|:\s|^[#*&!%@`|>]", text):
        return text
    return parse(text, source)


def dump(content: Any, is_ascii: bool = False) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=not is_ascii)
