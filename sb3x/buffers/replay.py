"""One replay buffer for priorities, n-step returns, masks, timeouts, Dicts and frame stacks."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common import buffers
from stable_baselines3.common.vec_env import VecNormalize

from sb3x.buffers.observations import AFTER, BEFORE, PackedFrames, store_for
from sb3x.buffers.steps import on_device
from sb3x.buffers.sum_tree import SumTree
from sb3x.state.attributes import own_attributes
from sb3x.state.named import Stateful, state_keys
from sb3x.types import AUTORESET_KEY, Masks, Observation

_LEAST_PRIORITY = 1e-6
_CPU = th.device("cpu")


class Transitions(NamedTuple):
    """SB3's replay samples, and more. A number for each transition is `[batch, 1]`."""

    observations: Any
    actions: th.Tensor
    next_observations: Any
    dones: th.Tensor
    """1 where the episode terminated. A timeout is 0."""
    rewards: th.Tensor
    discounts: th.Tensor
    action_masks: th.Tensor | None = None
    next_action_masks: th.Tensor | None = None
    weights: th.Tensor | None = None
    """What to multiply each transition's loss by; None means 1."""
    slots: np.ndarray | None = None

    @property
    def bootstrap(self) -> th.Tensor:
        """What to multiply the value of the next observation by."""
        return th.addcmul(self.discounts, self.discounts, self.dones, value=-1.0)


class _ByStep:
    """One of SB3's arrays, `[step, env, ...]`, as a view of one by slot. Assigning fills it."""

    def __init__(self, by_slot: Callable[[Any], Any]) -> None:
        self._by_slot = by_slot

    def __get__(self, buffer: Any, _owner: Any = None) -> Any:
        return self if buffer is None else self._view(self._by_slot(buffer), buffer.n_envs)

    def __set__(self, buffer: Any, values: Any) -> None:
        view = self.__get__(buffer)
        for key, part in view.items() if isinstance(view, dict) else [(..., view)]:
            part[...] = values[key] if isinstance(view, dict) else values

    def _view(self, by_slot: Any, n_envs: int) -> Any:
        if isinstance(by_slot, dict):
            return {key: self._view(part, n_envs) for key, part in by_slot.items()}
        if isinstance(by_slot, PackedFrames):
            return by_slot
        return by_slot.reshape(-1, n_envs, *by_slot.shape[1:])


