"""Turn-based games side by side, whose opponents move in one batch."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize, VecTransposeImage
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from sb3x.envs.team.parallel_api import innermost
from sb3x.envs.turns.env import SelfPlayEnv, let_opponents_move
from sb3x.errors import InputError
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.local import LocalVecEnv
from sb3x.wrappers.observation_layout import FlatObservations
from sb3x.wrappers.stack import changes_actions, is_bookkeeper, layers
from sb3x.wrappers.zero_based import ZeroBasedAction


class TurnVecEnv(LocalVecEnv):
    """Plays all the games ahead, below their wrappers. Each `step` then only reports its own."""

    def __init__(self, env_fns: list[Callable[[], gym.Env]]) -> None:
        super().__init__(env_fns)
        self._seats = seats_of(self)
        if len({id(innermost(seat.game.env)) for seat in self._seats}) < self.num_envs:
            raise InputError("The envs all got the same game. Make a new one for each.")
        for seat in self._seats[1:]:
            seat.share_opponents(self._seats[0])
        self._adaptation = Adaptation.of(self)

    def reset(self) -> VecEnvObs:
        for seat, seed, options in zip(self._seats, self._seeds, self._options, strict=True):
            seat.begin(seed, options or None)
        let_opponents_move(self._seats)
        return super().reset()

    def _step_envs(self, indices: Iterable[int]) -> None:
        for seat, action in zip(self._seats, self.actions, strict=True):
            seat.play(self._adaptation.decode(action, seat.action_masks()))
        let_opponents_move(self._seats)
        ended = list(filter(self._step_env, indices))
        for index in ended:
            self._seats[index].begin()
        let_opponents_move([self._seats[index] for index in ended])
        for index in ended:
            self._reset_env(index)


def seats_of(venv: VecEnv) -> list[SelfPlayEnv]:
    """The VecEnv's turn-based games, if it has any in this process."""
    bases = (getattr(env, "unwrapped", None) for env in getattr(venv.unwrapped, "envs", ()))
    return [base for base in bases if isinstance(base, SelfPlayEnv)]


def own_wrappers(env: gym.Env) -> list[Any]:
    """Those that the user put on. One may change a move, or skip it, so none is played ahead."""
    return [
        layer
        for layer in layers(env)[:-1]
        if not (is_bookkeeper(layer) or type(layer) in (FlatObservations, ZeroBasedAction))
        if not getattr(layer, "is_automatic", False)
    ]


def require_same_view(venv: Any) -> None:
    """Opponents and matches have the game's own observations and moves, so the learner must too."""
    changers = []
    while isinstance(venv, VecEnvWrapper):
        is_known = isinstance(venv, VecNormalize | VecTransposeImage)
        if not is_known and venv.observation_space != venv.venv.observation_space:
            changers.append(venv)
        venv = venv.venv
    for layer in own_wrappers(venv.envs[0]):
        is_view = isinstance(layer, gym.ObservationWrapper) or changes_actions(layer)
        if is_view or layer.observation_space != layer.env.observation_space:
            changers.append(layer)
    if changers:
        raise InputError(
            f"{type(changers[0]).__name__} changes what the learner sees or does, but not the "
            "other seats. Wrap the PettingZoo env in its place."
        )


def local_class(envs: list[gym.Env]) -> type[LocalVecEnv]:
    are_games = all(isinstance(env.unwrapped, SelfPlayEnv) for env in envs)
    return TurnVecEnv if are_games and not any(map(own_wrappers, envs)) else LocalVecEnv
