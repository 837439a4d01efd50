"""Teams on a GPU if there is one, and always on stand-ins for it and for its graphs."""

import functools

import numpy as np
import pytest
import torch as th
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.fast.graphs import WARM_UP_RUNS
from sb3x.multiagent.replay import TeamReplayLearner
from tests.graphs import use_graphs
from tests.multiagent.test_learners import each_case, skirmishes

pytestmark = pytest.mark.slow

aten = th.ops.aten
NETS = {"net_arch": [4], "gru_size": 4}


def falling(left):
    return 0.1 + 0.1 * left


def small(algorithm, venv, device="cpu", **settings):
    if issubclass(algorithm, TeamReplayLearner):
        settings = {"learning_starts": 3, "batch_size": 4, "train_freq": 2} | settings
    else:
        schedules = {"clip_range": falling, "clip_range_vf": falling}
        settings = {"n_steps": 2, "n_epochs": 1, **schedules} | settings
    # Or Adam would blow up the rounding in a gradient that is 0.
    nets = NETS | {"optimizer_kwargs": {"eps": 1e-3}}
    settings |= {"final_lr_fraction": 0.1, "policy_kwargs": nets, "seed": 0, "device": device}
    return algorithm("MlpPolicy", venv, 1e-2, **settings)


def assert_same_training(model, other):
    th.testing.assert_close(model.policy.state_dict(), other.policy.state_dict(), atol=1e-4, rtol=0)
    assert model.logger.name_to_value == pytest.approx(other.logger.name_to_value, abs=1e-3)


@each_case
def test_replayed_updates_are_the_plain_ones_under_schedules(algorithm, continuous, monkeypatch):
    steps = 40 if algorithm is sb3x.MATD3 else 24
    settings = {"exploration_fraction": 1.0} if algorithm is sb3x.COMA else {}
    plain = small(algorithm, skirmishes(continuous), **settings).learn(steps)
    graphed = small(algorithm, skirmishes(continuous), **settings)
    recorder = use_graphs(graphed, monkeypatch)
    assert_same_training(graphed.learn(steps), plain)
    assert recorder.n_replays >= 2


def test_episodes_are_padded_to_few_lengths_which_changes_nothing(monkeypatch):
    settings = {"recurrent": True, "td_lambda": 0.5, "train_freq": 1}
    plain = small(sb3x.QMIX, skirmishes(), **settings).learn(30)
    with pytest.warns(Notice, match="no effect"):
        graphed = small(sb3x.QMIX, skirmishes(), cuda_graph=True, **settings)
    recorder = use_graphs(graphed, monkeypatch)
    assert_same_training(graphed.learn(30), plain)
    assert recorder.n_replays >= WARM_UP_RUNS
    assert {graphed._sample().filled.shape[1] for _ in range(20)} <= {1, 2, 4, 8}


def test_recurrent_rollouts_refuse_graphs():
    with pytest.raises(InputError, match="recurrent MAPPO cannot use cuda_graph"):
        small(sb3x.MAPPO, skirmishes(), recurrent=True, cuda_graph=True)


class OneDevice(TorchDispatchMode):
    """A GPU's rule, which the `meta` device does not hold every kernel to."""

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if kernel.overloadpacket not in (aten.copy_, aten.index):
            tensors = [value for value in tree_leaves((args, kwargs)) if th.is_tensor(value)]
            assert len({part.device for part in tensors if part.ndim or part.is_meta}) < 2, kernel
        return kernel(*args, **(kwargs or {}))


@pytest.fixture
def meta(monkeypatch):
    """torch's device without values, in place of a GPU. What is read back from it is 0."""

    def zeros_for(read):
        return lambda part: read(th.zeros(part.shape, dtype=part.dtype) if part.is_meta else part)

    for name in ("cpu", "item", "__float__"):
        monkeypatch.setattr(th.Tensor, name, zeros_for(getattr(th.Tensor, name)))
    with OneDevice():
        yield "meta"


def particles(env_id, continuous):
    settings = {"continuous_actions": continuous, "max_cycles": 2}
    return sb3x.make_vec_env(env_id, 2, seed=0, env_kwargs=settings)


def assert_it_acts(model):
    seen = model.env.reset()
    _, memory = model.predict(seen, deterministic=True)
    actions, _ = model.predict(seen, memory, np.array([True, False]))
    assert all(map(model.action_space.contains, actions))


@each_case
def test_no_tensor_is_left_on_the_host(algorithm, continuous, meta):
    venv = particles("MPESpread-v0", continuous)
    assert_it_acts(small(algorithm, venv, meta, recurrent=not continuous).learn(4))


def contest(learner, continuous, device):
    groups = {"adversary": sb3x.RandomAgent, "agent": learner}
    venv = particles("MPEAdversary-v0", continuous)
    return sb3x.Competition("MlpPolicy", venv, groups, device=device)


@pytest.mark.parametrize("learner", [sb3x.RandomAgent, functools.partial(sb3x.IAC, n_steps=2)])
def test_no_tensor_of_a_competition_is_left_on_the_host(learner, meta):
    assert_it_acts(contest(learner, True, meta).learn(4))


@pytest.mark.gpu
@each_case
@pytest.mark.parametrize("recurrent", [False, True])
def test_it_trains_on_a_gpu_and_loads_on_either_device(algorithm, continuous, recurrent, tmp_path):
    model = small(algorithm, skirmishes(continuous), "cuda", recurrent=recurrent).learn(40)
    model.save(tmp_path / "model")
    for device in ("cpu", "cuda"):
        loaded = algorithm.load(tmp_path / "model", skirmishes(continuous), device)
        weights = loaded.policy.state_dict(), model.policy.state_dict()
        th.testing.assert_close(*weights, check_device=False)
        assert_it_acts(loaded.learn(12))


@pytest.mark.gpu
@each_case
def test_cuda_graphs_train_as_plain_updates_do(algorithm, continuous):
    plain = small(algorithm, skirmishes(continuous), "cuda").learn(48)
    graphed = small(algorithm, skirmishes(continuous), "cuda", cuda_graph=True).learn(48)
    assert_same_training(graphed, plain)


@pytest.mark.gpu
@pytest.mark.parametrize("continuous", [False, True])
def test_a_competition_trains_on_a_gpu(continuous):
    learner = functools.partial(sb3x.MAPPO, n_steps=2, cuda_graph=True)
    assert_it_acts(contest(learner, continuous, "cuda").learn(24))
