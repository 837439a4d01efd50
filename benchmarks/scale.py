"""The cost of a unit of work, and peak memory, at the usual size and at ten times that.

python benchmarks/scale.py [envs] [assets] [agents] [replay] [--algos NAME...]

Each learner has its preset, but for what the table changes. The two sizes take turns, each in its
own process. The cost is CPU time, and a growth above 1 means that it grows faster than the work.
"""

import argparse
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import workloads
from common import parse_tables, print_header, print_row, random_walks, with_range
from rounds import Job, Worker, race

from sb3x.config.resolve import resolve_config

FACTOR = 10
SPREAD = "MPESpread-v0"
Flags = dict[str, Any]


class Row(NamedTuple):
    table: str
    algo: str
    env: str
    size: int
    """The usual one."""
    hyperparams: Flags = {}  # noqa: RUF012


# Its batches keep their size as the envs grow. `portfolio.py scale` measures the default policy.
PER_ASSET = {"policy": "PerAssetPolicy"}
ROWS = [
    Row("envs", "maskable_ppo", "Portfolio-v0", 16, PER_ASSET),
    Row("envs", "recurrent_ppo", "CartPole-v1", 8),
    Row("envs", "rainbow", "CartPole-v1", 8),
    Row("envs", "sac", "Pendulum-v1", 4),
    Row("envs", "mpdqn", "Platform-v0", 16),
    *(Row("envs", algo, SPREAD, 32) for algo in ("qmix", "mappo", "maddpg")),
    Row("assets", "maskable_ppo", "Portfolio-v0", 20, PER_ASSET),
    Row("assets", "dqn", "PortfolioDiscrete-v0", 20),
    Row("assets", "sac", "PortfolioContinuous-v0", 20),
    *(Row("agents", algo, SPREAD, 3) for algo in ("qmix", "mappo", "maddpg")),
    Row("replay", "dqn", "PortfolioDiscrete-v0", 100_000),
    Row("replay", "prioritized_dqn", "PortfolioDiscrete-v0", 100_000),
    Row("replay", "sac", "PortfolioContinuous-v0", 100_000),
    Row("replay", "qmix", SPREAD, 100_000),
    Row("replay", "qmix", SPREAD, 100_000, {"recurrent": True}),
]
UNITS = {
    "envs": "step",
    "assets": "step of an asset",
    "agents": "step of an agent",
    "replay": "gradient step",
}
# So many envs fill a buffer quickly, and so many updates then outweigh them.
REPLAY_ENVS, REPLAY_UPDATES = 500, 50


def prices(assets: int, folder: Path) -> Flags:
    random_walks(0, 2000, assets).to_csv(file := folder / f"{assets}.csv", float_format="%.6g")
    return {"prices": str(file)}


def sized(row: Row, factor: int, folder: Path) -> tuple[Flags, float]:
    """The run's flags, and the units of work in an env step."""
    flags = {"algo": row.algo, "env": row.env, "n_timesteps": 10**8, "device": "cpu"}
    preset = resolve_config([], flags, dry_run=False).hyperparams
    hyperparams = row.hyperparams | ({"learning_starts": 500} if "buffer_size" in preset else {})
    size = units = row.size * factor
    if row.table == "envs":
        flags["n_envs"], units = size, 1
        if "gradient_steps" in preset:  # As many updates for each env step as before.
            hyperparams["gradient_steps"] = preset["gradient_steps"] * factor
    elif row.table == "assets":
        flags["env_kwargs"] = prices(size, folder)
    elif row.table == "agents":
        # Each agent sees as much as one of three does, or observations would grow as well.
        sight = {"num_agent_neighbors": 2, "num_landmark_neighbors": 3}
        flags |= {"n_envs": 32, "env_kwargs": {"N": size, **sight}}
    else:
        flags |= {
            "n_envs": REPLAY_ENVS,
            "env_kwargs": {} if row.env == SPREAD else prices(2, folder),
        }
        hyperparams |= {"buffer_size": size, "learning_starts": size}
        hyperparams |= {"train_freq": 1, "gradient_steps": REPLAY_UPDATES}
        units = REPLAY_UPDATES / REPLAY_ENVS
    return flags | {"hyperparams": hyperparams}, units


def job_for(flags: Flags) -> Job:
    config = resolve_config([], flags, dry_run=False)
    settings = config.hyperparams
    cycle = config.n_envs * (settings.get("train_freq") or settings["n_steps"])
    work = partial(workloads.train_config, files=[], flags=flags, cycle=cycle)
    return Job(work, settings.get("learning_starts", 0) + 2 * cycle)


def measure(row: Row, workers: list[Worker], args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags, units = zip(
            *(sized(row, factor, Path(folder)) for factor in (1, FACTOR)), strict=True
        )
        jobs = dict(zip(workers, map(job_for, flags), strict=True))
        results = race(jobs, args.repeats, args.seconds).values()
    names = ", ".join([row.algo, *row.hyperparams]), row.env, f"{row.size:,}"
    if failures := [result.failure for result in results if result.failure]:
        print_row(*names, "", "", f"not measured: {failures[0]}", "", "")
        return
    costs = 1e6 / (np.array([result.cpu_rates for result in results]) * np.array(units)[:, None])
    print_row(
        *names,
        *(f"{cost:,.1f}" for cost in np.median(costs, axis=1)),
        with_range(costs[1] / costs[0], "x"),
        *(f"{result.peak_mb:,.0f}" for result in results),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--algos", nargs="+", choices=sorted({row.algo for row in ROWS}), metavar="NAME"
    )
    parser.add_argument("--repeats", type=int, default=3, help="rounds for each size")
    parser.add_argument("--seconds", type=float, default=0.3, help="a round's least length")
    args = parse_tables(parser, list(UNITS))
    make = partial(Worker, workloads.import_sb3x, OMP_NUM_THREADS="1")
    with closing(make()) as usual, closing(make()) as large:
        for table in args.tables or UNITS:
            costs = f"CPU µs a {UNITS[table]}", "At ten times", "Growth (range)"
            print_header("Algorithm", "Env", table.title(), *costs, "Peak MB", "At ten times")
            for row in ROWS:
                if row.table == table and row.algo in (args.algos or [row.algo]):
                    measure(row, [usual, large], args)


if __name__ == "__main__":
    main()
