"""Masks hold from every source and under every wrapper, or else the failure is loud."""

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
from gymnasium import spaces
from sb3_contrib.common.wrappers import ActionMasker as ContribMasker
from stable_baselines3.common.env_util import make_vec_env as stock_factory
from stable_baselines3.common.vec_env import (
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

import sb3x
from sb3x.envs import PortfolioEnv
from sb3x.errors import MaskError, Notice
from sb3x.wrappers import ActionMasker
from tests.toys import (
    QUICK,
    FlatGates,
    Gates,
    InfoGates,
    NestedGates,
    Reversed,
    ShiftedGates,
    ShutGates,
    violations,
)

pytestmark = pytest.mark.slow

FORKED = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
everywhere = pytest.mark.parametrize("place", [{}, FORKED], ids=["in process", "subprocess"])
either_factory = pytest.mark.parametrize(
    "factory", [sb3x.make_vec_env, stock_factory], ids=["sb3x", "stock"]
)


def masker(wrapper_class, function):
    return {"wrapper_class": wrapper_class, "wrapper_kwargs": {"action_mask_fn": function}}


def train(venv, algorithm=sb3x.MaskablePPO):
    try:
        model = algorithm("MlpPolicy", venv, **QUICK).learn(64)
        sb3x.evaluate_policy(model, venv, 3, deterministic=False)
        return violations(venv)
    finally:
        venv.close()


class PassThrough(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


SOURCES = {
    "flat": (FlatGates, {}),
    "nested": (NestedGates, {}),
    "info": (InfoGates, {}),
    "masker": (Gates, masker(ActionMasker, Gates.nested)),
}


@everywhere
@either_factory
@pytest.mark.parametrize("algorithm", [sb3x.MaskablePPO, sb3x.PPO])
@pytest.mark.parametrize("source", SOURCES)
def test_sb3x_algorithms_obey_masks_from_any_source(source, algorithm, factory, place):
    env, options = SOURCES[source]
    venv = VecFrameStack(VecNormalize(factory(env, 2, seed=0, **options, **place)), 2)
    assert train(PassThrough(venv), algorithm) == 0


@everywhere
@pytest.mark.parametrize(
    ("env", "options"),
    [
        *SOURCES.values(),
        (Gates, masker(ContribMasker, Gates.nested)),
        (Gates, masker(ContribMasker, "flat")),
        (Gates, {"wrapper_class": lambda env: ContribMasker(env, lambda env: env.flat())}),
    ],
)
def test_stock_maskable_ppo_obeys_any_source_through_the_factory(env, options, place):
    venv = sb3x.make_vec_env(env, 2, seed=0, **options, **place)
    assert venv.has_attr("action_masks")  # sb3-contrib's evaluation asks before any reset.
    assert train(VecNormalize(venv), sb3_contrib.MaskablePPO) == 0


@pytest.mark.parametrize(
    ("factory", "options"),
    [
        (sb3x.make_vec_env, {"n_envs": 16}),
        (sb3x.make_vec_env, {"n_envs": 2, **masker(ActionMasker, PortfolioEnv.action_masks)}),
        (sb3x.make_vec_env, {"n_envs": 2, **masker(ContribMasker, PortfolioEnv.action_masks)}),
        (stock_factory, {"n_envs": 2, **masker(ActionMasker, PortfolioEnv.action_masks)}),
        (sb3x.make_vec_env, {"n_envs": 2, "vec_env_cls": SubprocVecEnv}),
    ],
)
def test_the_portfolio_trains_with_no_illegal_action(factory, options):
    class Audit(PassThrough):
        legal = ()

        def step_async(self, actions):
            masks = np.reshape(self.venv.env_method("action_masks"), (-1, 20, 3))
            self.legal += (np.take_along_axis(masks, actions[..., None], axis=2).all(),)
            self.venv.step_async(actions)

    venv = Audit(factory(PortfolioEnv, seed=0, **options))
    sb3x.MaskablePPO("MlpPolicy", venv, **QUICK).learn(64 * venv.num_envs)
    venv.close()
    assert venv.legal == (True,) * 64


@pytest.mark.parametrize("algorithm", [sb3x.MaskablePPO, sb3x.PPO])
@pytest.mark.parametrize("space", [spaces.Discrete(5), spaces.MultiBinary(3)])
def test_a_bare_env_with_another_discrete_space_is_masked_too(space, algorithm):
    env = InfoGates(space)
    algorithm("MlpPolicy", env, **QUICK).learn(64)
    assert (env.steps, env.violations) == (64, 0)


def test_taxi_is_masked_from_its_info():
    (taxi,) = [env_id for env_id in gym.registry if env_id.startswith("Taxi-")]
    rewards = []
    model = sb3x.PPO("MlpPolicy", sb3x.make_vec_env(taxi, 2), **QUICK)
    model.learn(512, lambda step, _: rewards.extend(step["rewards"]) or True)
    assert len(rewards) == 512
    assert -10 not in rewards  # Taxi's price for an illegal pickup or drop-off.


@everywhere
@either_factory
def test_an_all_false_mask_names_the_env(factory, place):
    with pytest.raises(MaskError, match=r"ShutGates.*all False"):
        train(factory(ShutGates, 2, **place))


@everywhere
def test_a_bad_mask_is_loud_for_stock_algorithms_too(place):
    with pytest.raises(MaskError, match=r"ShutGates.*all False"):
        train(sb3x.make_vec_env(ShutGates, 2, **place), sb3_contrib.MaskablePPO)
    with pytest.raises(MaskError, match=r"Gates.*wrong shape"):
        train(sb3x.make_vec_env(Gates, 2, **masker(ActionMasker, lambda _: [True]), **place))


def test_a_mask_may_be_all_false_once_the_episode_is_over():
    assert train(sb3x.make_vec_env(ShutGates, 2, env_kwargs={"length": 3})) == 0


@either_factory
@pytest.mark.parametrize("silent_at", [0, 2])
def test_an_info_mask_that_comes_and_goes_is_refused(factory, silent_at):
    class Flickering(InfoGates):
        def info(self):
            return {} if self.time == silent_at else super().info()

    with pytest.raises(MaskError, match="some observations only"):
        train(factory(Flickering), sb3x.PPO)


@everywhere
@either_factory
@pytest.mark.parametrize("env", [FlatGates, InfoGates])
def test_an_action_wrapper_above_the_mask_is_refused(env, factory, place):
    with pytest.raises(MaskError, match="Reversed"):
        train(factory(env, 2, wrapper_class=Reversed, **place))


def test_a_continuous_wrapper_above_the_mask_is_refused():
    def wrap(env):
        return gym.wrappers.TransformAction(env, np.rint, spaces.Box(0, 1, (3,)))

    with pytest.raises(MaskError, match="TransformAction changes actions"):
        sb3x.make_vec_env(FlatGates, wrapper_class=wrap)


@either_factory
def test_a_plain_wrapper_that_changes_actions_is_stopped_before_the_env(factory):
    class Sneaky(gym.Wrapper):
        def step(self, action):
            return self.env.step(self.unwrapped.sizes - 1 - action)

    venv = factory(FlatGates, wrapper_class=Sneaky)
    with pytest.raises(MaskError, match="Sneaky changes actions"):
        train(venv)
    assert venv.get_attr("steps") == [0]


@either_factory
def test_wrappers_that_translate_the_mask_or_keep_the_actions_pass(factory):
    class Translating(Reversed):
        def action_masks(self):
            return [row[::-1] for row in self.unwrapped.rows]

    def wrap(env):
        return gym.wrappers.NormalizeReward(Translating(env))

    assert train(factory(FlatGates, 2, wrapper_class=wrap)) == 0


@either_factory
def test_a_vec_wrappers_own_masks_are_used_and_its_changes_need_them(factory):
    class Reversing(PassThrough):
        def step_async(self, actions):
            self.venv.step_async(np.array([2, 1, 3]) - actions)

    class Translating(Reversing):
        def action_masks(self):
            return [[row[::-1] for row in rows] for rows in self.venv.get_attr("rows")]

    assert train(VecNormalize(Translating(factory(FlatGates, 2)))) == 0
    with pytest.raises(MaskError, match="Reversing changes actions"):
        train(Reversing(factory(FlatGates, 2)))


@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3_contrib.MaskablePPO])
def test_the_factory_numbers_actions_from_zero(algorithm):
    with pytest.warns(Notice, match="start at -1"):
        venv = sb3x.make_vec_env(ShiftedGates, 2, wrapper_class=gym.Wrapper)
    model = algorithm("MlpPolicy", venv, **QUICK).learn(64)
    bare = ShiftedGates()
    sb3x.evaluate_policy(model, bare, 3, warn=False)
    assert (violations(venv), bare.violations) == (0, 0)


