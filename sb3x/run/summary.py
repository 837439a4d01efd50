"""A result in words and tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from sb3x.objects import plain_name
from sb3x.page import Table

_UNCHECKED = "not checked, since the env gives no masks"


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
    name = result.get("return_name", "Return")
    name += f", {result['split']} split" if "split" in result else ""
    if baseline := result.get("baseline"):
        value += f" ({baseline['name']}: {baseline['mean_return']:.4g})"
    rows.append([name + (f", best of {result['best_of']}" if "best_of" in result else ""), value])
    for other in filter(None, map(result.get, ("greedy", "rule", "random"))):
        illegal = f", with {n} illegal actions" if (n := other["illegal_actions"]) else ""
        rows.append([f"Return of {other['name']}", f"{other['mean_return']:.4g}{illegal}"])
    for group, mean in result.get("group_returns", {}).items():
        rows.append([f"Return of {group}", f"{mean:.4g}"])
    if "win_rate" in result:
        rows.append(["Win rate", f"{result['win_rate']:.0%}"])
    if "rating" in result:
        rows.append(["Rating", f"{result['rating']:.0f} Elo over random play"])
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


def title(result: Mapping[str, Any]) -> str:
    return f"{plain_name(result['algo'])} on {plain_name(result['env'])}"
