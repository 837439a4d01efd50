"""The algorithms that `--algo` can name."""

from typing import Any

from gymnasium import Space

from sb3x.config.algorithm import Algorithm
from sb3x.config.families import baseline, contrib, off_policy, on_policy, parameterised
from sb3x.errors import InputError, unknown
from sb3x.wrappers.action_layout import ActionLayout

_FAMILIES = (on_policy, off_policy, parameterised, contrib, baseline)

ALGORITHMS: dict[str, Algorithm] = {a.name: a for family in _FAMILIES for a in family.ALGORITHMS}


def find_algorithm(name: object) -> Algorithm:
    key = str(name).lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[key]


def fitting_algorithms(action_space: Space[Any], layout: ActionLayout | None = None) -> list[str]:
    return [name for name, algorithm in ALGORITHMS.items() if algorithm.fits(action_space, layout)]


def require_fit(
    algorithm: Algorithm, action_space: Space[Any], env: str, layout: ActionLayout | None = None
) -> None:
    if algorithm.fits(action_space, layout):
        return
    learners = [name for name in fitting_algorithms(action_space, layout) if name != "random"]
    advice = f"Try --algo {', '.join(learners)}." if learners else "No learner here fits them."
    own_space = layout.space if layout else action_space
    raise InputError(
        f"{algorithm.name} does not fit {env}, whose actions are {own_space}. {advice}"
    )
