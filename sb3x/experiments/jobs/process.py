"""The process of one job."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from sb3x.errors import InputError, Notice
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import LOG_NAME, Job

RUN_NAME = "run"


class Threads(NamedTuple):
    most: int
    is_fixed: bool
    """If not, a run that gains nothing from more takes one."""


class Verdict(NamedTuple):
    error: str | None
    notices: tuple[str, ...]


def train(job: Job, bundle: Bundle, scratch: Path, threads: Threads, worker: Connection) -> None:
    """Sends the steps and score of each evaluation, and then a `Verdict`."""
    os.setsid()  # So that whatever the env starts can be ended with it.
    threading.Thread(target=_end_with_worker, daemon=True).start()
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


def _end_with_worker() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGKILL)
