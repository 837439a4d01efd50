"""Everything that defines a run. It is what `--dry-run` prints and `config.yaml` holds."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sb3x.config import yaml_text
from sb3x.config.algorithm import Algorithm
from sb3x.config.fields import Count, Integer, Positive, Settings, validate
from sb3x.config.registry import find_algorithm
from sb3x.errors import InputError

FORMAT_VERSION = 1


class Normalization(Settings):
    """The arguments of SB3's `VecNormalize`."""

    norm_obs: bool = True
    norm_reward: bool = True
    clip_obs: Positive = 10.0
    clip_reward: Positive = 10.0


def _from_flag(value: Any) -> Any:
    return {"norm_obs": value, "norm_reward": value} if isinstance(value, bool) else value


class RunConfig(Settings):
    format_version: Annotated[Count, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    algo: str
    env: str
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    n_envs: Count = 1
    n_timesteps: Count = 100_000
    seed: Annotated[Integer, Field(ge=0, lt=2**31)] = 0
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    policy: str | None = None
    """By default, the one that fits the observations."""
    normalize: Annotated[Normalization, BeforeValidator(_from_flag)] = Normalization(
        norm_obs=False, norm_reward=False
    )
    eval_every: Count | None = None
    """Steps between evaluations; by default a twentieth of the run, and at least 10,000."""
    eval_episodes: Count = 10
    eval_max_steps: Count = 30_000
    """A deterministic policy can loop for ever in an env that has no time limit."""
    checkpoint_every: Count | None = None
    hyperparams: dict[str, Any] = Field(default_factory=dict)

    @property
    def algorithm(self) -> Algorithm:
        return find_algorithm(self.algo)

    def to_yaml(self) -> str:
        return yaml_text.dump(self.model_dump())


def check_config(values: Mapping[str, Any]) -> RunConfig:
    """A config whose hyperparameters are checked against its algorithm, typed and complete."""
    version = values.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"This config has format_version {version}, and needs a newer sb3x.")
    config = validate(RunConfig, values, "setting")
    algorithm = config.algorithm
    settings = validate(algorithm.settings, config.hyperparams, f"{algorithm.name} hyperparameter")
    # Defaults are written out, except under policy_kwargs, where they depend on the policy.
    hyperparams = settings.model_dump() | settings.model_dump(exclude_unset=True)
    return config.model_copy(update={"algo": algorithm.name, "hyperparams": hyperparams})
