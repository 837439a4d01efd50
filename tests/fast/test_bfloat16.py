from copy import deepcopy

import numpy as np
import pytest
import torch as th
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.fast import bfloat16
from tests.probes import AsPicture, Rooms

WIDE = {"policy_kwargs": {"net_arch": [256, 256]}, "batch_size": 128}
ROLLOUT = {"n_steps": 128, "n_epochs": 1, **WIDE}
REPLAY = {"learning_starts": 126, "train_freq": 1, **WIDE}
CASES = {
    "ppo": (sb3x.PPO, "MlpPolicy", "Pendulum-v1", ROLLOUT),
    "pictures": (sb3x.PPO, "CnnPolicy", lambda: AsPicture(Rooms()), ROLLOUT),
    "recurrent": (sb3x.RecurrentPPO, "MlpLstmPolicy", "CartPole-v1", ROLLOUT),
    "ppg": (sb3x.PPG, "MlpPolicy", "CartPole-v1", ROLLOUT | {"n_policy_iterations": 1}),
    "pqn": (sb3x.PQN, "MlpPolicy", "CartPole-v1", ROLLOUT),
    "dqn": (sb3x.DQN, "MlpPolicy", "CartPole-v1", REPLAY),
    "sac": (sb3x.SAC, "MlpPolicy", "Pendulum-v1", REPLAY),
    "sac in torch": (sb3x.SAC, "MlpPolicy", "Pendulum-v1", REPLAY | {"use_sde": True}),
    "td3": (sb3x.TD3, "MlpPolicy", "Pendulum-v1", REPLAY),
}


class Products(TorchDispatchMode):
    """The shapes of what products and convolutions give in bfloat16."""

    def __init__(self):
        super().__init__()
        self.rounded = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        is_product = func.overloadpacket.__name__ in ("mm", "addmm", "convolution")
        if is_product and result.dtype == th.bfloat16:
            self.rounded.append(result.shape)
        return result


@pytest.fixture
def any_cpu(monkeypatch):
    monkeypatch.setattr(bfloat16, "has_bfloat16", lambda _: True)


def trained(case, choice):
    kind, policy, env, settings = deepcopy(CASES[case])  # SB3 writes to policy_kwargs.
    model = kind(policy, sb3x.make_vec_env(env), bfloat16=choice, seed=0, device="cpu", **settings)
    with Products() as products:
        model.learn(128)
    return model, products.rounded


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_an_update_rounds_wide_layers_alone_and_keeps_its_direction(any_cpu, case):
    (plain, none), (model, rounded) = trained(case, False), trained(case, True)
    assert not none
    assert rounded
    assert all(len(shape) == 4 or min(shape) >= 64 for shape in rounded)
    gradients = [
        th.cat([p.grad.flatten() for p in each.policy.parameters() if p.grad is not None])
        for each in (plain, model)
    ]
    assert gradients[1].dtype == th.float32
    assert th.cosine_similarity(*gradients, dim=0) > 0.98
    with Products() as products:
        model.predict(np.stack([model.observation_space.sample()] * 256))
    assert not products.rounded


def test_any_net_gets_and_gives_float32():
    net = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(256, 256), nn.GRU(256, 2))
    inputs = th.randn(128, 1, 10, 10, generator=th.Generator().manual_seed(0))
    with bfloat16.turned_on(in_torch=True), Products() as products:
        outputs, _ = net(inputs)
    assert products.rounded == [(128, 4, 8, 8), (128, 256)]
    th.testing.assert_close(outputs, net(inputs)[0], atol=0.02, rtol=0)


def test_a_cpu_without_it_trains_in_float32_and_says_so_unless_auto(monkeypatch):
    monkeypatch.setattr(bfloat16, "has_bfloat16", lambda _: False)
    assert not trained("sac", "auto")[1]
    with pytest.warns(Notice, match="bfloat16 has no effect"):
        assert not trained("sac", True)[1]
    with pytest.raises(InputError, match="true, false or auto"):
        trained("sac", "yes")


def test_it_can_be_asked_of_this_cpu():
    assert bfloat16.is_wanted("auto", th.device("cpu")) in (True, False)
