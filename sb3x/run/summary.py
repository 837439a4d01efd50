"""A result in words and tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

Table = list[list[str]]

_STRATEGIES = {"agent": "Agent", "equal_weight": "Equal weight"}


def facts(result: Mapping[str, Any]) -> Table:
    """Rows of a name and a value."""
    steps = f"{result['timesteps']:,}"
    if seconds := result.get("train_seconds"):
        steps += f" in {seconds:.0f} s ({result['timesteps'] / seconds:,.0f} a second)"
    rows = [["Seed", str(result["seed"])], ["Steps", steps]]
    if "best_timesteps" in result:
        rows.append(["Best model", f"after {result['best_timesteps']:,} steps"])
    episodes = result["episodes"]
    value = f"{result['mean_return']:.4g}"
    if episodes > 1:
        value += f" +/- {result['std_return']:.3g} over {episodes} episodes"
    name = f"Log return, {result['split']} split" if "split" in result else "Return"
    rows.append([name, value])
    for group, mean in result.get("group_returns", {}).items():
        rows.append([f"Return of {group}", f"{mean:.4g}"])
    if "win_rate" in result:
        rows.append(["Win rate", f"{result['win_rate']:.0%}"])
    return [*rows, ["Illegal actions", str(result["illegal_actions"])]]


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
