"""The process in which `rounds.py` times a library. It may run in another venv, without sb3x.

It imports the library once, and forks for each job, so that a job's peak memory is its own.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection


class Clock:
    """A job calls it with the steps of each whole cycle of its work, until it returns False.

    The first round is the warm-up. After each round, the call reports it and waits for the next.
    """

    def __init__(self, driver: Connection, warm_up: int) -> None:
        self._driver = driver
        self._start_round(warm_up, 0.0)

    def __call__(self, steps: int) -> bool:
        self._steps += steps
        seconds = time.perf_counter() - self._start
        if self._steps < self._least_steps or seconds < self._least_seconds:
            return True
        self._driver.send((self._steps, seconds, time.process_time() - self._cpu_start))
        if (seconds := self._driver.recv()) is None:
            return False
        self._start_round(0, seconds)
        return True

    def _start_round(self, least_steps: int, least_seconds: float) -> None:
        self._least_steps, self._least_seconds = least_steps, least_seconds
        self._steps, self._start, self._cpu_start = 0, time.perf_counter(), time.process_time()


def run(driver: Connection, work: Callable[[Clock], None], warm_up: int) -> None:
    work(Clock(driver, warm_up))


def serve(driver: Connection) -> None:
    import_library = driver.recv()
    import_library()
    with suppress(EOFError):
        while True:
            job = driver.recv()
            fork = multiprocessing.get_context("fork").Process(target=run, args=(driver, *job))
            fork.start()
            fork.join()
            driver.send(None)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
