import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.config.resolve import resolve_config
from sb3x.run.build import build_model


class Dice(gym.Env):
    observation_space = spaces.Box(0, 5, (2,), np.int8)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.integers(6, size=2, dtype=np.int8), 0.0, False, False, {}


def in_a_dict():
    space = spaces.Dict(dice=Dice.observation_space)
    return gym.wrappers.TransformObservation(Dice(), lambda dice: {"dice": dice}, space)


def has_fractions(stored):
    return (np.asarray(stored["dice"] if isinstance(stored, dict) else stored) % 1).any()


@pytest.mark.parametrize(("env", "policy"), [(Dice, "MlpPolicy"), (in_a_dict, "MultiInputPolicy")])
@pytest.mark.parametrize("kind", [sb3x.A2C, sb3x.PPO, sb3x.RecurrentPPO])
def test_a_rollout_keeps_normalised_integers_as_the_policy_saw_them(kind, env, policy):
    model = kind(policy, VecNormalize(sb3x.make_vec_env(env, 2, seed=0)), n_steps=64)
    model.learn(4, lambda *_: model.num_timesteps < 8)
    assert has_fractions(model.rollout_buffer.observations)


def test_so_does_a_run_of_a_stock_class():
    flags = {"algo": "trpo", "env": "CartPole-v1", "hyperparams": {"normalize": True}}
    model = build_model(resolve_config([], flags, dry_run=False), sb3x.make_vec_env(Dice, 2))
    model.learn(4, lambda *_: model.num_timesteps < 8)
    assert has_fractions(model.rollout_buffer.observations)
