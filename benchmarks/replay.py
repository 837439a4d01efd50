"""The memory that replayed frames take, in sb3x's buffer and in SB3's.

python benchmarks/replay.py
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from common import print_header, print_row
from stable_baselines3.common.buffers import ReplayBuffer as StockBuffer

import sb3x
from sb3x.buffers.replay import ReplayBuffer


def bytes_per_transition(buffer_class: Any, size: int = 20_000, n_envs: int = 4) -> float:
    """The process's growth, over a buffer filled twice from a random player in Doom."""
    venv = sb3x.make_vec_env("DoomBasic-v0", n_envs=n_envs, seed=0)
    rng, obs = np.random.default_rng(0), venv.reset()
    space: Any = venv.action_space
    assert venv.observation_space == gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    before = psutil.Process().memory_info().rss
    buffer = buffer_class(size, venv.observation_space, space, "cpu", n_envs)
    for _ in range(2 * size // n_envs):
        actions = rng.integers(space.n, size=n_envs)
        new_obs, rewards, dones, infos = venv.step(actions)
        after = [info.get("terminal_observation", new_obs[i]) for i, info in enumerate(infos)]
        buffer.add(obs, np.array(after), actions, rewards, dones, infos)
        obs = new_obs
    growth = psutil.Process().memory_info().rss - before
    venv.close()
    return growth / size


def main() -> None:
    print_header("Buffer", "Bytes a transition")
    for name, buffer_class in {"SB3": StockBuffer, "sb3x": ReplayBuffer}.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            size = fresh_process.submit(bytes_per_transition, buffer_class).result()
        print_row(name, f"{size:,.0f}")


if __name__ == "__main__":
    main()
