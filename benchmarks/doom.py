"""How fast Doom envs step, beside ViZDoom's own wrapper in the quicker of SB3's VecEnvs.

python benchmarks/doom.py [--repeats N] [--seconds S] [--n-envs N]
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, chdir, closing
from typing import Any

import gymnasium as gym
import numpy as np
from common import print_header, print_row, with_range

FRAME_SKIP = 4
OFFICIAL_IDS = {"DoomBasic-v0": "VizdoomBasic-v1", "DoomDefendCenter-v0": "VizdoomDefendCenter-v1"}


def official_env(env_id: str, is_tuned: bool) -> gym.Env:
    """ViZDoom's own wrapper, made to give 84x84 grey frames. Tuned, the engine draws less."""
    import cv2
    import vizdoom.gymnasium_wrapper

    tuning = {
        "screen_resolution": vizdoom.ScreenResolution.RES_160X120,
        "screen_format": vizdoom.ScreenFormat.GRAY8,
    }

    def shrink(observation: dict[str, np.ndarray]) -> np.ndarray:
        screen = observation["screen"]
        grey = screen if is_tuned else cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (84, 84))[None]

    env = gym.make(env_id, frame_skip=FRAME_SKIP, **tuning if is_tuned else {})
    frame = gym.spaces.Box(0, 255, (1, 84, 84), np.uint8)
    return gym.wrappers.TransformObservation(env, shrink, frame)


def steps_per_second(venv: Any, seed: int, seconds: float) -> float:
    """Under random actions, resets included."""
    rng = np.random.default_rng(seed)
    venv.seed(seed)
    assert venv.reset().shape == (venv.num_envs, 4, 84, 84)
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        venv.step(rng.integers(venv.action_space.n, size=venv.num_envs))
        steps += venv.num_envs
    return steps / elapsed


def speed(repeats: int, seconds: float, n_envs: int) -> None:
    from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    from sb3x import make_vec_env

    print_header("Env", "Official wrapper", "Its steps/s", "sb3x", "Ratio (lowest to highest)")
    for env_id, official_id in OFFICIAL_IDS.items():
        for is_tuned in False, True:
            options = {"env_kwargs": {"env_id": official_id, "is_tuned": is_tuned}}
            with ExitStack() as opened:
                venvs = {"sb3x": opened.enter_context(closing(make_vec_env(env_id, n_envs)))}
                for kind in DummyVecEnv, SubprocVecEnv:
                    venv = stock_make_vec_env(official_env, n_envs, vec_env_cls=kind, **options)
                    stacked = VecFrameStack(venv, 4, channels_order="first")
                    venvs[kind.__name__] = opened.enter_context(closing(stacked))
                rates: dict[str, list[float]] = {name: [] for name in venvs}
                for seed in range(repeats):  # In turns, so that a busy machine slows all alike.
                    for name, venv in venvs.items():
                        rates[name].append(steps_per_second(venv, seed, seconds))
            ours = rates.pop("sb3x")
            better = max(rates, key=lambda name: statistics.median(rates[name]))
            print_row(
                env_id,
                f"{'set to 160x120 grey' if is_tuned else 'as it comes'}, in {better}",
                f"{statistics.median(rates[better]):,.0f}",
                f"{statistics.median(ours):,.0f}",
                with_range(np.divide(ours, rates[better]).tolist(), "x", digits=1),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="of each run")
    parser.add_argument("--n-envs", type=int, default=4)
    args = parser.parse_args()
    # The official wrapper's engines write to the working directory.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        speed(args.repeats, args.seconds, args.n_envs)


if __name__ == "__main__":
    main()
