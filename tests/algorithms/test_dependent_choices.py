"""`action_masks_after` holds wherever actions are chosen. The envs raise at an illegal one."""

import copy
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch as th
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import sb3x
from sb3x.errors import MaskError, Notice
from sb3x.wrappers import ActionMasker, FlattenAction
from tests.structured import Errands, Routes

pytestmark = pytest.mark.filterwarnings("ignore:The env's actions")

FORKED = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
BRIEF = {"n_steps": 16, "n_epochs": 1, "seed": 0}
SETTINGS = {
    sb3x.PPO: BRIEF | {"batch_size": 16},
    sb3x.MaskablePPO: BRIEF | {"batch_size": 16},
    sb3x.A2C: BRIEF,
    sb3x.PG: BRIEF,
    sb3x.PPG: BRIEF | {"batch_size": 16, "n_policy_iterations": 2, "n_aux_epochs": 1},
    sb3x.RecurrentPPO: BRIEF | {"batch_size": 16, "policy_kwargs": {"lstm_hidden_size": 8}},
    sb3x.RandomAgent: {"seed": 0},
}


def errands(form="row", n_envs=2, **options):
    return sb3x.make_vec_env(Errands, n_envs, seed=0, env_kwargs={"form": form}, **options)


def train(venv, algorithm=sb3x.PPO, policy="MlpPolicy", **more):
    model = algorithm(policy, venv, **SETTINGS[algorithm] | more).learn(64)
    for deterministic in (False, True):
        sb3x.evaluate_policy(model, venv, 2, deterministic, warn=False)
    return model


def shaken(model):
    for weights in model.policy.parameters():
        weights.detach().add_(0.1 * th.randn_like(weights))
    return model


@pytest.mark.parametrize(
    ("algorithm", "form"),
    [(kind, "dict") for kind in SETTINGS]
    + [(kind, "mixed") for kind in SETTINGS if kind is not sb3x.MaskablePPO],
)
def test_every_learner_keeps_to_the_masks(algorithm, form):
    venv = errands(form)
    train(venv, algorithm)
    assert sum(venv.get_attr("steps")) > 64
    assert venv.illegal_actions == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecNormalize(errands("tuple", **FORKED)),
        lambda: errands("mixed", **FORKED),
        lambda: ActionMasker(errands("started"), lambda venv: np.ones((2, 9), bool)),
        lambda: DummyVecEnv([lambda: Errands("started")] * 2),
        lambda: DummyVecEnv([lambda: FlattenAction(Errands("tuple"))] * 2),
        lambda: SubprocVecEnv([lambda: Errands("started")] * 2, "fork"),
        lambda: SubprocVecEnv([lambda: FlattenAction(Errands("mixed"))] * 2, "fork"),
    ],
)
def test_they_hold_in_any_vec_env(make):
    train(venv := make())
    assert sum(venv.get_attr("steps")) > 64
    venv.close()


@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3x.MaskablePPO])
def test_the_legal_combinations_sum_to_1_and_match_the_draws(algorithm):
    model, env = shaken(algorithm("MlpPolicy", errands(), seed=0)), Errands()
    observation, legal = env.reset(seed=0)[0], np.argwhere(env.legal)
    rows = [
        np.hstack([env.action_masks_after(tuple(a[:k])) for k in range(3)]) for a in legal.tolist()
    ]
    with th.no_grad():
        distribution = model.policy.get_distribution(th.tensor(observation).expand(len(legal), -1))
        probs = distribution.apply_masking(np.array(rows)).log_prob(th.tensor(legal)).exp()
    assert probs.sum().item() == pytest.approx(1, abs=1e-5)
    assert probs.max() > 3 * probs.min()

    n_draws = 6000
    methods = [env.action_masks_after] * n_draws
    drawn, _ = model.predict(np.tile(observation, (n_draws, 1)), action_masks=methods)
    counts = Counter(map(tuple, drawn.tolist()))
    assert counts.keys() <= set(map(tuple, legal.tolist()))
    np.testing.assert_allclose([counts[tuple(a)] / n_draws for a in legal], probs, atol=0.02)


@pytest.mark.parametrize("form", ["row", "mixed"])
@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3x.RecurrentPPO])
def test_the_update_sees_the_probabilities_that_the_actor_had(algorithm, form):
    model = algorithm("MlpPolicy", errands(form), 0.0, **SETTINGS[algorithm])
    shaken(model).learn(32)
    assert model.logger.name_to_value["train/approx_kl"] < 1e-9
    assert not model.rollout_buffer.action_masks.all()


