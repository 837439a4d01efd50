"""The task that a Dask worker runs: it watches one job, which has a process of its own.

Jobs on a worker's threads would share seeds, modules, torch's threads and a working directory,
could not be stopped, and would take the worker with them when an engine crashed.
"""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dask.system import CPU_COUNT
from distributed import Status, get_worker
from distributed.comm import get_address_host

from sb3x import __version__
from sb3x.experiments.jobs import process
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import LOG_NAME, Ended, Job

_SECONDS_BETWEEN_CHECKS = 0.2
_SECONDS_BETWEEN_COUNTS, _SECONDS_TO_EXIT = 2, 5
_LAST_CHARACTERS = 2000


class JobKilledError(Exception):
    """Raised and not returned, so that Dask tries the job again."""


def dask_setup(_worker: Any) -> None:
    """Dask calls it in each local worker, which has this module as a `preload`."""
    process.ignore_ctrl_c()


def run_job(
    job: Job, bundle: Bundle, version: str, slots: Mapping[str, int], threads: int | None
) -> Ended:
    """`slots` are the jobs that run at once, by worker. News goes out under the task's key."""
    if version != __version__:
        return Ended(f"The worker has sb3x {__version__}, and the caller {version}.")
    worker = get_worker()
    key = worker.get_current_task()
    tell = partial(worker.log_event, str(key))

    def is_wanted() -> bool:
        task = worker.state.tasks.get(key)
        is_closing = worker.status in (Status.closing, Status.closed)
        return task is not None and task.state != "cancelled" and not is_closing

    tell(worker.address)
    share = process.Threads(threads or share_of_cores(worker.address, slots), bool(threads))
    # Dask clears the worker's folder, should the worker be killed.
    with TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        run, log = scratch / process.RUN_NAME, scratch / LOG_NAME
        log.touch()
        verdict = _watch((job, bundle, scratch, share), is_wanted, tell)
        if isinstance(verdict, int):
            how = signal.strsignal(-verdict) if verdict < 0 else f"exit status {verdict}"
            last_words = log.read_text(errors="replace")[-_LAST_CHARACTERS:]
            raise JobKilledError(f"Its process died at each try ({how}).\n{last_words}".strip())
        paths = filter(Path.is_file, run.rglob("*"))
        files = {path.relative_to(run).as_posix(): path.read_bytes() for path in paths}
        files[LOG_NAME] = log.read_bytes()
    return Ended(verdict.error, files, bundle.digests, verdict.notices)


def share_of_cores(address: str, slots: Mapping[str, int], cores: int = CPU_COUNT) -> int:
    host = get_address_host(address)
    rivals = sum(count for other, count in slots.items() if get_address_host(other) == host)
    return max(cores // max(rivals, 1), 1)


def _watch(
    arguments: tuple[Any, ...], is_wanted: Callable[[], bool], tell: Callable[[Any], None]
) -> process.Verdict | int:
    """Gives the exit status if the job ends without a word."""
    context = _context()
    ours, theirs = context.Pipe()
    child = context.Process(target=process.train, args=(*arguments, theirs))
    with theirs:
        child.start()
    # Those that a crashed job leaves are no longer its descendants, so they are noted as it runs.
    started, counted_at = set(), time.monotonic()
    try:
        while is_wanted():
            if time.monotonic() > counted_at + _SECONDS_BETWEEN_COUNTS:
                started.update(process.descendants(child.pid))
                counted_at = time.monotonic()
            if ours.poll(_SECONDS_BETWEEN_CHECKS):
                if isinstance(message := ours.recv(), process.Verdict):
                    return message
                tell(message)
            elif not child.is_alive() and not ours.poll():
                break  # A process that it started holds the pipe open.
    except (EOFError, ConnectionError):
        pass
    finally:
        started.update(process.descendants(child.pid))
        ours.close()
        child.join(_SECONDS_TO_EXIT)
        if child.is_alive():
            child.kill()
            child.join()
        process.end_all(started)
    return int(child.exitcode)


def _context() -> Any:
    """On Linux a job is forked from a process that has imported torch, which saves seconds."""
    # A nanny marks its worker as a daemon, which may start no process. Ours end when it does.
    multiprocessing.current_process().daemon = False
    if sys.platform != "linux" or "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([process.__name__, "sb3x.run.train", "torch._dynamo"])
    return context
