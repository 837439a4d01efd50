"""A job, and what is heard of it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import yaml

from sb3x.config.run_config import RunConfig
from sb3x.experiments import settings

LOG_NAME = "log.txt"


@dataclass(frozen=True, eq=False)
class Job:
    config: RunConfig
    """With the caller's absolute paths."""
    inputs: tuple[Path, ...] = ()
    """The user's files that it reads."""
    varied: str = ""
    """The settings that tell it from the jobs beside it."""
    with_test: bool = True

    @cached_property
    def name(self) -> str:
        """Of its folder."""
        config = self.config
        return f"{config.short_name}_seed{config.seed}_{fingerprint(config)}"

    @property
    def setting(self) -> str:
        learner = f"{settings.brief(self.config.algo)} {self.varied}".rstrip()
        return f"{learner} on {settings.brief(self.config.env)}"

    def __str__(self) -> str:
        return f"{self.setting}, seed {self.config.seed}"


@dataclass(frozen=True)
class Started:
    """Heard again if the job is retried."""

    worker: str


@dataclass(frozen=True)
class Evaluated:
    steps: int
    score: float


@dataclass(frozen=True)
class Ended:
    error: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """The run folder, by relative path."""
    digests: dict[str, str | None] = field(default_factory=dict)
    """Of the inputs, as the job got them."""
    notices: tuple[str, ...] = ()


News = Started | Evaluated | Ended


def fingerprint(config: RunConfig) -> str:
    text = yaml.safe_dump(yaml.safe_load(config.to_yaml()), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
