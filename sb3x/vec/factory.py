"""`make_vec_env`: SB3's factory, with masks that hold."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv
from sb3_contrib.common.wrappers import ActionMasker as ContribActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv
from stable_baselines3.common.vec_env.patch_gym import _patch_env

from sb3x.envs.ids import creator_of, find_spec, is_pooled, is_vectorized
from sb3x.envs.pooled import PooledEnv
from sb3x.envs.rware.ids import team_spec
from sb3x.envs.team.parallel_api import ParallelEnv
from sb3x.envs.turns.env import SelfPlayEnv, as_gymnasium
from sb3x.errors import InputError, notify
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.batched import BatchedVecEnv, obstacle_in_class, obstacle_in_env
from sb3x.vec.first_lane import FirstLane
from sb3x.vec.local import LocalVecEnv
from sb3x.vec.monitor import monitored
from sb3x.vec.parallel import WorkerVecEnv
from sb3x.vec.pooled import PooledVecEnv
from sb3x.vec.threaded import default_vec_env
from sb3x.vec.vector import GymVecEnv
from sb3x.wrappers.action_masker import ActionMasker, BoundMaskFunction
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.first_steps import FirstSteps
from sb3x.wrappers.stack import env_name, is_bookkeeper, is_builtin, layers
from sb3x.wrappers.zero_based import ZeroBasedAction, action_start

EnvFactory = Callable[..., gym.Env | VectorEnv | ParallelEnv]
"""An env's class, or any function that makes one."""

_SUBCLASSES: dict[Any, Any] = {DummyVecEnv: LocalVecEnv, SubprocVecEnv: WorkerVecEnv}


