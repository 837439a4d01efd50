"""`sb3x sweep`: a run for each algorithm, env, setting and seed."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sb3x.errors import notify
from sb3x.experiments import settings
from sb3x.experiments.jobs.job import Ended, Job, Started
from sb3x.experiments.jobs.plan import Request, about
from sb3x.experiments.jobs.store import Store

if TYPE_CHECKING:
    from sb3x.experiments.jobs.cluster import Cluster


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


def run_sweep(
    jobs: Sequence[Job], store: Store, cluster: "Cluster", announce: Callable[[str], None]
) -> dict[Job, str]:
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


def _named(algos: Sequence[str], envs: Sequence[str]) -> Iterator[dict[str, str]]:
    """A config file may name either."""
    for env in [{"env": env} for env in envs] or [{}]:
        for algo in [{"algo": algo} for algo in algos] or [{}]:
            yield algo | env
