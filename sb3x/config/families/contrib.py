"""sb3-contrib's own classes, as they are. They know nothing of masks."""

from typing import Annotated, Any

from gymnasium import spaces
from pydantic import Field, create_model

from sb3x.config.algorithm import Algorithm
from sb3x.config.families.off_policy import (
    ReplaySettings,
    SACPolicySettings,
    SDESettings,
    TemperatureSettings,
)
from sb3x.config.families.on_policy import (
    CHOICES_OR_BOX,
    ContinuousSettings,
    MinibatchSize,
)
from sb3x.config.fields import (
    Count,
    Fraction,
    Integer,
    NonNegative,
    Number,
    Positive,
    Schedule,
    Settings,
)


class _SoftSettings(SDESettings, TemperatureSettings, ReplaySettings):
    pass


class TQCPolicySettings(SACPolicySettings):
    n_quantiles: Count = 25


class TQCSettings(_SoftSettings):
    top_quantiles_to_drop_per_net: Annotated[Integer, Field(ge=0)] = 2
    policy_kwargs: TQCPolicySettings | None = None


class CrossQPolicySettings(SACPolicySettings):
    batch_norm: bool = True
    batch_norm_momentum: Fraction = 0.01
    batch_norm_eps: Positive = 1e-3
    renorm_warmup_steps: Annotated[Integer, Field(ge=0)] = 100_000


class _CrossQOwnSettings(Settings):
    learning_rate: Schedule = 1e-3
    policy_delay: Count = 3
    policy_kwargs: CrossQPolicySettings | None = None


# CrossQ has no target networks, and a subclass could not take their settings away.
_CROSSQ_SHARED: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in _SoftSettings.model_fields.items()
    if name not in ("learning_rate", "tau", "target_update_interval")
}
CrossQSettings = create_model("CrossQSettings", __base__=_CrossQOwnSettings, **_CROSSQ_SHARED)


class TRPOSettings(ContinuousSettings):
    learning_rate: Schedule = 1e-3
    batch_size: MinibatchSize = 128
    gae_lambda: Fraction = 0.95
    cg_max_steps: Count = 15
    cg_damping: NonNegative = 0.1
    line_search_shrinking_factor: Annotated[Number, Field(gt=0, lt=1)] = 0.8
    line_search_max_iter: Count = 10
    n_critic_updates: Count = 10
    target_kl: Positive = 0.01
    sub_sampling_factor: Count = 1


class ARSPolicySettings(Settings):
    net_arch: list[Count] | None = None
    activation_fn: str = "ReLU"
    with_bias: bool = True
    squash_output: bool = True


class ARSSettings(Settings):
    n_delta: Count = 8
    n_top: Count | None = None
    learning_rate: Schedule = 0.02
    delta_std: Schedule = 0.05
    zero_policy: bool = True
    alive_bonus_offset: Annotated[Number, Field(allow_inf_nan=False)] = 0
    n_eval_episodes: Count = 1
    stats_window_size: Count = 100
    policy_kwargs: ARSPolicySettings | None = None


def _stock(
    class_name: str, settings: type[Settings], action_spaces: Any, presets: str, what: str
) -> Algorithm:
    path, summary = f"sb3_contrib:{class_name}", f"sb3-contrib's {class_name}: {what}"
    return Algorithm(class_name.lower(), path, settings, action_spaces, presets, summary)


ALGORITHMS = (
    _stock("TQC", TQCSettings, (spaces.Box,), "tqc", "SAC with truncated quantile critics"),
    _stock("CrossQ", CrossQSettings, (spaces.Box,), "tqc", "SAC with batch norm and no targets"),
    _stock("TRPO", TRPOSettings, CHOICES_OR_BOX, "trpo", "trust regions; no masks"),
    _stock("ARS", ARSSettings, (spaces.Discrete, spaces.Box), "ars", "random search; no masks"),
)
