"""Updates replayed as graphs: on a GPU if there is one, and always on a stand-in for one."""

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import FlattenExtractor

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.fast.graphs import WARM_UP_RUNS, GraphDescent
from tests.graphs import CpuRecorder, use_graphs
from tests.toys import FlatGates

ENVS = {
    **dict.fromkeys(["DQN", "QRDQN", "Rainbow"], lambda: FlatGates(spaces.Discrete(4))),
    **dict.fromkeys(["SAC", "TD3", "DDPG"], "Pendulum-v1"),
    **dict.fromkeys(["PDQN", "MPDQN", "SPDQN"], "Platform-v0"),
    "DiscreteSAC": "CartPole-v1",
}
SMALL = {"buffer_size": 100, "learning_starts": 8, "batch_size": 8, "train_freq": 1, "seed": 0}
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The env's actions are flattened"),
]


@pytest.fixture(autouse=True)
def _without_numpy(monkeypatch):
    monkeypatch.setattr("sb3x.fast.numpy.training._MOST_PARAMETERS", 0)
    monkeypatch.setattr("sb3x.fast.numpy.updates.is_on_cpu", lambda _: False)


def small(name, device="cpu", policy_kwargs=(), **options):
    options = SMALL | {"learning_rate": lambda left: 1e-2 * left, "device": device} | options
    policy_kwargs = {"net_arch": [8], **dict(policy_kwargs)}
    venv = sb3x.make_vec_env(ENVS[name], seed=0)
    return getattr(sb3x, name)("MlpPolicy", venv, policy_kwargs=policy_kwargs, **options)


def assert_same_training(model, other):
    th.testing.assert_close(model.policy.state_dict(), other.policy.state_dict(), atol=1e-4, rtol=0)
    logged, wanted = model.logger.name_to_value, other.logger.name_to_value
    assert logged == pytest.approx(wanted, abs=1e-3, rel=1e-3)


@pytest.mark.parametrize("name", ENVS)
def test_replayed_updates_are_the_plain_ones_under_a_schedule(name, monkeypatch):
    plain = small(name, gradient_steps=2).learn(16)
    graphed = small(name, gradient_steps=2)
    recorder = use_graphs(graphed, monkeypatch)
    assert_same_training(graphed.learn(16), plain)
    assert recorder.n_replays >= 16 - 2 * WARM_UP_RUNS


@pytest.mark.parametrize("optimizer", [th.optim.AdamW, th.optim.RMSprop])
def test_other_optimizers_replay_too(optimizer, monkeypatch):
    plain = small("DQN", policy_kwargs={"optimizer_class": optimizer}).learn(16)
    graphed = small("DQN", policy_kwargs={"optimizer_class": optimizer})
    use_graphs(graphed, monkeypatch)
    assert_same_training(graphed.learn(16), plain)


def test_graphs_are_recorded_anew_after_a_load_and_leave_no_trace_in_a_zip(monkeypatch, tmp_path):
    def trained(has_graphs):
        model = small("SAC")
        if has_graphs:
            use_graphs(model, monkeypatch)
        model.learn(14).save(tmp_path / "model.zip")
        model.learn(12).set_parameters(tmp_path / "model.zip", device="cpu")
        return model.learn(16)

    assert_same_training(trained(False), trained(True))
    group = sb3x.SAC.load(tmp_path / "model.zip", device="cpu").actor.optimizer.param_groups[0]
    assert (type(group["lr"]), group["capturable"], group["fused"]) == (float, False, None)


def test_floats_are_read_at_each_replay_and_other_values_pick_the_graph():
    def update(parts, scale, is_negated):
        return {"sum": (parts["a"] + parts["b"]) * (-scale if is_negated else scale)}

    recorder = CpuRecorder()
    descent, sums = GraphDescent(recorder), []
    for n in range(12):
        parts = {"a": th.full((2,), float(n)), "b": th.ones(2), "host": np.zeros(n)}
        sums.append(descent.run(update, parts, n / 2, n % 2 == 1)["sum"])
    assert [total[0].item() for total in sums] == [(n + 1) * (-1) ** n * n / 2 for n in range(12)]
    assert recorder.n_replays == 12 - 2 * WARM_UP_RUNS


class Peeking(FlattenExtractor):
    def forward(self, obs):
        return obs / obs.abs().max().item()


@pytest.mark.parametrize(
    ("policy_kwargs", "message"),
    [
        ({"features_extractor_class": Peeking}, "reads a value back"),
        ({"optimizer_class": th.optim.SGD}, "SGD cannot"),
    ],
)
def test_what_cannot_be_recorded_is_named(policy_kwargs, message, monkeypatch):
    model = small("TD3", policy_kwargs=policy_kwargs)
    use_graphs(model, monkeypatch)
    with pytest.raises(InputError, match=message):
        model.learn(20)


def test_asking_in_vain_is_not_silent():
    with pytest.warns(Notice, match="no effect on the device cpu"):
        small("DQN", cuda_graph=True)
    with pytest.raises(InputError, match="use_sde"):
        small("SAC", cuda_graph=True, use_sde=True)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ENVS)
def test_cuda_graphs_train_as_plain_updates_do(name):
    plain = small(name, "cuda").learn(24)
    assert_same_training(small(name, "cuda", cuda_graph=True).learn(24), plain)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["DQN", "SAC", "TD3", "PDQN"])
def test_an_update_does_not_make_a_gpu_wait(name):
    model = small(name, "cuda").learn(12)
    th.cuda.set_sync_debug_mode("error")
    try:
        model._update(model._replay(8), *[True] * (name == "TD3"))
    finally:
        th.cuda.set_sync_debug_mode("default")
