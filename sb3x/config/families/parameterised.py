"""The algorithms for a choice with parameters."""

from typing import Annotated

from gymnasium import spaces
from pydantic import Field

from sb3x.config.algorithm import Algorithm
from sb3x.config.families.off_policy import ActorCriticPolicySettings, ReplaySettings
from sb3x.config.fields import Count, Fraction, NonNegative, Positive, Schedule
from sb3x.wrappers.parameterised import is_parameterised


class PDQNPolicySettings(ActorCriticPolicySettings):
    n_critics: Count = 1


class PDQNSettings(ReplaySettings):
    learning_rate: Schedule = 1e-3
    batch_size: Count = 128
    tau: Annotated[Fraction, Field(gt=0)] = 0.02
    exploration_fraction: Annotated[Fraction, Field(gt=0)] = 0.2
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    noise_std: NonNegative | Schedule = 0.1
    max_grad_norm: Positive | None = 10
    actor_learning_rate: Schedule | None = None
    critic_learning_rate: Schedule | None = None
    cuda_graph: bool = False
    policy_kwargs: PDQNPolicySettings | None = None


ALGORITHMS = tuple(
    Algorithm(
        class_name.lower(),
        f"sb3x.algorithms.pdqn:{class_name}",
        PDQNSettings,
        (spaces.Tuple, spaces.Dict),
        "pdqn",
        summary,
        reads_structure=is_parameterised,
    )
    for class_name, summary in {
        "PDQN": "for one choice with parameters, with masks",
        "MPDQN": "P-DQN with a pass for each choice; try it first",
        "SPDQN": "P-DQN with a Q-network for each choice",
    }.items()
)
