"""Masks hold in each place and form that people give them."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common import callbacks
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecMonitor, VecNormalize

import sb3x
from sb3x.errors import MaskError
from sb3x.wrappers import ActionMasker
from sb3x.wrappers.mask_layout import MaskLayout
from tests.toys import QUICK, FlatGates, Gates, InfoGates, violations

REPLAY = {"learning_starts": 20, "buffer_size": 200, "batch_size": 4, "seed": 0}
LEARNERS = [(sb3x.PPO, QUICK), (sb3x.DQN, REPLAY), (sb3x.RandomAgent, {"seed": 0})]
each_learner = pytest.mark.parametrize(("algorithm", "settings"), LEARNERS)


class Observed(Gates):
    def __init__(self):
        super().__init__(spaces.Discrete(5))
        mask = spaces.Box(0, 1, (5,))
        self.observation_space = spaces.Dict(x=self.observation_space, action_mask=mask)

    def _draw(self):
        return {"x": super()._draw(), "action_mask": self.flat().astype(np.float32)}


class Informed(InfoGates):
    def __init__(self):
        super().__init__(spaces.Discrete(5))


def policy_for(env):
    return "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"


@each_learner
@pytest.mark.parametrize(
    "make", [sb3x.make_vec_env, stable_baselines3.common.env_util.make_vec_env]
)
def test_a_mask_in_the_observation_holds_under_normalisation(algorithm, settings, make):
    venv = VecNormalize(make(Observed, 2, seed=0))
    model = algorithm("MultiInputPolicy", venv, **settings).learn(128)
    stable_baselines3.common.evaluation.evaluate_policy(model, venv)  # `predict` reads it too.
    assert model.trained_with_masks
    assert violations(venv) == 0


def test_a_wrapper_may_give_both_the_choices_and_the_observed_mask():
    class Chooser(gym.Wrapper):
        action_space = spaces.Discrete(3)
        observation_space = spaces.Dict(action_mask=spaces.MultiBinary(3))

        def reset(self, **kwargs):
            return {"action_mask": np.int8([1, 0, 1])}, self.env.reset(**kwargs)[1]

        def step(self, action):
            assert action != 1
            return {"action_mask": np.int8([1, 0, 1])}, *self.env.step([action - 1.0])[1:]

    assert sb3x.PPO("MultiInputPolicy", Chooser(gym.make("Pendulum-v1")), **QUICK).learn(32)


@each_learner
@pytest.mark.parametrize("env", [Informed, Observed])
@pytest.mark.parametrize("form", ["env", "stock VecEnv", "env in a stock VecEnv"])
def test_masks_hold_when_an_evaluation_borrows_the_env(algorithm, settings, env, form):
    env = env()
    venv = DummyVecEnv([lambda: env])
    evaluation = sb3x.EvalCallback(venv if form == "stock VecEnv" else env, eval_freq=5, warn=False)
    algorithm(policy_for(env), env if form == "env" else venv, **settings).learn(64, evaluation)
    assert env.steps > 400
    assert env.violations == 0


def test_masks_hold_when_a_callback_steps_the_env_and_a_copy_of_it_is_its_own():
    class Meddler(callbacks.BaseCallback):
        def _on_step(self):
            env.reset()
            twin = copy.deepcopy(env)
            twin.step(twin.flat().argmax())
            return True

    env = Informed()
    sb3x.PPO("MlpPolicy", env, **QUICK).learn(64, Meddler())
    assert (env.steps, env.violations) == (64, 0)


class Seats(gym.vector.VectorEnv):
    """Like SuperSuit's: it has no `seed`, and gives a reset's info as that of the last step."""

    def __init__(self):
        self.envs, self.num_envs = [Informed(), Informed()], 2
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space

    def reset(self, seed=None):
        observations, infos = zip(*(env.reset(seed=seed) for env in self.envs), strict=True)
        return np.array(observations), list(infos)

    def step_async(self, actions):
        results = [env.step(action) for env, action in zip(self.envs, actions, strict=True)]
        observations, rewards, _, dones, infos = zip(*results, strict=True)
        observations, infos = self.reset() if dones[0] else (np.array(observations), infos)
        self.result = observations, np.float32(rewards), np.array(dones), list(infos)

    def env_is_wrapped(self, *_, **__):
        return [False, False]


class SeatsAdapter(VecEnvWrapper):
    def __init__(self, venv):
        self.venv, self.num_envs, self.reset_infos, self.render_mode = venv, 2, [], None
        self.observation_space, self.action_space = venv.observation_space, venv.action_space

    def reset(self):
        observations, self.reset_infos = self.venv.reset()
        return observations

    def step_wait(self):
        return self.venv.result

    def get_attr(self, name, indices=None):
        return [getattr(self.venv, name)] * 2

    def getattr_recursive(self, name):
        raise AttributeError(name)

    def getattr_depth_check(self, name, already_found):
        return None


@each_learner
@pytest.mark.parametrize("wrap", [VecMonitor, lambda venv: venv])
def test_a_supersuit_vector_env_keeps_to_its_masks_and_takes_a_seed(algorithm, settings, wrap):
    runs = [Seats(), Seats()]
    for seats in runs:
        algorithm("MlpPolicy", wrap(SeatsAdapter(seats)), **settings).learn(128)
        assert [(env.steps, env.violations) for env in seats.envs] == [(64, 0)] * 2
    np.testing.assert_array_equal(*(seats.result[0] for seats in runs))


@pytest.mark.parametrize(
    ("space", "mask", "flat"),
    [
        (spaces.MultiBinary(3), [1, 0, 1], [1, 1, 1, 0, 1, 1]),
        (spaces.MultiBinary([2, 1]), [[False], [True]], [1, 0, 1, 1]),
        (spaces.MultiBinary(2), [[0, 1], [1, 0]], [0, 1, 1, 0]),
        (spaces.MultiDiscrete([3, 1, 2]), [[0, 1, 1], [1, 0, 0], [0, 1, 0]], [0, 1, 1, 1, 0, 1]),
    ],
)
def test_a_value_for_each_bit_and_padded_rows_are_read(space, mask, flat):
    assert MaskLayout.of(space).stack([mask], 1, "").tolist() == [flat]


def test_padding_that_is_not_false_is_refused():
    with pytest.raises(MaskError, match="may be padded with False"):
        MaskLayout.of(spaces.MultiDiscrete([3, 2])).flatten([[1, 0, 0], [0, 1, 1]], "")


@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3_contrib.MaskablePPO])
@pytest.mark.parametrize("function", ["nested", lambda venv: np.stack(venv.env_method("flat"))])
def test_action_masker_goes_around_a_vec_env(algorithm, function):
    venv = ActionMasker(DummyVecEnv([Gates] * 2), function)
    algorithm("MlpPolicy", venv, **QUICK).learn(64)
    assert violations(venv) == 0


@pytest.mark.parametrize(
    ("algorithm", "stock"),
    [
        (sb3x.PPO, stable_baselines3.PPO),
        (sb3x.A2C, stable_baselines3.A2C),
        (sb3x.MaskablePPO, stable_baselines3.PPO),
        (sb3x.RecurrentPPO, sb3_contrib.RecurrentPPO),
    ],
)
def test_a_train_that_drops_the_masks_is_refused(algorithm, stock):
    mine = type("Mine", (algorithm,), {"train": stock.train})
    settings = {"n_steps": 32} if algorithm is sb3x.A2C else QUICK
    with pytest.raises(MaskError, match=r"Mine.train\(\) calls evaluate_actions without them"):
        mine("MlpPolicy", FlatGates(), **settings).learn(32)


@pytest.mark.parametrize(
    ("algorithm", "train"),
    [
        (sb3x.MaskablePPO, sb3_contrib.MaskablePPO.train),
        (sb3x.PPO, lambda self: sb3x.PPO.train(self)),
    ],
)
def test_a_train_that_keeps_the_masks_updates_the_policy_that_acted(algorithm, train):
    model = type("Mine", (algorithm,), {"train": train})("MlpPolicy", FlatGates(), 0.0, **QUICK)
    assert model.learn(64).logger.name_to_value["train/approx_kl"] == pytest.approx(0, abs=1e-6)
    assert "evaluate_actions" not in vars(model.policy)


def test_a_replay_train_must_read_the_next_masks():
    def learn(train):
        return type("Mine", (sb3x.DQN,), {"train": train})("MlpPolicy", Informed(), **REPLAY).learn(
            40
        )

    with pytest.raises(MaskError, match="never reads its batch's next_action_masks"):
        learn(stable_baselines3.DQN.train)
    assert learn(lambda self, **kwargs: sb3x.DQN.train(self, **kwargs))._n_updates == 5
