"""The caller's side of a Dask cluster: it starts jobs, hears of them, and stops them."""

import contextlib
import logging
import os
import queue
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster

from sb3x import __version__
from sb3x.errors import InputError, notify
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import Ended, Evaluated, Job, News, Started
from sb3x.experiments.jobs.process import descendants, end_all
from sb3x.experiments.jobs.worker import JobKilledError, run_job

_LOOPBACK = "127.0.0.1"
_RETRIES = 3  # As many as Dask gives a task whose worker is lost.
_SECONDS_BETWEEN_CHECKS = 1.0
_SECONDS_TO_CONNECT = 10
_LOCAL_SETTINGS: dict[str, Any] = {
    # The HTTP servers cannot be turned off, but need serve nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    # By default this also makes malloc slower. Jobs set their own threads.
    "distributed.nanny.pre-spawn-environ": {},
}


class Cluster:
    """Raises `ConnectionError` if the scheduler is lost."""

    def __init__(self, client: Client, most_jobs: int | None, is_local: bool) -> None:
        self._client, self._most_jobs, self._is_local = client, most_jobs, is_local
        self._futures: dict[Job, Future] = {}
        self._inbox: queue.SimpleQueue[tuple[Job, News | None]] = queue.SimpleQueue()
        self._is_empty = False
        threads = os.environ.get("OMP_NUM_THREADS", "")
        self._threads = int(threads) if threads.isdecimal() else None

    def is_busy(self) -> bool:
        return bool(self._futures)

    def has_room(self) -> bool:
        """Jobs are held back until then, or Dask would queue some behind long ones."""
        slots = sum(self._slots().values())
        if not slots and not self._is_empty and not self._is_local:
            notify("The cluster has no workers. Waiting for one.")
        self._is_empty = not slots
        return len(self._futures) < (self._most_jobs or max(slots, 1))

    def start(self, job: Job) -> None:
        key = f"sb3x-{uuid.uuid4().hex}"
        bundle = Bundle.pack(job.inputs, self._is_local, job.config.to_yaml())
        task = partial(run_job, job, bundle, __version__, self._slots(), self._threads)
        self._client.subscribe_topic(key, partial(self._hear, job))
        future = self._futures[job] = self._client.submit(task, key=key, retries=_RETRIES)
        future.add_done_callback(lambda _: self._inbox.put((job, None)))

    def stop(self, job: Job) -> None:
        """Nothing more is heard of it."""
        future = self._futures.pop(job)
        self._client.unsubscribe_topic(future.key)
        future.cancel()

    def listen(self) -> Iterator[tuple[Job, News]]:
        """The next news, if any comes soon."""
        try:
            job, news = self._inbox.get(timeout=_SECONDS_BETWEEN_CHECKS)
        except queue.Empty:
            return
        if job in self._futures:
            yield job, news or self._collect(job)

    def _hear(self, job: Job, event: tuple[float, Any]) -> None:
        _, message = event
        self._inbox.put(
            (job, Started(message) if isinstance(message, str) else Evaluated(*message))
        )

    def _collect(self, job: Job) -> Ended:
        try:
            ended = self._futures[job].result()
        except CancelledError as error:
            raise ConnectionError("The scheduler was lost, or dropped the jobs") from error
        except KilledWorker:
            ended = Ended("Its worker was lost each time that it was tried.")
        except JobKilledError as error:
            ended = Ended(str(error))
        except Exception as error:
            ended = Ended(f"The cluster could not run it: {type(error).__name__}: {error}")
        self.stop(job)
        return ended

    def _slots(self) -> dict[str, int]:
        if self._client.status != "running":
            raise ConnectionError("The scheduler was lost")
        return dict(self._client.nthreads())


@contextlib.contextmanager
def open_cluster(scheduler: str | None, workers: int | None, n_jobs: int) -> Iterator[Cluster]:
    """The user's own, or else a local one for as long as it is needed."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        if scheduler is not None:
            with _connect(scheduler) as client:
                yield Cluster(client, workers, is_local=False)
        else:
            workers = min(workers or CPU_COUNT, n_jobs)
            with _local_cluster(workers) as local, Client(local, set_as_default=False) as client:
                yield Cluster(client, workers, is_local=True)


def _connect(scheduler: str) -> Client:
    if not scheduler.strip():  # Dask would start a cluster, with a dashboard open to all.
        raise InputError("--scheduler is empty. Give an address such as tcp://HOST:8786.")
    # It logs tracebacks for a lost scheduler, which `Cluster` reports in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    kind = "scheduler_file" if Path(scheduler).is_file() else "address"
    place: dict[str, Any] = {kind: scheduler}
    try:
        return Client(**place, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with dask.config.set(_LOCAL_SETTINGS), _without_main(), contextlib.ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # Dask would count the worker's memory, and not the job's.
            preload=[run_job.__module__],
            # Left to itself, Dask serves HTTP on all interfaces, even with no dashboard.
            host=_LOOPBACK,
            protocol="tcp",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )
        stack.callback(cluster.close)
        stack.callback(_end_what_workers_started, cluster)
        yield cluster


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """A new worker would run the user's script again, and its sweep. Jobs bring all they need."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _end_what_workers_started(cluster: LocalCluster) -> None:
    """They would end with their workers, but only after the command had."""
    pids = filter(None, [nanny.pid for nanny in cluster.workers.values()])
    end_all(each for pid in pids for each in descendants(pid))
