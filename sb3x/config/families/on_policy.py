"""The algorithms that learn from rollouts."""

from typing import Annotated, Any, Literal

from gymnasium import spaces
from pydantic import Field

from sb3x.config.algorithm import CHOICES, Algorithm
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

NetArch = Annotated[Widths, with_towers("vf", {"pi", "vf"}, {"pi"}, {"vf"}, set())]
MinibatchSize = Annotated[Integer, Field(gt=1)]


class MaskablePolicySettings(Settings):
    """A class is given by its name in torch (`ReLU`, `AdamW`), or as `module:Class`."""

    net_arch: NetArch | None = None
    activation_fn: str = "Tanh"
    ortho_init: bool = True
    features_extractor_class: ImportPath | None = None
    features_extractor_kwargs: dict[str, Any] | None = None
    share_features_extractor: bool = True
    normalize_images: bool = True
    optimizer_class: str = "Adam"
    optimizer_kwargs: dict[str, Any] | None = None
    sparsity: NonNegative = 1.0
    """Of `TiltPolicy` alone."""


class PolicySettings(MaskablePolicySettings):
    log_std_init: Number = 0.0
    full_std: bool = True
    use_expln: bool = False
    squash_output: bool = False


class RecurrentPolicySettings(PolicySettings):
    rnn_type: Literal["lstm", "gru"] = "lstm"
    memory_span: Annotated[Integer, Field(gt=1)] | None = None
    lstm_hidden_size: Count = 256
    n_lstm_layers: Count = 1
    shared_lstm: bool = False
    enable_critic_lstm: bool = True
    lstm_kwargs: dict[str, Any] | None = None


class RolloutSettings(Settings):
    learning_rate: Schedule = 3e-4
    n_steps: Count = 2048
    gamma: Fraction = 0.99
    normalize_advantage: bool = True
    stats_window_size: Count = 100


class ContinuousSettings(RolloutSettings):
    """For an algorithm that takes continuous actions too."""

    use_sde: bool = False
    sde_sample_freq: Annotated[Integer, Field(ge=-1)] = -1
    policy_kwargs: PolicySettings | None = None


class _ClippedSettings(RolloutSettings):
    part_credit: bool = False
    batch_size: MinibatchSize = 64
    n_epochs: Count = 10
    gae_lambda: Fraction = 0.95
    clip_range: Schedule = 0.2
    clip_range_vf: Schedule | None = None
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    target_kl: Positive | None = None
    policy_kwargs: MaskablePolicySettings | None = None


class MaskablePPOSettings(_ClippedSettings):
    cuda_graph: bool = False


class PPOSettings(ContinuousSettings, MaskablePPOSettings):
    policy_kwargs: PolicySettings | None = None


class PPGSettings(PPOSettings):
    learning_rate: Schedule = 5e-4
    n_steps: Count = 256
    n_epochs: Count = 1
    n_policy_iterations: Count = 32
    n_aux_epochs: Count = 6
    aux_batch_size: Count | None = None
    beta_clone: NonNegative = 1.0


class RecurrentPPOSettings(ContinuousSettings, _ClippedSettings):
    n_steps: Count = 128
    batch_size: MinibatchSize = 128
    policy_kwargs: RecurrentPolicySettings | None = None


class PGSettings(ContinuousSettings):
    part_credit: bool = False
    learning_rate: Schedule = 3e-3
    n_steps: Count = 256
    n_epochs: Count = 1
    ent_coef: NonNegative = 0.0
    max_grad_norm: Positive = 0.5


class A2CSettings(PGSettings):
    learning_rate: Schedule = 7e-4
    n_steps: Count = 5
    batch_size: MinibatchSize | None = None
    normalize_advantage: bool = False
    gae_lambda: Fraction = 1.0
    vf_coef: NonNegative = 0.5
    use_rms_prop: bool = True
    rms_prop_eps: Positive = 1e-5
    cuda_graph: bool = False


CHOICES_OR_BOX = (*CHOICES, spaces.Box)

ALGORITHMS = (
    Algorithm(
        "maskable_ppo",
        "sb3x.algorithms.ppo:MaskablePPO",
        MaskablePPOSettings,
        CHOICES,
        "ppo",
        "sb3-contrib's MaskablePPO, faster",
    ),
    Algorithm(
        "ppo",
        "sb3x.algorithms.ppo:PPO",
        PPOSettings,
        CHOICES_OR_BOX,
        "ppo",
        "SB3's PPO, faster, with masks if the env has them",
    ),
    Algorithm(
        "recurrent_ppo",
        "sb3x.algorithms.recurrent_ppo:RecurrentPPO",
        RecurrentPPOSettings,
        CHOICES_OR_BOX,
        "ppo",
        "sb3-contrib's RecurrentPPO, with masks, on an LSTM or a GRU",
    ),
    Algorithm(
        "ppg",
        "sb3x.algorithms.ppg:PPG",
        PPGSettings,
        CHOICES_OR_BOX,
        "ppo",
        "Phasic Policy Gradient: PPO with an auxiliary phase",
    ),
    Algorithm(
        "a2c",
        "sb3x.algorithms.a2c:A2C",
        A2CSettings,
        CHOICES_OR_BOX,
        "a2c",
        "SB3's A2C, with masks if the env has them",
    ),
    Algorithm(
        "pg",
        "sb3x.algorithms.pg:PG",
        PGSettings,
        CHOICES_OR_BOX,
        "pg",
        "REINFORCE: the policy gradient, with no critic",
    ),
)
