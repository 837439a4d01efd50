import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common import env_util

import sb3x
from sb3x.buffers.replay import Transitions
from sb3x.errors import InputError, Notice
from sb3x.networks.parameterised_q import JointQ, MultiPassQ, SplitQ
from sb3x.wrappers import FlattenAction
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.parameterised import ParameterisedActions, is_parameterised

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The env's actions are flattened"),
]
QUICK = {"batch_size": 32, "learning_starts": 40, "policy_kwargs": {"net_arch": [32]}, "seed": 0}


def box(size):
    return Box(0.0, 10.0, (size,), np.float32)


PAIRED = Tuple([Discrete(3, start=5), Tuple([box(1), box(2), box(0)])])
SHARED = Tuple([Discrete(3, start=5), box(2)])


class Darts(gym.Env):
    """The first choice pays 1 at a parameter of 2, the second 0.8 at 8, and the third a flat 0.5.

    The observation is the mask, if `is_masked`.
    """

    def __init__(self, action_space=PAIRED, is_masked=False, length=1):
        self.action_space, self.is_masked, self.length = action_space, is_masked, length
        self.observation_space = Box(0.0, 1.0, (3,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._draw(), self._info()

    def step(self, action):
        assert action in self.action_space
        choice = action[0] - 5
        assert self.legal[choice]
        aim = action[1] if self.action_space == SHARED else action[1][choice]
        reward = [1.0, 0.8, 0.5][choice]
        if choice < 2:
            reward -= np.abs(aim - [2, 8][choice]).mean() / 4
        self.time += 1
        is_over = self.time == self.length
        return self._draw(), reward, is_over and self.length == 1, is_over, self._info()

    def _draw(self):
        self.legal = (self.np_random.random(3) < 0.3) | (not self.is_masked)
        self.legal[self.np_random.integers(3)] = True
        return self.legal.astype(np.float32)

    def _info(self):
        return {"action_mask": self.legal} if self.is_masked else {}


class Anything(gym.Env):
    def __init__(self, action_space=PAIRED, observation_space=None):
        self.action_space, self.observation_space = action_space, observation_space or box(2)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), 1.0, False, True, {}


@pytest.mark.parametrize(("kind", "is_own"), [(JointQ, False), (MultiPassQ, True), (SplitQ, True)])
def test_whose_parameters_a_value_depends_on(kind, is_own):
    th.manual_seed(0)
    net, features, parameters = kind(4, [2, 0, 1], [16], th.nn.Tanh), th.randn(5, 4), th.randn(5, 3)
    slopes = th.autograd.functional.jacobian(lambda p: net(features, p).sum(0), parameters)
    own = [[True, True, False], [False, False, False], [False, False, True]]
    assert (slopes != 0).any(1).tolist() == (own if is_own else [[True] * 3] * 3)
    choices = th.tensor([[0], [1], [2], [1], [0]])
    expected = net(features, parameters).gather(1, choices)
    th.testing.assert_close(net.of_choice(features, parameters, choices), expected)


def test_one_update_by_hand():
    options = {"net_arch": [], "optimizer_class": th.optim.SGD}
    rates = {"critic_learning_rate": 0.125, "actor_learning_rate": 0.5}
    space = Tuple([Discrete(2), box(1), box(1)])
    model = sb3x.MPDQN("MlpPolicy", Anything(space), tau=0.5, policy_kwargs=options, **rates)
    model.learn(0)
    for weights in model.policy.parameters():
        weights.data.zero_()
    critic, target = (net.q_networks[0].net[0] for net in (model.critic, model.critic_target))
    critic.weight.data[:, 2:] = th.tensor([[2.0, 9.0], [9.0, 4.0]])  # The 9s meet zeroed inputs.
    target.weight.data[:, 2:] = th.tensor([[2.0, 9.0], [9.0, 40.0]])
    model.actor_target.net[0].bias.data.fill_(0.5)
    obs, one, first_only = th.zeros(1, 2), th.ones(1, 1), th.tensor([[True, False]])
    action = th.tensor([[0.5, -0.5, 0.5, -1.0]])
    batch = Transitions(obs, action, obs, 0 * one, 2 * one, one / 2, first_only, first_only)
    model._replay = lambda _: batch
    model.train(1)

    # Q is 2 * 0.5, and its target 2 + 0.5 * (2 * 0.5): the second choice's 20 is masked.
    assert model.logger.name_to_value["train/critic_loss"] == 1.5**2
    assert critic.bias.tolist() == [0.375, 0]
    assert critic.weight[0, 2:].tolist() == [2.1875, 9]
    # The slope of the legal choice alone, halved in the middle of the range.
    assert model.actor.net[0].bias.tolist() == [0.5 * 2.1875 / 2, 0]
    assert target.bias.tolist() == [0.1875, 0]
    assert model.actor_target.net[0].bias[1] == 0.25


@pytest.mark.filterwarnings("ignore:.*which parameters are whose")
@pytest.mark.parametrize(
    ("cls", "space"),
    [(sb3x.PDQN, PAIRED), (sb3x.MPDQN, PAIRED), (sb3x.SPDQN, PAIRED), (sb3x.MPDQN, SHARED)],
)
def test_it_learns_the_best_legal_choice_and_its_parameters(cls, space):
    venv = sb3x.make_vec_env(lambda: Darts(space, is_masked=True), n_envs=4, seed=0)
    rates = {"learning_rate": 1e-2, "actor_learning_rate": 2e-3, "exploration_fraction": 0.8}
    model = cls("MlpPolicy", venv, **QUICK | rates).learn(3000)
    for mask, best, aim in [([1, 1, 1], 0, 2), ([0, 1, 1], 1, 8)]:
        observation = np.array(mask, np.float32)
        (choice, parameters), _ = model.predict(observation, deterministic=True, action_masks=mask)
        assert choice == 5 + best
        assert (parameters if space == SHARED else parameters[best]) == pytest.approx(aim, abs=1)
    # The best play averages 0.85.
    assert sb3x.evaluate_policy(model, Darts(space, is_masked=True), 100, warn=False)[0] > 0.72


def test_masks_reach_the_replay_and_hold_in_random_play():
    model = sb3x.MPDQN("MlpPolicy", Darts(is_masked=True, length=3), **QUICK).learn(60)
    batch = model.replay_buffer.gather(np.arange(60))
    assert batch.weights is None
    assert th.equal(batch.action_masks, batch.observations.bool())
    assert th.equal(batch.next_action_masks, batch.next_observations.bool())
    assert batch.action_masks.gather(1, batch.actions[:, :3].argmax(1, keepdim=True)).all()

    model.exploration_final_eps = 1.0
    rows, _ = model.predict(np.ones((50, 3), np.float32), action_masks=[[1, 0, 1]] * 50)
    assert set(rows[:, :3].argmax(1)) == {0, 2}
    with pytest.warns(Notice, match="trained with action masks"):
        model.predict(np.ones(3, np.float32))


@pytest.mark.filterwarnings("ignore:.*which parameters are whose")
@pytest.mark.parametrize(
    ("space", "sizes"),
    [
        (PAIRED, [1, 2, 0]),
        (SHARED, [2, 2, 2]),
        (Tuple([Discrete(2), box(3), Box(0, 4, (2, 2), np.int64)]), [3, 4]),
        (Tuple([Tuple([Tuple([]), Tuple([box(1), box(2)])]), Discrete(2)]), [0, 3]),
        (Tuple([Discrete(3), box(1), box(2)]), [3, 3, 3]),
        (Tuple([Discrete(1), box(1), box(2)]), [3]),
        (Dict(choice=Discrete(2), parameters=Tuple([box(2), box(1)])), [2, 1]),
        (Dict([("run", box(2)), ("kind", Discrete(2)), ("hop", box(1))]), [2, 1]),
        (Dict(kind=Discrete(2), parameters=Dict({"run": box(2), "hop": box(1)})), [3, 3]),
    ],
)
def test_any_form_trains_and_gives_its_own_actions(space, sizes):
    env = Anything(space)
    model = sb3x.MPDQN("MlpPolicy", env, n_steps=2, **QUICK).learn(45)
    assert model.policy.actions.sizes == sizes
    assert model.predict(env.reset()[0])[0] in space


@given(st.lists(st.integers(0, 3), min_size=2, max_size=4).filter(any), st.booleans(), st.data())
def test_the_env_gets_the_chosen_parameters(sizes, is_shared, data):
    parameters = box(max(sizes)) if is_shared else Tuple(map(box, sizes))
    actions = ParameterisedActions(BoxLayout(Tuple([Discrete(len(sizes)), parameters])))
    legal = data.draw(st.integers(0, len(sizes) - 1))
    proposal = np.linspace(-1, 1, actions.width)[None]
    flat = actions.flatten(actions.ranked(proposal, np.eye(len(sizes), dtype=bool)[[legal]]))
    choice, values = actions.layout.decode(flat[0])
    own = np.split(proposal[0, len(sizes) :], np.cumsum(actions.sizes))[legal]
    assert choice == legal
    assert (values if is_shared else values[legal]) == pytest.approx(5 + 5 * own, abs=1e-5)


def test_parameters_with_no_owner_get_a_notice():
    with pytest.warns(Notice, match="which parameters are whose"):
        sb3x.PDQN("MlpPolicy", Anything(SHARED))


@pytest.mark.parametrize(
    "space",
    [
        Discrete(2),
        box(2),
        Tuple([box(1), box(1)]),
        Tuple([Discrete(2), box(0)]),
        Tuple([Discrete(2), Discrete(2), box(1)]),
    ],
)
def test_other_actions_are_refused(space):
    assert not is_parameterised(space)
    with pytest.raises(InputError, match="only supports a choice with parameters"):
        sb3x.PDQN("MlpPolicy", Anything(space))


def test_other_envs_are_refused():
    with pytest.raises(InputError, match=r"sb3x\.make_vec_env"):
        sb3x.PDQN("MlpPolicy", env_util.make_vec_env(Anything))
    model = sb3x.PDQN("MlpPolicy", Anything())
    model.set_env(Anything(Tuple([Discrete(3), box(1), box(1), box(1)])))
    with pytest.raises(InputError, match="The model has the actions"):
        model.learn(1)


def test_it_reads_the_tuple_observations_of_a_bare_env(tmp_path):
    env = Anything(observation_space=Tuple([box(2), Discrete(4, start=1)]))
    sb3x.MPDQN("MultiInputPolicy", env, **QUICK).save(tmp_path / "model")
    model, point = sb3x.MPDQN.load(tmp_path / "model"), np.ones(2, np.float32)
    expected = model.predict({"0": point, "1": 3}, deterministic=True)
    np.testing.assert_equal(model.predict((point, 4), deterministic=True), expected)


def test_an_env_that_the_user_flattened_gets_flat_actions():
    env = FlattenAction(Anything())
    model = sb3x.MPDQN("MlpPolicy", env, **QUICK).learn(45)
    assert model.predict(env.reset()[0])[0] in env.action_space


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("cls", "policy", "space", "options"),
    [
        (sb3x.PDQN, "MlpPolicy", Discrete(4), {"n_critics": 2}),
        (sb3x.MPDQN, "CnnPolicy", Box(0, 255, (36, 36, 1), np.uint8), {}),
        (sb3x.SPDQN, "MultiInputPolicy", Dict(a=box(2)), {"share_features_extractor": True}),
    ],
)
def test_any_observations_train_save_and_load(cls, policy, space, options, device, tmp_path):
    env = Anything(observation_space=space)
    settings = QUICK | {"policy_kwargs": {"net_arch": [8], **options}, "buffer_size": 100}
    model = cls(policy, env, device=device, **settings).learn(43)
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    observation = space.sample()
    flat, _ = model.predict_flat(observation, deterministic=True)
    own, _ = cls.load(tmp_path / "model", device=device).predict(observation, deterministic=True)
    np.testing.assert_equal(own, model.policy.actions.layout.decode(flat))
    alone = type(model.policy).load(tmp_path / "policy", device)
    assert alone.predict(observation)[0] == pytest.approx(flat, abs=1e-6)
    assert cls.load(tmp_path / "model", env).learn(2, reset_num_timesteps=False)._n_updates == 5


@pytest.mark.parametrize("algo", ["pdqn", "mpdqn", "spdqn"])
def test_a_run_on_platform_acts_in_the_envs_own_structure(algo, cli):
    command = f"train --algo {algo} --env Platform-v0 -n 200 --run-dir run"
    assert cli(*command.split(), "--hyperparams", "learning_starts=100", "eval_episodes=2")[0] == 0
    env, agent = gym.make("Platform-v0"), sb3x.load("run")
    observation, _ = env.reset(seed=0)
    action, _ = agent.predict(observation, action_masks=[0, 1, 0])
    assert action in env.action_space
    assert action[0] == 1
    assert all(a in env.action_space for a in agent.predict(np.stack([observation] * 2))[0])


def test_the_command_line_says_where_they_fit(cli):
    status, _, error = cli("train", "--algo", "mpdqn", "--env", "Pendulum-v1")
    assert (status, "does not fit" in error, "pdqn or" in error) == (2, True, False)
    assert "mpdqn" in cli("check", "Platform-v0")[1]
    assert "mpdqn" not in cli("check", "Pendulum-v1")[1]
