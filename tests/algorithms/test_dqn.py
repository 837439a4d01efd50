import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv
from stable_baselines3.dqn.policies import DQNPolicy

import sb3x
from sb3x.config.registry import ALGORITHMS
from sb3x.errors import InputError, Notice
from sb3x.fast.numpy.q_runner import NumpyQRunner
from sb3x.networks.q_layers import Dueling, NoisyLinear
from sb3x.networks.q_runner import QRunner
from tests.algorithms.test_contract import Case
from tests.probes import LEFT, RIGHT, MaskedRooms, Room
from tests.toys import TAXI, FlatGates, random_prices

VARIANTS = [
    "DQN",
    "DoubleDQN",
    "DuelingDQN",
    "NoisyDQN",
    "PrioritizedDQN",
    "C51",
    "QRDQN",
    "Rainbow",
]
SMALL = {"buffer_size": 2000, "learning_starts": 50, "seed": 0, "n_atoms": 11, "n_quantiles": 4}
SMALL["device"] = "cpu"


def small(name, env, **options):
    options = SMALL | {"policy_kwargs": {"net_arch": [16]}} | options
    return getattr(sb3x, name)("MlpPolicy", env, **options)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("env_id", [TAXI, "PortfolioDiscrete-v0"])
def test_no_variant_takes_an_illegal_action(name, env_id):
    options = {"max_episode_steps": 20}
    if env_id != TAXI:
        options = {"prices": random_prices(400), "episode_length": 20}
    venv = sb3x.make_vec_env(env_id, n_envs=4, seed=0, env_kwargs=options)
    model = small(name, venv, exploration_final_eps=0.3).learn(300)
    for deterministic in (True, False):
        sb3x.evaluate_policy(model, venv, 4, deterministic)
    assert model.trained_with_masks
    assert venv.illegal_actions == 0


