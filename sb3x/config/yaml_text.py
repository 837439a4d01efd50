"""YAML as people type it, from files and from `KEY=VALUE` arguments."""

import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import yaml

from sb3x.errors import InputError, unreadable

# YAML 1.1, which PyYAML follows, reads 1e-3 as text and 010 as eight.
_EXPONENT_FLOAT = re.compile(r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$")
_ZERO_PADDED = re.compile(r"[-+]?0\d+")
_PAIR = re.compile(r"\s*([A-Za-z_]\w*)\s*[=:](.*)", re.DOTALL)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_decimal_int(self, node: yaml.ScalarNode) -> int:
        is_padded = _ZERO_PADDED.fullmatch(node.value)
        return int(node.value) if is_padded else self.construct_yaml_int(node)


class _Dumper(yaml.SafeDumper):
    """Knows the loader's floats, so that it quotes text that looks like one."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal_int)
for _class in (_Loader, _Dumper):
    _class.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT_FLOAT, list("-+.0123456789"))


def parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        content = parse(path.read_bytes(), str(path))
    except OSError as error:
        raise unreadable(path, error) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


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
