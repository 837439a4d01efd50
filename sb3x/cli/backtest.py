"""`sb3x backtest`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from sb3x.backtest import summary
from sb3x.cli.arguments import add_pairs, add_run, whole_number
from sb3x.cli.output import print_table
from sb3x.config import yaml_text
from sb3x.errors import InputError
from sb3x.run.folder import RunFolder


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add = parser.add_argument
    add(
        "--split",
        choices=("train", "validation", "test", "all"),
        help="by the run's dates; test, the default, is every row after validation",
    )
    add("--prices", metavar="PATH", help="other prices, matched to the run's assets by name")
    add(
        "--all-assets",
        action="store_true",
        help="trade every asset of the prices, whichever the model was trained on",
    )
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    add(
        "--walk-forward",
        type=whole_number,
        metavar="N",
        help="cut the period into N parts, and train a new model on the days before each",
    )
    add("--json", action="store_true", help="print the result as JSON alone")


def run(args: Namespace) -> None:
    env_kwargs = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    if args.prices is not None:
        if "prices" in env_kwargs:
            raise InputError("The prices are given twice: by --prices and in --env-kwargs.")
        env_kwargs["prices"] = args.prices
    with redirect_stdout(sys.stderr):  # Nothing else that prints may spoil the JSON.
        from sb3x.backtest.run import backtest_run

        result = backtest_run(
            args.run, args.model, args.split, env_kwargs, args.walk_forward, print, args.all_assets
        )
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        _print_result(result)
        folder = RunFolder(RunFolder(args.run).backtest)
        print(f"\nLedger, holdings and orders: {folder.path}\nReport: {folder.report}")


def _print_result(result: summary.Result) -> None:
    print(summary.title(result))
    print(summary.setting(result))
    for table in (summary.figures(result), summary.by_cost(result), summary.intervals(result)):
        if table:
            print()
            print_table(table, has_figures=True)
    for sentence in (result["agent"]["verdict"], *result["agent"]["cautions"]):
        print(f"\n{sentence}")
