"""The figures of a comparison, as JSON and as tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sb3x.experiments.compare.statistics import CONFIDENCE, bootstrap_interval, interquartile_mean
from sb3x.page import Table
from sb3x.run.folder import ModelChoice

if TYPE_CHECKING:
    from sb3x.experiments.compare.runs import Group

Comparison = Mapping[str, Any]

_ENOUGH_RUNS = 5
_INTERVAL = f"{CONFIDENCE:.0%} interval"


def score_groups(groups: Sequence["Group"], model: ModelChoice) -> dict[str, Any]:
    """What `compare --json` prints."""
    rows = [_score_group(group, model) for group in groups]
    overall = _across_envs(rows)
    return {"model": model, "groups": rows, "overall": overall, "notes": _notes(rows, overall)}


def by_env(comparison: Comparison) -> Table:
    more = [row["team"] | row["figures"] for row in comparison["groups"]]
    names = list(dict.fromkeys(name for each in more for name in each))
    header = ["Env and settings", "Runs", "Steps", "IQM", _INTERVAL, "Mean", "Min", "Max"]
    lines = [[*header, *names]]
    for row, own in zip(comparison["groups"], more, strict=True):
        scores = row["scores"]
        runs = f"{len(scores)} of {len(row['runs'])}" if row["unfinished"] else str(len(scores))
        figures = ["-"] * 6
        if scores:
            spread = (f"{value:.4g}" for value in (row["mean"], min(scores), max(scores)))
            figures = [f"{row['timesteps']:,}", *_estimate(row), *spread]
        figures += [f"{own[name]:.4g}" if name in own else "-" for name in names]
        lines.append([f"{row['env']}: {row['name']}", runs, *figures])
    return lines


def across_envs(comparison: Comparison) -> Table:
    """Empty for one env."""
    lines = [[row["name"], str(row["runs"]), *_estimate(row)] for row in comparison["overall"]]
    header = ["All envs, from 0 (an env's worst run) to 1 (its best)", "Runs", "IQM", _INTERVAL]
    return [header, *lines] if lines else []


def standings(comparison: Comparison) -> list[Table]:
    """For each round robin: a run's share of games won, drawn and lost, and its mean returns."""
    tables = []
    for robin in comparison.get("round_robins", ()):
        runs = robin["runs"]
        places = [f"v {place + 1}" for place in range(len(runs))]
        table = [[f"Round robin: {robin['env']}", "Won", "Drawn", "Lost", "Return", *places]]
        for place, row in enumerate(runs, 1):
            rates = (f"{row[key]:.1%}" for key in ("win_rate", "draw_rate", "loss_rate"))
            matches = (row, *(row["against"].get(other["run"]) for other in runs))
            returns = (f"{each['mean_return']:+.2f}" if each else "-" for each in matches)
            table.append([f"{place}. {row['run']}", *rates, *returns])
        tables.append(table)
    return tables


def _estimate(row: Mapping[str, Any]) -> list[str]:
    interval = "{:.4g} to {:.4g}".format(*row["interval"]) if row["interval"] else "-"
    return [f"{row['iqm']:.4g}", interval]


def _score_group(group: "Group", model: ModelChoice) -> dict[str, Any]:
    finished = [run for run in group.runs if run.result]
    scores = [run.score(model) for run in finished]
    row: dict[str, Any] = {
        "env": group.env,
        "algo": group.runs[0].config.algo,
        "name": group.name,
        "runs": [str(run.path) for run in group.runs],
        "unfinished": [str(run.path) for run in group.runs if not run.result],
        "seeds": [run.config.seed for run in finished],
        "scores": scores,
        "team": _means(_of_teams(run.result) for run in finished if model == "best"),
        "figures": _means(_of_tasks(run.result, model) for run in finished),
        **dict.fromkeys(("timesteps", "mean", "iqm", "interval")),
    }
    if finished:
        steps = [run.result.get("timesteps", run.config.n_timesteps) for run in finished]
        row |= {"timesteps": round(np.mean(steps)), "mean": float(np.mean(scores))}
        row |= _summarise([np.array(scores)])
    return row


def _of_teams(result: Mapping[str, Any]) -> dict[str, Any]:
    returns = {f"Return of {name}": each for name, each in result.get("group_returns", {}).items()}
    return {"Win rate": result.get("win_rate"), **returns}


def _of_tasks(result: Mapping[str, Any], model: ModelChoice) -> dict[str, Any]:
    """The plain rule's score, and a portfolio's figures on the test split."""
    test = result.get("test", {}) if model == "best" else {}
    agent, equal_weight = test.get("agent", {}), test.get("equal_weight", {})
    return {
        "Baseline": result.get("baseline", {}).get("mean_return"),
        "Test Sharpe": agent.get("sharpe"),
        "Test drawdown": agent.get("max_drawdown"),
        "Equal weight's Sharpe": equal_weight.get("sharpe"),
        "Its drawdown": equal_weight.get("max_drawdown"),
    }


def _means(runs: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Of each figure, over the runs that have it."""
    values: dict[str, list[float]] = {}
    for figures in runs:
        for name, value in figures.items():
            if value is not None:
                values.setdefault(name, []).append(value)
    return {name: float(np.mean(each)) for name, each in values.items()}


def _summarise(strata: Sequence[np.ndarray]) -> dict[str, Any]:
    return {"iqm": float(interquartile_mean(strata)), "interval": bootstrap_interval(strata)}


def _across_envs(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For the groups that have finished runs on every env."""
    envs = dict.fromkeys(row["env"] for row in rows if row["scores"])
    scaled: dict[str, list[np.ndarray]] = {}
    for env in envs:
        scores = {row["name"]: row["scores"] for row in rows if row["env"] == env and row["scores"]}
        pooled = np.concatenate(list(scores.values()))
        for name, own in scores.items():
            shares = (own - pooled.min()) / np.ptp(pooled) if np.ptp(pooled) else np.ones(len(own))
            scaled.setdefault(name, []).append(shares)
    return [
        {"name": name, "runs": sum(map(len, strata)), **_summarise(strata)}
        for name, strata in scaled.items()
        if len(strata) == len(envs) > 1 and len(scaled) > 1
    ]


def _notes(rows: Sequence[Mapping[str, Any]], overall: Sequence[Mapping[str, Any]]) -> list[str]:
    notes = []
    if unfinished := [path for row in rows for path in row["unfinished"]]:
        notes.append(f"Unfinished, so in the curves but not the scores: {', '.join(unfinished)}.")
    notes += [
        f"{row['env']}: {row['name']} has a seed more than once, so its interval is too narrow."
        for row in rows
        if len(set(row["seeds"])) < len(row["seeds"])
    ]
    if any(row["interval"] and len(row["scores"]) < _ENOUGH_RUNS for row in rows):
        notes.append(f"An interval from fewer than {_ENOUGH_RUNS} runs is often too narrow.")
    everywhere = {row["name"] for row in overall}
    if overall and (others := {row["name"] for row in rows} - everywhere):
        notes.append(f"Not finished on every env, so not ranked: {'; '.join(sorted(others))}.")
    return notes
