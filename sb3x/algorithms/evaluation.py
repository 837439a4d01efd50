"""SB3's evaluation, with the env's masks passed to the model."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import callbacks, evaluation
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PolicyPredictor
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.base import MaskedAlgorithm, stock_arguments
from sb3x.envs.turns.players import takes_masks
from sb3x.errors import notify
from sb3x.signatures import spell_out
from sb3x.vec.adaptation import action_layout_of
from sb3x.vec.factory import vectorize
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.monitor import monitored
from sb3x.vec.vector import GymVecEnv
from sb3x.wrappers.action_layout import ActionLayout
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.stack import has_flag
from sb3x.wrappers.zero_based import action_start

StepCallback = Callable[[dict[str, Any], dict[str, Any]], None]


def evaluate_policy(
    model: PolicyPredictor,
    env: GymEnv,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    callback: StepCallback | None = None,
    reward_threshold: float | None = None,
    return_episode_rewards: bool = False,
    warn: bool = True,
    use_masking: bool = True,
) -> tuple[float, float] | tuple[list[float], list[int]]:
    """SB3's `evaluate_policy`. It uses the env's masks, if there are any.

    :param model: anything with SB3's `predict`.
    :param env: a gymnasium env or vector env, or a VecEnv.
    :param n_eval_episodes: how many episodes to play.
    :param deterministic: whether to take the best action, in place of drawing one.
    :param render: whether to render the env at each step.
    :param callback: called after each step, with SB3's `locals()` and `globals()`.
    :param reward_threshold: a mean return that is not above this is an error.
    :param return_episode_rewards: give each episode's return and length, and not a summary.
    :param warn: whether to warn of an env without a `Monitor`.
    :param use_masking: whether to pass the env's masks to the model.
    """
    # A hand-written policy has no spaces of its own, so it is taken to speak the env's.
    venv = _as_vec_env(env, flatten=hasattr(model, "action_space"))
    given = locals() | {"model": _MaskedPredictor(model, venv, use_masking), "env": venv}
    return evaluation.evaluate_policy(**stock_arguments(evaluation.evaluate_policy, given))


@spell_out
class EvalCallback(callbacks.EvalCallback):
    """SB3's `EvalCallback`, with its arguments. It uses the env's masks, if there are any.

    :param use_masking: whether to pass the env's masks to the model.
    """

    def __init__(
        self, eval_env: GymEnv, *args: Any, use_masking: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(_as_vec_env(eval_env), *args, **kwargs)
        self.use_masking = use_masking

    def _on_step(self) -> bool:
        # SB3 evaluates `self.model` and has no hook for how, so a stand-in takes its place.
        if self.eval_freq <= 0 or self.n_calls % self.eval_freq:
            return super()._on_step()
        self._true_model = self.model
        predictor: Any = _MaskedPredictor(self.model, self.eval_env, self.use_masking)
        self.model = predictor
        try:
            return super()._on_step()
        finally:
            self.model = self._true_model

    def _log_success_callback(self, locals_: dict[str, Any], globals_: dict[str, Any]) -> None:
        self.model = self._true_model  # The evaluation has the stand-in, and children must not.
        super()._log_success_callback(locals_, globals_)


class _MaskedPredictor:
    """A model, tied to an env for one evaluation, whose `predict` fetches the masks itself."""

    def __init__(self, model: Any, venv: VecEnv, use_masking: bool) -> None:
        # A stored run's agent flattens spaces, which the VecEnv may do already.
        self._model = model.for_vec_env(venv) if hasattr(model, "for_vec_env") else model
        self._venv = venv
        self._use_masking = use_masking
        self._has_begun = False
        self._reader: MaskReader | None = None
        self._action_shift: np.ndarray | None = None
        self._encoder: ActionLayout | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> tuple[np.ndarray, Any]:
        if not self._has_begun:  # Only now has the env been reset.
            self._has_begun = True
            self._reader = self._open_reader(observation) if self._use_masking else None
            self._action_shift = self._find_action_shift()
            self._encoder = self._find_encoder()
        if self._reader:
            kwargs["action_masks"] = self._reader.read()
        actions, state = self._model.predict(observation, *args, **kwargs)
        if self._action_shift is not None:
            actions = actions + self._action_shift
        if self._encoder is not None:
            actions = np.array([self._encoder.encode(action) for action in actions])
        if self._reader:
            self._reader.expect(actions)
        return actions, state

    def _open_reader(self, observation: Any) -> MaskReader | None:
        reader = MaskReader(self._venv, observation, getattr(self._model, "masks_its_box", False))
        if not reader.has_masks:
            return None
        if takes_masks(self._model):
            return reader
        notify(
            f"{reader.name} has action masks, but {type(self._model).__name__}.predict() takes "
            "none, so this evaluation may take illegal actions."
        )
        return None

    def _find_encoder(self) -> ActionLayout | None:
        """For a model that was trained on the env's own actions, such as an integer Box."""
        space = getattr(self._model, "action_space", self._venv.action_space)
        layout = None if space == self._venv.action_space else action_layout_of(self._venv)
        return layout if layout and layout.space == space else None

    def _find_action_shift(self) -> np.ndarray | None:
        """`make_vec_env` numbers actions from 0, so the model's and the env's may differ."""
        model, env_space = self._model, self._venv.action_space
        env_start = action_start(env_space)
        if isinstance(model, BaseAlgorithm | BasePolicy) and not isinstance(model, MaskedAlgorithm):
            return env_start  # SB3's own models count from 0, whatever their space says.
        model_start = action_start(getattr(model, "action_space", env_space))
        if model_start is None:
            return env_start
        return -model_start if env_start is None else env_start - model_start


def _as_vec_env(env: GymEnv, flatten: bool = True) -> VecEnv:
    if isinstance(env, gym.vector.VectorEnv):
        return GymVecEnv(env)
    if not isinstance(env, gym.Env):
        return env
    if has_flag(env, "keeps_score") and not is_wrapped(env, Monitor):
        env = monitored(env)  # For the game's own returns, whatever its reward_scale.
    return vectorize(flatten_spaces(env) if flatten else env, flatten=False)
