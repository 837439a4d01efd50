"""Times jobs in alternating rounds, each in a process of its own. It needs Linux."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from worker import Clock


class Job(NamedTuple):
    work: Callable[[Clock], None]
    warm_up: int
    """The steps that are not timed."""


@dataclass
class Result:
    rates: list[float] = field(default_factory=list)
    """Steps a second, in each round."""
    cpu_rates: list[float] = field(default_factory=list)
    peak_mb: float = 0.0
    failure: str = ""


class Worker:
    """A `worker.py`, which starts with its first job and works in a scratch folder."""

    def __init__(
        self, import_library: Callable[[], None], python: str = sys.executable, **variables: str
    ) -> None:
        self._import_library, self._python, self._variables = import_library, python, variables
        self._process: subprocess.Popen[bytes] | None = None
        self._last_words = ""

    def begin(self, job: Job) -> None:
        if self._process is None:
            self._start()
        self.send(tuple(job))

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):
            self._connection.send(message)

    def receive(self) -> tuple[int, float, float] | None:
        """A round's steps, seconds and CPU seconds, or None if the job or the worker has ended."""
        with suppress(EOFError, ConnectionError):
            return self._connection.recv()
        return None

    def last_words(self) -> str:
        """The last line of its output. If that is news, what led to it goes to stderr."""
        lines = self._log.read_text(errors="replace").strip().splitlines() or ["it was killed"]
        if lines[-1] != self._last_words:
            print(*lines[-20:], sep="\n", file=sys.stderr)
        self._last_words = lines[-1]
        return self._last_words

    def peak_mb(self) -> float:
        """Of the job's processes together."""
        assert self._process is not None
        family = psutil.Process(self._process.pid).children(recursive=True)
        return sum(_own_peak_mb(process.pid) for process in family)

    def close(self) -> None:
        if self._process is not None:
            self._connection.close()
            self._process.wait()
            self._folder.cleanup()

    def _start(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._connection, far_end = Pipe()
        script = Path(__file__).resolve().with_name("worker.py")
        with far_end, self._log.open("w") as log:
            self._process = subprocess.Popen(
                [self._python, script, str(far_end.fileno())],
                cwd=self._folder.name,
                env=os.environ | self._variables | {"TMPDIR": self._folder.name},
                pass_fds=[far_end.fileno()],
                stdout=log,
                stderr=log,
            )
        self.send(self._import_library)


def race(jobs: Mapping[Worker, Job], repeats: int, seconds: float) -> dict[Worker, Result]:
    """All warm up at once. Then they take turns, so that a busy machine slows all alike."""
    results = {worker: Result() for worker in jobs}
    for worker, job in jobs.items():
        worker.begin(job)
    for turn in range(1 + repeats):
        for worker, result in results.items():
            if result.failure:
                continue
            if turn:
                worker.send(seconds)
            if (report := worker.receive()) is None:
                result.failure = worker.last_words()
            elif turn:
                steps, taken, cpu_taken = report
                result.rates.append(steps / taken)
                result.cpu_rates.append(steps / cpu_taken)
    for worker, result in results.items():
        if not result.failure:
            result.peak_mb = worker.peak_mb()
            worker.send(None)
            worker.receive()
    return results


def _own_peak_mb(pid: int) -> float:
    """Without mapped files: processes share a library's code, and a fork maps only what it runs."""
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes = dict(re.findall(r"(\w+):\s*(\d+) kB", status))
    return (int(kilobytes["VmHWM"]) - int(kilobytes["RssFile"])) / 1024
