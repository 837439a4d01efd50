"""Small configs in XuanCe's form, and what sb3x makes of files."""

import warnings

from sb3x.config import yaml_text
from sb3x.config.resolve import resolve_config

RUN = {
    "env_name": "Classic Control",
    "env_id": "CartPole-v1",
    "parallels": 4,
    "running_steps": 20_000,
    "representation": "Basic_MLP",
    "representation_hidden_size": [12],
    "activation": "relu",
    "gamma": 0.9,
}
REPLAY = {"buffer_size": 300, "batch_size": 6, "start_training": 12, "training_frequency": 6}
EPSILON = {"start_greedy": 0.8, "end_greedy": 0.2, "decay_step_greedy": 8000}
Q = {**REPLAY, **EPSILON, "q_hidden_size": [10], "sync_frequency": 7}
TOWERS = {"actor_hidden_size": [6], "critic_hidden_size": [14]}
RATES = {"learning_rate_actor": 0.002, "learning_rate_critic": 0.003}
SOFT = {**REPLAY, **TOWERS, **RATES, "tau": 0.1}
NOISE = {"start_noise": 0.3, "end_noise": 0.1}
PASSES = {**TOWERS, "n_epochs": 2, "n_minibatch": 2}
ROLLOUT = {**PASSES, "horizon_size": 12}
PENDULUM = {"env_id": "Pendulum-v1"}
SPREAD = {"env_name": "mpe", "env_id": "simple_spread_v3", "runner": "MARL"}
PUSH = {"env_name": "mpe", "env_id": "simple_push_v3", "runner": "RunnerCompetition"}
BATTLE = {"env_name": "StarCraft2", "env_id": "8m"}
MEMORY = {"representation": "Basic_RNN", "fc_hidden_sizes": [9], "recurrent_hidden_size": 5}
PICTURES = {"representation": "Basic_CNN", "filters": [2, 3], "kernels": [8, 3], "strides": [8, 2]}
ATARI = {"env_name": "Atari", "env_id": "ALE/Pong-v5", "frame_skip": 3, "img_size": [40, 48]}


def xuance(agent, *parts, **keys):
    merged = {"agent": agent, **RUN}
    for part in (*parts, keys):
        merged |= part
    return merged


def write(folder, *configs):
    """Each is a mapping, or a file's text."""
    files = [folder / f"{index}.yaml" for index in range(len(configs))]
    for file, config in zip(files, configs, strict=True):
        text = config if isinstance(config, str) else yaml_text.dump(config)
        file.write_bytes(text.encode())
    return files


def resolved(folder, *configs, **flags):
    """The run config of a dry run, and its notes."""
    with warnings.catch_warnings(record=True, action="always") as notes:
        config = resolve_config(write(folder, *configs), flags, dry_run=True)
    return config, "\n".join(str(note.message) for note in notes)
