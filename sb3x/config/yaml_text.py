"""YAML as people type it, from files and from `KEY=VALUE` arguments."""

import json
import re
from collections.abc import Iterable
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


class _TooLargeError(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.SafeLoader):
    """Counts what an alias stands for, so that a small file cannot unfold into a huge one."""

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        self._n_values = self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}
        """The number of values in each finished node, and its number of levels."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, values_before = self.peek_event(), self._n_values
        self._depth += 1
        self._require_room(1, event.start_mark)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            # An unfinished node is one that holds itself.
            n_values, levels = self._extents.get(node, (1, _MOST_DEPTH + 1))
            self._n_values += n_values
            self._require_room(levels, event.start_mark)
        else:
            self._n_values += 1
            levels = 1 + max((self._extents[child][1] for child in _children(node)), default=0)
            self._extents[node] = self._n_values - values_before, levels
        self._depth -= 1
        return node

    def _require_room(self, levels: int, mark: Any) -> None:
        if self._depth - 1 + levels > _MOST_DEPTH:
            problem = f"it is nested more than {_MOST_DEPTH} levels deep"
        elif self._n_values > _MOST_VALUES:
            problem = f"it holds more than {_MOST_VALUES:,} values"
        else:
            return
        raise _TooLargeError(problem=problem, problem_mark=mark)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node

    def construct_decimal_int(self, node: yaml.ScalarNode) -> int:
        is_padded = _ZERO_PADDED.fullmatch(node.value)
        return int(node.value) if is_padded else self.construct_yaml_int(node)


class _QuickLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Ten times as fast, where PyYAML was built with libyaml, but it checks nothing."""


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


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
        fault = "too large for a config" if isinstance(error, _TooLargeError) else "not valid YAML"
        hint = " Use spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{source}{line}: {fault}: {error.problem}.{hint}") from error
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


def dump(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
