"""The algorithms that `--algo` can name."""

from typing import Any

from gymnasium import Space

from sb3x.config.algorithm import Algorithm
from sb3x.config.families import baseline, contrib, off_policy, on_policy
from sb3x.errors import InputError, unknown

_FAMILIES = (on_policy, off_policy, contrib, baseline)

ALGORITHMS: dict[str, Algorithm] = {a.name: a for family in _FAMILIES for a in family.ALGORITHMS}


def find_algorithm(name: object) -> Algorithm:
    key = str(name).lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[key]


def fitting_algorithms(action_space: Space[Any]) -> list[str]:
    return [name for name, algorithm in ALGORITHMS.items() if algorithm.fits(action_space)]


def require_fit(algorithm: Algorithm, action_space: Space[Any], env: str) -> None:
    if algorithm.fits(action_space):
        return
    fitting = fitting_algorithms(action_space)
    advice = f"Try --algo {' or '.join(fitting)}." if fitting else "No algorithm here fits them."
    raise InputError(
        f"{algorithm.name} does not fit {env}, whose actions are {action_space}. {advice}"
    )
