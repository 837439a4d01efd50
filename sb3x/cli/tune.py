"""`sb3x tune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from sb3x import api
from sb3x.cli.arguments import add_jobs, add_list, count, keywords
from sb3x.cli.output import print_json, print_table, quietly
from sb3x.config import yaml_text
from sb3x.errors import RunFailedError
from sb3x.experiments.tune.search import name_of

_ROWS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Run it again, with as many --trials or more, to go on."
    add = parser.add_argument
    add("--algo", help="an algorithm, named as for train")
    add("--env", help="an env, named as for train")
    forms = "in place of the default space: K=LOW..HIGH, K=log:LOW..HIGH, K=A,B or a YAML file"
    add_list(parser, "--search", "K=VALUES", forms)
    add("--trials", "--n-trials", type=count, metavar="N", help="in all; 50 by default")
    add_jobs(parser, "runs/tune_ALGO_ENV")


def run(args: Namespace) -> None:
    with quietly():
        summary = api.tune(**keywords(args)).attrs
    if args.json:
        print_json(summary)
    elif args.dry_run:
        print(yaml_text.dump(summary), end="")
    elif summary["best"]:
        _print_summary(summary)
    if not (args.dry_run or summary["best"]):
        raise RunFailedError(f"Every trial failed. The first: {summary['trials'][0]['error']}")


def _print_summary(summary: Mapping[Any, Any]) -> None:
    rows = [
        [str(trial["number"]), f"{trial['score']:.4g}", name_of(trial["settings"])]
        for trial in summary["trials"]
        if trial["score"] is not None
    ]
    print_table([["Trial", "Score", "Settings"], *rows[:_ROWS]])
    states = [trial["state"] for trial in summary["trials"]]
    counts = (f"{states.count(state)} {state}" for state in ("scored", "pruned", "failed"))
    print(f"\nTrials: {', '.join(counts)}")
    print(f"Best run: {summary['best']['runs'][0]}\nBest config: {summary['config']}")
