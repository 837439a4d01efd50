import numpy as np
import pytest

import sb3x
from sb3x.errors import InputError
from sb3x.wrappers import AtariFrames

pytest.importorskip("ale_py")


def play(venv):
    """One whole game: the learner's rewards and episodes, and the Monitor's report."""
    rng, rewards, episodes = np.random.default_rng(0), [], 0
    while True:
        _, (reward,), (done,), (info,) = venv.step(rng.integers(4, size=1))
        rewards.append(reward)
        episodes += done
        if "episode" in info:
            return rewards, episodes, info["episode"]


def test_the_learner_gets_lives_and_signs_and_the_report_a_whole_game():
    venv = sb3x.make_vec_env("SpaceInvadersNoFrameskip-v4", seed=0, wrapper_class=AtariFrames)
    assert venv.reset().shape == (1, 4, 84, 84)
    rewards, episodes, game = play(venv)
    assert (set(rewards), episodes) == ({0, 1}, 3)
    assert game["r"] >= 5 * sum(rewards)  # The cheapest invader.
    assert game["l"] == pytest.approx(4 * len(rewards), abs=50)


def test_a_reset_in_mid_game_starts_a_new_one_and_frames_are_not_skipped_twice():
    venv = sb3x.make_vec_env("ALE/Breakout-v5", seed=0, wrapper_class=AtariFrames)
    venv.reset()
    while not venv.step([0])[2]:
        pass
    assert venv.reset_infos[0]["lives"] == 4
    venv.reset()
    start = venv.reset_infos[0]
    assert start["lives"] == 5
    assert venv.step([0])[3][0]["frame_number"] == start["frame_number"] + 4


def test_another_env_is_refused():
    with pytest.raises(InputError, match="needs an Atari game"):
        sb3x.make_vec_env("CartPole-v1", wrapper_class=AtariFrames)
