"""`sb3x tune`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3x.cli import jobs as shared
from sb3x.cli.arguments import add_list, count
from sb3x.cli.output import RunFailedError, print_table
from sb3x.config import yaml_text
from sb3x.experiments import settings
from sb3x.experiments.jobs.store import Store
from sb3x.experiments.tune.search import Search, name_of
from sb3x.run.folder import env_slug

_ROWS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"Run it again, with as many --trials or more, to go on. {shared.CHECKPOINTS}"
    add = parser.add_argument
    add("--algo", help="an algorithm from `sb3x list`")
    add("--env", help="an env, named as for train")
    forms = "in place of the default space: K=LOW..HIGH, K=log:LOW..HIGH, K=A,B or a YAML file"
    add_list(parser, "--search", "K=VALUES", forms)
    add("--trials", "--n-trials", type=count, default=50, metavar="N", help="in all; 50 by default")
    shared.add_shared(parser, "runs/tune_ALGO_ENV")


def run(args: Namespace) -> None:
    names = {name: value for name in ("algo", "env") if (value := getattr(args, name))}
    search = Search(shared.read_request(args), names, settings.read_pairs(args.search, "--search"))
    default_folder = Path(f"runs/tune_{search.base.algo}_{env_slug(search.base)}")
    folder = Store(args.run_dir or default_folder).path
    if args.dry_run:
        space = {name: str(values) for name, values in search.space.items()}
        print(json.dumps(space, indent=2) if args.json else yaml_text.dump(space).rstrip())
        return

    shared.require(args, "optuna", "distributed")
    from sb3x.experiments.tune.study import Study

    with shared.working_in(folder):
        search.check(are_local=args.scheduler is None)
        study = Study(search, folder, shared.announce)
        if (left := args.trials - study.count()) > 0:
            with shared.cluster_for(args, left) as cluster:
                shared.announce(f"Trials: {left} to run, and {study.count()} ended, in {folder}.")
                study.run(args.trials, cluster)
        study.write_best()
        summary = study.summary()
    if args.json:
        print(json.dumps(summary, indent=2, default=str))
    elif summary["best"]:
        _print_summary(summary)
    if not summary["best"]:
        raise RunFailedError(f"Every trial failed. The first: {summary['trials'][0]['error']}")


def _print_summary(summary: Mapping[str, Any]) -> None:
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
