"""The on-policy steps as graphs: on a GPU if there is one, and always on a stand-in for one."""

import pytest
import torch as th

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.fast.graphs import WARM_UP_RUNS
from tests.algorithms.test_graphs import assert_same_training
from tests.graphs import use_graphs
from tests.toys import DictGates, FlatGates

# 16 steps make minibatches of two sizes, so two graphs.
CLIPPED = {
    "batch_size": 10,
    "n_epochs": 2,
    "clip_range": lambda left: 0.02 * left + 1e-3,
    "clip_range_vf": lambda left: 0.1 * left + 1e-3,
}
CASES = {
    "masked": (sb3x.MaskablePPO, "MlpPolicy", FlatGates, CLIPPED),
    "dict": (sb3x.PPO, "MultiInputPolicy", DictGates, CLIPPED),
    "continuous": (sb3x.PPO, "MlpPolicy", "Pendulum-v1", CLIPPED),
    "sde": (sb3x.PPO, "MlpPolicy", "Pendulum-v1", CLIPPED | {"use_sde": True}),
    "per asset": (sb3x.MaskablePPO, "PerAssetPolicy", "Portfolio-v0", CLIPPED),
    "a2c": (sb3x.A2C, "MlpPolicy", FlatGates, {"n_epochs": 2}),
    "ppg": (sb3x.PPG, "MlpPolicy", FlatGates, CLIPPED | {"n_policy_iterations": 3}),
}
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:You have specified a mini-batch size"),
]


@pytest.fixture(autouse=True)
def _without_numpy(monkeypatch):
    monkeypatch.setattr("sb3x.fast.numpy.training._MOST_PARAMETERS", 0)


def small(case, device="cpu", **options):
    algorithm, policy, env, settings = CASES[case]
    options |= {"n_steps": 8, "learning_rate": lambda left: 3e-3 * left, "ent_coef": 0.01}
    options |= {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": device}
    return algorithm(policy, sb3x.make_vec_env(env, 2, seed=0), **settings, **options)


@pytest.mark.parametrize("case", CASES)
def test_replayed_steps_are_the_plain_ones_under_schedules(case, monkeypatch):
    plain, graphed = small(case).learn(64), small(case)
    recorder = use_graphs(graphed, monkeypatch)
    assert_same_training(graphed.learn(64), plain)
    assert recorder.n_replays == (8 - WARM_UP_RUNS) * (1 if case == "a2c" else 2)


def test_asking_in_vain_is_not_silent():
    for case in ("masked", "dict", "a2c", "ppg"):
        with pytest.warns(Notice, match="no effect on the device cpu"):
            small(case, cuda_graph=True)
    with pytest.raises(InputError, match="target_kl"):
        small("masked", cuda_graph=True, target_kl=0.1)


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_cuda_graphs_train_as_plain_steps_do(case):
    plain = small(case, "cuda").learn(64)
    assert_same_training(small(case, "cuda", cuda_graph=True).learn(64), plain)


@pytest.mark.gpu
@pytest.mark.parametrize("case", ["masked", "continuous"])
def test_an_epoch_does_not_make_a_gpu_wait(case):
    model = small(case, "cuda").learn(16)
    actor_critic, objective = model._begin_update(), model._objective()
    th.cuda.set_sync_debug_mode("error")
    try:
        for batch in model._minibatches()():
            model._take_step(actor_critic, objective, batch)
    finally:
        th.cuda.set_sync_debug_mode("default")
