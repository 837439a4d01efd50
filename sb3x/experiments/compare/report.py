"""The page of a comparison: its tables, and learning curves with bands over seeds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from sb3x import page
from sb3x.experiments.compare import scores
from sb3x.experiments.compare.runs import Group
from sb3x.experiments.compare.statistics import CONFIDENCE, bootstrap_interval, interquartile_mean
from sb3x.run.report import EVALUATION, TRAINING, curve_panels

_MOST_POINTS = 100
_RESAMPLES_A_POINT = 1000
_METHOD = (
    "A run's score is the mean return of its {model} evaluation, and for a portfolio the log "
    "return on the validation split. IQM is the interquartile mean over a group's runs. Intervals "
    f"and bands are its {CONFIDENCE:.0%} bootstrap intervals. A curve is dotted where only some of "
    "its runs reach."
)


def write_comparison(path: Path, groups: Sequence[Group], comparison: scores.Comparison) -> None:
    names = list(dict.fromkeys(group.name for group in groups))
    colours = dict(zip(names, _colours(len(names)), strict=True))
    parts = [
        page.table(scores.by_env(comparison)),
        page.table(scores.across_envs(comparison)),
        *map(page.table, scores.standings(comparison)),
        *(page.text("p", note, "warning") for note in comparison["notes"]),
        page.text("p", _METHOD.format(model=comparison["model"])),
    ]
    for env in dict.fromkeys(group.env for group in groups):
        parts += _section(env, [group for group in groups if group.env == env], colours)
    count = sum(len(group.runs) for group in groups)
    page.write_page(path, f"Comparison of {count} run{'s' if count > 1 else ''}", parts)


def band(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of steps, the IQM, its interval's two ends, and the number of runs that reach there.

    No run is drawn on past its last point.
    """
    curves = [curve for curve in curves if len(curve)]
    if not curves:
        return np.empty((0, 5))
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    if len(steps) > _MOST_POINTS:
        ends = [curve[-1, 0] for curve in curves]
        steps = np.union1d(np.linspace(steps[0], steps[-1], _MOST_POINTS), ends)
    values = np.array([np.interp(steps, c[:, 0], c[:, 1], np.nan, np.nan) for c in curves])
    rows = []
    for step, column in zip(steps, values.T, strict=True):
        if len(known := column[~np.isnan(column)]):
            interval = bootstrap_interval([known], _RESAMPLES_A_POINT) or [np.nan, np.nan]
            rows.append([step, interquartile_mean([known]), *interval, len(known)])
    return np.array(rows, float)


def _section(env: str, groups: Sequence[Group], colours: dict[str, str]) -> Iterator[str]:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, metric in zip(curve_panels(figure), (TRAINING, EVALUATION), strict=True):
        for group in groups:
            _draw(axes, [run.curves[metric] for run in group.runs], colours[group.name])
    yield page.text("h2", env)
    yield page.legend((group.name, colours[group.name]) for group in groups)
    yield page.chart(figure)


def _draw(axes: Any, curves: Sequence[np.ndarray], colour: str) -> None:
    steps, middle, low, high, runs = band(curves).T
    axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(steps, middle, ":", color=colour)
    axes.plot(steps, np.where(runs == len(curves), middle, np.nan), color=colour)
    if len(steps) == 1:  # Neither a line nor a band would show.
        axes.vlines(steps, low, high, color=colour, alpha=0.4)
        axes.plot(steps, middle, "o", color=colour)


def _colours(count: int) -> list[str]:
    distinct = colormaps["tab10"]
    if count <= distinct.N:
        return [to_hex(distinct(index)) for index in range(count)]
    return [to_hex(colormaps["turbo"](share)) for share in np.linspace(0.05, 0.95, count)]
