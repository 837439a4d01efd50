import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor

from sb3x.errors import MaskError, Notice
from sb3x.wrappers import ActionMasker
from tests.toys import Gates, Reversed


@pytest.mark.parametrize(
    "function",
    [
        Gates.nested,
        "nested",
        lambda env: env.nested(),
        lambda env: env.unwrapped.flat(),
        lambda env: env.get_wrapper_attr("flat")(),
    ],
)
def test_the_function_reaches_the_env_under_wrappers(function):
    base = Gates()
    env = ActionMasker(gym.Wrapper(Monitor(base)), function)
    for seed in range(3):
        env.reset(seed=seed)
        np.testing.assert_array_equal(env.action_masks(), base.flat())


def test_a_wrappers_method_gets_that_wrapper():
    class Translating(Reversed):
        def legal(self):
            return [row[::-1] for row in self.env.nested()]

    base = Gates()
    env = ActionMasker(Monitor(Translating(base)), Translating.legal)
    env.reset(seed=0)
    np.testing.assert_array_equal(env.action_masks(), np.concatenate([r[::-1] for r in base.rows]))


def test_a_method_below_an_action_wrapper_is_refused():
    with pytest.raises(MaskError, match=r"Reversed changes actions.*Gates"):
        ActionMasker(Reversed(Gates()), Gates.flat)


def test_a_function_does_not_reach_below_an_action_wrapper():
    env = ActionMasker(Reversed(Gates()), lambda env: env.flat())
    env.reset(seed=0)
    with pytest.raises(AttributeError, match="Reversed"):
        env.action_masks()


def test_masks_that_nothing_reads_get_a_notice():
    env = ActionMasker(Gates(length=100), "flat")
    env.reset(seed=0)
    with pytest.warns(Notice, match="Nothing reads the action masks of Gates") as notices:
        [env.step([0, 0, 0]) for _ in range(80)]
    assert len(notices) == 1


def test_a_missing_method_and_a_continuous_space_are_named():
    with pytest.raises(MaskError, match="no method 'legal'"):
        ActionMasker(Gates(), "legal")
    env = Gates()
    env.action_space = spaces.Box(-1, 1)
    with pytest.raises(MaskError, match="cannot be masked"):
        ActionMasker(env, "flat")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_masks_its_own_env(clone):
    env = ActionMasker(Gates(), "flat")
    env.reset(seed=0)
    twin = clone(env)
    twin.reset(seed=1)
    np.testing.assert_array_equal(twin.action_masks(), twin.unwrapped.flat())
    assert (twin.action_masks() != env.action_masks()).any()
