"""The algorithms that `--algo` can name."""

from typing import Any

from gymnasium import Space

from sb3x.config.algorithm import Algorithm
from sb3x.config.families import baseline, contrib, multiagent, off_policy, on_policy, parameterised
from sb3x.errors import InputError, unknown
from sb3x.wrappers.action_layout import ActionLayout

_FAMILIES = (on_policy, off_policy, parameterised, multiagent, contrib, baseline)

ALGORITHMS: dict[str, Algorithm] = {a.name: a for family in _FAMILIES for a in family.ALGORITHMS}


def find_algorithm(name: object) -> Algorithm:
    key = str(name).lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[key]


def fitting_algorithms(
    action_space: Space[Any], layout: ActionLayout | None = None, is_team: bool = False
) -> list[str]:
    """A team's own algorithms come first. The others would steer it as one agent."""
    fitting = [a for a in ALGORITHMS.values() if a.fits(action_space, layout)]
    for_teams = [a.name for a in fitting if a.for_teams and is_team]
    return for_teams + [a.name for a in fitting if not a.for_teams]


def require_fit(
    algorithm: Algorithm,
    action_space: Space[Any],
    env: str,
    layout: ActionLayout | None = None,
    is_team: bool = False,
) -> None:
    fitting = fitting_algorithms(action_space, layout, is_team)
    if algorithm.name in fitting:
        return
    learners = [name for name in fitting if name != "random"]
    advice = f"Try --algo {', '.join(learners)}." if learners else "No learner here fits them."
    if algorithm.for_teams and not is_team:
        raise InputError(f"{algorithm.name} trains a team, but {env} has one agent. {advice}")
    own_space = layout.space if layout else action_space
    raise InputError(
        f"{algorithm.name} does not fit {env}, whose actions are {own_space}. {advice}"
    )
