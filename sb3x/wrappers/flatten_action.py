"""Wrappers that give an env with any actions a flat space, and keep its masks."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from sb3x.errors import notify
from sb3x.types import Masks
from sb3x.wrappers.action_layout import ActionLayout, BoxLayout, ChoiceLayout
from sb3x.wrappers.mask_source import MASK_KEY, MaskRelay, MaskSource, report_observed_mask
from sb3x.wrappers.stack import MASK_METHOD, defines, env_name, layers


class FlatActions(gym.ActionWrapper, MaskRelay):
    """Decodes actions by a layout. The masks of the env below come out flat."""

    is_automatic = False
    """Whether sb3x added it, so that the user's own env does not take its actions."""

    def __init__(self, env: gym.Env, layout: ActionLayout) -> None:
        super().__init__(env)
        self.action_layout = layout
        self.action_space = layout.flat_space
        self._name = env_name(env)
        self.mask_source = MaskSource(env)
        self._is_running = False
        self._has_been_reset = False

    def action(self, action: Any) -> Any:
        """The env's own action for a flat one."""
        return self.action_layout.decode(action)

    def reverse_action(self, action: Any) -> Any:
        """The flat action for one of the env's own."""
        return self.action_layout.encode(action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.mask_source.observe(info)
        if not self._has_been_reset:
            self._has_been_reset = True
            self._report_unused_masks(info)
        self._is_running = True
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._is_running = True  # The env may have been reset before it was wrapped.
        decoded = self.action(action)
        self.mask_source.expect(decoded)
        observation, reward, terminated, truncated, info = self.env.step(decoded)
        self._is_running = not (terminated or truncated)
        if self._is_running:
            self.mask_source.observe(info)
        return observation, reward, terminated, truncated, info

    def has_action_masks(self) -> bool:
        """Before the first reset, this may reset the env to see its `info`."""
        return self.action_layout.masks is not None and self.mask_source.has_masks()

    def action_masks(self) -> Masks:
        """The options of each choice in one row, True where legal. All are, without masks."""
        layout = self.action_layout.masks
        if layout is None or not self.has_action_masks():
            return np.ones(layout.width if layout else 0, dtype=bool)
        return layout.stack([self.mask_source.read()], 1, self._name)[0]

    def _report_unused_masks(self, info: dict[str, Any]) -> None:
        below = [layer for layer in layers(self.env) if not isinstance(layer, MaskRelay)]
        has_method = any(defines(layer, MASK_METHOD) for layer in below)
        self.saw_masks = has_method or info.get(MASK_KEY) is not None
        if self.mask_source.has_masks() or self.mask_source.dependence:
            return
        if self.saw_masks:
            notify(
                f"{self._name} has action masks, but they go unused: only Discrete, MultiDiscrete "
                f"and MultiBinary parts can be masked, and its actions are {self.env.action_space}."
            )
        elif isinstance(self.action_space, gym.spaces.Box):  # Else the algorithm reports it.
            report_observed_mask(self.env.observation_space, self.action_layout.masks, self._name)


class FlattenAction(FlatActions, gym.utils.RecordConstructorArgs):
    """Any nesting of Tuple, Dict, dict, Box, Discrete, MultiDiscrete and MultiBinary as one Box.

    The flat space is a float32 `Box(-1, 1)`. Numbers are scaled and clipped, integers get bins of
    equal width, and a choice goes to the largest of its entries that the env's mask allows.

    :param env: one whose numbers all have finite bounds.
    """

    action_layout: BoxLayout

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env, BoxLayout(env.action_space))

    def action(self, action: Any) -> Any:
        """The env's own action for a flat one. During an episode it is a legal one."""
        layout, masks = self.action_layout, None
        if self._is_running and self.mask_source.is_known and layout.masks is not None:
            masks = self.mask_source.read_all(layout.masks, self._name)
        return layout.decode_legally(action, masks)


class FlattenChoices(FlatActions):
    """A nesting of choices alone, as one `Discrete` or `MultiDiscrete`."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env, ChoiceLayout(env.action_space))
