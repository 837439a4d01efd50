"""The algorithms that learn from rollouts."""

from typing import Annotated, Any

from gymnasium import spaces
from pydantic import AfterValidator, Field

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
)


def _has_known_towers(net_arch: Any) -> Any:
    if isinstance(net_arch, dict) and not net_arch.keys() <= {"pi", "vf"}:
        raise ValueError("Input should be a list of widths, or one each under pi and vf")
    return net_arch


NetArch = Annotated[list[Count] | dict[str, list[Count]], AfterValidator(_has_known_towers)]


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


class PolicySettings(MaskablePolicySettings):
    log_std_init: Number = 0.0
    full_std: bool = True
    use_expln: bool = False
    squash_output: bool = False


class MaskablePPOSettings(Settings):
    learning_rate: Schedule = 3e-4
    n_steps: Count = 2048
    batch_size: Annotated[Integer, Field(gt=1)] = 64
    n_epochs: Count = 10
    gamma: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    clip_range: Schedule = 0.2
    clip_range_vf: Schedule | None = None
    normalize_advantage: bool = True
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    target_kl: Positive | None = None
    stats_window_size: Count = 100
    policy_kwargs: MaskablePolicySettings | None = None


class PPOSettings(MaskablePPOSettings):
    use_sde: bool = False
    sde_sample_freq: Annotated[Integer, Field(ge=-1)] = -1
    policy_kwargs: PolicySettings | None = None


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
        (*CHOICES, spaces.Box),
        "ppo",
        "SB3's PPO, faster, with masks if the env has them",
    ),
)
