"""The task that a Dask worker runs: it watches one job, which has a process of its own.

Jobs on a worker's threads would share seeds, modules, torch's threads and a working directory,
could not be stopped, and would take the worker with them when an engine crashed.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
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
_SECONDS_TO_EXIT = 5
_LAST_CHARACTERS = 2000


class JobKilledError(Exception):
    """Raised and not returned, so that Dask tries the job again."""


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
        files = {str(p.relative_to(run)): p.read_bytes() for p in run.rglob("*") if p.is_file()}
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
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=process.train, args=(*arguments, sender))
    with receiver:
        with sender:
            child.start()
        try:
            while is_wanted():
                if receiver.poll(_SECONDS_BETWEEN_CHECKS):
                    if isinstance(message := receiver.recv(), process.Verdict):
                        child.join(_SECONDS_TO_EXIT)
                        return message
                    tell(message)
                elif not child.is_alive() and not receiver.poll():
                    break  # A process that it started holds the pipe open.
        except EOFError:
            child.join(_SECONDS_TO_EXIT)
        finally:
            child.kill()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.join()
    return int(child.exitcode)


def _context() -> Any:
    """On Linux a job is forked from a process that has imported torch, which saves seconds."""
    # A nanny marks its worker as a daemon, which may start no process. Ours end when it does.
    multiprocessing.current_process().daemon = False
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload([process.__name__, "sb3x.run.train", "torch._dynamo"])
    return context