class ReplayBuffer(buffers.ReplayBuffer, Stateful):
    """SB3's `ReplayBuffer`, whose arrays are here views. Packed frames can only be read.

    Step `t` of env `e` is in slot `t * n_envs + e`, round a ring.

    :param optimize_memory_usage: has no effect, since frames are always stored once.
    :param priority_alpha: above 0, replay is prioritised (Schaul et al. 2016, arXiv:1511.05952).
    """

    observations: Any = _ByStep(lambda buffer: buffer._observations.view(BEFORE))
    next_observations: Any = _ByStep(lambda buffer: buffer._observations.view(AFTER))
    actions: Any = _ByStep(attrgetter("_actions"))
    rewards: Any = _ByStep(attrgetter("_rewards"))
    dones: Any = _ByStep(attrgetter("_terminated"))
    timeouts: Any = _ByStep(attrgetter("_timeouts"))
    optimize_memory_usage = False
    _STATE = state_keys(
        "pos",
        "full",
        dones="_terminated",
        observations="_observations",
        actions="_actions",
        rewards="_rewards",
        timeouts="_timeouts",
        has_sequel="_has_sequel",
        open="_open",
        illegal="_illegal",
        is_void="_is_void",
        priorities="_priorities",
        top_priority="_top_priority",
    )

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        device: th.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        n_steps: int = 1,
        gamma: float = 0.99,
        priority_alpha: float = 0.0,
    ) -> None:
        n_rows = max(buffer_size // n_envs, 1)
        buffers.BaseBuffer.__init__(self, n_rows, observation_space, action_space, device, n_envs)
        self.handle_timeout_termination = handle_timeout_termination
        self.n_steps, self.gamma, self.priority_alpha = n_steps, gamma, priority_alpha
        self.priority_beta = 1.0
        """How much of the priorities' bias the weights undo."""
        self._n_slots = n_rows * n_envs
        self.reset()

    def reset(self) -> None:
        super().reset()
        size = self._n_slots
        self._observations = store_for(self.observation_space, size, self.n_envs)
        action_dtype = self._maybe_cast_dtype(self.action_space.dtype)
        self._actions = np.zeros((size, self.action_dim), action_dtype)
        self._rewards = np.zeros(size, np.float32)
        self._terminated = np.zeros(size, np.float32)  # Or timed out. Stored buffers fix the name.
        self._timeouts = np.zeros(size, np.float32)
        self._has_sequel = np.zeros(size, bool)  # Whether the env's next slot goes on from here.
        self._open: tuple[slice, np.ndarray] | None = None  # The last step, and who may go on.
        self._illegal: np.ndarray | None = None  # Inverted, so that zeros mean no mask.
        self._is_void: np.ndarray | None = None
        self._priorities = SumTree(size) if self.priority_alpha else None
        self._top_priority = 1.0

    def _running_state(self) -> list[str]:
        own = (name for name in own_attributes(self) if name not in vars(ReplayBuffer))
        return [*super()._running_state(), *own]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older buffer has a timeout as no end at all, which comes to the same."""
        vars(self).update({"_timeouts": np.zeros_like(state["_terminated"])} | state)

    def add(
        self,
        obs: Observation,
        next_obs: Observation,
        action: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
        infos: list[dict[str, Any]],
        action_masks: Masks | None = None,
        next_action_masks: Masks | None = None,
    ) -> None:
        """Store one step of every env.

        A next mask that is all False is unknown. A step that would bootstrap through one is void:
        its weight is 0, and longer returns stop short of it. So is a step that only reset its env.
        """
        slots = slice(self.pos * self.n_envs, (self.pos + 1) * self.n_envs)
        done = terminated = np.asarray(done, bool)
        is_idle = np.zeros(self.n_envs, bool)
        if ended := done.nonzero()[0].tolist():
            is_idle[ended] = [AUTORESET_KEY in infos[env] for env in ended]
        if ended and self.handle_timeout_termination:
            terminated = done.copy()
            terminated[ended] = [not infos[env].get("TimeLimit.truncated") for env in ended]
        self._observations.put(slots, obs, next_obs)
        self._actions[slots] = action.reshape(self.n_envs, self.action_dim)
        self._rewards[slots] = reward
        self._terminated[slots], self._timeouts[slots] = done, done & ~terminated
        is_void = is_idle | (self._put_masks(slots, action_masks, next_action_masks) & ~terminated)
        if self._is_void is None and np.count_nonzero(is_void):
            self._is_void = np.zeros(self._n_slots, bool)
        if self._is_void is not None:
            self._is_void[slots] = is_void

        is_usable = True if self._is_void is None else ~self._is_void[slots]
        if self._open is not None:
            self._has_sequel[self._open[0]] = self._open[1] & is_usable
        self._has_sequel[slots] = False
        self._open = slots, ~done
        if self._priorities is not None:
            self._priorities[np.arange(slots.start, slots.stop)] = self._top_priority
        self.pos = (self.pos + 1) % self.buffer_size
        self.full |= self.pos == 0

    def break_episodes(self) -> None:
        """Call this when the envs are reset, so that no n-step return runs across the gap."""
        self._open = None

    def has_sequel(self, slots: np.ndarray) -> np.ndarray:
        """Whether each env's next stored step goes on from this one."""
        return self._has_sequel[slots]

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        if self._priorities is None:
            return self.gather(np.random.randint(self.size() * self.n_envs, size=batch_size), env)
        one_from_each_stratum = (np.arange(batch_size) + np.random.random(batch_size)) / batch_size
        return self.gather(self._priorities.find(one_from_each_stratum), env)

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        """As in SB3, each of these steps of a random env."""
        envs = np.random.randint(self.n_envs, size=len(batch_inds))
        return self.gather(batch_inds * self.n_envs + envs, env)

    def gather(self, slots: np.ndarray, env: VecNormalize | None = None) -> Transitions:
        """The n-step transitions that start at `slots`, normalised as `env` stands now."""
        rewards, discounts, last = self._returns(slots, env)
        before, after = self._observations.get(BEFORE, slots), self._observations.get(AFTER, last)
        if env is not None and env.norm_obs:
            before, after = env.normalize_obs(before), env.normalize_obs(after)
        masks = next_masks = None
        if self._illegal is not None:
            masks, next_masks = ~self._illegal[slots, BEFORE], ~self._illegal[last, AFTER]
        arrays = (
            before,
            self._actions.take(slots, axis=0),
            after,
            (self._terminated[last] * (1.0 - self._timeouts[last]))[:, None],
            rewards[:, None],
            discounts[:, None],
            masks,
            next_masks,
            self._weights(slots),
        )
        return Transitions._make([*(as_tensors(array, self.device) for array in arrays), slots])

    def update_priorities(self, slots: np.ndarray, errors: th.Tensor) -> None:
        if self._priorities is None:
            return
        sizes = errors.detach().abs().cpu().numpy().ravel().astype(np.float64)
        if not np.isfinite(sizes).all():
            raise FloatingPointError("The loss is NaN or infinite. Is an observation or a reward?")
        if self._is_void is not None:
            sizes[self._is_void[slots]] = 0.0
        priorities = (sizes + _LEAST_PRIORITY) ** self.priority_alpha
        self._priorities[slots] = priorities
        self._top_priority = max(self._top_priority, priorities.max())

    def _put_masks(self, slots: slice, masks: Any, next_masks: Any) -> Any:
        """Returns where the next mask is unknown."""
        if masks is None:
            if self._illegal is not None:
                self._illegal[slots] = False
            return np.False_
        if self._illegal is None:
            self._illegal = np.zeros((self._n_slots, 2, masks.shape[1]), bool)
        is_known = next_masks.any(axis=1)
        self._illegal[slots, BEFORE] = ~masks
        self._illegal[slots, AFTER] = ~next_masks & is_known[:, None]
        return ~is_known

    def _returns(self, slots: np.ndarray, env: VecNormalize | None) -> tuple[np.ndarray, ...]:
        """The discounted rewards, the discount on what follows them, and the last slot in them."""
        if self.n_steps == 1:
            rewards = self._normalize_reward(self._rewards[slots], env)
            return rewards, np.full(len(slots), self.gamma, np.float32), slots
        steps = np.arange(self.n_steps + 1)
        chains = (slots + self.n_envs * steps[:-1, None]) % self._n_slots
        counts = np.ones(chains.shape, bool)
        goes_on = self._has_sequel[chains[:-1]] > self._terminated[chains[:-1]]  # Users edit dones.
        np.logical_and.accumulate(goes_on, out=counts[1:])
        powers, lengths = (self.gamma**steps).astype(np.float32), counts.sum(0)
        rewards = np.where(counts, self._normalize_reward(self._rewards[chains], env), 0)
        last = (slots + self.n_envs * (lengths - 1)) % self._n_slots
        return powers[:-1].dot(rewards), powers[lengths], last

    def _weights(self, slots: np.ndarray) -> np.ndarray | None:
        weights = None
        if self._priorities is not None:
            priorities = self._priorities[slots]
            weights = (priorities.min() / priorities) ** self.priority_beta
        if self._is_void is not None:
            weights = ~self._is_void[slots] * (1.0 if weights is None else weights)
        return None if weights is None else weights.astype(np.float32)[:, None]


class NStepReplayBuffer(ReplayBuffer, buffers.NStepReplayBuffer):
    """The same, for programs that ask for SB3's class."""


def as_tensors(values: Any, device: th.device) -> Any:
    """An array, a dict of arrays or None. On the CPU nothing is copied."""
    if isinstance(values, np.ndarray):
        return th.from_numpy(values) if device == _CPU else on_device(values, device)
    return values and {key: as_tensors(part, device) for key, part in values.items()}
