"""`sb3x sweep`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sb3x.cli import jobs as shared
from sb3x.cli.arguments import add_list
from sb3x.cli.compare import compare, print_comparison
from sb3x.cli.output import RunFailedError, print_table
from sb3x.experiments import settings
from sb3x.experiments.jobs.job import Job
from sb3x.experiments.jobs.plan import check_jobs
from sb3x.experiments.jobs.store import Store
from sb3x.experiments.sweep import plan_sweep, run_sweep

_DEFAULT_FOLDER = "runs/sweep"


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"Run it again to skip the finished jobs and do the rest. {shared.CHECKPOINTS}"
    add_list(parser, "--algo", "ALGO", "algorithms from `sb3x list`")
    add_list(parser, "--env", "ENV", "envs, named as for train")
    examples = "learning_rate=1e-3,3e-4 or env_kwargs.cost_bps=0,10"
    add_list(parser, "--grid", "K=A,B", f"settings to vary, such as {examples}; or a YAML file")
    shared.add_shared(parser, _DEFAULT_FOLDER)


def run(args: Namespace) -> None:
    grid = settings.read_pairs(args.grid, "--grid")
    jobs = plan_sweep(shared.read_request(args), args.algo, args.env, grid)
    store = Store(args.run_dir or Path(_DEFAULT_FOLDER))
    if args.dry_run:
        _print_plan(jobs, store, args.json)
        return

    shared.require(args, "distributed")
    page = store.path / "compare.html"
    with shared.working_in(store.path):
        waiting = [job for job in jobs if not store.is_finished(job)]
        errors = _work(args, waiting, store, len(jobs))
        finished = [store.folder(job).path for job in jobs if job not in errors]
        comparison = compare(finished, "best", page) if finished else None
    if args.json:
        rows = [_describe(job, store, job in waiting, errors) for job in jobs]
        print(json.dumps({"jobs": rows, "comparison": comparison}, indent=2))
    elif comparison:
        print_comparison(comparison)
        print(f"Run folders: {store.path}")
    if errors:
        raise RunFailedError(
            f"{len(errors)} of {len(jobs)} jobs failed: {'; '.join(map(str, errors))}. Their logs "
            f"are under {store.log_of_failure(jobs[0]).parents[1]}. The same command retries them."
        )


def _work(args: Namespace, waiting: Sequence[Job], store: Store, total: int) -> dict[Job, str]:
    if not waiting:
        shared.announce(f"Every job in {store.path} has finished.")
        return {}
    check_jobs(waiting, are_local=args.scheduler is None)
    with shared.cluster_for(args, len(waiting)) as cluster:
        shared.announce(f"Jobs: {len(waiting)} to run, and {total - len(waiting)} finished.")
        return run_sweep(waiting, store, cluster, shared.announce)


def _describe(job: Job, store: Store, has_run: bool, errors: Mapping[Job, str]) -> dict[str, Any]:
    if job in errors:
        log = store.log_of_failure(job)
        return _identify(job, log.parent, "failed") | {"error": errors[job]}
    folder = store.folder(job)
    state = "finished" if has_run else "skipped"
    return _identify(job, folder.path, state) | {"result": folder.read_result()}


def _identify(job: Job, folder: Path, state: str) -> dict[str, Any]:
    names = job.config.model_dump(include={"algo", "env", "seed"})
    return {**names, "settings": job.varied, "run": str(folder), "state": state}


def _print_plan(jobs: Sequence[Job], store: Store, as_json: bool) -> None:
    rows = [
        _identify(job, store.folder(job).path, "finished" if store.is_finished(job) else "to run")
        for job in jobs
    ]
    inputs = sorted({str(path) for job in jobs for path in job.inputs})
    if as_json:
        print(json.dumps({"jobs": rows, "inputs": inputs}, indent=2))
        return
    lines = [[str(job), row["state"], row["run"]] for job, row in zip(jobs, rows, strict=True)]
    print_table([["Job", "State", "Folder"], *lines])
    if inputs:
        print("\nInput files", *inputs, sep="\n  ")