def make_vec_env(
    env_id: str | EnvFactory | VectorEnv,
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: Callable[..., gym.Env] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: Callable[..., VecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    wrapper_kwargs: dict[str, Any] | None = None,
) -> VecEnv:
    """SB3's `make_vec_env`, with masks that hold. Spaces that SB3 cannot take are flattened.

    A `BatchedEnv` runs as one batch, unless a wrapper, a monitor option or `vec_env_cls` is given.

    :param env_id: a registered id, an env's class, or a function that makes one. A PettingZoo
        parallel env or an rware env becomes a team, and a turn-based one a `SelfPlayEnv`.
        `envpool:LunarLander-v3` runs on envpool, and `vector:CartPole-v1` on that id's vector entry
        point. A gymnasium vector env steps as one batch; what makes it may take `num_envs`.
    :param n_envs: how many copies step together.
    :param seed: that of the first env at its next reset. The others count up from it.
    :param start_index: the first env's rank, which names its log and seeds its action space.
    :param monitor_dir: a folder for each env's log of episodes.
    :param wrapper_class: what to wrap each env in, above its `Monitor`.
    :param env_kwargs: the env's arguments.
    :param vec_env_cls: `DummyVecEnv`, `SubprocVecEnv`, or any other, which then serves no masks.
    :param vec_env_kwargs: its arguments.
    :param monitor_kwargs: those of the `Monitor`.
    :param wrapper_kwargs: those of `wrapper_class`.
    """
    if n_envs < 1:
        raise InputError(f"n_envs must be at least 1, not {n_envs}.")
    if wrapper_kwargs and wrapper_class is None:
        raise InputError("wrapper_kwargs were given without a wrapper_class.")
    if wrapper_class is ContribActionMasker:
        wrapper_class = ActionMasker
    source: Any = find_spec(env_id) if isinstance(env_id, str) else env_id
    if isinstance(env_id, VectorEnv):
        if wrapper_class or vec_env_cls or monitor_dir or monitor_kwargs or env_kwargs:
            raise InputError("A vector env that is made already takes no options but a seed.")
        source = partial(lambda made: made, env_id)
    recipe = Recipe(
        source,
        env_kwargs or {},
        seed,
        partial(wrapper_class, **wrapper_kwargs or {}) if wrapper_class else None,
        monitor_dir,
        monitor_kwargs or {},
        uses_envpool=is_pooled(env_id),
        uses_vector_entry_point=is_vectorized(env_id),
    )
    venv = recipe.make_vec_env(n_envs, start_index, vec_env_cls, vec_env_kwargs)
    if changes := Adaptation.of(venv).describe():
        notify(changes)
    return venv


def vectorize(env: gym.Env, flatten: bool = True) -> LocalVecEnv:
    """A VecEnv of the one env. Its spaces stay as they are, unless SB3 cannot take them."""
    # A flat action would pass for one of an integer Box, so `predict` must keep its own numbers.
    top = flatten_spaces(env, keep_box=True) if flatten else env
    space = top.action_space
    if flatten and isinstance(space, gym.spaces.Box) and space.low.dtype.kind != "f":
        notify(
            f"{env_name(env)} takes integers, but will get floats, as in SB3. Make it with "
            "sb3x.make_vec_env, or wrap it in FlattenAction."
        )
    venv = LocalVecEnv([lambda: _rebind_mask_functions(top)])
    if top is not env:
        notify(Adaptation.of(venv).describe())
    return venv


@dataclass
class Recipe:
    """How to make each env. It holds the spec, since a worker lacks the parent's registry."""

    source: EnvSpec | EnvFactory
    env_kwargs: dict[str, Any]
    seed: int | None = None
    wrap: Callable[[gym.Env], gym.Env] | None = None
    monitor_dir: str | os.PathLike[str] | None = None
    monitor_kwargs: dict[str, Any] = field(default_factory=dict)
    asks_for_frames: bool = True
    """As SB3 does, for videos. It slows LunarLander, which then piles up exhaust particles."""
    uses_envpool: bool = False
    uses_vector_entry_point: bool = False
    checks_first_steps: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.source, EnvSpec):
            self.source = team_spec(self.source, self.env_kwargs)

    @property
    def creator(self) -> EnvFactory:
        return creator_of(self.source) if isinstance(self.source, EnvSpec) else self.source

    def make_vec_env(
        self,
        n_envs: int,
        start_index: int = 0,
        vec_env_cls: Callable[..., VecEnv] | None = None,
        vec_env_kwargs: dict[str, Any] | None = None,
    ) -> VecEnv:
        if self.uses_vector_entry_point and (self._has_wrappers or vec_env_cls or vec_env_kwargs):
            raise InputError("A vector entry point has no envs to wrap. Leave out `vector:`.")
        venv: VecEnv
        env_fns: list[Any] = [partial(self.make, start_index + index) for index in range(n_envs)]
        if vec_env_cls is not None or vec_env_kwargs:
            vec_env_cls = vec_env_cls or DummyVecEnv
            venv = _SUBCLASSES.get(vec_env_cls, vec_env_cls)(env_fns, **vec_env_kwargs or {})
        elif isinstance(batch := self.make_batch(n_envs), str):
            venv = self._unbatched_or_vector(env_fns)
        else:
            venv = batch
            if self.seed is not None:
                venv.action_space.seed(self.seed + start_index)
        venv.seed(self.seed)
        return venv

    def _unbatched_or_vector(self, env_fns: list[Callable[[], gym.Env]]) -> VecEnv:
        """That a function makes a vector env shows only once it is called."""
        first, n_envs = env_fns[0](), len(env_fns)
        if not isinstance(lane := first.unwrapped, FirstLane) or self._has_wrappers:
            return default_vec_env([lambda: first, *env_fns[1:]])
        venv = GymVecEnv(self._resized(lane.venv.vector, n_envs))
        if n_envs not in (1, venv.num_envs):
            notify(
                f"{venv.env_name} has {venv.num_envs} envs, whatever n_envs says. Let what makes "
                "it take num_envs."
            )
        return venv

    @property
    def _has_wrappers(self) -> bool:
        in_spec = isinstance(self.source, EnvSpec) and self.source.additional_wrappers
        return bool(self.wrap or in_spec or self.monitor_dir is not None or self.monitor_kwargs)

    def _resized(self, vector: VectorEnv, n_envs: int) -> VectorEnv:
        """Made anew with that many envs, if its source can be told so."""
        takes_size = "num_envs" in inspect.signature(self.creator).parameters
        if vector.num_envs == n_envs or not takes_size or "num_envs" in self.env_kwargs:
            return vector
        vector.close()
        resized: Any = self.creator(**self.env_kwargs, num_envs=n_envs)
        return resized

    def _by_vector_entry_point(self, n_envs: int) -> VectorEnv:
        spec: Any = self.source
        if spec.vector_entry_point is None:
            raise InputError(f"{spec.id} has no vector entry point. Leave out the `vector:`.")
        return gym.make_vec(spec, n_envs, "vector_entry_point", **self.env_kwargs)

    def make_own(self) -> Any:
        """What a callable gives, as a gymnasium env if it is of a kind that sb3x knows."""
        size = inspect.signature(self.creator).parameters.get("num_envs")
        needed = {"num_envs": 1} if size and size.default is size.empty else {}
        env = self.creator(**needed | self.env_kwargs)
        return FirstLane(self._resized(env, 1)) if isinstance(env, VectorEnv) else as_gymnasium(env)

    def make_bare(self) -> gym.Env:
        if not isinstance(self.source, EnvSpec):
            return _patch_env(self.make_own())
        if self.uses_envpool:
            return PooledEnv(self.source, self.env_kwargs)
        metadata = getattr(self.creator, "metadata", None)
        if self.asks_for_frames and _may_render_freely(metadata):
            try:
                return _gym_make(self.source, {"render_mode": "rgb_array", **self.env_kwargs})
            except TypeError:
                pass
        return _gym_make(self.source, self.env_kwargs)

    def make(self, rank: int) -> gym.Env:
        bare = self.make_bare()
        is_users = isinstance(bare, SelfPlayEnv) or not is_builtin(type(bare.unwrapped))
        if self.checks_first_steps and rank == 0 and is_users:
            FirstSteps(next(layer for layer in layers(bare) if not is_bookkeeper(layer)))
        log_file = None if self.monitor_dir is None else str(Path(self.monitor_dir, str(rank)))
        env = monitored(bare, filename=log_file, **self.monitor_kwargs)
        try:
            env = flatten_spaces(_rebind_mask_functions(self.wrap(env) if self.wrap else env))
        except Exception:
            env.close()  # It may hold a process, as a game engine does.
            raise
        if action_start(env.action_space) is not None:
            env = ZeroBasedAction(env)
        for space in (bare.action_space, env.action_space):
            if self.seed is not None and isinstance(space, gym.Space):
                space.seed(self.seed + rank)
        return env

    def make_batch(self, n_envs: int) -> VecEnv | str:
        """A VecEnv that steps all the envs in one call, or else the reason why none can."""
        spec = self.source if isinstance(self.source, EnvSpec) else None
        if self._has_wrappers:
            return "each env has wrappers of its own"
        if self.uses_vector_entry_point:
            return GymVecEnv(self._by_vector_entry_point(n_envs))
        if obstacle := not self.uses_envpool and obstacle_in_class(self.creator):
            return obstacle
        env: Any = self.make_bare().unwrapped
        if self.uses_envpool:
            return PooledVecEnv(env, n_envs)
        limit: Any = spec and (self.env_kwargs.get("max_episode_steps") or spec.max_episode_steps)
        # To `gym.make`, -1 means no limit.
        return obstacle_in_env(env) or BatchedVecEnv(env, n_envs, None if limit == -1 else limit)


def _may_render_freely(metadata: Any) -> bool:
    if not isinstance(metadata, dict):
        return True
    return "rgb_array" in metadata.get("render_modes", ()) and not metadata.get("renders_at_a_cost")


def _gym_make(spec: EnvSpec, kwargs: dict[str, Any]) -> gym.Env:
    """`gym.make`, but an env with a plain dict for a space is spared the checker's refusal."""
    env = gym.make(spec, **{**kwargs, "disable_env_checker": True})
    is_disabled = kwargs.get("disable_env_checker")
    if spec.disable_env_checker if is_disabled is None else is_disabled:
        return env
    own_spaces = [getattr(env, name, None) for name in ("action_space", "observation_space")]
    is_plain = any(isinstance(space, dict | tuple | list) for space in own_spaces)
    return env if is_plain else gym.wrappers.PassiveEnvChecker(env)


def _rebind_mask_functions(env: gym.Env) -> gym.Env:
    """Mend sb3-contrib's `ActionMasker`, which hands its function whatever lies just below."""
    for layer in layers(env):
        if isinstance(layer, ContribActionMasker):
            function = layer._action_mask_fn
            if not isinstance(function, BoundMaskFunction):
                layer._action_mask_fn = BoundMaskFunction(layer.env, function)
    return env
