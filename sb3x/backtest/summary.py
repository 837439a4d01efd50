"""A back-test's result in words and tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from sb3x.page import Table
from sb3x.run import summary

Result = Mapping[str, Mapping[str, Any]]

# By key: the heading, and the format.
_COLUMNS = {
    "total_return": ("Return", "+.1%"),
    "cagr": ("CAGR", "+.1%"),
    "volatility": ("Volatility", ".1%"),
    "sharpe": ("Sharpe", ".2f"),
    "sortino": ("Sortino", ".2f"),
    "max_drawdown": ("Drawdown", ".1%"),
    "calmar": ("Calmar", ".2f"),
    "cvar": ("CVaR", "z.2%"),
    "turnover": ("Turnover", ".1f"),
    "fees": ("Fees", ".2%"),
}
_LARGEST_SHOWN = 1e6
KEY = (
    "Drawdown is the largest fall from a peak. CVaR is the mean loss in the worst 5% of rows. "
    "Turnover is buys plus sells in a year, as a multiple of wealth. Fees are the total, as a "
    "share of the starting wealth."
)


def strategy_name(key: str) -> str:
    return key.replace("_", " ").capitalize()


def title(result: Result) -> str:
    return f"Back-test of {summary.title(result['agent'])}"


def setting(result: Result) -> str:
    agent = result["agent"]
    part = "all the prices" if agent["split"] == "all" else f"the {agent['split']} split"
    who = f"The {agent['model']} model of seed {agent['seed']}"
    if folds := agent["walk_forward"]:
        starts = ", ".join(fold["start"] for fold in folds)
        who = f"Walk-forward: new models, trained on earlier days only, take over on {starts}"
    return (
        f"{agent['start']} to {agent['end']}: {agent['rows']:,} rows, {part}, with fees of "
        f"{agent['cost_bps']:g} basis points. {who}."
    )


def verdict(edge: Mapping[str, Any]) -> str:
    if edge["verdict"] == "too_short":
        return (
            f"The period is too short for a verdict: over {edge['rows']} returns, a difference "
            "from equal weight cannot be told from luck."
        )
    lead, low, high = (edge["sharpe"][key] for key in ("estimate", "low", "high"))
    opening = {
        "better": "The agent beat equal weight by more than luck would explain.",
        "worse": "The agent did worse than equal weight, by more than luck would explain.",
        "inconclusive": "The agent's difference from equal weight cannot be told from luck.",
    }[edge["verdict"]]
    return (
        f"{opening} Its Sharpe ratio is {abs(lead):.2f} {'lower' if lead < 0 else 'higher'}, and "
        f"the {edge['confidence']:.0%} interval of that difference is {low:+.2f} to {high:+.2f}."
    )


def figures(result: Result) -> Table:
    header = ["Strategy", *(heading for heading, _ in _COLUMNS.values())]
    rows = [
        [strategy_name(name), *(_shown(each[key], spec) for key, (_, spec) in _COLUMNS.items())]
        for name, each in result.items()
    ]
    return [header, *rows]


def intervals(result: Result) -> Table:
    """Empty if the period is too short."""
    edge = result["agent"]["edge"]
    if edge["verdict"] == "too_short":
        return []
    rows = [["Agent less equal weight", "Difference", f"{edge['confidence']:.0%} interval"]]
    for key, name, spec in (
        ("sharpe", "Sharpe ratio", "+.2f"),
        ("yearly_return", "Mean return a year", "+.1%"),
    ):
        lead, low, high = (format(edge[key][end], spec) for end in ("estimate", "low", "high"))
        rows.append([name, lead, f"{low} to {high}"])
    return rows


def by_cost(result: Result) -> Table:
    header = ["Return at", *(f"{level['cost_bps']:g} bps" for level in result["agent"]["by_cost"])]
    rows = [
        [strategy_name(name), *(f"{level['total_return']:+.1%}" for level in each["by_cost"])]
        for name, each in result.items()
    ]
    return [header, *rows]


def _shown(value: float | None, spec: str) -> str:
    if value is None:
        return "n/a"
    return format(value, spec if abs(value) < _LARGEST_SHOWN else ".1e")
