"""The algorithms that `--algo` can name."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from gymnasium import Space, spaces

from sb3x.config.fields import Settings
from sb3x.config.hyperparams import MaskablePPOSettings, PPOSettings
from sb3x.errors import InputError, unknown

_CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class Algorithm:
    name: str
    import_path: str
    settings: type[Settings]
    action_spaces: tuple[type[Space[Any]], ...]
    preset_family: str
    """The file under presets/, which algorithms with the same settings share."""
    summary: str

    def load_class(self) -> Any:
        return pkgutil.resolve_name(self.import_path)

    def require_fit(self, action_space: Space[Any], env: str) -> None:
        if isinstance(action_space, self.action_spaces):
            return
        fitting = [a.name for a in ALGORITHMS.values() if isinstance(action_space, a.action_spaces)]
        advice = (
            f"Try --algo {' or '.join(fitting)}." if fitting else "No algorithm here fits them."
        )
        raise InputError(
            f"{self.name} does not fit {env}, whose actions are {action_space}. {advice}"
        )


ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm(
            "maskable_ppo",
            "sb3x.algorithms.ppo:MaskablePPO",
            MaskablePPOSettings,
            _CHOICES,
            "ppo",
            "sb3-contrib's MaskablePPO, faster",
        ),
        Algorithm(
            "ppo",
            "sb3x.algorithms.ppo:PPO",
            PPOSettings,
            (*_CHOICES, spaces.Box),
            "ppo",
            "SB3's PPO, faster, with masks if the env has them",
        ),
    )
}


def find_algorithm(name: object) -> Algorithm:
    key = str(name).lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[key]
