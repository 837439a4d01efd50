"""`sb3x sweep`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x import api
from sb3x.cli.arguments import add_jobs, add_list, keywords
from sb3x.cli.compare import print_comparison
from sb3x.cli.output import print_json, print_table, quietly
from sb3x.errors import RunFailedError


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Run it again to skip the finished jobs and do the rest."
    add_list(parser, "--algo", "ALGO", "algorithms, named as for train")
    add_list(parser, "--env", "ENV", "envs, named as for train")
    examples = "learning_rate=1e-3,3e-4 or env_kwargs.cost_bps=0,10"
    add_list(parser, "--grid", "K=A,B", f"settings to vary, such as {examples}; or a YAML file")
    add_jobs(parser, "runs/sweep")


def run(args: Namespace) -> None:
    with quietly():
        outcome = api.sweep(**keywords(args)).attrs
    jobs = outcome["jobs"]
    if args.json:
        print_json(outcome)
    elif args.dry_run:
        print_table(
            [["Job", "State", "Folder"], *([j["name"], j["state"], j["run"]] for j in jobs)]
        )
        if outcome["inputs"]:
            print("\nInput files", *outcome["inputs"], sep="\n  ")
    elif comparison := outcome["comparison"]:
        print_comparison(comparison)
        print(f"Run folders: {Path(comparison['report']).parent}")
    if failed := [job for job in jobs if job["state"] == "failed"]:
        names = "; ".join(job["name"] for job in failed)
        raise RunFailedError(
            f"{len(failed)} of {len(jobs)} jobs failed: {names}. "
            f"Their logs are under {Path(failed[0]['run']).parent}. The same command retries them."
        )
