"""Masks that depend on the choices made earlier in the same step."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from sb3x.errors import MaskError
from sb3x.types import Masks
from sb3x.wrappers.mask_layout import MaskLayout, RawMask
from sb3x.wrappers.stack import NEXT_MASK_METHOD

Chosen = tuple[int, ...]
"""The choices made so far in a step, in the env's own numbers."""

NextMask = Callable[[Chosen], RawMask]
"""One env's `action_masks_after`."""

Ask = Callable[[Sequence[Chosen], Sequence[int]], Sequence[RawMask]]
"""From the choices made in some envs, and their indices, to the next mask of each."""


class DependentMasks:
    """Those of one step of a batch of envs. It asks no env the same question twice.

    `options` are `[env, choice]`, and count from 0.

    :param layout: that of the env's own actions.
    :param fixed: flat masks that hold as well, whatever is chosen.
    """

    def __init__(
        self, layout: MaskLayout, ask: Ask, n_envs: int, owner: str, fixed: Masks | None = None
    ) -> None:
        self._layout, self._ask, self._owner, self._fixed = layout, ask, owner, fixed
        self._starts = layout.starts
        self._known: list[dict[Chosen, Masks]] = [{} for _ in range(n_envs)]
        self.rows = np.ones((n_envs, layout.width), bool)
        """The flat masks along the choices last made, which is what an update needs."""

    @classmethod
    def of(
        cls,
        layout: MaskLayout,
        methods: Sequence[NextMask],
        owner: str,
        fixed: Masks | None = None,
    ) -> "DependentMasks":
        """From each env's own method."""
        return cls(layout, partial(ask_in_turn, methods), len(methods), owner, fixed)

    def __len__(self) -> int:
        return len(self._known)

    def __iter__(self) -> Iterator[NextMask]:
        """Each env's method, with its masks checked."""
        return (partial(self._of_env, env) for env in range(len(self)))

    def __array__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise cannot_obey("An algorithm that takes one mask a step", self._owner)

    def after(self, options: np.ndarray) -> Masks:
        """The mask of the next choice, for each env."""
        made = options.shape[1]
        chosen = list(map(tuple, (options + self._starts[:made]).tolist()))
        masks = np.array(self._look_up(chosen, range(len(self))))
        self.rows[:, self._columns(made)] = masks
        return masks

    def best(self, scores: np.ndarray) -> np.ndarray:
        """In each choice in turn, the legal option with the highest of the flat `scores`."""
        scores = np.nan_to_num(scores)
        options = np.zeros((len(self), len(self._starts)), np.int64)
        for made in range(options.shape[1]):
            masks = self.after(options[:, :made])
            options[:, made] = np.where(masks, scores[:, self._columns(made)], -np.inf).argmax(1)
        return options

    def along(self, options: np.ndarray) -> Masks:
        """The flat masks that these options meet. No env is told of an illegal one."""
        every_option = np.concatenate([np.arange(size) for size in self._layout.sizes])
        taken = np.asarray(options).reshape(len(self), -1).repeat(self._layout.sizes, axis=1)
        self.best((taken == every_option).astype(np.float32))
        return self.rows.copy()

    def _of_env(self, env: int, chosen: Sequence[int] = ()) -> Masks:
        return self._look_up([tuple(map(int, chosen))], [env])[0].copy()

    def _look_up(self, chosen: list[Chosen], envs: Sequence[int]) -> list[Masks]:
        questions = list(zip(chosen, envs, strict=True))
        if new := [(made, env) for made, env in questions if made not in self._known[env]]:
            for (made, env), mask in zip(new, self._ask(*zip(*new, strict=True)), strict=True):
                self._known[env][made] = self._checked(mask, made, env)
        return [self._known[env][made] for made, env in questions]

    def _checked(self, given: RawMask, chosen: Chosen, env: int) -> Masks:
        size = int(self._layout.sizes[len(chosen)])
        try:
            mask = _one_choice(size).flatten(given, "it").copy()
        except MaskError as error:
            raise MaskError(f"{self._where(chosen, env)}, {error}") from None
        if self._fixed is not None:
            mask &= self._fixed[env, self._columns(len(chosen))]
        if not np.count_nonzero(mask):
            advice = "Mask the choice that leads there" if chosen else "Keep one option legal"
            raise MaskError(
                f"{self._where(chosen, env)}, no option is legal: the choices made, {chosen}, are "
                f"a dead end. {advice}, or end the episode."
            )
        return mask

    def _where(self, chosen: Chosen, env: int) -> str:
        copy = f" (env {env} of {len(self)})" if len(self) > 1 else ""
        return f"{self._owner}{copy}: in {NEXT_MASK_METHOD}({chosen})"

    def _columns(self, choice: int) -> slice:
        offset = self._layout.offsets[choice]
        return slice(offset, offset + self._layout.sizes[choice])


AnyMasks = Masks | DependentMasks


def ask_in_turn(
    methods: Sequence[NextMask], chosen: Sequence[Chosen], envs: Sequence[int]
) -> list[RawMask]:
    return [methods[env](made) for made, env in zip(chosen, envs, strict=True)]


def given_masks(layout: MaskLayout, masks: Any, n_envs: int | None) -> AnyMasks:
    """What `predict` was given, checked and as a batch. `n_envs` is None for one observation."""
    owner = "The caller of predict()"
    if isinstance(masks, DependentMasks):
        found = masks
    elif callable(masks) and hasattr(getattr(masks, "__self__", None), "step_wait"):
        found = DependentMasks(layout, masks, masks.__self__.num_envs, owner)  # A VecEnv's.
    elif callable(masks):
        found = DependentMasks.of(layout, [masks], owner)
    elif isinstance(masks, list | tuple) and masks and all(map(callable, masks)):
        found = DependentMasks.of(layout, masks, owner)
    else:
        is_lone = n_envs is None or (n_envs == 1 and len(masks) != 1)
        return layout.stack([masks] if is_lone else masks, n_envs or 1, owner)
    if len(found) != (n_envs or 1):
        raise MaskError(
            f"predict() got the {NEXT_MASK_METHOD} of {len(found)} envs for {n_envs or 1} "
            "observations. For a batch, pass the VecEnv's, or a list with each env's."
        )
    return found


def cannot_obey(who: str, owner: str = "the env") -> MaskError:
    return MaskError(
        f"{who} cannot obey the {NEXT_MASK_METHOD}() of {owner}, whose choices depend on each "
        "other. Use sb3x's PPO, MaskablePPO, RecurrentPPO, A2C, PPG or PG."
    )


@cache
def _one_choice(size: int) -> MaskLayout:
    return MaskLayout(spaces.Discrete(size), size)
