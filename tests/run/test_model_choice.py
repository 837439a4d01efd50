from types import SimpleNamespace

import numpy as np
import pytest
from stable_baselines3.common.logger import Logger

from sb3x.algorithms.significance import Rewards
from sb3x.run import callbacks

NOISE = np.random.default_rng(0).normal(size=(2, 400))
NOISE -= NOISE.mean(axis=1, keepdims=True)


def recorded(*episodes, into=None):
    rewards = into or Rewards()
    for env, episode in enumerate(episodes):
        for reward in episode:
            rewards({"i": env, "episode_counts": np.zeros(len(episodes)), "reward": reward})
    return rewards


def test_one_long_episode_is_judged_step_by_step():
    """The standard error of the lead is about 1.41 / 20."""
    assert recorded(NOISE[0] + 0.25).clearly_beat(recorded(NOISE[1]))
    assert not recorded(NOISE[0] + 0.15).clearly_beat(recorded(NOISE[1]))
    assert not recorded(NOISE[0] - 0.25).clearly_beat(recorded(NOISE[1]))
    assert not recorded(*[NOISE[0] + 0.15] * 5).clearly_beat(recorded(*[NOISE[1]] * 5))
    assert recorded(NOISE[0] + 0.01).clearly_beat(recorded(NOISE[0]))


def test_several_episodes_are_judged_in_pairs():
    others = recorded([1], [50, 50], [10])
    assert recorded([2], [101.2], [5, 5.9]).clearly_beat(others)
    assert not recorded([2], [130], [8]).clearly_beat(others)


@pytest.mark.parametrize(
    ("leads", "prefers_last", "chosen"),
    [([0.15, 0.1, 0], False, 1), ([0.15, 0.1, 0], True, 3), ([0, 0.3, 0], True, 2)],
)
def test_the_last_model_is_kept_unless_another_is_clearly_better(
    leads, prefers_last, chosen, monkeypatch
):
    model, saved = SimpleNamespace(num_timesteps=0, logger=Logger(None, [])), []
    agent = SimpleNamespace(save=lambda _: saved.append(model.num_timesteps))
    monkeypatch.setattr(callbacks.Agent, "in_training", lambda _: agent)
    monkeypatch.setattr(callbacks, "require_finite_weights", lambda _: None)

    def score(_agent, rewards):
        episode = NOISE[model.num_timesteps // 3] + leads[model.num_timesteps - 1]
        recorded(episode, into=rewards)
        return {"mean_return": episode.sum(), "mean_length": len(episode)}

    folder = SimpleNamespace(best_model=None)
    keep = callbacks.KeepBest(1, 0, score, folder, lambda *_: False, prefers_last)
    keep.model = model
    for event in (keep.on_rollout_start, keep.on_rollout_start, keep.on_training_end):
        model.num_timesteps += 1
        event()
    assert saved[-1] == keep.best["best_timesteps"] == chosen
