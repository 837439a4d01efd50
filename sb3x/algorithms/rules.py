"""Players that learn nothing, for the envs of one VecEnv: a plain rule, and random legal play."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.random_agent import UniformPolicy
from sb3x.envs.task import Rule
from sb3x.errors import InputError
from sb3x.user_code import describe_error
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.observations import row_of
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.set_actions import read_as_sets


class RuleAgent:
    """The rule gets the env's own observations, and gives the env's own actions."""

    model = None
    masks_its_box = True

    def __init__(self, rule: Rule, venv: VecEnv) -> None:
        self._rule, self._venv, self._adaptation = rule, venv, Adaptation.of(venv)

    def predict(self, observation: Any, action_masks: Any = None, **_: Any) -> tuple[Any, None]:
        envs = range(self._venv.num_envs)
        if self._adaptation.observations is None:
            seen = [row_of(observation, env) for env in envs]
        else:
            seen = self._venv.get_attr("own_observation")
        masks = [None for _ in envs] if action_masks is None else action_masks
        return np.array([self._act(*pair) for pair in zip(seen, masks, strict=True)]), None

    def _act(self, observation: Any, mask: Any) -> np.ndarray:
        name, space = getattr(self._rule, "__name__", "that was given"), self._venv.action_space
        try:
            action = self._rule(observation, mask)
        except Exception as error:
            raise InputError(
                f"The rule {name}, called with an observation and its mask, raised "
                f"{describe_error(error)}"
            ) from error
        try:
            encoded = np.asarray_chkfinite(self._adaptation.encode(action), float)
            if not isinstance(space, spaces.Box) and (encoded % 1).any():
                raise ValueError
            return encoded.reshape(space.shape or ()).astype(space.dtype)
        except (TypeError, ValueError):
            raise InputError(f"The rule {name} gave {action!r}, which is not in {space}.") from None


class RandomPlay:
    """Uniform over the legal actions. It picks no row of the padding that sb3x added."""

    model = None

    def __init__(self, venv: VecEnv, seed: int) -> None:
        self._n_envs, self._options = venv.num_envs, MaskLayout.of(venv.action_space)
        self._policy = UniformPolicy(venv.observation_space, venv.action_space)
        self._policy.action_space.seed(seed)
        layout = Adaptation.of(venv).observations
        is_padded = self._options and layout and layout.paddings
        self._sets = read_as_sets(venv.observation_space, venv.action_space) if is_padded else None

    def predict(self, observation: Any, action_masks: Any = None, **_: Any) -> tuple[Any, None]:
        if self._sets and self._options:
            layout, targets = self._sets
            if action_masks is None:
                action_masks = np.ones((self._n_envs, self._options.width), bool)
            action_masks = targets.among_present(layout.markers(observation), action_masks)
        return self._policy.draw(self._n_envs, action_masks), None
