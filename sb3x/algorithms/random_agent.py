"""The baseline that learns nothing."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, PyTorchObs

from sb3x.algorithms.base import MaskedAlgorithm, stock_arguments
from sb3x.errors import MaskError
from sb3x.wrappers.dependent_masks import AnyMasks, DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.stack import MASK_METHOD, NEXT_MASK_METHOD
from sb3x.wrappers.zero_based import action_start

# Callbacks and logs act between rollouts, so a random agent has them too.
_ROLLOUT_STEPS = 128


class UniformPolicy(BasePolicy):
    """Draws every legal action with the same probability. It has no weights."""

    def __init__(self, observation_space: Any, action_space: Any, **_: Any) -> None:
        super().__init__(observation_space, copy.deepcopy(action_space))
        self._layout = MaskLayout.of(action_space)

    def draw(self, n_envs: int, masks: AnyMasks | None = None) -> np.ndarray:
        """Choices count from 0. Tuple and Dict actions come as an array of objects."""
        space, layout = self.action_space, self._layout
        if layout is None:
            actions = np.empty((n_envs, *(space.shape or ())), space.dtype or object)
            for index in range(n_envs):
                actions[index] = space.sample()
            return actions
        if isinstance(masks, DependentMasks):  # Each choice is uniform, given those before it.
            options = masks.best(space.np_random.random((n_envs, layout.width)))
            return options.reshape(n_envs, *(space.shape or ()))
        if masks is None:
            masks = np.ones((n_envs, layout.width), bool)
        # Number the legal options of all envs and choices in one run, and pick in each stretch.
        counts = np.add.reduceat(masks, layout.offsets, axis=1, dtype=np.int64).ravel()
        picks = counts.cumsum() - counts + space.np_random.integers(counts)
        options = np.nonzero(masks)[1][picks].reshape(n_envs, -1) - layout.offsets
        return options.reshape(n_envs, *(space.shape or ()))

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        part = next(iter(observation.values())) if isinstance(observation, dict) else observation
        return th.as_tensor(self.draw(len(part)))


class RandomAgent(MaskedAlgorithm):
    """Acts uniformly among the legal actions, in any action space, even if `deterministic`.

    Its draws follow from its seed and `num_timesteps`, so a loaded agent repeats the evaluation
    that the saved one had.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ("MlpPolicy", "CnnPolicy", "MultiInputPolicy"), UniformPolicy
    )
    policy: UniformPolicy
    obeys_dependence = True

    def __init__(
        self,
        policy: str | type[UniformPolicy],
        env: GymEnv | str,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        kind = self._get_policy_from_name(policy) if isinstance(policy, str) else policy
        given = stock_arguments(BaseAlgorithm, locals() | {"policy": kind})
        super().__init__(**given, learning_rate=0.0, support_multi_env=True)
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        self.policy = self.policy_class(self.observation_space, self.action_space)  # type: ignore[assignment]
        self._note_dependence()
        self.set_random_seed(self.seed)

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self.seed = seed
        self._seeded_at: int | None = None

    def _on_missing_masks(self, env_name: str) -> None:
        assert self.env is not None
        methods = MASK_METHOD, NEXT_MASK_METHOD
        if self.action_space.shape is None and any(map(self.env.has_attr, methods)):
            raise MaskError(
                f"{env_name} has masks on nested actions, which hold only once the actions are "
                "flattened. Build it with sb3x.make_vec_env."
            )

    def _draw(self, n_envs: int, masks: AnyMasks | None) -> np.ndarray:
        if self.seed is not None and self._seeded_at != self.num_timesteps:
            self._seeded_at = self.num_timesteps
            key = np.random.SeedSequence([self.seed, self.num_timesteps]).generate_state(1)
            self.policy.action_space.seed(int(key[0]))
        return self.policy.draw(n_envs, masks)

    def _choose(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        n_envs = self._batch_size_of(observation)
        actions = self._draw(n_envs or 1, masks)
        return actions if n_envs else actions[0], state

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "RandomAgent",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Play, so that callbacks and logs see what they would see of any other algorithm."""
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        callback.on_training_start(locals(), globals())
        iteration = 0
        while self.num_timesteps < total_timesteps and self._play(callback, total_timesteps):
            iteration += 1
            if log_interval is not None and iteration % log_interval == 0:
                self.dump_logs(iteration)
        callback.on_training_end()
        return self

    def dump_logs(self: Any, iteration: int = 0) -> None:
        OnPolicyAlgorithm.dump_logs(self, iteration)

    def _play(self, callback: BaseCallback, total_timesteps: int) -> bool:
        """One rollout, unless a callback stops it. Local names are SB3's, for the callbacks."""
        assert self.env is not None
        env, start = self.env, action_start(self.action_space)
        reader = self._mask_reader(env)
        self.trained_with_masks = reader.has_masks
        last_timestep = min(self.num_timesteps + _ROLLOUT_STEPS * env.num_envs, total_timesteps)
        callback.on_rollout_start()
        while self.num_timesteps < last_timestep:
            action_masks = reader.read()
            actions = self._draw(env.num_envs, action_masks)
            actions = actions if start is None else actions + start
            reader.expect(actions)
            new_obs, rewards, dones, infos = env.step(actions)
            reader.observe(infos)
            self._last_obs = new_obs
            self.num_timesteps += env.num_envs
            self._require_finite(new_obs, rewards, infos)
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
        callback.on_rollout_end()
        return True
