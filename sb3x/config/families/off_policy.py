"""The algorithms that learn from replay."""

import re
from typing import Annotated, Any, Literal

from gymnasium import spaces
from pydantic import Field, PlainSerializer, PlainValidator, create_model

from sb3x.config.algorithm import Algorithm
from sb3x.config.fields import (
    Count,
    Fraction,
    ImportPath,
    Integer,
    NonNegative,
    Number,
    Positive,
    Schedule,
    Settings,
    Widths,
    with_towers,
)


def _temperature(value: Any) -> float | str:
    is_tuned = isinstance(value, str) and re.fullmatch(r"auto(_\d*\.?\d+(e-?\d+)?)?", value)
    if is_tuned or (type(value) in (int, float) and 0 <= value < float("inf")):
        return value
    raise ValueError("Input should be auto, auto_START or a number of 0 or more")


TrainFrequency = Annotated[
    Count | tuple[Count, Literal["step", "episode"]],
    PlainSerializer(lambda value: list(value) if isinstance(value, tuple) else value),
]


class _PolicySettings(Settings):
    """A class is given by its name in torch (`ReLU`, `AdamW`), or as `module:Class`."""

    activation_fn: str = "ReLU"
    features_extractor_class: ImportPath | None = None
    features_extractor_kwargs: dict[str, Any] | None = None
    normalize_images: bool = True
    optimizer_class: str = "Adam"
    optimizer_kwargs: dict[str, Any] | None = None


class QPolicySettings(_PolicySettings):
    net_arch: list[Count] | None = None


class ActorCriticPolicySettings(_PolicySettings):
    net_arch: Annotated[Widths, with_towers("qf", {"pi", "qf"})] | None = None
    n_critics: Count = 2
    share_features_extractor: bool = False


class SACPolicySettings(ActorCriticPolicySettings):
    log_std_init: Number = -3
    use_expln: bool = False
    clip_mean: NonNegative = 2.0


class ReplaySettings(Settings):
    learning_rate: Schedule = 3e-4
    buffer_size: Count = 1_000_000
    learning_starts: Annotated[Integer, Field(ge=0)] = 100
    batch_size: Count = 256
    tau: Annotated[Fraction, Field(gt=0)] = 0.005
    gamma: Fraction = 0.99
    train_freq: TrainFrequency = 1
    gradient_steps: Annotated[Integer, Field(ge=-1)] = 1
    n_steps: Count = 1
    stats_window_size: Count = 100


class DQNSettings(ReplaySettings):
    learning_rate: Schedule = 1e-4
    batch_size: Count = 32
    tau: Annotated[Fraction, Field(gt=0)] = 1.0
    train_freq: TrainFrequency = 4
    target_update_interval: Count = 10_000
    exploration_fraction: Annotated[Fraction, Field(gt=0)] = 0.1
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    max_grad_norm: Positive | None = 10
    double: bool = False
    dueling: bool = False
    noisy: bool = False
    noisy_std: Positive = 0.5
    prioritized: bool = False
    priority_alpha: Fraction = 0.6
    priority_beta: Fraction = 0.4
    head: Literal["scalar", "categorical", "quantile"] = "scalar"
    n_atoms: Annotated[Integer, Field(gt=1)] = 51
    v_min: Number = -10.0
    v_max: Number = 10.0
    n_quantiles: Count = 200
    cuda_graph: bool = False
    policy_kwargs: QPolicySettings | None = None


class TemperatureSettings(Settings):
    ent_coef: Annotated[Any, PlainValidator(_temperature)] = "auto"
    target_entropy: Number | Literal["auto"] = "auto"
    target_update_interval: Count = 1


class SDESettings(Settings):
    use_sde: bool = False
    sde_sample_freq: Annotated[Integer, Field(ge=-1)] = -1
    use_sde_at_warmup: bool = False


class _ActorCriticSettings(ReplaySettings):
    actor_learning_rate: Schedule | None = None
    critic_learning_rate: Schedule | None = None
    cuda_graph: bool = False


class _ContinuousSettings(_ActorCriticSettings):
    noise_std: NonNegative | Schedule | None = None
    noise_std_final: NonNegative | None = None
    noise_fraction: Annotated[Fraction, Field(gt=0)] = 1.0
    noise_type: Literal["normal", "ornstein-uhlenbeck"] = "normal"


class SACSettings(SDESettings, TemperatureSettings, _ContinuousSettings):
    policy_kwargs: SACPolicySettings | None = None


class DiscreteSACSettings(TemperatureSettings, _ActorCriticSettings):
    target_entropy_ratio: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    policy_kwargs: ActorCriticPolicySettings | None = None


class DDPGSettings(_ContinuousSettings):
    learning_rate: Schedule = 1e-3
    policy_kwargs: ActorCriticPolicySettings | None = None


class TD3Settings(DDPGSettings):
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5


def _dqn(name: str, class_name: str, summary: str, **defaults: Any) -> Algorithm:
    fields: Any = {
        key: (DQNSettings.model_fields[key].rebuild_annotation(), value)
        for key, value in defaults.items()
    }
    settings = create_model(f"{class_name}Settings", __base__=DQNSettings, **fields)
    path = f"sb3x.algorithms.dqn:{class_name}"
    return Algorithm(name, path, settings, (spaces.Discrete,), "dqn", summary)


_NOISE_ALONE: dict[str, Any] = {
    "noisy": True,
    "exploration_initial_eps": 0.0,
    "exploration_final_eps": 0.0,
}

ALGORITHMS = (
    _dqn("dqn", "DQN", "SB3's DQN, faster, with masks and the options below"),
    _dqn("double_dqn", "DoubleDQN", "DQN with double Q-learning", double=True),
    _dqn("dueling_dqn", "DuelingDQN", "double DQN with dueling streams", double=True, dueling=True),
    _dqn("noisy_dqn", "NoisyDQN", "DQN that explores by learned noise", **_NOISE_ALONE),
    _dqn(
        "prioritized_dqn",
        "PrioritizedDQN",
        "double DQN with prioritised replay",
        double=True,
        prioritized=True,
    ),
    _dqn("c51", "C51", "DQN on a categorical distribution of returns", head="categorical"),
    _dqn("qrdqn", "QRDQN", "DQN on quantiles of the return", head="quantile", max_grad_norm=None),
    _dqn(
        "rainbow",
        "Rainbow",
        "double, dueling, noisy, prioritised, 3-step C51",
        double=True,
        dueling=True,
        prioritized=True,
        priority_alpha=0.5,
        head="categorical",
        n_steps=3,
        **_NOISE_ALONE,
    ),
    Algorithm(
        "sac", "sb3x.algorithms.sac:SAC", SACSettings, (spaces.Box,), "sac", "SB3's SAC, faster"
    ),
    Algorithm(
        "discrete_sac",
        "sb3x.algorithms.discrete_sac:DiscreteSAC",
        DiscreteSACSettings,
        (spaces.Discrete,),
        "discrete_sac",
        "SAC for a choice, with masks",
    ),
    Algorithm(
        "td3", "sb3x.algorithms.td3:TD3", TD3Settings, (spaces.Box,), "td3", "SB3's TD3, faster"
    ),
    Algorithm(
        "ddpg", "sb3x.algorithms.td3:DDPG", DDPGSettings, (spaces.Box,), "td3", "SB3's DDPG, faster"
    ),
)
