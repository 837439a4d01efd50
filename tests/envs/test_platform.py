import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from sb3x.envs.platform import HOP, LEAP, RUN, PlatformEnv
from sb3x.errors import InputError


class NoNoise:
    def standard_normal(self, size):
        return np.zeros(size)


def still_env(x=0.0, speed=0.0):
    env = PlatformEnv(render_mode="rgb_array")
    env.reset(seed=0)
    env.np_random, env._x, env._speed = NoNoise(), x, speed
    return env


def move(env, choice, parameter):
    parameters = [np.zeros(1, np.float32)] * 3
    parameters[choice] = np.array([parameter], np.float32)
    return env.step((choice, tuple(parameters)))


def glide(speed, ticks):
    """How far a speed carries, when it loses 1% in each tick of 0.05 s."""
    return speed * 0.05 * (1 - 0.99**ticks) / 0.01


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_it_is_a_gymnasium_env_that_starts_as_published():
    env = gym.make("Platform-v0").unwrapped
    check_env(env)
    assert [box.high.item() for box in env.action_space[1]] == [30, 720, 430]
    expected = [20 / 1055, 0, 230 / 1035, 0, 250 / 275, 1, 225 / 235, 0, 0]
    assert env.reset()[0] == pytest.approx(expected)


def test_a_run_gains_speed_for_one_second_up_to_a_limit():
    observation, reward, *_, info = move(still_env(), RUN, 30)
    assert info["ticks"] == 20
    assert reward * 1035 == pytest.approx((30 + 59.7 + 18 * 70) * 0.05)
    assert observation[1] == pytest.approx(0.693)
    # The enemy spends a tick turning at its wall, and then walks 19 ticks at 30.
    assert observation[2] * 1035 == pytest.approx(230 - 19 * 1.5)


@pytest.mark.parametrize(("choice", "rise", "ticks"), [(HOP, 35, 144), (LEAP, 25, 104)])
def test_a_jump_aims_at_a_distance_and_lands_at_rest(choice, rise, ticks):
    # After n ticks the height is 0.05 n (rise - 0.245 (n - 1)), which is first below 0 at `ticks`.
    env = still_env()
    env._enemies[0].left = 200.0
    observation, reward, terminated, _, info = move(env, choice, 100)
    assert (info["ticks"], terminated, observation[1]) == (ticks, False, 0)
    assert reward * 1035 == pytest.approx(glide(100 / (2 * rise / 9.8 + 1), ticks))


def test_a_jump_adds_at_most_30_to_the_speed():
    assert move(still_env(), HOP, 720)[1] * 1035 == pytest.approx(glide(30, 144))


def test_a_leap_at_full_speed_reaches_the_next_platform_and_its_enemy():
    observation, _, terminated, *_ = move(still_env(x=250, speed=70), LEAP, 430)
    assert not terminated
    assert observation[0] * 1055 - 20 == pytest.approx(250 + glide(70, 104))
    assert observation[2] > 0.7
    assert observation[4:] == pytest.approx([1, 50 / 275, 1, 475 / 1035, 0])


@pytest.mark.parametrize(
    ("x", "choice", "parameter"),
    [(180, RUN, 30), (740, RUN, 30), (250, LEAP, 430)],
    ids=["enemy", "edge", "gap"],
)
def test_what_ends_an_episode(x, choice, parameter):
    env = still_env(x)
    env._enemies[1].x = 500.0
    _, _, terminated, truncated, info = move(env, choice, parameter)
    assert (terminated, truncated, info["is_success"]) == (True, False, False)
    with pytest.raises(gym.error.ResetNeeded):
        move(env, RUN, 0)


def test_the_goal_pays_what_is_left_of_1():
    _, reward, terminated, _, info = move(still_env(x=1000), RUN, 30)
    assert (reward, terminated, info["is_success"]) == (pytest.approx(35 / 1035), True, True)


def test_an_episode_is_cut_after_200_moves():
    env = still_env(x=1000)
    assert [move(env, RUN, 0)[2:4] for _ in range(200)] == [(False, False)] * 199 + [(False, True)]


@given(st.integers(0, 999), st.lists(st.tuples(st.integers(0, 2), st.floats(-99, 999)), max_size=9))
def test_the_return_is_the_share_of_the_course(seed, moves):
    env, total = PlatformEnv(), 0.0
    env.reset(seed=seed)
    for choice, parameter in moves:
        observation, reward, terminated, *_ = move(env, choice, parameter)
        total += reward
        assert observation in env.observation_space
        assert total == pytest.approx((observation[0] * 1055 - 20) / 1035, abs=1e-6)
        if terminated:
            break


@pytest.mark.parametrize(
    "action", [(3, (1, 1, 1)), (-1, (1, 1, 1)), (0, (np.nan,)), np.zeros(6), 1]
)
def test_a_bad_action_is_refused(action):
    with pytest.raises(InputError, match="An action is"):
        still_env().step(action)


def test_a_frame_shows_where_the_player_is():
    env = still_env()
    before = env.render()
    move(env, RUN, 30)
    columns = [(frame == (65, 105, 225)).all(2).any(0).argmax() for frame in (before, env.render())]
    assert (before.dtype, columns[1] - columns[0]) == (np.uint8, 67)