def test_without_the_factory_the_algorithm_keeps_the_envs_numbers():
    assert train(stock_factory(ShiftedGates, 2)) == 0
    model = sb3x.PPO("MlpPolicy", ShiftedGates(), **QUICK)
    assert model.predict(np.zeros(3), action_masks=[1, 0, 0])[0] == -1


def test_a_stock_model_is_evaluated_in_the_envs_numbers():
    env = ShiftedGates()
    sb3x.evaluate_policy(sb3_contrib.MaskablePPO("MlpPolicy", ShiftedGates()), env, 2, warn=False)
    assert (env.steps, env.violations) == (14, 0)


def test_an_observed_mask_that_does_not_fit_the_actions_gets_a_notice():
    env = Gates()
    space = spaces.Dict(action_mask=spaces.MultiBinary(8))
    wrapped = gym.wrappers.TransformObservation(
        env, lambda _: {"action_mask": env.flat()[1:]}, space
    )
    with pytest.warns(Notice, match="does not act as a mask"):
        sb3x.PPO("MultiInputPolicy", wrapped, **QUICK).learn(32)


@everywhere
def test_a_learner_that_ignores_masks_is_reported_and_counted(place):
    venv = sb3x.make_vec_env(FlatGates, 2, seed=0, **place)
    with pytest.warns(Notice, match="FlatGates got an illegal action"):
        stable_baselines3.PPO("MlpPolicy", venv, **QUICK).learn(64)
    assert venv.illegal_actions == violations(venv) > 0
    venv.close()
