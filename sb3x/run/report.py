"""`report.html`: one self-contained page with the result and the learning curve."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3x.run import page, summary
from sb3x.run.folder import RunFolder


def write_report(folder: RunFolder, result: Mapping[str, Any]) -> None:
    parts = [
        page.table(summary.facts(result), has_header=False),
        page.table(summary.comparison(result)),
        page.text("h2", "Learning curve"),
        _learning_curve(pd.read_csv(folder.progress), result),
        page.text("h2", "Config"),
        page.text("pre", folder.config.read_text(encoding="utf-8")),
    ]
    page.write_page(folder.report, summary.title(result), parts)


def _learning_curve(progress: pd.DataFrame, result: Mapping[str, Any]) -> str:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    training, evaluation = figure.subplots(1, 2, sharex=True)
    split = f", {result['split']} split" if "split" in result else ""
    panels = [
        (training, "rollout/ep_rew_mean", "Training episodes", ""),
        (evaluation, "eval/mean_reward", f"Evaluation{split}", "."),
    ]
    for axes, column, name, marker in panels:
        points = progress.reindex(columns=["time/total_timesteps", column]).dropna().to_numpy()
        axes.plot(*points.T, marker="." if len(points) == 1 else marker)
        if not len(points):
            axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
        axes.set(title=name, xlabel="Steps", ylabel="Mean return")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    evaluation.plot(result["best_timesteps"], result["mean_return"], "o", label="Best model")
    evaluation.legend()
    return page.chart(figure)
