"""Tiny runs of each family, and ways to break and compare them."""

import shutil
from pathlib import Path

import pandas as pd
import torch as th
from stable_baselines3.common.save_util import load_from_zip_file

_NET = "policy_kwargs={net_arch:[4]}"
_ROLLOUTS = "n_steps=16 batch_size=16 n_epochs=1"
_REPLAY = f"learning_starts=16 batch_size=8 buffer_size=48 train_freq=4 gradient_steps=1 {_NET}"
_MEMORY = "policy_kwargs={net_arch:[4],lstm_hidden_size:4}"
_SHORT = "--env-kwargs max_episode_steps=11"
_PRICES = "--env-kwargs start_date=2022-06-01 episode_length=11"
_TEAM = "--env-kwargs max_cycles=5"
_GRU = "recurrent=true policy_kwargs={net_arch:[4],gru_size:4}"
_DECAY = "learning_rate=lin_0.01"

FAMILIES = {
    "maskable_ppo": (
        f"PortfolioDiscrete-v0 {_PRICES}",
        f"{_ROLLOUTS} {_NET} {_DECAY} policy=MlpPolicy",
    ),
    "ppo": (f"Pendulum-v1 {_SHORT}", f"{_ROLLOUTS} {_NET} {_DECAY} use_sde=true normalize=true"),
    "recurrent_ppo": ("CartPole-v1", f"{_ROLLOUTS} {_MEMORY}"),
    "a2c": (  # A turn-based game.
        "pettingzoo.classic.connect_four_v3:env",
        f"n_steps=4 {_NET} self_play={{pool_size:2,snapshot_every:16,random_opening:4}}",
    ),
    "pg": ("tests.toys:InfoGates", f"n_steps=4 {_NET}"),
    "ppg": ("CartPole-v1", f"{_ROLLOUTS} {_NET} n_policy_iterations=3 n_aux_epochs=1"),
    "dqn": ("CartPole-v1", f"{_REPLAY} exploration_fraction=0.8 target_update_interval=10"),
    "rainbow": ("CartPole-v1", f"{_REPLAY} n_atoms=5 target_update_interval=10 normalize=true"),
    "pqn": ("CartPole-v1", f"{_ROLLOUTS} {_NET}"),
    "sac": (f"Pendulum-v1 {_SHORT}", f"{_REPLAY} normalize=true"),
    "td3": (f"Pendulum-v1 {_SHORT}", f"{_REPLAY} noise_std=0.3 noise_type=ornstein-uhlenbeck"),
    "pdqn": ("Platform-v0", _REPLAY),
    "tqc": (f"Pendulum-v1 {_SHORT}", f"{_REPLAY} use_sde=true learning_starts=80"),
    "ars": (f"Pendulum-v1 {_SHORT}", "n_delta=1 n_top=1 delta_std=lin_0.1 normalize=true"),
    "qmix": (f"MPESpread-v0 {_TEAM}", f"{_REPLAY} {_GRU} mixer_size=2 hypernet_size=2"),
    "mappo": (f"MPESpread-v0 {_TEAM}", f"{_ROLLOUTS} {_GRU} normalize=true"),
    "masac": (f"MPEPush-v0 {_TEAM} continuous_actions=true", _REPLAY),  # Two competing groups.
}


def command(algo, *more, run="run", steps=128, family=None, changes=""):
    """The arguments that train `algo` for a moment. `changes` are hyperparameters."""
    env, settings = FAMILIES[family or algo]
    pairs = f"eval_every=64 eval_episodes=1 {settings} {changes}".split()
    latest = {pair.partition("=")[0]: pair.replace(":", ": ").replace(",", ", ") for pair in pairs}
    flags = ["--algo", algo, "--env", *env.split(), "-n", steps, "--n-envs", 2, "--run-dir", run]
    return ["train", *map(str, [*flags, "--hyperparams", *latest.values(), *more])]


def checkpoints(run="run"):
    names = [path.name for path in Path(run, "checkpoints").glob("*")]
    return sorted(int(name) for name in names if name.isdecimal())


def as_if_killed(finished, run, after):
    """A copy with no later checkpoints, but with all the later logs, the last of them cut."""
    shutil.copytree(finished, run)
    for name in ("model.zip", "result.json"):
        Path(run, name).unlink()
    for steps in checkpoints(run):
        if steps > after:
            Path(run, "checkpoints", str(steps)).rename(Path(run, f"checkpoints/.partial-{steps}"))
    progress = Path(run, "progress.csv")
    progress.write_bytes(progress.read_bytes()[:-3])


def assert_same_training(run, other):
    """Weights and optimizers bit for bit, and the same logs but for their times."""
    for name in ("model.zip", "best_model.zip"):
        ours, theirs = (load_from_zip_file(Path(each, name), False)[1:] for each in (run, other))
        th.testing.assert_close(_tensors(ours), _tensors(theirs), rtol=0, atol=0)
    pd.testing.assert_frame_equal(logs(run), logs(other), check_like=True, check_exact=True)


def logs(run="run"):
    table = pd.read_csv(Path(run, "progress.csv"))
    return table.drop(columns=["time/fps", "time/time_elapsed"], errors="ignore")


def _tensors(value):
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [tensor for part in parts for tensor in _tensors(part)]
    return [value] if isinstance(value, th.Tensor) else []
