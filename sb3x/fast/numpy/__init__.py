"""Plain MLPs on a CPU in numpy, since on a small net torch's dispatch outweighs the products."""

from typing import Any

import stable_baselines3

from sb3x.fast.numpy.actor_critic import numpy_actor_critic
from sb3x.fast.numpy.q_runner import NumpyQRunner
from sb3x.fast.numpy.team import NumpyRunner
from sb3x.fast.numpy.updates import NumpySAC, NumpyTD3
from sb3x.networks.actor_critic import ActorCritic
from sb3x.networks.q_runner import QRunner
from sb3x.networks.team.runners import Runner


def numpy_runner(model: Any, in_torch: Any) -> Any:
    """The twin of a model's runner, if it has one. The model must have passed the gate."""
    match in_torch, model:
        case ActorCritic(), _:
            return numpy_actor_critic(in_torch)
        case QRunner(), _:
            return NumpyQRunner.of(model.policy)
        case Runner(), _:
            return NumpyRunner.of(model.policy, model.n_envs)
        case _, stable_baselines3.SAC():
            return NumpySAC.of(model)
        case _, stable_baselines3.TD3():
            return NumpyTD3.of(model)
    return None
