"""`report.html`: one self-contained page with the result and the learning curve."""

import io
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3x.run import summary
from sb3x.run.folder import RunFolder, written_aside

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 56rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { overflow-wrap: anywhere; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 1.5rem 0.25rem 0; text-align: left; border-bottom: 1px solid #ddd; }
svg { width: 100%; height: auto; }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto; }
"""


def write_report(folder: RunFolder, result: Mapping[str, Any]) -> None:
    title = escape(summary.title(result))
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
{_table(summary.facts(result), has_header=False)}
{_table(summary.comparison(result), has_header=True)}
<h2>Learning curve</h2>
{_learning_curve(pd.read_csv(folder.progress), result)}
<h2>Config</h2>
<pre>{escape(folder.config.read_text(encoding="utf-8"))}</pre>
</html>
"""
    with written_aside(folder.report) as draft:
        draft.write_text(page, encoding="utf-8")


def _table(rows: summary.Table, has_header: bool) -> str:
    lines = []
    for index, row in enumerate(rows):
        tag = "th" if has_header and index == 0 else "td"
        lines.append("<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>")
    return "<table>" + "\n".join(lines) + "</table>" if lines else ""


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
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + svg.getvalue().partition("<svg")[2]
