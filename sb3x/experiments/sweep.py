"""`sb3x sweep`: a run for each algorithm, env, setting and seed."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sb3x.errors import announce, notify
from sb3x.experiments import settings
from sb3x.experiments.compare import compare
from sb3x.experiments.jobs.job import Ended, Job, Started
from sb3x.experiments.jobs.plan import Request, about, check_jobs
from sb3x.experiments.jobs.store import Store, working_in
from sb3x.extras import require

if TYPE_CHECKING:
    from sb3x.experiments.jobs.cluster import Cluster


def sweep(request: Request, jobs: Sequence[Job], store: Store) -> dict[str, Any]:
    """Run those that have not finished. Returns what `sweep --json` prints."""
    if request.dry_run:
        states = {job: "finished" if store.is_finished(job) else "to run" for job in jobs}
        return {
            "jobs": [_describe(job, store.folder(job).path, states[job]) for job in jobs],
            "inputs": sorted({str(path) for job in jobs for path in job.inputs}),
        }
    require("sb3x sweep", "distributed")
    with working_in(store.path):
        errors: dict[Job, str] = {}
        if waiting := [job for job in jobs if not store.is_finished(job)]:
            check_jobs(waiting, are_local=request.scheduler is None)
            with request.cluster(len(waiting)) as cluster:
                announce(f"Jobs: {len(waiting)} to run, and {len(jobs) - len(waiting)} finished.")
                errors = run_sweep(waiting, store, cluster)
        else:
            announce(f"Every job in {store.path} has finished.")
        finished = [store.folder(job).path for job in jobs if job not in errors]
        comparison = compare(finished, "best", store.path / "compare.html") if finished else None
    rows = [
        _describe(job, store.log_of_failure(job).parent, "failed", error=errors[job])
        if job in errors
        else _describe(
            job,
            store.folder(job).path,
            "finished" if job in waiting else "skipped",
            result=store.folder(job).read_result(),
        )
        for job in jobs
    ]
    return {"jobs": rows, "comparison": comparison}


def plan_sweep(
    request: Request, algos: Sequence[str], envs: Sequence[str], grid: Mapping[str, Any]
) -> list[Job]:
    """Seed by seed, so that a sweep that is cut short has some of everything."""
    settings.require_free(grid, request.flags, "--grid")
    options = [settings.as_list(values, f"--grid {key}") for key, values in grid.items()]
    by_setting = []
    for names in _named(algos, envs):
        for values in itertools.product(*options):
            varied = dict(zip(grid, values, strict=True))
            with about(" ".join([*names.values(), settings.describe(varied)])):
                by_setting.append(request.jobs(request.resolve(names, varied), varied))
    jobs: dict[str, Job] = {}
    for job in itertools.chain.from_iterable(zip(*by_setting, strict=True)):
        if jobs.setdefault(job.name, job) is not job:
            notify(f"{job} is in the sweep more than once. It runs once.")
    return list(jobs.values())


def run_sweep(jobs: Sequence[Job], store: Store, cluster: "Cluster") -> dict[Job, str]:
    """Returns the errors of the jobs that failed."""
    waiting, started, errors = deque(jobs), set(), {}
    counter = itertools.count(1)
    while waiting or cluster.is_busy():
        while waiting and cluster.has_room():
            cluster.start(waiting.popleft())
        for job, news in cluster.listen():
            if isinstance(news, Started):
                announce(f"{'Retrying' if job in started else 'Started'} {job}, at {news.worker}")
                started.add(job)
            elif isinstance(news, Ended):
                store.keep(job, news)
                if news.error is None:
                    outcome = f"return {store.folder(job).read_result()['mean_return']:.4g}"
                else:
                    errors[job] = news.error
                    outcome = f"FAILED: {news.error}\nLog: {store.log_of_failure(job)}"
                announce(f"[{next(counter)}/{len(jobs)}] {job}: {outcome}")
    return errors


def _describe(job: Job, folder: Path, state: str, **more: Any) -> dict[str, Any]:
    names = job.config.model_dump(include={"algo", "env", "seed"})
    return {
        **names,
        "settings": job.varied,
        "name": str(job),
        "run": str(folder),
        "state": state,
        **more,
    }


def _named(algos: Sequence[str], envs: Sequence[str]) -> Iterator[dict[str, str]]:
    """A config file may name either."""
    for env in [{"env": env} for env in envs] or [{}]:
        for algo in [{"algo": algo} for algo in algos] or [{}]:
            yield algo | env
