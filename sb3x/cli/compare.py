"""`sb3x compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3x import api
from sb3x.cli.arguments import add_json, add_model
from sb3x.cli.output import print_json, print_table
from sb3x.experiments.compare import scores


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    add_model(parser)
    where = "the page; compare.html by default"
    add("-o", "--output", type=Path, default=Path("compare.html"), metavar="FILE", help=where)
    add_json(parser)


def run(args: Namespace) -> None:
    comparison = api.compare(args.runs, model=args.model, output=args.output).attrs
    (print_json if args.json else print_comparison)(comparison)


def print_comparison(comparison: Mapping[Any, Any]) -> None:
    tables = scores.by_env(comparison), scores.across_envs(comparison)
    for table in filter(None, (*tables, *scores.standings(comparison))):
        print_table(table, has_figures=True)
        print()
    print(*comparison["notes"], f"Report: {comparison['report']}", sep="\n")
