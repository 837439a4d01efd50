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
_AGAINST_INDEX = {
    "alpha": ("Alpha", "+z.1%"),
    "beta": ("Beta", "z.2f"),
    "tracking_error": ("Tracking error", ".1%"),
    "information_ratio": ("Information ratio", "z.2f"),
}
_DEFLATED = {"sharpe": _COLUMNS["sharpe"], "deflated_sharpe": ("Deflated Sharpe", ".1%")}
_LARGEST_SHOWN = 1e6
KEY = (
    "Drawdown is the largest fall from a peak. CVaR is the mean loss in the worst 5% of rows. "
    "Turnover is buys plus sells in a year, as a multiple of wealth. Fees are the total, as a "
    "share of the starting wealth."
)


def strategy_name(key: str) -> str:
    """A run of a sweep with several settings goes by those, as they are spelt."""
    return key if ":" in key else key.replace("_", " ").capitalize()


def strategies(result: Result) -> Result:
    """A sweep's ensemble is also its `agent`."""
    return {key: each for key, each in result.items() if key != "agent" or "ensemble" not in result}


def title(result: Result) -> str:
    return f"Back-test of {summary.title(result['agent'])}"


def setting(result: Result) -> str:
    agent = result["agent"]
    part = "all the prices" if agent["split"] == "all" else f"the {agent['split']} split"
    who = f"The {agent['model']} model of seed {agent['seed']}"
    if members := agent.get("members"):
        who = f"The ensemble of the {agent['model']} models of {len(members)} runs"
    if folds := agent["walk_forward"]:
        starts = ", ".join(fold["start"] for fold in folds)
        who = f"Walk-forward: new models, trained on earlier days only, take over on {starts}"
    return (
        f"{agent['start']} to {agent['end']}: {agent['rows']:,} rows, {part}, with fees of "
        f"{agent['cost_bps']:.4g} basis points. {who}."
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
    return _table(result, "Strategy", _COLUMNS)


def against_index(result: Result) -> Table:
    return _table(result, "Against the benchmark", _AGAINST_INDEX)


def deflated(result: Result) -> Table:
    return _table(result, f"Allowing for {result['agent'].get('trials')} trials", _DEFLATED)


def _table(result: Result, corner: str, columns: Mapping[str, tuple[str, str]]) -> Table:
    """Of the strategies that have these figures. It is empty if none has."""
    rows = [
        [strategy_name(name), *(_shown(each[key], spec) for key, (_, spec) in columns.items())]
        for name, each in strategies(result).items()
        if columns.keys() <= each.keys()
    ]
    return rows and [[corner, *(heading for heading, _ in columns.values())], *rows]


def limits(result: Result) -> Table:
    rows = [["Limit", "Set at", "Furthest", "Largest breach", "Rows in breach", "On", "Asset"]]
    for each in result["agent"]["limits"]:
        shares = (f"{each[key]:z.1%}" for key in ("limit", "extreme"))
        breach = f"{each['breach']:.2%}" if each["rows_over"] else "none"
        rows.append(
            [
                each["name"],
                *shares,
                breach,
                f"{each['rows_over']:,}",
                each["date"],
                each["asset"] or "",
            ]
        )
    return rows


def folds(result: Result) -> Table:
    header = ["Fold", "Return", "Sharpe", "Drawdown", "Equal weight's return", "Its Sharpe"]
    cells = [("agent", "total_return"), ("agent", "sharpe"), ("agent", "max_drawdown")]
    cells += [("equal_weight", "total_return"), ("equal_weight", "sharpe")]
    rows = [
        [
            f"{fold['start']} to {fold['end']}",
            *(_shown(fold[who][key], _COLUMNS[key][1]) for who, key in cells),
        ]
        for fold in result["agent"]["walk_forward"]
    ]
    return rows and [header, *rows]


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
        for name, each in strategies(result).items()
        if each["by_cost"]
    ]
    return [header, *rows]


def _shown(value: float | None, spec: str) -> str:
    if value is None:
        return "n/a"
    return format(value, spec if abs(value) < _LARGEST_SHOWN else ".1e")
