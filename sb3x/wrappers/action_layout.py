"""Any nesting of action spaces as one flat space. A layout needs no env, so a run can keep it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from sb3x.errors import InputError
from sb3x.types import Masks
from sb3x.wrappers.action_parts import Choices, Part, part_for
from sb3x.wrappers.dependent_masks import AnyMasks, DependentMasks
from sb3x.wrappers.mask_layout import mask_layout
from sb3x.wrappers.nesting import as_space, assemble, leaves


class ActionLayout(ABC):
    """Translates between the env's own `space` and `flat_space`."""

    flat_space: Space[Any]

    def __init__(self, space: Any) -> None:
        self.space = as_space(space, "action")
        self.masks = mask_layout(self.space)
        """The layout of masks on the choices, if there are any choices."""

    @abstractmethod
    def decode(self, flat: Any, mask: Masks | None = None) -> Any:
        """A member of `space`. `mask` is flat, and leaves each choice a legal option."""

    @abstractmethod
    def encode(self, action: Any) -> Any:
        """A flat action that decodes to `action`."""

    def masks_for(self, flat: Any, masks: AnyMasks) -> Masks:
        """What `decode` takes, for each of a batch of flat actions."""
        return masks.along(flat) if isinstance(masks, DependentMasks) else masks


class BoxLayout(ActionLayout):
    """One `Box(-1, 1)`, in which the `parts` follow one another in the space's order."""

    flat_space: spaces.Box

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.parts: list[Part] = []
        width = 0
        for keys, leaf in leaves(self.space):
            self.parts.append(part_for(keys, leaf, width))
            width = self.parts[-1].slice.stop
        if not width:
            raise InputError(f"The action space {self.space} is empty.")
        self.flat_space = spaces.Box(-1.0, 1.0, (width,), np.float32)

    def decode(self, flat: Any, mask: Masks | None = None) -> Any:
        entries = _checked_shape(np.asarray(flat, dtype=float), self.flat_space)
        if np.isnan(entries).any():
            name = next(part.name for part in self.parts if np.isnan(entries[part.slice]).any())
            raise InputError(f"The flat action is NaN for {name}: {entries}.")
        values = []
        for part in self.parts:
            own_mask = None
            if mask is not None and isinstance(part, Choices):
                own_mask, mask = mask[: part.layout.width], mask[part.layout.width :]
            values.append(part.decode(entries[part.slice], own_mask))
        return assemble(self.space, iter(values))

    def encode(self, action: Any) -> np.ndarray:
        return np.concatenate([part.encode(action) for part in self.parts]).astype(np.float32)

    def masks_for(self, flat: Any, masks: AnyMasks) -> Masks:
        if not isinstance(masks, DependentMasks):
            return masks
        entries = np.asarray(flat, dtype=float).reshape(len(masks), -1)
        choices = (part for part in self.parts if isinstance(part, Choices))
        masks.best(np.hstack([part.scores(entries[:, part.slice]) for part in choices]))
        return masks.rows.copy()

    def decode_legally(self, flat: Any, masks: AnyMasks | None) -> Any:
        """`decode`, under the masks of a batch of one env."""
        entries = _checked_shape(np.asarray(flat, dtype=float), self.flat_space)
        return self.decode(entries, None if masks is None else self.masks_for(entries, masks)[0])


class ChoiceLayout(ActionLayout):
    """A space of choices alone, as `Discrete` or `MultiDiscrete`. Its flat masks hold for both."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        assert self.masks is not None
        self._sizes = sizes = self.masks.sizes
        self._parts: list[Any] = [part_for(keys, leaf, 0) for keys, leaf in leaves(self.space)]
        self._bounds = np.cumsum([len(part.layout.sizes) for part in self._parts])[:-1]
        is_single = len(sizes) == 1
        self.flat_space = spaces.Discrete(sizes[0]) if is_single else spaces.MultiDiscrete(sizes)

    def decode(self, flat: Any, mask: Masks | None = None) -> Any:
        options = _checked_shape(np.asarray(flat), self.flat_space)
        if not np.all((options >= 0) & (options < self._sizes)):
            raise InputError(f"The flat action {flat} is not in {self.flat_space}.")
        rows = zip(self._parts, np.split(options, self._bounds), strict=True)
        return assemble(self.space, (part.value_of(row) for part, row in rows))

    def encode(self, action: Any) -> Any:
        options = np.concatenate([part.options_in(action) for part in self._parts])
        return options[0] if len(options) == 1 else options


def _checked_shape(flat: np.ndarray, space: Space[Any]) -> np.ndarray:
    if flat.size != np.prod(space.shape or 1):
        raise InputError(f"The flat action has shape {flat.shape}, but must be in {space}.")
    return flat.ravel()
