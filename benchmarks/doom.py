"""How fast Doom envs step, and what the Doom presets reach.

python benchmarks/doom.py speed [--repeats N]
python benchmarks/doom.py learning [ppo/DoomBasic-v0 ...] [--seeds 0 1 2]
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from learning import SEEDS, print_header, print_row, sb3x, train

N_ENVS, FRAME_SKIP, SECONDS_PER_RUN = 4, 4, 3.0
OFFICIAL_IDS = {"DoomBasic-v0": "VizdoomBasic-v1", "DoomDefendCenter-v0": "VizdoomDefendCenter-v1"}
CASES = ("ppo/DoomBasic-v0", "ppo/DoomDefendCenter-v0", "rainbow/DoomBasic-v0")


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


def steps_per_second(venv: Any, seed: int) -> float:
    """Under random actions, resets included."""
    rng = np.random.default_rng(seed)
    venv.seed(seed)
    assert venv.reset().shape == (N_ENVS, 4, 84, 84)
    steps, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < SECONDS_PER_RUN:
        venv.step(rng.integers(venv.action_space.n, size=N_ENVS))
        steps += N_ENVS
    return steps / seconds


def speed(repeats: int) -> None:
    from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    from sb3x import make_vec_env

    print_header("Env", "Official wrapper", "Its steps/s", "sb3x", "Ratio (lowest to highest)")
    for env_id, official_id in OFFICIAL_IDS.items():
        for is_tuned in False, True:
            options = {"env_kwargs": {"env_id": official_id, "is_tuned": is_tuned}}
            with ExitStack() as opened:
                venvs = {"sb3x": opened.enter_context(closing(make_vec_env(env_id, N_ENVS)))}
                for kind in DummyVecEnv, SubprocVecEnv:
                    venv = stock_make_vec_env(official_env, N_ENVS, vec_env_cls=kind, **options)
                    stacked = VecFrameStack(venv, 4, channels_order="first")
                    venvs[kind.__name__] = opened.enter_context(closing(stacked))
                rates: dict[str, list[float]] = {name: [] for name in venvs}
                for seed in range(repeats):  # In turns, so that a busy machine slows all alike.
                    for name, venv in venvs.items():
                        rates[name].append(steps_per_second(venv, seed))
            ours = rates.pop("sb3x")
            better = max(rates, key=lambda name: statistics.median(rates[name]))
            ratios = np.divide(ours, rates[better])
            print_row(
                env_id,
                f"{'set to 160x120 grey' if is_tuned else 'as it comes'}, in {better}",
                f"{statistics.median(rates[better]):,.0f}",
                f"{statistics.median(ours):,.0f}",
                f"{np.median(ratios):.1f}x ({ratios.min():.1f} to {ratios.max():.1f})",
            )


def learning(cases: list[str], seeds: list[int]) -> None:
    print_header("Case", "Seed", "Steps", "Training seconds", "Mean return over 100 new episodes")
    for case in cases:
        algo, env = case.split("/")
        for seed in seeds:
            result = train(run := Path(f"{algo}-{env}-{seed}"), algo, env, seed)
            test = sb3x("evaluate", run, "--episodes", 100, "--seed", 100 * (seed + 1), "--json")
            cost = f"{result['timesteps']:,}", round(result["train_seconds"])
            print_row(case, seed, *cost, f"{json.loads(test)['mean_return']:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("--repeats", type=int, default=5)
    runs = commands.add_parser("learning")
    runs.add_argument("cases", nargs="*", default=CASES, help="ALGO/ENV")
    runs.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    args = parser.parse_args()
    # The official wrapper's engines write to the working directory.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if args.command == "speed":
            speed(args.repeats)
        else:
            learning(args.cases, args.seeds)


if __name__ == "__main__":
    main()
