"""A sweep that loses a worker, and two workers against one. Run it on two idle cores.

python benchmarks/sweep.py [killed_worker] [speed_up]

JOB_STEPS sets the length of speed_up's jobs, which should take a minute or more each.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from common import print_header, print_row, run_tables, sb3x

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
JOB_STEPS = os.environ.get("JOB_STEPS", "400000")
SWEEP = ("sweep", "--algo", "ppo", "--env", "CartPole-v1", "--seeds", "0", "1", "2", "3", "--json")


def killed_worker(folder: Path) -> None:
    """SIGKILL to one of two `dask worker` processes, once both are training. It stays dead."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments: object, **streams: int) -> subprocess.Popen[str]:
            command = [sys.executable, "-m", *map(str, arguments)]
            streams = streams or {"stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(command, text=True, **streams))
            stack.callback(process.kill)
            return process

        start("dask", "scheduler", "--port", 0, "--scheduler-file", file, *LOOPBACK)
        worker = ("dask", "worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny")
        places = [folder / "victim", folder / "survivor"]
        victim, _ = (start(*worker, "--local-directory", place, *LOOPBACK) for place in places)
        while not file.exists():
            time.sleep(0.1)
        more = ("-n", 20_000, "--scheduler", file, "--run-dir", folder / "runs")
        sweep = start("sb3x", *SWEEP, *more, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        while sweep.poll() is None and not any(places[0].rglob("progress.csv")):
            time.sleep(0.1)
        victim.kill()
        out, err = sweep.communicate()
    jobs = json.loads(out)["jobs"]
    opened = [json.loads(sb3x("evaluate", job["run"], "--json")) for job in jobs if "result" in job]
    print_header("Jobs", "Retried", "Results that evaluate opens", "Exit status")
    print_row(len(jobs), err.count("Retrying"), len(opened), sweep.returncode)


def speed_up(folder: Path) -> None:
    """The whole command, with the start and the end of its local cluster."""
    print_header("Workers", "Seconds", "Shortest job", "Speed-up")
    seconds = []
    for workers in 1, 2:
        start = time.perf_counter()
        out = sb3x(
            *SWEEP, "-n", JOB_STEPS, "--workers", workers, "--run-dir", folder / str(workers)
        )
        seconds.append(time.perf_counter() - start)
        shortest = min(job["result"]["train_seconds"] for job in json.loads(out)["jobs"])
        print_row(workers, round(seconds[-1]), round(shortest), f"{seconds[0] / seconds[-1]:.2f}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    run_tables(__doc__, killed_worker, speed_up)
