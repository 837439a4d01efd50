"""`report.html`: one self-contained page with the result and the learning curve."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3x import page
from sb3x.errors import InputError, notify
from sb3x.games.charts import game_charts
from sb3x.run import summary
from sb3x.run.evaluate import evaluate_run
from sb3x.run.folder import RunFolder

STEPS, TRAINING, EVALUATION = "time/total_timesteps", "rollout/ep_rew_mean", "eval/mean_reward"


def write_report(folder: RunFolder, result: Mapping[str, Any], has_clip: bool = False) -> None:
    progress = folder.read_progress()
    parts = [
        page.table(summary.facts(result), has_header=False),
        *(
            page.text("p", finding) if isinstance(finding, str) else page.table(finding)
            for finding in result.get("findings", ())
        ),
        *(_clip(folder) if has_clip else ()),
        page.text("h2", "Learning curve"),
        _learning_curve(progress, result),
        *game_charts(progress, result),
        page.text("h2", "Config"),
        page.text("pre", folder.config.read_text(encoding="utf-8")),
    ]
    page.write_page(folder.report, summary.title(result), parts)


def _clip(folder: RunFolder) -> list[str]:
    try:
        evaluate_run(folder.path, video=(file := folder.path / "clip.mp4"), show="clip")
    except InputError as error:  # The run's result is worth more.
        notify(f"The report has no clip. {error}")
        return []
    return [page.text("h2", "The best episode"), page.video(file)]


def curve_panels(figure: Figure, evaluation: str = "Evaluation") -> list[Any]:
    """Axes for the returns in training, and in evaluations."""
    panels = list(figure.subplots(1, 2, sharex=True))
    for axes, name in zip(panels, ("Training episodes", evaluation), strict=True):
        axes.set(title=name, xlabel="Steps", ylabel="Mean return")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return panels


def _learning_curve(progress: pd.DataFrame, result: Mapping[str, Any]) -> str:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    split = f", {result['split']} split" if "split" in result else ""
    training, evaluation = curve_panels(figure, f"Evaluation{split}")
    for axes, column, marker in (training, TRAINING, ""), (evaluation, EVALUATION, "."):
        points = progress.reindex(columns=[STEPS, column]).dropna().to_numpy()
        axes.plot(*points.T, marker="." if len(points) == 1 else marker)
        if not len(points):
            axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
    evaluation.plot(result["best_timesteps"], result["mean_return"], "o", label="Best model")
    for key, style in ("baseline", "--"), ("rule", ":"):
        if rule := result.get(key):
            label = rule["name"].capitalize().replace("$", r"\$")
            evaluation.axhline(rule["mean_return"], color="grey", linestyle=style, label=label)
    evaluation.legend()
    return page.chart(figure)
