"""Writes the tiny runs that every later version must open, evaluate and resume.

    python -m tests.store_runs [ALGO ...]

Run it after adding a family or raising the checkpoints' format version. It never replaces a stored
run, and nor should you. Those named `format0` are from before checkpoints held any state.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from sb3x.cli import main
from sb3x.run.checkpoint.store import FORMAT_VERSION
from tests.resumes import command

STORE = Path(__file__).with_name("stored_runs")
_ALGOS = (
    *("maskable_ppo", "recurrent_ppo", "rainbow", "sac", "pdqn", "tqc", "pqn", "a2c"),
    *("qmix", "mappo", "masac"),
)


def store(algo: str) -> None:
    archive = STORE / f"format{FORMAT_VERSION}-{algo}.tar.xz"
    if archive.exists():
        return
    with tempfile.TemporaryDirectory() as run:
        assert main(command(algo, run=run, steps=64)) == 0
        with tarfile.open(archive, "x:xz") as files:
            for name in ("config.yaml", "best_model.zip", "progress.csv", "checkpoints"):
                files.add(Path(run, name), f"run/{name}")


if __name__ == "__main__":
    del sys.modules["tests.resumes"]  # Or an edit to it would count as a change to the envs' code.
    for algo in sys.argv[1:] or _ALGOS:
        store(algo)
