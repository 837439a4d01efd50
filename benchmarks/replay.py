"""The replay learners against SB3's, side by side: speed, and the memory of replayed frames.

python benchmarks/replay.py [memory] [dqn] [sac] [td3] [--repeats N] [--sbx]
"""

import argparse
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch as th
from learning import print_header, print_row
from stable_baselines3.common.buffers import ReplayBuffer as StockBuffer
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env

import sb3x
from sb3x.buffers.replay import ReplayBuffer

SECONDS_PER_RUN = 1.5
WIDTHS = {f"{n}x{n}": {"policy_kwargs": {"net_arch": [n, n]}} for n in (64, 128, 256)}
CASES = {
    "dqn": [
        ("DQN", "CartPole-v1", 1, "SB3's defaults", {}),
        ("DQN", "CartPole-v1", 8, "8 envs, batches of 128", {"train_freq": 1, "batch_size": 128}),
    ],
    "sac": [("SAC", "Pendulum-v1", 1, name, widths) for name, widths in WIDTHS.items()],
    "td3": [("TD3", "Pendulum-v1", 1, name, widths) for name, widths in WIDTHS.items()],
}


def steps_per_second(model: Any) -> float:
    start, first_step = time.perf_counter(), model.num_timesteps
    while (seconds := time.perf_counter() - start) < SECONDS_PER_RUN:
        model.learn(400 if type(model).__name__ == "DQN" else 50, reset_num_timesteps=False)
    return (model.num_timesteps - first_step) / seconds


def speed(case: tuple[Any, ...], peers: dict[str, Any], repeats: int) -> None:
    name, env, n_envs, label, settings = case
    models = {}
    for peer, package in peers.items():
        make_vec_env = sb3x.make_vec_env if package is sb3x else stock_make_vec_env
        arguments = {
            key: dict(value) if isinstance(value, dict) else value
            for key, value in settings.items()
        }
        venv = make_vec_env(env, n_envs=n_envs, seed=0)
        model = getattr(package, name)("MlpPolicy", venv, seed=0, device="cpu", **arguments)
        model.exploration_schedule = lambda _progress: 0.05  # As in most of a real run.
        models[peer] = model.learn(400)  # Past the warm-up, and past JAX's compilation.
    # In turns, so that a busy machine slows all alike.
    rates = np.array([[steps_per_second(m) for m in models.values()] for _ in range(repeats)])
    ratios = [
        f"{np.median(column):.2f}x ({column.min():.2f} to {column.max():.2f})"
        for column in (rates[:, 1:] / rates[:, :1]).T
    ]
    print_row(f"{name}, {env}, {label}", f"{statistics.median(rates[:, 0]):,.0f}", *ratios)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def bytes_per_transition(buffer_class: Any, size: int = 20_000, n_envs: int = 4) -> float:
    """The process's growth, over a buffer filled twice from a random player in Doom."""
    venv = sb3x.make_vec_env("DoomBasic-v0", n_envs=n_envs, seed=0)
    rng, obs = np.random.default_rng(0), venv.reset()
    space: Any = venv.action_space
    assert venv.observation_space == gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    before = resident_bytes()
    buffer = buffer_class(size, venv.observation_space, space, "cpu", n_envs)
    for _ in range(2 * size // n_envs):
        actions = rng.integers(space.n, size=n_envs)
        new_obs, rewards, dones, infos = venv.step(actions)
        after = [info.get("terminal_observation", new_obs[i]) for i, info in enumerate(infos)]
        buffer.add(obs, np.array(after), actions, rewards, dones, infos)
        obs = new_obs
    growth = resident_bytes() - before
    venv.close()
    return growth / size


def memory() -> None:
    print_header("Buffer", "Bytes a transition")
    for name, buffer_class in {"SB3": StockBuffer, "sb3x": ReplayBuffer}.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            size = fresh_process.submit(bytes_per_transition, buffer_class).result()
        print_row(name, f"{size:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["memory", *CASES])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sbx", action="store_true", help="measure SBX too (pip install sbx-rl)")
    args = parser.parse_args()
    th.set_num_threads(1)
    peers = {"SB3": stable_baselines3, "sb3x": sb3x}
    if args.sbx:
        import sbx

        peers["SBX"] = sbx
    if "memory" in args.tables:
        memory()
    print_header("Case", "SB3, steps/s", *(f"{peer} over SB3" for peer in list(peers)[1:]))
    for table in args.tables:
        for case in CASES.get(table, ()):
            speed(case, peers, args.repeats)


if __name__ == "__main__":
    main()
