"""Speed and peak memory, side by side with SB3, sb3-contrib, SBX and XuanCe.

python benchmarks/speed.py [TABLE...]     training; by default, every table of that
python benchmarks/speed.py envs envpool   envs under random actions, resets included
python benchmarks/speed.py startup        the commands that need no torch

Each library has a process of its own, the same settings and the same number of threads, though JAX
may use every core. After a warm-up they take turns, each for whole cycles of steps and updates.
The figures are medians over those rounds. Memory leaves out the code of shared libraries.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import workloads
from common import parse_tables, print_header, print_row, sb3x, with_range
from rounds import Job, Result, Worker, race

OURS, GRAPHED = "sb3x", "sb3x with cuda_graph"
OWN_ENV, UNPOOLED = "its package, one env", "gymnasium's envs"
SB3, CONTRIB, SBX, XUANCE = "SB3", "sb3-contrib", "SBX", "XuanCe"
PACKAGES = {OURS: "sb3x", SB3: "stable_baselines3", CONTRIB: "sb3_contrib", SBX: "sbx"}


class Case(NamedTuple):
    """The class of this name in each package, with SB3's defaults but for `settings`."""

    table: str
    name: str
    env: str
    n_envs: int
    cycle: int
    """Steps that hold a whole number of updates."""
    peers: tuple[str, ...]
    settings: dict[str, Any]
    note: str = ""
    own: dict[str, Any] = {}  # noqa: RUF012
    """Settings that only sb3x has."""


def layers(*widths: int) -> dict[str, Any]:
    return {"policy_kwargs": {"net_arch": list(widths)}}


PPO = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, **layers(64, 64)}
MANY = PPO | {"n_steps": 32, "batch_size": 1024}
LSTM = {"policy": "MlpLstmPolicy"}
CNN = {"policy": "CnnPolicy", "n_steps": 32, "batch_size": 128, "n_epochs": 4}
# Epsilon is as in most of a real run. The rest is spelt out where SBX's defaults are not SB3's.
DQN = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05, **layers(64, 64)}
DQN |= {"target_update_interval": 10_000}
BUSY_DQN = {**DQN, "train_freq": 1, "batch_size": 128}
TD3 = {"learning_rate": 1e-3}
BFLOAT16 = {"bfloat16": True}
WIDTHS = [(64, 64), (128, 128), (256, 256)]
CASES = [
    Case("maskable_ppo", "MaskablePPO", "Portfolio-v0", 16, 2048, (CONTRIB,), PPO),
    Case("maskable_ppo", "MaskablePPO", "warehouse:Warehouse", 16, 2048, (CONTRIB,), PPO),
    Case("ppo", "PPO", "CartPole-v1", 16, 2048, (SB3, SBX), PPO),
    Case("vector", "PPO", "vector:CartPole-v1", 256, 8192, (SB3,), MANY, "256 envs"),
    Case("cnn", "PPO", "workloads:Frames", 8, 256, (SB3,), CNN, "SB3's CNN"),
    Case("cnn", "PPO", "workloads:Frames", 8, 256, (SB3,), CNN, "SB3's CNN, bfloat16", BFLOAT16),
    Case("a2c", "A2C", "CartPole-v1", 8, 40, (SB3,), {}),
    Case("a2c", "A2C", "CartPole-v1", 8, 256, (SB3,), {"n_steps": 32}, "32 steps"),
    Case("recurrent_ppo", "RecurrentPPO", "CartPole-v1", 8, 1024, (CONTRIB,), LSTM),
    Case("dqn", "DQN", "CartPole-v1", 1, 40, (SB3, SBX), DQN),
    Case("dqn", "DQN", "CartPole-v1", 8, 40, (SB3, SBX), BUSY_DQN, "8 envs, batches of 128"),
    Case("qrdqn", "QRDQN", "CartPole-v1", 1, 40, (CONTRIB,), DQN),
    *(
        Case(name.lower(), name, "Pendulum-v1", 1, 10, (SB3, SBX), own | layers(a, b), f"{a}x{b}")
        for name, own, widths in [("SAC", {}, WIDTHS), ("TD3", TD3, [*WIDTHS, (400, 300)])]
        for a, b in widths
    ),
    *(
        Case("wide", name, "Pendulum-v1", 1, 10, (SBX,), both | layers(256, 256), note, own)
        for name, both in [("SAC", {}), ("TD3", TD3)]
        for note, own in [("256x256", {}), ("256x256, bfloat16", BFLOAT16)]
    ),
]
WARM_UP = 160  # Past learning_starts, and past JAX's compilations.