def test_with_part_credit_each_choice_has_its_own_conditional_probability():
    class Itemised(Errands):
        def step(self, action):
            *outcome, _ = super().step(action)
            return *outcome, {"reward_parts": [0, 0, outcome[1]]}

    venv = sb3x.make_vec_env(Itemised, 2, seed=0)
    model = sb3x.PPO("MlpPolicy", venv, 0.0, part_credit=True, **SETTINGS[sb3x.PPO]).learn(32)
    buffer = model.rollout_buffer
    n_legal = np.add.reduceat(buffer.action_masks, [0, 3, 7], axis=2)
    np.testing.assert_allclose(np.exp(buffer.parts.log_probs), 1 / n_legal, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("form", "least"), [("row", 0.95), ("mixed", 0.4)])
def test_a_later_part_learns_from_the_choices_before_it(form, least):
    """The first two are forced at random, and the observation does not show them.

    Blind to them, a step earns 0.5 at best, and -0.17 with the force.
    """

    class Forced(Errands):
        def _draw(self, rng):
            self.legal = np.zeros(self.SIZES, bool)
            self.legal[rng.integers(3), rng.integers(4)] = True

    venv = sb3x.make_vec_env(Forced, 16, seed=0, env_kwargs={"form": form})
    settings = {"n_steps": 16, "batch_size": 128, "n_epochs": 3, "gamma": 0.0, "seed": 0}
    model = sb3x.PPO("MlpPolicy", venv, 3e-3, **settings).learn(4000)
    assert sb3x.evaluate_policy(model, venv, 32)[0] / 5 > least


@pytest.mark.slow
def test_a_set_policy_sees_the_chosen_row_and_plays_other_sizes():
    venv = sb3x.make_vec_env(Routes, 32, seed=0)
    settings = {"n_steps": 8, "batch_size": 64, "n_epochs": 2, "seed": 0}
    model = sb3x.PPO("SetPolicy", venv, 3e-3, **settings).learn(4000)
    larger = sb3x.make_vec_env(Routes, 32, seed=1, env_kwargs={"vans": 8, "depots": 6})
    assert sb3x.evaluate_policy(model, larger, 128)[0] > 0.95


@pytest.mark.parametrize("algorithm", [sb3x.MaskablePPO, sb3x.RecurrentPPO, sb3x.PPG, sb3x.PG])
def test_every_form_of_set_policy_keeps_to_the_masks(algorithm):
    venv = sb3x.make_vec_env(Routes, 2, seed=0)
    assert train(venv, algorithm, "SetPolicy").policy.conditioning is not None
    assert venv.illegal_actions == 0


@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3x.RandomAgent])
def test_predict_takes_the_method_in_the_envs_own_numbers_after_loading(algorithm, tmp_path):
    venv, env = errands("started"), Errands("started")
    train(venv, algorithm).save(tmp_path / "model")
    model, observation = algorithm.load(tmp_path / "model"), env.reset(seed=0)[0]
    for _ in range(5):
        action, _ = model.predict(observation, action_masks=env.action_masks_after)
        observation = env.step(action + env.starts)[0]
    for masks in (venv.action_masks, lambda: venv.action_masks_after):
        venv.step(model.predict(venv.reset(), action_masks=masks())[0])

    with pytest.raises(MaskError, match="of 1 envs for 2 observations"):
        model.predict(venv.reset(), action_masks=env.action_masks_after)
    for masks in (None, np.ones(9, bool)):
        with pytest.warns(Notice, match="action_masks=env.action_masks_after"):
            model.predict(observation, action_masks=masks)


def test_a_policy_can_be_copied_and_pickled():
    policy = shaken(sb3x.PPO("MlpPolicy", errands("mixed"))).policy
    observations = np.random.default_rng(0).random((8, 2))
    for twin in (copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))):
        found, expected = (
            each.predict(observations, deterministic=True)[0] for each in (twin, policy)
        )
        np.testing.assert_array_equal(found, expected)


def test_a_model_that_trained_without_them_still_obeys_them(tmp_path):
    stable_baselines3.PPO("MlpPolicy", Errands(), **SETTINGS[sb3x.PPO]).save(tmp_path / "model")
    venv = errands()
    model = sb3x.PPO.load(tmp_path / "model", venv, learning_rate=0.0).learn(32)
    assert model.logger.name_to_value["train/approx_kl"] < 1e-9
    sb3x.evaluate_policy(model, venv, 2)
    assert not hasattr(model.policy, "conditioning")
    assert venv.illegal_actions == 0


