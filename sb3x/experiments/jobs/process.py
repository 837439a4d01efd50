"""The process of one job."""

import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sb3x.errors import InputError, Notice
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import LOG_NAME, Job

RUN_NAME = "run"
_SECONDS_OF_GRACE = 2


class Threads(NamedTuple):
    most: int
    is_fixed: bool
    """If not, a run that gains nothing from more takes one."""


class Verdict(NamedTuple):
    error: str | None
    notices: tuple[str, ...]


def train(job: Job, bundle: Bundle, scratch: Path, threads: Threads, worker: Connection) -> None:
    """Sends the steps and score of each evaluation, and then a `Verdict`."""
    ignore_ctrl_c()
    threading.Thread(target=_end_when_let_go, args=[worker], daemon=True).start()
    with (scratch / LOG_NAME).open("wb") as log:
        for stream in sys.stdout, sys.stderr:
            os.dup2(log.fileno(), stream.fileno())
    notices: dict[str, None] = {}

    def show(message: Warning | str, category: type[Warning], *_where: Any) -> None:
        print(f"{category.__name__}: {message}", file=sys.stderr)
        if category is Notice:
            notices[str(message)] = None

    warnings.showwarning = show  # type: ignore[assignment]
    error = None
    try:
        _train(job, bundle, scratch, threads, worker, notices)
    except Exception as failure:
        traceback.print_exc()
        kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
        error = f"{kind}{failure}"
    sys.stdout.flush()
    sys.stderr.flush()
    worker.send(Verdict(error, tuple(notices)))


def _train(
    job: Job,
    bundle: Bundle,
    scratch: Path,
    threads: Threads,
    worker: Connection,
    notices: dict[str, None],
) -> None:
    from sb3x.run.evaluate import merit
    from sb3x.run.train import TrainingRun

    _limit(threads)
    config, cwd = bundle.unpack(job.config, scratch / "inputs")
    # The worker's own folder may hold other modules of the same names.
    sys.path[:] = [*(entry for entry in sys.path if Path(entry).absolute() != Path.cwd()), str(cwd)]
    os.chdir(cwd)
    run = TrainingRun(config, scratch / RUN_NAME, with_test=job.with_test, recorded=job.config)
    notices.clear()  # The caller met these when it checked the job.
    run.train(lambda steps, result: worker.send([steps, merit(result)]), progress_bar=False)


def _limit(threads: Threads) -> None:
    import threadpoolctl
    import torch as th

    threadpoolctl.threadpool_limits(threads.most)
    th.set_num_threads(threads.most)
    with suppress(ImportError):  # It needs libGL, which a job without pictures can do without.
        import cv2

        cv2.setNumThreads(threads.most)
    os.environ["OMP_NUM_THREADS"] = str(threads.most)
    if not threads.is_fixed:
        del os.environ["OMP_NUM_THREADS"]


def ignore_ctrl_c() -> None:
    """A terminal sends it to every process. The caller hears it, and closes the others."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).children(recursive=True)
    return []


def end_all(processes: Iterable[psutil.Process]) -> None:
    """Each may first clean up, as the keeper of a Doom engine must."""
    running, deadline = list(processes), time.monotonic() + _SECONDS_OF_GRACE
    for process in running:
        with suppress(psutil.Error):
            process.terminate()
    # Not `wait_procs`, which would take exit statuses that others wait for.
    while (running := [*filter(_is_running, running)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in running:
        with suppress(psutil.Error):
            process.kill()


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _end_when_let_go(worker: Connection) -> None:
    """The worker sends nothing. It closes its end to stop the job, or by its own death."""
    with suppress(EOFError, OSError):
        worker.recv()
    end_all(descendants(os.getpid()))
    os._exit(1)
