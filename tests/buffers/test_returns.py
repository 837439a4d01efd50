import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import RolloutBuffer

from sb3x.buffers.returns import ReturnBacklog


def handed_out(rewards, dones, n_steps, gamma, at_least=1):
    """The return of each step that leaves the backlog, by its time and env."""
    n_envs, backlog, found = rewards.shape[1], ReturnBacklog(gamma), {}
    starts = np.vstack([np.ones(n_envs), dones])
    rollout = RolloutBuffer(n_steps, spaces.Box(0, 999, (2,)), spaces.Discrete(2), n_envs=n_envs)
    zeros = th.zeros(n_envs)
    for time, reward in enumerate(rewards):
        places = np.array([[time, env] for env in range(n_envs)])
        rollout.add(places, np.zeros(n_envs), reward, starts[time], zeros, zeros)
        if rollout.full:
            backlog.add(rollout, dones[time])
            rollout.reset()
            if (batch := backlog.take(at_least)) is not None:
                returns = zip(batch.observations.tolist(), batch.returns.tolist(), strict=True)
                new = {tuple(map(int, place)): value for place, value in returns}
                assert len(new) >= at_least
                assert found.keys().isdisjoint(new)
                found |= new
    return found


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 3), st.sampled_from([0.95, 1.0]))
def test_each_step_of_an_ended_episode_comes_once_with_its_whole_return(
    seed, n_steps, n_envs, gamma
):
    rng = np.random.default_rng(seed)
    shape = (5 * n_steps, n_envs)
    rewards, dones = rng.normal(size=shape), rng.random(shape) < 0.2
    expected = {}
    for time, env in np.ndindex(shape):
        if dones[time:, env].any():
            length = dones[time:, env].argmax() + 1
            expected[time, env] = rewards[time : time + length, env] @ gamma ** np.arange(length)
    assert handed_out(rewards, dones, n_steps, gamma) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("gamma", "n_known"), [(0.5, 11), (0.0, 20), (1.0, 0)])
def test_in_an_endless_episode_a_return_is_known_once_the_rest_is_discounted_away(gamma, n_known):
    found = handed_out(np.ones((20, 1)), np.zeros((20, 1), bool), 4, gamma)
    expected = {(time, 0): 1 / (1 - gamma) for time in range(n_known)}
    assert found == pytest.approx(expected, rel=1e-3)


def test_too_few_steps_wait_for_more():
    dones = np.array([[1], [0], [0], [0], [0], [1]], bool)
    found = handed_out(np.ones((6, 1)), dones, 2, 1.0, at_least=2)
    assert list(found.values()) == [1, 5, 4, 3, 2, 1]
