"""Tuples and Dicts of spaces, as a row of parts."""

from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium import Space, spaces

from sb3x.errors import InputError

Keys = tuple[str | int, ...]
"""The way from a nested space, or from one of its members, down to a part."""


def is_nested(space: Any) -> bool:
    return isinstance(space, spaces.Dict | spaces.Tuple | Mapping | tuple | list)


def as_space(space: Any, root: str, keys: Keys = ()) -> Space[Any]:
    """Plain dicts, tuples and lists of spaces as gymnasium's, in the order they were written."""
    if not is_nested(space):
        if not isinstance(space, Space):
            raise InputError(f"{part_name(root, keys)} is {space!r}, which is not a space.")
        return space
    if not all(isinstance(key, str | int) for key, _ in children(space)):
        raise InputError(f"The keys of {part_name(root, keys)} must be strings or integers.")
    parts: list[Any] = [(key, as_space(part, root, (*keys, key))) for key, part in children(space)]
    if isinstance(space, Mapping | spaces.Dict):
        return spaces.Dict(parts)
    return spaces.Tuple(part for _, part in parts)


def children(nested: Any) -> list[tuple[Any, Any]]:
    return list(nested.items() if isinstance(nested, Mapping | spaces.Dict) else enumerate(nested))


def leaves(space: Any, keys: Keys = ()) -> list[tuple[Keys, Any]]:
    """The spaces that hold no others, in order."""
    if not is_nested(space):
        return [(keys, space)]
    return [leaf for key, part in children(space) for leaf in leaves(part, (*keys, key))]


def part_name(root: str, keys: Keys) -> str:
    """As in `action['jump'][0]`."""
    return root + "".join(f"[{key!r}]" for key in keys)


def pick(value: Any, root: str, keys: Keys) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        raise InputError(f"The {root} has no part {part_name(root, keys)}.") from None
    return value


def assemble(space: Space[Any], values: Iterator[Any]) -> Any:
    """A member of `space`, from a value for each of its leaves."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, values) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space.spaces)
    return next(values)
