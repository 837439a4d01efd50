"""Writes algorithms.md from the registry and the classes: `python docs/make_algorithms.py`."""

from collections.abc import Callable
from pathlib import Path

from gymnasium import spaces

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.config.algorithm import CHOICES, Algorithm
from sb3x.config.registry import ALGORITHMS

PAGE = Path(__file__).with_name("algorithms.md")

# By preset family. Any other algorithm for one agent is described in ppo.md.
_PAGES = {
    **dict.fromkeys(("dqn", "pqn"), "dqn.md"),
    "pdqn": "parameterised.md",
    **dict.fromkeys(("sac", "discrete_sac", "td3"), "actor-critics.md"),
}

_TEXT = """\
<!-- Written by `python docs/make_algorithms.py`. Edit that file, and not this one. -->
# Algorithms

Start with `ppo` for one agent, `sac` where continuous actions are costly to try, `mpdqn` for a
choice with parameters, and `mappo` or `qmix` for a team. `sb3x check ENV` names all that fit an
env. Each class is in `sb3x`, unless it is marked as sb3-contrib's.

## One agent

{one_agent}

- **Actions.** "choices" are `Discrete`, `MultiDiscrete` and `MultiBinary`. Tuples, Dicts and
  integer Boxes are [flattened](action-spaces.md) to choices or to a `Box`.
- **Masks.** It takes only [legal actions](masks.md). Masks on the choices inside a flattened `Box`
  hold under every algorithm.
- **In order.** It obeys [choices that depend on each other](dependent-choices.md).
- **Pictures, Dicts, Sets.** It has `CnnPolicy`, `MultiInputPolicy` or [`SetPolicy`](sets.md).
- **Memory.** Its policy is recurrent. The others can use a [frame stack](doom.md#frame-wrappers).
- **n-step, Priorities.** Its replay takes `n_steps`, or `prioritized`. "on" means by default.

## Teams

{teams}

Masks hold in all of these, and pictures and Dicts are [flattened](teams.md#teamenv). Memory is the
setting `recurrent`, and λ-returns are `td_lambda` or `gae_lambda`. `random` plays teams too, and an
algorithm for one agent can steer a team as one.
"""


def _settings(algorithm: Algorithm) -> dict[str, object]:
    return {name: argument.default for name, argument in algorithm.arguments.items()}


def _class(algorithm: Algorithm) -> str:
    name = algorithm.load_class().__name__
    if algorithm.import_path.startswith("sb3_contrib"):
        return f"[sb3-contrib's `{name}`](ppo.md#sb3-contribs-other-algorithms)"
    page = "multi-agent.md" if algorithm.for_teams else _PAGES.get(algorithm.preset_family)
    return f"[`{name}`]({page or 'ppo.md'})"


def _learns_from(algorithm: Algorithm) -> str:
    sources = {"buffer_size": "replay", "n_steps": "rollouts", "n_eval_episodes": "episodes"}
    return next((sources[name] for name in sources if name in _settings(algorithm)), "nothing")


def _actions(algorithm: Algorithm) -> str:
    if algorithm.reads_structure:
        return "a choice with parameters"
    if algorithm.action_spaces == (spaces.Space,):
        return "any"
    names = ", ".join(f"`{space.__name__}`" for space in algorithm.action_spaces)
    if algorithm.for_teams:  # The team's MultiDiscrete is a Discrete for each agent.
        return names.replace("MultiDiscrete", "Discrete")
    return names.replace(", ".join(f"`{space.__name__}`" for space in CHOICES), "choices")


def _masks(algorithm: Algorithm) -> str:
    has_choices = algorithm.action_spaces != (spaces.Box,)
    return "yes" if has_choices and issubclass(algorithm.load_class(), MaskedAlgorithm) else ""


def _has_policy(name: str) -> Callable[[Algorithm], str]:
    return lambda algorithm: "yes" if name in algorithm.load_class().policy_aliases else ""


def _option(algorithm: Algorithm, name: str, off: object) -> str:
    settings = _settings(algorithm)
    return "" if name not in settings else "option" if settings[name] == off else "on"


_COMMON = {
    "`--algo`": lambda algorithm: f"`{algorithm.name}`",
    "Class": _class,
    "Learns from": _learns_from,
}
_ONE_AGENT = _COMMON | {
    "Actions": _actions,
    "Masks": _masks,
    "In order": lambda each: "yes" if getattr(each.load_class(), "obeys_dependence", False) else "",
    "Pictures": _has_policy("CnnPolicy"),
    "Dicts": _has_policy("MultiInputPolicy"),
    "Sets": _has_policy("SetPolicy"),
    "Memory": _has_policy("MlpLstmPolicy"),
    "n-step": lambda each: _option(each, "n_steps", 1) if _learns_from(each) == "replay" else "",
    "Priorities": lambda each: _option(each, "prioritized", False),
}
_TEAMS = _COMMON | {
    "Each agent's actions": _actions,
    "Memory": lambda each: _option(each, "recurrent", False),
    "λ-returns": lambda each: _option(each, "td_lambda", 0) or _option(each, "gae_lambda", 0),
    "In short": lambda each: each.summary,
}


def _table(columns: dict[str, Callable[[Algorithm], str]], for_teams: bool) -> str:
    algorithms = [each for each in ALGORITHMS.values() if each.for_teams == for_teams]
    rows = [[cell(algorithm) for cell in columns.values()] for algorithm in algorithms]
    header, *lines = (f"| {' | '.join(row)} |" for row in [list(columns), *rows])
    return "\n".join([header, "|---" * len(columns) + "|", *lines])


def page() -> str:
    one_agent, teams = _table(_ONE_AGENT, for_teams=False), _table(_TEAMS, for_teams=True)
    return _TEXT.format(one_agent=one_agent, teams=teams)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
