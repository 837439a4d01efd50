"""Whether exported policies choose the originals' actions, on 1,000 real observations each.

python benchmarks/export.py
"""

import io
import json
from contextlib import redirect_stdout
from pathlib import Path

from common import print_header, print_row, run_tables

from sb3x.cli import main

SOON = "learning_starts=200"
CONTINUOUS = "--env-kwargs", "continuous_actions=true"
# What follows the number of steps goes after --hyperparams.
RUNS = [
    ("masked", "maskable_ppo", "Portfolio-v0", 8192),
    ("masked", "rainbow", "Taxi-v4", 1000, SOON),
    ("pixel", "ppo", "DoomBasic-v0", 1024),
    ("continuous", "sac", "Pendulum-v1", 600, SOON),
    ("recurrent", "recurrent_ppo", "CartPole-v1", 2048),
    ("parameterised", "mpdqn", "Platform-v0", 1000, SOON),
    ("team", "qmix", "MPESpread-v0", 4000, SOON, "recurrent=true"),
    ("team", "maddpg", "MPEAdversary-v0", 4000, SOON, *CONTINUOUS),
]


def sb3x(*arguments: object) -> str:
    """In this process, since starting torch and its exporter takes longer than a short run."""
    with redirect_stdout(io.StringIO()) as printed:
        if status := main([str(argument) for argument in arguments]):
            raise SystemExit(status)
    return printed.getvalue()


def agreement(folder: Path) -> None:
    names = "Episodes", "Same actions", "Near-ties", "Largest difference", "kB"
    print_header("Kind", "Algorithm", "Env", "Steps trained", *names)
    for kind, algo, env, steps, *more in RUNS:
        run = folder / algo
        flags = "-n", steps, "--seed", 0, "--run-dir", run, "--hyperparams", "eval_episodes=1"
        sb3x("train", "--algo", algo, "--env", env, *flags, *more)
        result = json.loads(sb3x("export", run, "--model", "last", "--json"))
        check = result["check"]
        if check["source"] != "env":
            raise SystemExit(f"{algo} was not checked on {env}.")
        difference = check["largest_difference"]
        print_row(
            *(kind, algo, env, result["timesteps"], check["episodes"]),
            f"{check['same_actions']} of {check['observations']}",
            check["near_ties"],
            "" if difference is None else f"{difference:.1e}",
            round(Path(result["onnx"]).stat().st_size / 1000),
        )


if __name__ == "__main__":
    run_tables(__doc__, agreement)
