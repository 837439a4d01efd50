"""Kills runs with SIGKILL at random moments, resumes them, and compares them with unbroken runs.

python benchmarks/kills.py [--kills 50] [--seed 0]

The runs are short and checkpoint often, so that many kills land in the middle of a write. Each is
forked from this process, which spares it the import of torch.
"""

import argparse
import contextlib
import io
import multiprocessing
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import torch as th
from common import print_header, print_row

import sb3x
from sb3x.cli import main as command_line

_REPLAY = "learning_starts=64 batch_size=16 train_freq=8 gradient_steps=1"
RUNS = {
    "ppo": ("CartPole-v1", "n_steps=32 batch_size=64 n_epochs=2 normalize=true"),
    "rainbow": ("CartPole-v1", _REPLAY),
    "sac": ("Pendulum-v1", _REPLAY),
    "qmix": ("MPESpread-v0", _REPLAY),
}
_COLUMNS = ("Kills", "Before any checkpoint", "In a write", "Finished", "Same weights", "Same log")
_FORK = multiprocessing.get_context("fork")


def arguments(algo: str, run: Path) -> list[str]:
    env, settings = RUNS[algo]
    flags = f"--algo {algo} --env {env} -n 640 --n-envs 2 --checkpoint-every 64 --hyperparams"
    hyperparams = [*settings.split(), "eval_every=256", "eval_episodes=1"]
    net = "policy_kwargs={net_arch: [32]}"
    return ["train", "--run-dir", str(run), *flags.split(), *hyperparams, net]


def quietly(command: list[str]) -> None:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = command_line(command)
    if status:
        sys.exit(err.getvalue())


def train(algo: str, run: Path, kill_after: float | None = None) -> tuple[int | None, float]:
    """The exit code and the seconds, which count from when there is a run folder."""
    process = _FORK.Process(target=quietly, args=(arguments(algo, run),))
    process.start()
    while process.is_alive() and not (run / "config.yaml").exists():
        time.sleep(0.002)
    start = time.perf_counter()
    process.join(kill_after)
    process.kill()
    process.join()
    return process.exitcode, time.perf_counter() - start


def weights(run: Path) -> th.Tensor:
    policies = [sb3x.load(run, choice).model.policy for choice in ("best", "last")]
    return th.cat([part.flatten() for policy in policies for part in policy.parameters()])


def log(run: Path) -> pd.DataFrame:
    table = pd.read_csv(run / "progress.csv")
    return table.drop(columns=["time/fps", "time/time_elapsed"]).sort_index(axis=1)


def kill_and_resume(algo: str, kills: int, folder: Path, rng: random.Random) -> Counter[str]:
    whole, run = folder / algo, folder / "killed"
    quietly(arguments(algo, whole))  # Here, so that the forks find everything imported.
    seconds = train(algo, run)[1]
    counts: Counter[str] = Counter()
    while counts["Kills"] < kills:
        shutil.rmtree(run)
        status, _ = train(algo, run, kill_after=rng.uniform(0, seconds))
        if status not in (0, -signal.SIGKILL):
            sys.exit(f"A run of {algo} failed before it was killed.")
        if (run / "result.json").exists():
            continue  # The kill came too late to count.
        counts["Kills"] += 1
        counts["Before any checkpoint"] += not any(run.glob("checkpoints/[0-9]*"))
        counts["In a write"] += any(run.rglob(".partial-*"))
        process = _FORK.Process(target=quietly, args=(["train", "--resume", str(run)],))
        process.start()
        process.join()
        if process.exitcode == 0 and (run / "result.json").exists():
            counts["Finished"] += 1
            counts["Same weights"] += th.equal(weights(run), weights(whole))
            counts["Same log"] += log(run).equals(log(whole))
    shutil.rmtree(run)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    th.set_num_threads(1)
    rng, total = random.Random(args.seed), Counter[str]()
    print_header("Algorithm", *_COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        for index, algo in enumerate(RUNS):
            kills = len(range(index, args.kills, len(RUNS)))
            total += (counts := kill_and_resume(algo, kills, Path(folder), rng))
            print_row(algo, *(counts[name] for name in _COLUMNS))
    print_row("All", *(total[name] for name in _COLUMNS))


if __name__ == "__main__":
    main()
