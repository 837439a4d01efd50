"""SB3's interface for a team, and the loop that steps its envs."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.envs.team.spaces import Roster, is_team, slots_of
from sb3x.errors import InputError, MaskError
from sb3x.multiagent.outcome import Outcome
from sb3x.networks.team.policy import ActingPolicy, TeamPolicy
from sb3x.types import Masks
from sb3x.vec.factory import make_vec_env


class PettingZooEnv(Protocol):
    possible_agents: list[Any]


TeamEnvLike = GymEnv | PettingZooEnv | str | None


def roster_of(venv: VecEnv) -> Roster | None:
    has_one = is_team(venv.observation_space) and venv.has_attr("roster")
    return venv.get_attr("roster", 0)[0] if has_one else None


class TeamAlgorithm(MaskedAlgorithm):
    """It reads masks from the observation, so SB3's own evaluation takes no illegal action."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ("MlpPolicy", "MultiInputPolicy"), TeamPolicy
    )
    takes_boxes: ClassVar[bool] = False

    policy: ActingPolicy
    observation_space: spaces.Dict

    def __init__(self, policy: str | type[BasePolicy], env: TeamEnvLike, **kwargs: Any) -> None:
        # SB3 refuses the name MlpPolicy for a Dict, but not a class.
        policy_class = self._get_policy_from_name(policy) if isinstance(policy, str) else policy
        venv: Any = make_vec_env(env) if isinstance(env, str) else env
        super().__init__(policy_class, venv, support_multi_env=True, **kwargs)
        if env is not None:
            self._check_spaces()

    @abstractmethod
    def _begin(self, observation: Mapping[str, np.ndarray], was_reset: bool) -> None:
        """Get ready to collect."""

    @abstractmethod
    def _act(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        """The actions for the envs, with exploration."""

    @abstractmethod
    def _record(self, outcome: Outcome) -> None: ...

    @abstractmethod
    def _is_due(self) -> bool:
        """Whether enough has been collected for `_update`."""

    @abstractmethod
    def _update(self) -> None: ...

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Timesteps count env steps, however many agents act. `log_interval` counts episodes."""
        was_reset = reset_num_timesteps or self._last_obs is None
        name = tb_log_name or type(self).__name__
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, name, progress_bar
        )
        self._update_current_progress_remaining(self.num_timesteps, max(total_timesteps, 1))
        self._begin(self._last_obs, was_reset)
        callback.on_training_start(locals(), globals())
        logged_at = self._episode_num
        assert self.env is not None
        while self.num_timesteps < total_timesteps and self._collect(self.env, callback):
            self._update()
            if log_interval and self._episode_num >= logged_at + log_interval:
                logged_at = self._episode_num
                self.dump_logs()
        callback.on_training_end()
        return self

    def _collect(self, env: VecEnv, callback: BaseCallback) -> bool:
        """False if a callback stopped it. Local names are SB3's, for the callbacks."""
        callback.on_rollout_start()
        while not self._is_due():
            actions = self._act(self._last_obs)
            new_obs: Any
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            self._require_finite(new_obs, rewards, infos)
            callback.update_locals(locals())
            # The env has moved on, so the step is kept even if a callback stops the training.
            goes_on = callback.on_step()
            self._record(Outcome(new_obs, rewards, dones, infos, self._vec_normalize_env))
            self._last_obs, self._last_episode_starts = new_obs, dones
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            if n_ended := int(np.count_nonzero(dones)):
                self._episode_num += n_ended
                self._update_info_buffer(infos, dones)
            if not goes_on:
                return False
        callback.on_rollout_end()
        return True

    def _break_episodes(self) -> None:
        self._begin(self._last_obs, was_reset=True)

    def dump_logs(self) -> None:
        OffPolicyAlgorithm.dump_logs(self)  # type: ignore[arg-type]

    def _choose(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        if masks is not None:
            observation = {**observation, "action_mask": self._narrowed(observation, masks)}
        self._prepare_to_predict()
        try:
            return self.policy.predict(observation, state, episode_start, deterministic)
        except FloatingPointError:
            raise self._nan_error() from None

    def _prepare_to_predict(self) -> None:
        """Hand the policy whatever depends on how far the run has come."""

    def _observed_masks(self, observation: Any) -> None:
        """The policy reads them itself."""

    def _checked_masks(self, masks: Any, observation: Any) -> Any:
        """They may also come in the observation's own form."""
        own = np.shape(observation["action_mask"])
        if isinstance(masks, np.ndarray) and masks.shape == own and self._mask_layout():
            masks = masks[..., slots_of(self.observation_space, self.action_space)]
        return super()._checked_masks(masks, observation)

    def _batch_size_of(self, observation: Any) -> int | None:
        return len(observation["alive"]) if np.ndim(observation["alive"]) == 2 else None

    def _narrowed(self, observation: Any, masks: Masks) -> np.ndarray:
        """What both the observation and the caller's flat masks allow."""
        mask = np.asarray(observation["action_mask"]) > 0
        slots = slots_of(self.observation_space, self.action_space)
        mask[..., slots] &= masks.reshape(*mask.shape[:-2], -1)
        if not mask.any(axis=-1).all():
            raise MaskError("action_masks and the observation's mask leave an agent no action.")
        return mask

    def _check_spaces(self) -> None:
        name = type(self).__name__
        if not is_team(self.observation_space):
            raise InputError(
                f"{name} only supports teams, but the env's observations are "
                f"{self.observation_space}. Make a team with sb3x.TeamEnv(pettingzoo_env)."
            )
        if not (self.takes_boxes or isinstance(self.action_space, spaces.MultiDiscrete)):
            raise InputError(
                f"{name} only supports discrete actions, but the team's are {self.action_space}. "
                "Try MAPPO or MADDPG."
            )
