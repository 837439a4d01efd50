"""`sb3x backtest`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x import api
from sb3x.backtest import summary
from sb3x.cli.arguments import add_json, add_model, add_pairs, count, keywords, whole_number
from sb3x.cli.output import print_json, print_table, quietly
from sb3x.run.folder import RunFolder

_TABLES = (
    summary.figures,
    summary.against_index,
    summary.folds,
    summary.limits,
    summary.by_cost,
    summary.intervals,
    summary.deflated,
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a sweep's")
    add_model(parser)
    add(
        "--split",
        choices=("train", "validation", "test", "all"),
        help="by the run's dates; test, the default, is every row after validation",
    )
    add("--prices", metavar="PATH", help="other prices, matched to the run's assets by name")
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    add(
        "--walk-forward",
        type=whole_number,
        metavar="N",
        help="cut the period into N parts, and train a new model on the days before each",
    )
    add("--benchmark", metavar="FILE", help="an index's closes, for alpha, beta and tracking error")
    add(
        "--trials",
        type=count,
        metavar="N",
        help="the runs tried in all, to deflate the Sharpe ratio",
    )
    add("--out", type=Path, metavar="DIR", help="for the page and tables; by default RUN/backtest")
    add_json(parser)


def run(args: Namespace) -> None:
    with quietly():
        result = api.Run(args.run).backtest(**keywords(args))
    if args.json:
        print_json(result)
    else:
        _print_result(result)
        folder = RunFolder(args.out or RunFolder(args.run).backtest)
        print(f"\nLedger, holdings and orders: {folder.path}\nReport: {folder.report}")


def _print_result(result: summary.Result) -> None:
    print(summary.title(result))
    print(summary.setting(result))
    for make in _TABLES:
        if table := make(result):
            print()
            print_table(table, has_figures=True)
    for sentence in (result["agent"]["verdict"], *result["agent"]["cautions"]):
        print(f"\n{sentence}")
