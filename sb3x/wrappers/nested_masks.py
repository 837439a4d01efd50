"""Masks on the choices of a nested action space."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import MaskError
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.nesting import Keys, children, is_nested, leaves, part_name


def mask_layout(space: Any) -> MaskLayout | None:
    """The layout of the choices in any action space, or None if it has none."""
    if not is_nested(space):
        return MaskLayout.of(space)
    parts = [layout for _, leaf in leaves(space) if (layout := MaskLayout.of(leaf))]
    return NestedMaskLayout(space, np.concatenate([p.sizes for p in parts])) if parts else None


class NestedMaskLayout(MaskLayout):
    """Also reads a mask in the space's own structure, where None or no key leaves a part free."""

    def flatten(self, mask: Any, owner: str) -> np.ndarray:
        if mask is None:
            raise self._wrong_shape("None", owner)
        return _flatten(self.space, mask, owner, ())


def _flatten(space: Any, mask: Any, owner: str, keys: Keys) -> np.ndarray:
    name = part_name("action", keys)
    if is_nested(space) and _mirrors(space, mask):
        parts, given = dict(children(space)), dict(children(mask))
        if strays := [key for key in given if key not in parts]:
            raise MaskError(f"{owner} gave a mask for {strays[0]!r}, which {name} does not have.")
        rows = [_flatten(part, given.get(key), owner, (*keys, key)) for key, part in parts.items()]
        return np.concatenate([np.zeros(0, dtype=bool), *rows])
    layout = mask_layout(space)
    if mask is None:
        return np.ones(layout.width if layout else 0, dtype=bool)
    if layout is None:
        raise MaskError(f"{owner} gave a mask for {name}, which is not a choice. Give None for it.")
    return MaskLayout.flatten(layout, mask, f"{owner}, for {name}," if keys else owner)


def _mirrors(space: Any, mask: Any) -> bool:
    """Whether `mask` has an entry for each part, as against for each option or each choice."""
    if isinstance(space, Mapping | spaces.Dict):
        return isinstance(mask, Mapping)
    if not isinstance(mask, tuple | list) or len(mask) != len(space):
        return False
    if any(entry is None for _, entry in leaves(mask)):
        return True
    return all(map(mask_layout, space)) and not any(map(np.isscalar, mask))