class Trap(gym.Env):
    """One step, then a timeout, in a state where only action 0 is legal."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.is_over = False
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.is_over = True
        return np.ones(1, np.float32), 0.0, False, True, {}

    def action_masks(self):
        return [True, not self.is_over]


def set_outputs(net, values):
    net.q_net[-1].weight.data.zero_()
    net.q_net[-1].bias.data.copy_(th.tensor(values))


@pytest.mark.parametrize(("double", "vec_env_cls"), [(False, None), (True, SubprocVecEnv)])
def test_the_target_uses_the_mask_of_the_last_observation(double, vec_env_cls):
    kwargs = {"start_method": "fork"} if vec_env_cls else None
    venv = sb3x.make_vec_env(Trap, vec_env_cls=vec_env_cls, vec_env_kwargs=kwargs)
    model = small("DQN", venv, gamma=0.5, double=double).learn(8)
    venv.close()
    set_outputs(model.q_net, [0.0, 0.1])
    set_outputs(model.q_net_target, [1.0, 100.0])
    model.replay_buffer._actions[:] = 0
    model.train(1, 4)
    assert model.logger.name_to_value["train/loss"] == pytest.approx(0.5 * 0.5**2)


def test_a_step_whose_next_mask_is_hidden_teaches_nothing():
    model = small("DQN", stock_make_vec_env(Trap))
    before = model.policy.parameters_to_vector()
    with pytest.warns(Notice, match="at a timeout"):
        model.learn(100)
    assert model._n_updates > 0
    assert np.array_equal(model.policy.parameters_to_vector(), before)


@pytest.mark.parametrize(("double", "next_value"), [(False, 0.8), (True, 0.2)])
def test_double_q_learning_lets_the_online_network_choose(double, next_value):
    model = small("DQN", "CartPole-v1", gamma=1.0, double=double).learn(4)
    set_outputs(model.q_net, [1.0, 1.01])
    set_outputs(model.q_net_target, [0.8, 0.2])
    model.replay_buffer._actions[:] = 0
    model.train(1, 4)
    assert model.logger.name_to_value["train/loss"] == pytest.approx(0.5 * next_value**2)


@pytest.mark.parametrize("runner", [QRunner, NumpyQRunner.of])
def test_an_update_is_sb3s(runner, tmp_path):
    options = {"learning_starts": 500, "learning_rate": 1e-2, "max_grad_norm": 0.1, "seed": 0}
    options["device"] = "cpu"
    ours = sb3x.DQN("MlpPolicy", "CartPole-v1", n_steps=2, **options).learn(200)
    stock = stable_baselines3.DQN("MlpPolicy", "CartPole-v1", **options).learn(4)
    stock.policy.load_state_dict(ours.policy.state_dict())
    ours._check_gate()
    stock.replay_buffer, ours._runner = ours.replay_buffer, runner(ours.policy)
    assert (type(ours._runner) is QRunner) == (runner is QRunner)
    for model in (stock, ours):
        np.random.seed(0)
        model.train(5, 32)
    th.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=1e-4, rtol=0)

    stock.save(tmp_path / "stock.zip")
    loaded = sb3x.DQN.load(tmp_path / "stock.zip", gym.make("CartPole-v1"), "cpu")
    th.testing.assert_close(loaded.policy.state_dict(), stock.policy.state_dict())
    assert loaded.learn(600)._n_updates > 5


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(("net_arch", "layer_norm"), [([], False), ([8, 6], False), ([8, 6], True)])
def test_the_numpy_path_is_torchs(name, net_arch, layer_norm, monkeypatch):
    # Plain descent, since Adam would hide an error in a gradient's size.
    nets = {"net_arch": net_arch, "optimizer_class": th.optim.SGD}
    options = {"policy_kwargs": nets, "learning_rate": 0.1, "v_max": 5, "layer_norm": layer_norm}
    models = [small(name, "Acrobot-v1", **options).learn(48) for _ in range(2)]
    models[0]._runner = QRunner(models[0].policy)
    assert type(models[1]._runner) is not QRunner
    for model in models:
        np.random.seed(0)
        draw = np.random.default_rng(0).standard_normal
        monkeypatch.setattr(th, "randn", lambda n, device, draw=draw: th.tensor(draw(n)).float())
        model.train(3, 16)
    th.testing.assert_close(*(model.policy.state_dict() for model in models))


def test_all_options_compose_and_are_saved(tmp_path):
    flags = itertools.product([False, True], [False, True], ["scalar", "categorical", "quantile"])
    for dueling, noisy, head in flags:
        options = {"dueling": dueling, "noisy": noisy, "head": head, "layer_norm": dueling != noisy}
        options["munchausen"] = 0.9 * (noisy and head != "categorical")
        model = small("DQN", "CartPole-v1", double=True, prioritized=True, n_steps=2, **options)
        before = copy.deepcopy(model.q_net.state_dict())
        model.learn(70).save(tmp_path / "model.zip")
        assert not any(th.equal(before[key], w) for key, w in model.q_net.state_dict().items())
        obs = th.randn(5, 4)
        assert th.equal(
            sb3x.DQN.load(tmp_path / "model.zip", device="cpu").q_net(obs), model.q_net(obs)
        )


def test_each_env_tosses_its_own_coin():
    model = small("DQN", FlatGates(spaces.Discrete(50)))
    model.exploration_rate = 0.5
    obs, masks = np.zeros((400, 3), np.float32), np.tile(np.arange(50) >= 10, (400, 1))
    actions, _ = model.predict(obs, action_masks=masks)
    best, _ = model.predict(obs, deterministic=True, action_masks=masks)
    assert 0.4 < np.mean(actions == best) < 0.6
    assert actions.min() >= 10


def test_noise_is_factorised_and_off_when_deterministic():
    th.manual_seed(0)
    layer = NoisyLinear(16, 3, initial_std=0.5)
    assert layer.weight_std.unique().tolist() == [0.125]
    layer.bias_std.data.zero_()
    quiet = layer(th.eye(16))
    layer.is_noisy = True
    assert th.linalg.matrix_rank(layer(th.eye(16)) - quiet, atol=1e-5) == 1

    model, obs = small("NoisyDQN", "CartPole-v1", noisy_std=5.0), np.zeros(4, np.float32)
    assert len({model.predict(obs)[0].item() for _ in range(20)}) == 2
    assert len({model.predict(obs, deterministic=True)[0].item() for _ in range(20)}) == 1


def test_dueling_subtracts_the_mean_advantage():
    dueling = Dueling(lambda _: th.tensor([[10.0]]), lambda _: th.tensor([[1.0, 2.0, 6.0]]))
    assert dueling(None).ravel().tolist() == [8.0, 9.0, 13.0]


def test_the_importance_exponent_rises_to_one():
    model = small("PrioritizedDQN", "CartPole-v1")
    betas = []
    model.learn(400, lambda *_: betas.append(model.replay_buffer.priority_beta) or True)
    assert betas[201] == pytest.approx(0.7)
    assert model.replay_buffer.priority_beta == 1.0


def test_a_users_own_policy_trains_unless_it_lacks_an_option():
    class Own(DQNPolicy):
        pass

    assert sb3x.DoubleDQN(Own, "CartPole-v1", **SMALL).learn(80)._n_updates > 0
    with pytest.raises(InputError, match="Own builds a plain Q-network"):
        sb3x.C51(Own, "CartPole-v1")


def test_quantiles_may_be_given_as_in_sb3_contrib():
    model = sb3x.QRDQN("MlpPolicy", "CartPole-v1", policy_kwargs={"n_quantiles": 7}, device="cpu")
    assert model.q_net.outputs(th.zeros(1, 4), is_noisy=False).shape == (1, 2, 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "quantiles"}, "Did you mean 'quantile'"),
        ({"head": "categorical", "v_min": 20}, "v_min below v_max"),
        ({"head": "categorical", "munchausen": 0.9}, "need a scalar or a quantile head"),
        ({"n_steps": 0}, "n_steps must be at least 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        small("DQN", "CartPole-v1", **options)


def test_training_reports_returns_outside_the_atoms(monkeypatch):
    monkeypatch.setattr("sb3x.algorithms.dqn._UPDATES_BETWEEN_CHECKS", 2)
    model = sb3x.C51("MlpPolicy", "CartPole-v1", learning_starts=0, v_min=-0.1, v_max=0.1, seed=0)
    with pytest.warns(Notice, match="v_max=0.1"):
        model.learn(8)


@pytest.mark.parametrize("head", ["scalar", "quantile"])
def test_munchausen_learns_the_probe_and_widens_the_gap_between_actions(head):
    def trained(munchausen):
        venv = sb3x.make_vec_env(lambda: MaskedRooms("choice"), 4, seed=0)
        options = {"learning_rate": 5e-3, "train_freq": 1, "target_update_interval": 20}
        model = small("DQN", venv, head=head, gamma=0.9, munchausen=munchausen, **options)
        return model.learn(1600)

    plain, model = trained(0.0), trained(0.9)
    case = Case(ALGORITHMS["dqn"], "choice")
    assert case.sides(model, Room.PAYS_LEFT) == case.sides(model, Room.TIMEOUT) == {LEFT}
    assert case.sides(model, Room.PAYS_RIGHT) == {RIGHT}
    batch = plain.replay_buffer.sample(64)

    def gap(net):
        values = net(batch.observations).where(batch.action_masks, -th.inf).topk(2).values
        return values.diff().abs().nan_to_num(posinf=0).mean()

    assert gap(model.q_net) > 1.3 * gap(plain.q_net)


def test_pqns_targets_are_lambda_returns_under_the_last_mask():
    model = sb3x.PQN("MlpPolicy", Trap(), n_steps=4, gamma=0.5, learning_rate=0.0).learn(4)
    set_outputs(model.q_net, [1.0, 9.0])
    assert model._rollout().returns.ravel().tolist() == [0.5] * 4

    options = {"gamma": 1.0, "td_lambda": 0.5, "learning_rate": 0.0, "seed": 0}
    model = sb3x.PQN("MlpPolicy", sb3x.make_vec_env("CartPole-v1", 2), n_steps=3, **options)
    set_outputs(model.learn(12).q_net, [0.0, 0.0])
    assert model._rollout().returns.ravel().tolist() == [1.75, 1.75, 1.5, 1.5, 1, 1]