XUANCE_ALGORITHMS = ("qmix", "maddpg", "mappo")
XUANCE_CYCLE = 1600  # Past start_training, and a whole number of episodes and update periods.

# Each with the module of its package's own env, or for rware its id there.
TEAM_ENVS = [
    ("MPESpread-v0", 128, "mpe2.simple_spread_v4"),
    ("MPESpread-v0", 16, "mpe2.simple_spread_v4"),
    ("MPEPush-v0", 128, "mpe2.simple_push_v3"),
    ("MPEAdversary-v0", 128, "mpe2.simple_adversary_v3"),
    ("MPEReference-v0", 128, "mpe2.simple_reference_v3"),
    ("rware-tiny-2ag-v2", 16, "rware:rware-tiny-2ag-v2"),
    ("MAgent2/adversarial_pursuit-v4", 1, "magent2.environments.adversarial_pursuit_v4"),
]
POOLED_ENVS = {"CartPole-v1": 16, "LunarLander-v3": 16, "HalfCheetah-v5": 16, "CarRacing-v3": 4}
COMMANDS = ("--help", "list", "train --algo maskable_ppo --env Portfolio-v0 --dry-run")
TRAINING_TABLES = [*dict.fromkeys(case.table for case in CASES), *XUANCE_ALGORITHMS]

# A label, and each side's job, or why it has none.
Contest = tuple[str, dict[str, Job | str]]


def our_sides(device: str) -> dict[str, dict[str, Any]]:
    return {OURS: {}} | ({GRAPHED: {"cuda_graph": True}} if device == "cuda" else {})


def class_contest(case: Case, device: str) -> Contest:
    jobs: dict[str, Job | str] = {}
    ours = {side: own | case.own for side, own in our_sides(device).items()}
    for side, own in (ours | {peer: {} for peer in case.peers}).items():
        work = partial(
            workloads.train_class,
            package=PACKAGES.get(side, "sb3x"),
            name=case.name,
            env=case.env,
            n_envs=case.n_envs,
            cycle=case.cycle,
            device=device,
            **{"policy": "MlpPolicy"} | case.settings | own,
        )
        jobs[side] = Job(work, max(2 * case.cycle, WARM_UP))
    return ", ".join(filter(None, [case.name, case.env.rpartition(":")[2], case.note])), jobs


def xuance_contest(algo: str, args: argparse.Namespace) -> Contest:
    label = f"{algo.upper()}, XuanCe's simple_spread_v3 config"
    if args.xuance_configs is None:
        return label, {XUANCE: "it needs --xuance-configs", OURS: "it has no config"}
    file = (args.xuance_configs / algo / "simple_spread_v3.yaml").resolve()
    works = {XUANCE: partial(workloads.train_xuance, file=file, device=args.device)}
    for side, own in our_sides(args.device).items():
        flags = {"device": args.device, "hyperparams": own}
        works[side] = partial(workloads.train_config, files=[file], flags=flags)
    return label, {
        side: Job(partial(work, cycle=XUANCE_CYCLE), XUANCE_CYCLE) for side, work in works.items()
    }


def stepping(env: str, n_envs: int, **env_kwargs: Any) -> Job:
    return Job(partial(workloads.step_vec_env, env=env, n_envs=n_envs, **env_kwargs), 20 * n_envs)


def contests(tables: list[str], args: argparse.Namespace) -> Iterator[Contest]:
    yield from (class_contest(case, args.device) for case in CASES if case.table in tables)
    yield from (xuance_contest(algo, args) for algo in XUANCE_ALGORITHMS if algo in tables)
    if "envs" in tables:
        yield "One Portfolio-v0, with masks", {OURS: Job(workloads.step_portfolio, WARM_UP)}
        for env, n_envs, own in TEAM_ENVS:
            step = workloads.step_rware if own.startswith("rware:") else workloads.step_parallel_env
            theirs = Job(partial(step, name=own), WARM_UP)
            yield f"{n_envs} of {env}", {OWN_ENV: theirs, OURS: stepping(env, n_envs)}
    if "envpool" in tables:
        for env, n_envs in POOLED_ENVS.items():
            plain = stepping(env, n_envs, render_mode=None)  # Being ready to draw slows some envs.
            jobs = {UNPOOLED: plain, OURS: stepping(f"envpool:{env}", n_envs)}
            yield f"{n_envs} of envpool:{env}", jobs


