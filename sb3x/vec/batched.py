"""Envs that share a simulator, stepped in one call, and the test of whether they can be."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3x.envs.batched import BatchedEnv
from sb3x.types import Masks, Observation
from sb3x.vec.episodes import Infos, RestartingVecEnv, Transitions
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.dependent_masks import AnyMasks
from sb3x.wrappers.mask_layout import MaskLayout, RawMask
from sb3x.wrappers.mask_source import FINAL_MASK_KEY, MaskSource
from sb3x.wrappers.stack import MASK_METHOD, NEXT_MASK_METHOD, defines, is_builtin
from sb3x.wrappers.zero_based import action_start


class BatchedVecEnv(RestartingVecEnv):
    """Behaves as a `DummyVecEnv` of `n_envs` copies of `env`, each in a `Monitor`."""

    def __init__(self, env: BatchedEnv[Any], n_envs: int, time_limit: int | None = None) -> None:
        super().__init__(env, env.lanes(n_envs))
        self._simulator, self._time_limit = self.envs[0].simulator, time_limit
        self.metadata = env.metadata
        has_own_masks = bool(self._layout) and _overrides(type(env), MASK_METHOD)
        self._sources = [MaskSource(lane) for lane in self.envs if has_own_masks]
        self._is_self_checked = hasattr(self._simulator, "n_illegal") and not has_own_masks
        self._needs_audit = getattr(self._simulator, "forbids_actions", True) or has_own_masks

    def reset(self) -> Observation:
        starts = zip(self.envs, self._seeds, self._options, strict=True)
        rngs = [env.begin_episode(seed, options) for env, seed, options in starts]
        self._reset_seeds()
        self._reset_options()
        self._offered_masks = None
        return self._reset_lanes(list(range(self.num_envs)), rngs)

    def action_masks(self) -> AnyMasks | None:
        return self._simulator.action_masks() if self._is_self_checked else super().action_masks()

    def step_async(self, actions: np.ndarray) -> None:
        if self._needs_audit and not self._is_self_checked:
            self._audit(actions)
        self._actions = np.asarray(actions)

    def _step_all(self) -> Transitions:
        simulator = self._simulator
        rewards, terminated, truncated = simulator.step(self._actions)
        if self._is_self_checked:
            self._count_illegal(simulator.n_illegal)
        if self._time_limit:
            truncated = truncated | (self._lengths + 1 >= self._time_limit)
        observations = simulator.observe()
        if hasattr(simulator, "infos"):
            return observations, rewards, terminated, truncated, simulator.infos()
        infos = [simulator.info(lane) for lane in range(self.num_envs)]
        return observations, rewards, terminated, truncated, infos

    def _restart(self, ended: list[int], observations: Observation, infos: Infos) -> Observation:
        timed_out = [lane for lane in ended if infos[lane]["TimeLimit.truncated"]]
        masks = self._simulator.action_masks() if timed_out and not self._sources else None
        for lane in timed_out:
            if masks is not None:
                infos[lane][FINAL_MASK_KEY] = masks[lane].copy()
            elif self._sources and (own := self._sources[lane].read_final({})) is not None:
                infos[lane][FINAL_MASK_KEY] = own
        return self._reset_lanes(ended, [self.envs[lane].np_random for lane in ended])

    def _reset_lanes(self, lanes: list[int], rngs: list[np.random.Generator]) -> Observation:
        self._abandon_episodes(lanes)
        if hasattr(self._simulator, "reset_many"):
            self._simulator.reset_many(lanes, rngs)
        else:
            for lane, rng in zip(lanes, rngs, strict=True):
                self._simulator.reset(lane, rng)
        for lane in lanes:
            self.reset_infos[lane] = self._simulator.info(lane)
        return self._simulator.observe()

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env_method("render")

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        if name == "reset":
            self._abandon_episodes(list(self._get_indices(indices)))
        return [method(*args, **kwargs) for method in self.get_attr(name, indices)]

    def _has_masks(self) -> bool:
        return bool(self._sources) or super()._has_masks()

    def _read_masks(self) -> Masks | list[RawMask] | None:
        return [source.read() for source in self._sources] or self._simulator.action_masks()


def obstacle_in_class(creator: object) -> str | None:
    """Why the envs that it makes cannot share a simulator, or None if they may."""
    kind = creator.func if isinstance(creator, partial) else creator
    if not (isinstance(kind, type) and issubclass(kind, BatchedEnv)):
        return "it is not given as a subclass of sb3x.envs.BatchedEnv, or as the id of one"
    for method in ("step", "reset", "begin_episode"):
        if _overrides(kind, method):
            return f"{kind.__name__} overrides {method}()"
    if not (is_builtin(kind) or _overrides(kind, "_make_simulator")):
        return (
            f"{kind.__name__} changes one of sb3x's envs, and has no _make_simulator() of its own"
        )
    return None


def obstacle_in_env(env: BatchedEnv[Any]) -> str | None:
    """The same, for what only an instance shows."""
    if flatten_spaces(env) is not env or action_start(env.action_space) is not None:
        return "its spaces need a wrapper"
    if defines(env, NEXT_MASK_METHOD):
        return "its choices depend on each other"
    if is_builtin(type(env)):
        return None
    source, layout = MaskSource(copy.copy(env)), MaskLayout.of(env.action_space)
    has_method = hasattr(type(env), MASK_METHOD) or env.simulator.action_masks() is not None
    if source.has_masks() and not has_method:
        return f"its masks are in {source.origin()}, and not in its class or its simulator"
    try:
        # Not as many lanes as options, or a mask with its axes swapped would pass.
        for lane in env.lanes(3 if layout and layout.width == 2 else 2):
            lane.reset(seed=0)
            if layout and has_method:
                layout.flatten(MaskSource(lane).read(), f"its {MASK_METHOD}()")
    except Exception as error:
        return f"it fails as one lane of a batch: {error}"
    return None


def _overrides(kind: type, method: str) -> bool:
    """Whether the method that `kind` would use is the user's."""
    home = next((base for base in kind.__mro__ if method in vars(base)), None)
    return home is not None and not is_builtin(home)
