"""What the on-policy algorithms reach with their presets, and their speed against stock.

python benchmarks/on_policy.py [cartpole] [memory] [presets] [speed]
"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import sb3_contrib
import stable_baselines3
import torch as th
from learning import SEEDS, print_header, print_row
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env

from sb3x import A2C, RecurrentPPO, evaluate_policy, make_vec_env
from sb3x.config.layers import with_preset
from sb3x.run.agent import Agent
from sb3x.run.build import build_model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from probes import Recall

SHORT = {"n_timesteps": 50_000}
GRU = {"hyperparams": {"policy_kwargs": {"rnn_type": "gru"}}}

# The algorithm, the env, and what is laid over the preset.
RUNS = {
    "cartpole": [(algo, "CartPole-v1", {}) for algo in ("pg", "a2c", "ppg", "ppo")],
    "memory": [
        ("recurrent_ppo", Recall, SHORT),
        ("ppo", Recall, SHORT),
        ("recurrent_ppo", Recall, SHORT | GRU),
    ],
    "presets": [("ppo", "Pendulum-v1", {}), ("a2c", "Acrobot-v1", {}), ("pg", "Acrobot-v1", {})],
}


def learning(runs: list[tuple[str, Any, dict[str, Any]]]) -> None:
    """Each seed's last model, not its best, on 100 deterministic episodes that it has not seen."""
    print_header("Algorithm", "Env", "Steps", "Mean return, by seed", "Illegal actions")
    for algo, env, changes in runs:
        name, means, illegal_actions = getattr(env, "__name__", env), [], 0
        for seed in SEEDS:
            config = with_preset({"algo": algo, "env": name, "seed": seed, **changes}, name)
            venv, test_env = (
                make_vec_env(env, config.n_envs),
                make_vec_env(env, 100, 1000 * (seed + 1)),
            )
            model = build_model(config, venv).learn(config.n_timesteps)
            means.append(f"{evaluate_policy(Agent.in_training(model), test_env, 100)[0]:.4g}")
            illegal_actions += venv.illegal_actions + test_env.illegal_actions
        label = f"{algo}, GRU" if "hyperparams" in changes else algo
        print_row(label, name, f"{model.num_timesteps:,}", ", ".join(means), illegal_actions)


def _steps_per_second(cls: Any, factory: Any, policy: str, steps: int, settings: Any) -> float:
    model = cls(policy, factory("CartPole-v1", 8), seed=0, device="cpu", **settings)
    start = time.process_time()
    return model.learn(steps).num_timesteps / (time.process_time() - start)


def speed(repeats: int = 3) -> None:
    print_header("CartPole-v1, 8 envs", "Stock, steps per CPU second", "sb3x over stock")
    for name, stock_class, our_class, *run in [
        ("A2C, defaults", stable_baselines3.A2C, A2C, "MlpPolicy", 8000, {}),
        ("A2C, n_steps=32", stable_baselines3.A2C, A2C, "MlpPolicy", 8000, {"n_steps": 32}),
        (
            "RecurrentPPO, defaults",
            sb3_contrib.RecurrentPPO,
            RecurrentPPO,
            "MlpLstmPolicy",
            1024,
            {},
        ),
    ]:
        stock, ratios = [], []
        for _ in range(repeats):  # In turns, so that a busy machine slows both alike.
            stock.append(_steps_per_second(stock_class, stock_make_vec_env, *run))
            ratios.append(_steps_per_second(our_class, make_vec_env, *run) / stock[-1])
        print_row(name, f"{statistics.median(stock):,.0f}", f"{statistics.median(ratios):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*RUNS, "speed"])
    th.set_num_threads(1)
    for table in parser.parse_args().tables:
        if table == "speed":
            speed()
        else:
            learning(RUNS[table])


if __name__ == "__main__":
    main()
