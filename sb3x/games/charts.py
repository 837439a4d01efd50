"""The curves of a game's report: the rating, and the results against each fixed opponent."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from sb3x import page

_STEPS = "time/total_timesteps"
_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b")


def game_charts(progress: pd.DataFrame, result: Mapping[str, Any]) -> Iterator[str]:
    """Parts of a page. Other envs have none."""

    def curve(column: str) -> Any:
        return progress.reindex(columns=[_STEPS, column]).dropna().to_numpy().T

    if "rating" in result:
        figure, (rating, score) = _panels("Elo over random play", "Score against its hardest")
        rating.plot(*curve("self_play/rating"))
        score.plot(*curve("self_play/worst_score"))
        yield from (page.text("h2", "Against the pool of past selves"), page.chart(figure))
    for name, scores in result.get("opponents", {}).items():
        figure, panels = _panels("Won", "Lost")
        colours = {seat: _COLOURS[i % len(_COLOURS)] for i, seat in enumerate(scores["seats"])}
        for axes, key in zip(panels, ("win_rate", "loss_rate"), strict=True):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            for seat, colour in colours.items():
                axes.plot(*curve(f"versus/{name}/{seat}/{key}"), marker=".", color=colour)
        yield page.text("h2", f"Against {name}")
        yield from (page.legend(colours.items()), page.chart(figure))


def _panels(*titles: str) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = list(figure.subplots(1, len(titles), sharex=True))
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xlabel="Steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return figure, panels
