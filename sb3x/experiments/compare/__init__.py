"""`sb3x compare`: runs grouped by what differs, with their scores and learning curves."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sb3x.errors import InputError
from sb3x.experiments.compare.scores import score_groups
from sb3x.run.folder import ModelChoice


def compare(paths: Iterable[Path], model: ModelChoice, page: Path | None) -> dict[str, Any]:
    """Returns what `compare --json` prints."""
    # These bring pandas and matplotlib.
    from sb3x.experiments.compare.report import write_comparison
    from sb3x.experiments.compare.runs import group_runs, read_runs

    if page is not None and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output takes an .html file, not {page}.")
    groups = group_runs(read_runs(paths))
    comparison = {**score_groups(groups, model), "report": page and str(page)}
    if any("opponents" in run.result for group in groups for run in group.runs):
        from sb3x.experiments.compare.round_robin import round_robins  # It brings torch.

        played = round_robins(groups, model)
        comparison |= played | {"notes": [*comparison["notes"], *played["notes"]]}
    try:
        if page is not None:
            write_comparison(page, groups, comparison)
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}.") from error
    return comparison
