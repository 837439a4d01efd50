"""The policy of every team algorithm. The algorithm chooses the actor and the critic in it."""

import copy
import itertools
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.team.actors import Actor, Memory
from sb3x.networks.team.frames import Blueprint, Frames
from sb3x.networks.team.layers import Style

Widths = list[int] | dict[str, list[int]]

AGENT_KEYS = ("obs", "action_mask", "alive")
"""The parts of an observation that have a row for each agent. Acting needs no others."""


class ActingPolicy(BasePolicy):
    """SB3's `predict`, for a team that carries a memory."""

    observation_space: spaces.Dict

    @abstractmethod
    def memory_shapes(self) -> list[tuple[int, int]]: ...

    @abstractmethod
    def act(
        self,
        obs: th.Tensor,
        action_mask: th.Tensor,
        alive: th.Tensor,
        memory: Memory,
        deterministic: bool = True,
    ) -> tuple[th.Tensor, Memory]:
        """The env's actions for one step of a batch of envs, and the next memory."""

    @property
    def device(self) -> th.device:
        """SB3 asks the parameters alone, and random agents have none."""
        tensors = itertools.chain(self.parameters(), self.buffers())
        return next((tensor.device for tensor in tensors), th.device("cpu"))

    def initial_memory(self, n_envs: int) -> Memory:
        return tuple(th.zeros(n_envs, *shape, device=self.device) for shape in self.memory_shapes())

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        assert isinstance(observation, dict)
        obs, action_mask, alive = (observation[key] for key in AGENT_KEYS)
        return self.act(obs, action_mask, alive, self.initial_memory(len(obs)), deterministic)[0]

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """The observation needs no `state`: agents act without it."""
        is_batch, (obs, action_mask, alive) = self._tensors(observation)
        memory = self.initial_memory(len(obs))
        if state is not None:
            starts = np.zeros(1) if episode_start is None else np.reshape(episode_start, -1)
            keep = (starts == 0)[:, None, None]
            memory = tuple(th.as_tensor(part * keep, device=self.device) for part in state)
        with th.no_grad():
            actions, memory = self.act(obs, action_mask, alive, memory, deterministic)
        new_state = tuple(part.cpu().numpy() for part in memory) or None
        return (actions if is_batch else actions[0]).cpu().numpy(), new_state

    def _tensors(self, observation: Any) -> tuple[bool, list[th.Tensor]]:
        tensors, is_batch = [], False
        for key in AGENT_KEYS:
            if not (isinstance(observation, dict) and key in observation):
                raise InputError(f"predict() needs a team's observation: a dict with {key!r}.")
            part, shape = (
                np.asarray(observation[key], np.float32),
                self.observation_space[key].shape,
            )
            if shape not in (part.shape, part.shape[1:]):
                raise InputError(f"The observation's {key} has shape {part.shape}, not {shape}.")
            is_batch = part.shape != shape
            tensors.append(th.as_tensor(part if is_batch else part[None], device=self.device))
        return is_batch, tensors

    def save(self, path: str) -> None:
        raise NotImplementedError("A team's policy is saved with its model: call model.save().")


class TeamPolicy(ActingPolicy):
    """`net_arch` and `head_arch` are lists of widths, or one each under `pi` and `vf` (or `qf`).

    The layers of `net_arch` come before the GRU, and those of `head_arch` after it. With
    `share_view`, separate central critics read the state, or everyone's observations, through one
    set of weights. Otherwise their size grows with the cube of the team's.
    """

    actor: Actor
    critic: Any
    """All that is trained and does not act: critics and mixers."""
    actor_target: Any
    critic_target: Any
    value_scale: Any
    critic_optimizer: Any = None
    low: th.Tensor
    high: th.Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        action_space: spaces.Space[Any],
        recurrent: bool = False,
        share_parameters: bool = True,
        net_arch: Widths | None = None,
        gru_size: int = 64,
        head_arch: Widths | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        layer_norm: bool = False,
        ortho_init: bool = False,
        ortho_gain: float = 0.01,
        agent_ids: bool = True,
        log_std_init: float = 0.0,
        optimizer_class: type[th.optim.Optimizer] = th.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        share_view: bool = False,
    ) -> None:
        super().__init__(
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        shapes: dict[str, Any] = {key: part.shape for key, part in observation_space.items()}
        n_agents, obs_size = shapes["obs"]
        style = Style(
            n_agents, share_parameters, activation_fn, layer_norm, ortho_init, agent_ids, share_view
        )
        if net_arch is None:
            net_arch = [64] if recurrent else [64, 64]
        (actor_arch, critic_arch), heads = _towers(net_arch), _towers(head_arch or [])
        self.actor_plan = Blueprint(
            style,
            obs_size,
            shapes["state"][0],
            shapes["action_mask"][1],
            actor_arch,
            gru_size if recurrent else None,
            heads[0],
        )
        self.critic_plan = replace(self.actor_plan, net_arch=critic_arch, head_arch=heads[1])
        self.ortho_gain, self.log_std_init = ortho_gain, log_std_init
        self.exploration = 0.0
        """The actor's `level`, as the algorithm last set it."""
        self.is_recurrent = recurrent
        self.is_continuous = isinstance(action_space, spaces.Box)
        if isinstance(action_space, spaces.Box):
            for name, bound in (("low", action_space.low), ("high", action_space.high)):
                self.register_buffer(name, th.tensor(bound, dtype=th.float32), persistent=False)

    def add_targets(self) -> None:
        self.actor_target = copy.deepcopy(self.actor).requires_grad_(False)
        self.critic_target = copy.deepcopy(self.critic).requires_grad_(False)

    def make_optimizer(self, *modules: nn.Module) -> th.optim.Optimizer:
        """The algorithm sets its learning rate before each update."""
        parameters = [parameter for module in modules for parameter in module.parameters()]
        return self.optimizer_class(parameters, lr=1e-3, **self.optimizer_kwargs)  # type: ignore[call-arg]

    def memory_shapes(self) -> list[tuple[int, int]]:
        return [(self.actor_plan.n_agents, size) for size in self.actor.memory_sizes()]

    def act(
        self,
        obs: th.Tensor,
        action_mask: th.Tensor,
        alive: th.Tensor,
        memory: Memory,
        deterministic: bool = True,
    ) -> tuple[th.Tensor, Memory]:
        level = None if deterministic else self.exploration
        actions, memory = self.actor.step(Frames.of_step(obs, action_mask, alive), memory, level)
        return self.for_env(actions), memory

    def for_env(self, actions: th.Tensor) -> th.Tensor:
        """Networks give continuous actions on -1..1."""
        if not self.is_continuous:
            return actions
        return th.lerp(self.low, self.high, (actions + 1) / 2).clamp(self.low, self.high)


def _towers(widths: Widths) -> tuple[list[int], list[int]]:
    if not isinstance(widths, dict):
        return list(widths), list(widths)
    if widths.keys() not in ({"pi", "vf"}, {"pi", "qf"}):
        raise InputError(f"Give a list of widths, or one each under pi and vf, not {widths}.")
    return widths["pi"], widths["vf" if "vf" in widths else "qf"]