def make_workers(args: argparse.Namespace) -> dict[str, Worker]:
    def worker(*modules: str, python: str = sys.executable, **variables: str) -> Worker:
        return Worker(partial(workloads.import_all, *modules), python, **threads, **variables)

    threads = {"OMP_NUM_THREADS": str(args.threads)}
    jax = {"JAX_PLATFORMS": args.device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return {
        **{side: Worker(workloads.import_sb3x, **threads) for side in (OURS, GRAPHED, UNPOOLED)},
        SB3: worker("stable_baselines3", workloads.OPTIMIZERS_NEED),
        CONTRIB: worker("sb3_contrib", workloads.OPTIMIZERS_NEED, "sb3x"),  # For its env ids.
        SBX: worker("sbx", python=args.sbx_python, **jax),
        XUANCE: Worker(workloads.import_xuance, args.xuance_python, **threads),
        OWN_ENV: worker(),
    }


def print_contest(label: str, results: dict[str, Result]) -> None:
    """A row for each peer. A failure takes the place of the ratio."""
    ours = {side: results.pop(side) for side in (OURS, GRAPHED) if side in results}
    for side, our in ours.items():
        for peer, their in (results or {"": Result()}).items():
            if failure := their.failure or our.failure:
                ratio = f"not measured: {failure}"
            else:
                ratios = [a / b for a, b in zip(our.rates, their.rates, strict=False)]
                ratio = ""
                if ratios:  # That of the two rates beside it, with the range of the rounds' own.
                    middle = statistics.median(our.rates) / statistics.median(their.rates)
                    ratio = with_range(ratios, "x", middle=middle)
            rates, peaks = zip(*map(figures, (their, our)), strict=True)
            print_row(label + side.removeprefix(OURS), peer, *rates, ratio, *peaks)


def figures(result: Result) -> tuple[str, str]:
    if result.failure or not result.rates:
        return "", ""
    return f"{statistics.median(result.rates):,.0f}", f"{result.peak_mb:,.0f}"


def side_by_side(tables: list[str], args: argparse.Namespace) -> None:
    names = "Peer's steps/s", "sb3x's steps/s", "Ratio (range)", "Peer's peak MB", "sb3x's peak MB"
    print_header("Case", "Peer", *names)
    with ExitStack() as stack:
        workers = {side: stack.enter_context(closing(w)) for side, w in make_workers(args).items()}
        for label, sides in contests(tables, args):
            jobs = {workers[side]: job for side, job in sides.items() if isinstance(job, Job)}
            timed = race(jobs, args.repeats, args.seconds)
            results = {
                side: timed[workers[side]] if isinstance(job, Job) else Result(failure=job)
                for side, job in sides.items()
            }
            print_contest(label, results)


def startup(repeats: int) -> None:
    print_header("Command", "Seconds (range)")
    for command in COMMANDS:
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            sb3x(*command.split())
            seconds.append(time.perf_counter() - start)
        print_row(f"`sb3x {command}`", with_range(seconds, ""))


def python_of(path: str) -> str:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"there is no {path}")
    return str(Path(path).absolute())  # Not resolved, since a venv's python is a link.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--repeats", type=int, default=5, help="rounds for each side")
    add("--seconds", type=float, default=0.7, help="a round's least length")
    add("--threads", type=int, default=1, help="for torch and BLAS, on every side")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    python = {"type": python_of, "default": sys.executable, "metavar": "PYTHON"}
    add("--sbx-python", **python, help="of a venv with sbx-rl; by default this one")
    add("--xuance-python", **python, help="of a venv with xuance==1.4.4 and pettingzoo==1.25.0")
    add("--xuance-configs", type=Path, metavar="FOLDER", help="has ALGO/simple_spread_v3.yaml")
    args = parse_tables(parser, [*TRAINING_TABLES, "envs", "envpool", "startup"])
    tables = args.tables or TRAINING_TABLES
    if tables != ["startup"]:
        side_by_side(tables, args)
    if "startup" in tables:
        startup(args.repeats)


if __name__ == "__main__":
    main()