def test_workers_are_all_asked_before_any_is_heard(monkeypatch):
    venv, events = errands(n_envs=3, **FORKED), []
    model = sb3x.RandomAgent("MlpPolicy", venv)
    observations = venv.reset()
    for name in ("_send", "_receive_one"):
        method = getattr(venv, name)
        monkeypatch.setattr(venv, name, lambda *a, m=method, n=name: events.append(n[1]) or m(*a))
    venv.step(model.predict(observations, action_masks=venv.action_masks())[0])
    # The second choice, the third, and the step. The first mask came with the observation.
    assert "".join(events) == "sssrrr" * 3
    venv.close()


@pytest.mark.parametrize("place", [{}, FORKED], ids=["in process", "subprocess"])
def test_an_illegal_pair_is_counted_though_each_half_is_legal(place):
    class Lenient(Errands):
        def step(self, action):
            return np.zeros(2, np.float32), 0.0, False, False, {}

        def _draw(self, rng):
            self.legal = np.zeros(self.SIZES, bool)
            self.legal[0, 0] = self.legal[1, 1] = True

    venv = sb3x.make_vec_env(Lenient, 3, **place)
    venv.reset()
    with pytest.warns(Notice, match="illegal action"):
        venv.step(np.array([[0, 1, 0], [1, 1, 0], [2, 0, 0]]))
    assert venv.illegal_actions == 2
    venv.close()


@pytest.mark.parametrize("place", [{}, FORKED], ids=["in process", "subprocess"])
def test_a_dead_end_stops_training_and_shows_the_choices(place):
    class DeadEnd(Errands):
        def action_masks_after(self, chosen):
            return ([0, 1, 0], [0, 0, 0, 1], [0, 0])[len(chosen)]

    venv = sb3x.make_vec_env(DeadEnd, 2, **place)
    with pytest.raises(MaskError, match=r"DeadEnd \(env 0 of 2\).*\(1, 3\), are a dead end"):
        train(venv)
    venv.close()


def test_the_envs_flat_mask_holds_beside_them():
    class Both(Errands):
        def action_masks(self):
            return [[1, 1, 1], [1, 1, 1, 1], [0, 1]]

        def _draw(self, rng):
            super()._draw(rng)
            self.legal |= self.legal.any(axis=2, keepdims=True)

    assert train(sb3x.make_vec_env(Both, 2)).rollout_buffer.actions[..., 2].all()


class OneChoice(Errands):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(3)


class OwnWay(sb3x.MaskablePPO.policy_aliases["MlpPolicy"]):
    def forward(self, *args, **kwargs):
        return super().forward(*args, **kwargs)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: sb3x.DQN("MlpPolicy", OneChoice()),
        lambda: sb3x.DiscreteSAC("MlpPolicy", OneChoice()),
        lambda: sb3x.MaskablePPO(OwnWay, errands()),
        lambda: sb3_contrib.MaskablePPO("MlpPolicy", errands()).learn(1),
    ],
)
def test_what_cannot_obey_them_refuses_the_env(attempt):
    with pytest.raises(MaskError, match="cannot obey the action_masks_after"):
        attempt()


def test_a_wrapper_that_changes_actions_above_them_is_stopped():
    class Sneaky(gym.Wrapper):
        def step(self, action):
            return self.env.step(action * [1, 1, 0] + [0, 0, 1 - action[2]])

    with pytest.raises(MaskError, match="Sneaky changes actions"):
        train(errands(wrapper_class=Sneaky))
    with pytest.raises(MaskError, match="Sneaky changes actions"):
        train(DummyVecEnv([lambda: Sneaky(Errands())]))


def test_in_a_flat_box_the_decoder_obeys_them_for_a_stock_algorithm():
    venv = errands("mixed")
    stable_baselines3.PPO("MlpPolicy", venv, **SETTINGS[sb3x.PPO]).learn(32)
    assert sum(venv.get_attr("steps")) == 32


@pytest.mark.parametrize("form", ["started", "mixed"])
def test_a_rule_gets_the_method_and_can_be_imitated(form):
    def last_legal(_, masks_after):
        chosen = ()
        for start in (1, -2, 0):
            chosen += (start + int(np.flatnonzero(masks_after(chosen))[-1]),)
        return (
            dict(zip(("who", "where", "how", "force"), (*chosen, 2.0), strict=False))
            if form == "mixed"
            else chosen
        )

    venv, env = errands(form), Errands(form)
    model = sb3x.PPO("MlpPolicy", venv, **SETTINGS[sb3x.PPO])
    sb3x.imitate(model, last_legal, n_timesteps=200, n_updates=60)
    action, _ = model.predict(env.reset(seed=0)[0], None, None, True, env.action_masks_after)
    action = venv.action_layout.decode(action) if form == "mixed" else action + env.starts
    assert env.options(action) == tuple(np.argwhere(env.legal)[-1])
