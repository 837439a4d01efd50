import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env as stock_factory

import sb3x
from sb3x.errors import MaskError
from tests.probes import MaskedRooms
from tests.toys import FlatGates, Gates, InfoGates, ShiftedGates, violations

BOX = spaces.Box(np.float32([-1, 2]), np.float32([0, 5]))


class Anything(gym.Env):
    observation_space = spaces.Discrete(1)

    def __init__(self, action_space):
        self.action_space, self.actions = action_space, []

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.actions.append(action)
        return 0, 1.0, len(self.actions) % 5 == 0, False, {}


@pytest.mark.parametrize("deterministic", [False, True])
def test_it_is_uniform_over_the_legal_options_of_each_choice(deterministic):
    agent = sb3x.RandomAgent("MlpPolicy", Gates(), seed=0)
    masks = np.tile(np.array([1, 0, 1, 0, 1, 1, 1, 0, 1], bool), (6000, 1))
    actions, _ = agent.predict(np.zeros((6000, 3)), None, None, deterministic, masks)
    shares = np.concatenate([np.bincount(choice) for choice in actions.T]) / 6000
    assert shares == pytest.approx([1 / 2, 0, 1 / 2, 0, 1, 1 / 3, 1 / 3, 0, 1 / 3], abs=0.02)
    assert (shares[~masks[0]] == 0).all()


def test_it_is_uniform_in_a_box():
    actions, _ = sb3x.RandomAgent("MlpPolicy", Anything(BOX), seed=0).predict(np.zeros(3000, int))
    quartiles = np.quantile(actions, [0, 0.25, 0.5, 0.75, 1], axis=0)
    np.testing.assert_allclose(quartiles, np.linspace(BOX.low, BOX.high, 5), atol=0.1)


@pytest.mark.filterwarnings("ignore:The env's actions")
@pytest.mark.parametrize("factory", [stock_factory, sb3x.make_vec_env])
@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [4, 5]]),
        spaces.MultiBinary(3),
        BOX,
        spaces.Box(-2, 2, (2, 2), np.int8),
        spaces.Tuple([spaces.Discrete(3), BOX]),
        spaces.Dict(a=spaces.Discrete(3), b=spaces.Tuple([BOX, spaces.MultiBinary(2)])),
    ],
    ids=lambda space: type(space).__name__,
)
def test_it_acts_in_any_space(space, factory):
    venv = factory(lambda: Anything(space), 2)
    agent = sb3x.RandomAgent("MlpPolicy", venv, seed=0).learn(40)
    assert sb3x.evaluate_policy(agent, venv, 2)[0] == 5
    actions = venv.get_attr("actions")[1]
    assert all(space.contains(action) for action in actions)
    assert len({repr(action) for action in actions}) > 2
    assert agent.action_space.contains(agent.predict(0)[0])


@pytest.mark.parametrize("env", [FlatGates, InfoGates, ShiftedGates])
def test_it_obeys_masks_and_stops_on_the_step(env):
    agent = sb3x.RandomAgent("MlpPolicy", stock_factory(env, 2), seed=0).learn(300)
    assert (agent.num_timesteps, len(agent.ep_info_buffer), violations(agent.env)) == (300, 42, 0)


def test_it_refuses_masks_on_nested_actions_that_were_not_flattened():
    venv = stock_factory(MaskedRooms, env_kwargs={"actions": "parameterised"})
    with pytest.raises(MaskError, match="make_vec_env"):
        sb3x.RandomAgent("MlpPolicy", venv).learn(10)


def test_its_draws_follow_its_seed_and_no_other_generator():
    def draws(seed, global_seed):
        agent = sb3x.RandomAgent("MlpPolicy", Gates(), seed=seed)
        np.random.seed(global_seed)
        agent.env.action_space.seed(global_seed)
        return [agent.predict(np.zeros(3))[0].tolist() for _ in range(10)]

    assert draws(0, 1) == draws(0, 2) != draws(1, 1)
    assert draws(None, 1) != draws(None, 1)
