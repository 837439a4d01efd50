"""Training speed on XuanCe's simple_spread configs: XuanCe 1.4.4 and sb3x, side by side.

python benchmarks/xuance_speed.py FOLDER PYTHON [--seconds S] [--repeats N]

FOLDER holds <algorithm>/simple_spread_v3.yaml. PYTHON is that of a venv with xuance==1.4.4 and
pettingzoo==1.25.0. Each library runs the unchanged config with one torch thread, in a process of
its own, and is timed past its warm-up over collection and updates, with no evaluation.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import MagicMock

TARGETS = {"qmix": 10, "maddpg": 10, "mappo": 5}
# Past start_training, and a whole number of every config's rollouts and update periods.
CHUNK = 1600


def xuance_speed(file: Path, seconds: float) -> float:
    # XuanCe imports these for other loggers and agents. So wandb cannot go online, either.
    for module in ("wandb", "torchvision", "torchvision.transforms"):
        sys.modules[module] = MagicMock()
    import xuance

    runner = xuance.get_runner(file.parent.name, "mpe", file.stem, config_path=str(file))
    runner.agent.train(CHUNK // runner.n_envs)
    steps, start = 0, time.perf_counter()
    while (taken := time.perf_counter() - start) < seconds:
        runner.agent.train(CHUNK // runner.n_envs)
        steps += CHUNK
    runner.agent.finish()
    runner.envs.close()
    return steps / taken


def sb3x_speed(file: Path, seconds: float) -> float:
    from stable_baselines3.common.logger import configure

    from sb3x.run.build import build_model
    from sb3x.run.env_source import EnvSource
    from sb3x.run.resolve import resolve_config

    config = resolve_config([file], {"device": "cpu"}, dry_run=False)
    source = EnvSource(config.env, config.wrappers)
    model = build_model(config, source.make(config.env_kwargs, config.n_envs, config.seed))
    model.set_logger(configure(".", ["csv", "tensorboard"]))
    # One call for the whole run, so that exploration is where the config has it at the start.
    marks: list[tuple[int, float]] = []

    def goes_on(*_: object) -> bool:
        if model.num_timesteps % CHUNK:
            return True
        marks.append((model.num_timesteps, time.perf_counter()))
        return marks[-1][1] - marks[0][1] < seconds

    options = {"log_interval": None} if "learning_starts" in config.hyperparams else {}
    model.learn(config.n_timesteps, goes_on, **options)
    (first_steps, start), (steps, end) = marks[0], marks[-1]
    return (steps - first_steps) / (end - start)


def measured(python: str, library: str, file: Path, seconds: float) -> float:
    command = [python, str(Path(__file__).resolve()), library, str(file), str(seconds)]
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{library} failed on {file}:\n{done.stderr[-3000:]}")
    return float(done.stdout.split()[-1])


def main() -> None:
    from learning import print_header, print_row

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--seconds", type=float, default=10.0, help="for each measurement")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pythons = {"xuance": str(args.python.absolute()), "sb3x": sys.executable}
    print_header("Config", "XuanCe, steps/s", "sb3x, steps/s", "Ratio", "Target")
    for algo, target in TARGETS.items():
        file = (args.folder / algo / "simple_spread_v3.yaml").resolve()
        rounds = [
            [measured(python, name, file, args.seconds) for name, python in pythons.items()]
            for _ in range(args.repeats)
        ]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print_row(algo, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.1f}", target)


if __name__ == "__main__":
    speed_of = {"xuance": xuance_speed, "sb3x": sb3x_speed}.get("".join(sys.argv[1:2]))
    if speed_of:
        print(speed_of(Path(sys.argv[2]), float(sys.argv[3])))
    else:
        main()
