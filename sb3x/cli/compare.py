"""`sb3x compare`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sb3x.cli.arguments import add_model
from sb3x.cli.output import print_table
from sb3x.errors import InputError
from sb3x.experiments.compare import scores
from sb3x.run.folder import ModelChoice


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    add_model(parser)
    where = "the page; compare.html by default"
    add("-o", "--output", type=Path, default=Path("compare.html"), metavar="FILE", help=where)
    add("--json", action="store_true", help="print the result as JSON alone")


def run(args: Namespace) -> None:
    page = args.output.expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output takes an .html file, not {page}.")
    comparison = compare(args.runs, args.model, page)
    if args.json:
        print(json.dumps(comparison, indent=2))
    else:
        print_comparison(comparison)


def compare(paths: Iterable[Path], model: ModelChoice, page: Path) -> dict[str, Any]:
    from sb3x.experiments.compare.report import write_comparison
    from sb3x.experiments.compare.runs import group_runs, read_runs

    groups = group_runs(read_runs(paths))
    comparison = {**scores.score_groups(groups, model), "report": str(page)}
    try:
        write_comparison(page, groups, comparison)
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}.") from error
    return comparison


def print_comparison(comparison: Mapping[str, Any]) -> None:
    for table in filter(None, (scores.by_env(comparison), scores.across_envs(comparison))):
        print_table(table, has_figures=True)
        print()
    print(*comparison["notes"], f"Report: {comparison['report']}", sep="\n")
