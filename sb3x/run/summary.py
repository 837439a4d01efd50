"""A result in words and tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from sb3x.page import Table

_STRATEGIES = {"agent": "Agent", "equal_weight": "Equal weight"}
_UNCHECKED = "not checked, since the env gives no masks"
_MOST_INPUTS, _LEAST_EFFECT = 3, 0.05


def facts(result: Mapping[str, Any]) -> Table:
    """Rows of a name and a value."""
    steps = f"{result['timesteps']:,}"
    if seconds := result.get("train_seconds"):
        steps += f" in {seconds:.0f} s ({result['timesteps'] / seconds:,.0f} a second)"
    rows = [["Seed", str(result["seed"])], ["Steps", steps]]
    if "best_timesteps" in result:
        rows.append(["Best model", _choice(result)])
    episodes = result["episodes"]
    value = f"{result['mean_return']:.4g}"
    if episodes > 1:
        value += f" +/- {result['std_return']:.3g} over {episodes} episodes"
    name = f"Log return, {result['split']} split" if "split" in result else "Return"
    if "behaviour" in result:
        value += f" (equal weight: {result['behaviour']['equal_weight_return']:.4g})"
    rows.append([name, value])
    for group, mean in result.get("group_returns", {}).items():
        rows.append([f"Return of {group}", f"{mean:.4g}"])
    if "win_rate" in result:
        rows.append(["Win rate", f"{result['win_rate']:.0%}"])
    for change in result.get("changes", ()):
        what = f"{change['setting']}, from {change['before']} to {change['after']}"
        rows.append([f"Changed at {change['timesteps']:,} steps", what])
    illegal = result["illegal_actions"] if result.get("has_masks", True) else _UNCHECKED
    return [*rows, ["Illegal actions", str(illegal)]]


def _choice(result: Mapping[str, Any]) -> str:
    when = f"after {result['best_timesteps']:,} steps"
    if result.get("model_choice") != "late":
        return when
    if result["best_timesteps"] == result["timesteps"]:
        return "the last, since no earlier one was clearly better"
    return f"{when}, which was clearly better than the last"


def learned(result: Mapping[str, Any]) -> str:
    """What a portfolio agent does, in words. Empty for others."""
    if (facts := result.get("behaviour")) is None:
        return ""
    words = (
        f"On the validation split the agent holds {facts['names_held']:.0f} of {facts['assets']} "
        f"assets on average, with {facts['largest_weight']:.0%} of its wealth in the largest and "
        f"{facts['cash']:.0%} in cash. It trades {facts['turnover']:.1f} times its wealth a year."
    )
    if (effects := facts.get("inputs")) is None:
        return words
    strongest = sorted(effects, key=effects.get, reverse=True)[:_MOST_INPUTS]
    named = [
        f"{name} ({effects[name]:.0%})" for name in strongest if effects[name] >= _LEAST_EFFECT
    ]
    if not named:
        return (
            f"{words} No input moves {_LEAST_EFFECT:.0%} of its wealth: it found no edge to trade."
        )
    return f"{words} What moves its target weights most, by share of wealth: {', '.join(named)}."


def comparison(result: Mapping[str, Any]) -> Table:
    """A portfolio run's test result beside equal weight, with a header row. Empty for others."""
    if (test := result.get("test")) is None:
        return []
    header = [f"Test split, {test['start']} to {test['end']}", "Return", "Sharpe", "Max drawdown"]
    rows = [
        [
            name,
            f"{test[key]['total_return']:+.1%}",
            f"{test[key]['sharpe']:.2f}",
            f"{test[key]['max_drawdown']:.1%}",
        ]
        for key, name in _STRATEGIES.items()
    ]
    return [header, *rows]


def title(result: Mapping[str, Any]) -> str:
    return f"{result['algo']} on {result['env']}"
