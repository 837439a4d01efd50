"""sb3x's PPO, MaskablePPO and A2C compute what the stock classes compute."""

import copy
import inspect
from functools import partial

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor

import sb3x
from tests.toys import DictGates, FlatGates, Gates

pytestmark = pytest.mark.slow

STOCK = {sb3x.PPO: stable_baselines3.PPO, sb3x.MaskablePPO: sb3_contrib.MaskablePPO}
STOCK |= {sb3x.A2C: stable_baselines3.A2C, sb3x.RecurrentPPO: sb3_contrib.RecurrentPPO}
SETTINGS = {"n_steps": 24, "batch_size": 16, "n_epochs": 3, "learning_rate": 3e-3, "seed": 0}
NUMPY, GAUSSIAN = "NumpyChoiceActorCritic", "NumpyGaussianActorCritic"
TORCH, OWN = "ChoiceActorCritic", "ActorCritic"


class Cooled(MaskableActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi):
        return self.action_dist.proba_distribution(self.action_net(latent_pi) * 3)


class Mixing(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.flatten = th.nn.Linear(3, 3)


def nets(**policy_kwargs):
    return {"policy_kwargs": policy_kwargs}


ELU = nets(activation_fn=th.nn.ELU)
PER_ASSET = {"policy": "PerAssetPolicy"}
CLIPS = {"clip_range_vf": 0.1, "ent_coef": 0.05, "clip_range": lambda _: 0.02}
CASES = {
    "portfolio": (sb3x.MaskablePPO, "Portfolio-v0", NUMPY, {"ent_coef": 0.01}),
    "per asset": (sb3x.MaskablePPO, "Portfolio-v0", NUMPY, PER_ASSET | {"ent_coef": 0.01}),
    "per asset, autograd": (sb3x.MaskablePPO, "Portfolio-v0", TORCH, PER_ASSET | ELU),
    "per asset, one order": (
        sb3x.MaskablePPO,
        "PortfolioDiscrete-v0",
        NUMPY,
        PER_ASSET | nets(net_arch={"pi": [32, 4]}),
    ),
    "per asset, weights": (
        sb3x.PPO,
        "PortfolioContinuous-v0",
        GAUSSIAN,
        PER_ASSET | nets(net_arch={"vf": [8]}, activation_fn=th.nn.Tanh),
    ),
    "uneven": (sb3x.MaskablePPO, FlatGates, NUMPY, CLIPS),
    "uneven, autograd": (sb3x.MaskablePPO, FlatGates, TORCH, CLIPS | ELU),
    "binary, masked": (sb3x.MaskablePPO, partial(FlatGates, spaces.MultiBinary(3)), NUMPY, {}),
    "dict": (sb3x.MaskablePPO, DictGates, NUMPY, {"policy": "MultiInputPolicy"}),
    "own policy": (sb3x.MaskablePPO, FlatGates, OWN, {"policy": Cooled}),
    "early stop": (sb3x.MaskablePPO, FlatGates, NUMPY, {"target_kl": 1e-4}),
    "discrete": (sb3x.PPO, "CartPole-v1", NUMPY, {}),
    "one-hot input": (sb3x.PPO, "FrozenLake-v1", NUMPY, {"normalize_advantage": False}),
    "relu": (
        sb3x.PPO,
        Gates,
        NUMPY,
        nets(activation_fn=th.nn.ReLU, net_arch={"pi": [], "vf": [8]}),
    ),
    "unclipped": (sb3x.PPO, Gates, NUMPY, {"max_grad_norm": 1e9}),
    "weight decay": (sb3x.PPO, Gates, NUMPY, nets(optimizer_kwargs={"weight_decay": 0.1})),
    "rmsprop": (
        sb3x.PPO,
        Gates,
        NUMPY,
        nets(optimizer_class=th.optim.RMSprop, optimizer_kwargs={"eps": 1e-3}),
    ),
    "binary": (sb3x.PPO, partial(Gates, spaces.MultiBinary(3)), TORCH, {"ent_coef": 0.1}),
    "own features": (
        sb3x.PPO,
        Gates,
        TORCH,
        nets(features_extractor_class=Mixing, share_features_extractor=False),
    ),
    "continuous": (sb3x.PPO, "PortfolioContinuous-v0", GAUSSIAN, CLIPS | nets(log_std_init=-0.5)),
    "sde": (
        sb3x.PPO,
        "Pendulum-v1",
        OWN,
        {"use_sde": True, "learning_rate": 1e-4} | nets(squash_output=True),
    ),
    "a2c": (sb3x.A2C, "CartPole-v1", NUMPY, {"ent_coef": 0.1}),
    "a2c, autograd": (sb3x.A2C, Gates, TORCH, {"normalize_advantage": True} | ELU),
    "a2c, continuous": (sb3x.A2C, "Pendulum-v1", GAUSSIAN, {"use_rms_prop": False}),
    "a2c, sde": (sb3x.A2C, "Pendulum-v1", OWN, {"use_sde": True}),
}


def pair(case):
    algorithm, env, path, settings = CASES[case]
    settings = {"policy": "MlpPolicy", **SETTINGS, **settings}
    if algorithm is sb3x.A2C:
        del settings["batch_size"], settings["n_epochs"]
    settings["policy"] = algorithm.policy_aliases.get(settings["policy"], settings["policy"])
    ours, stock = (
        cls(env=make_vec_env(env, 2), **copy.deepcopy(settings))
        for cls in (algorithm, STOCK[algorithm])
    )
    assert type(ours._actor_critic()).__name__ == path
    for model in (ours, stock):
        model.set_logger(Logger(None, []))
    return ours, stock


def collect(model):
    _, callback = model._setup_learn(1000)
    th.manual_seed(1)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    return model.rollout_buffer


@pytest.mark.parametrize("case", CASES)
def test_equal_weights_and_batches_give_equal_losses_gradients_and_steps(case):
    ours, stock = pair(case)
    th.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=0, rtol=0)
    ours.rollout_buffer = copy.deepcopy(collect(stock))
    for model in (ours, stock):
        np.random.seed(0)
        model.train()

    logged = stock.logger.name_to_value
    assert ours.logger.name_to_value == pytest.approx(logged, rel=1e-3, abs=1e-5)
    if not case.startswith("a2c"):
        assert logged["train/approx_kl"] > 0
        assert (logged["train/n_updates"] < 3) == (case == "early stop")
    for mine, theirs in zip(ours.policy.parameters(), stock.policy.parameters(), strict=True):
        th.testing.assert_close(mine, theirs, atol=5e-5, rtol=1e-4)
        if case != "early stop":  # There, stock skips the last backward pass.
            th.testing.assert_close(mine.grad, theirs.grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_a_rollout_records_the_stock_policys_values_and_log_probabilities(case):
    ours, stock = pair(case)
    batch = next(collect(ours).get())
    masks = {"action_masks": batch.action_masks} if hasattr(batch, "action_masks") else {}
    actions = batch.actions.flatten() if ours.action_space.shape == () else batch.actions
    values, log_prob, _ = stock.policy.evaluate_actions(batch.observations, actions, **masks)
    th.testing.assert_close(batch.old_values, values.flatten(), atol=1e-5, rtol=1e-4)
    th.testing.assert_close(batch.old_log_prob, log_prob, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("use_sde", [False, True])
def test_equal_noise_gives_equal_rollouts_through_timeouts(use_sde):
    options = {**SETTINGS, "use_sde": use_sde, "sde_sample_freq": 4}
    short = {"max_episode_steps": 5}
    ours, stock = (
        collect(cls("MlpPolicy", factory("Pendulum-v1", 2, env_kwargs=short), **options))
        for cls, factory in ((sb3x.PPO, sb3x.make_vec_env), (stable_baselines3.PPO, make_vec_env))
    )
    for name in ("observations", "actions", "rewards", "episode_starts", "advantages", "returns"):
        np.testing.assert_allclose(getattr(ours, name), getattr(stock, name), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("algorithm", STOCK)
def test_the_interface_is_the_stock_one(algorithm):
    assert issubclass(algorithm, STOCK[algorithm])
    for method in ("__init__", "learn", "save"):
        ours, stock = (inspect.signature(getattr(c, method)) for c in (algorithm, STOCK[algorithm]))
        added = {p.name for p in ours.parameters.values() if p.kind is p.KEYWORD_ONLY}
        added -= stock.parameters.keys()
        shared = [p for p in ours.parameters.values() if p.name not in added]
        assert shared == list(stock.parameters.values())


@pytest.mark.parametrize("case", ["uneven", "discrete", "continuous", "binary", "dict", "a2c"])
@pytest.mark.parametrize("direction", [1, -1], ids=["to stock", "from stock"])
def test_zips_pass_both_ways_and_training_goes_on(case, direction, tmp_path):
    saver, other = pair(case)[::direction]
    saver.learn(96).save(tmp_path / "model")
    loaded = type(other).load(tmp_path / "model", env=other.env)
    observation = other.env.reset()
    is_masked = other.env.has_attr("action_masks")
    masks = {"action_masks": np.stack(other.env.env_method("action_masks"))} if is_masked else {}
    expected, found = (m.predict(observation, deterministic=True, **masks) for m in (saver, loaded))
    np.testing.assert_array_equal(found[0], expected[0])
    loaded.learn(48, reset_num_timesteps=False)
    steps = {state["step"].item() for state in loaded.policy.optimizer.state.values()}
    assert steps == {3 if case == "a2c" else 27}
