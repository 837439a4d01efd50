"""A user's subclass gets its own state back when a run resumes."""

import copy
import random

import numpy as np
import pytest
import sb3_contrib
import torch as th

import sb3x
from sb3x.buffers.replay import ReplayBuffer
from sb3x.state.attributes import ChangedAttributes
from tests.resumes import as_if_killed, assert_same_training, command

pytestmark = pytest.mark.filterwarnings("default::sb3x.errors.Notice")


class Jittered:
    """Its draws change the training, and Python's generator is no plain data."""

    def __init__(self, *args, **kwargs):
        self.generator = random.Random(0)
        super().__init__(*args, **kwargs)

    def train(self, *args, **kwargs):
        self.logger.record("train/draw", self.generator.random())
        super().train(*args, **kwargs)


class WithMethods(Jittered, sb3x.DQN):
    def state_dict(self):
        return {**super().state_dict(), "generator": self.generator.getstate()}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.generator.setstate(state["generator"])


class OfStock(Jittered, sb3_contrib.TQC):
    def state_dict(self):
        return {"generator": self.generator.getstate()}

    def load_state_dict(self, state):
        self.generator.setstate(state["generator"])


class Tally:
    count = 0


class WithRunningState(sb3x.DQN):
    def _setup_model(self):
        super()._setup_model()
        self._tally = Tally()

    def _running_state(self):
        return [*super()._running_state(), "_tally"]

    def train(self, *args, **kwargs):
        self._tally.count += 1
        self.logger.record("train/draw", self._tally.count)
        super().train(*args, **kwargs)


class Plain(sb3x.PPO):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.count, self._history, self.sums, self.scale = 0, [], np.zeros(2), 0.01
        self.nets = [th.nn.Identity()]

    def train(self):
        self.count += 1
        self._history.append(self.num_timesteps)
        self.sums += self.count
        self.total = getattr(self, "total", th.zeros(())) + 1
        self.ent_coef = self.scale * float(sum(self._history) + self.sums[0] + self.total)
        super().train()


@pytest.mark.parametrize(
    ("name", "family"),
    [("WithMethods", "dqn"), ("OfStock", "tqc"), ("WithRunningState", "dqn"), ("Plain", "ppo")],
)
def test_it_resumes_as_if_unbroken(cli, monkeypatch, name, family):
    monkeypatch.setattr("sb3x.run.train.write_report", lambda *_: None)
    often = "--checkpoint-every", 96
    assert cli(*command(f"{__file__}:{name}", *often, run="whole", family=family))[0] == 0
    as_if_killed("whole", "run", after=96)
    status, _, err = cli("train", "--resume", "run")
    assert (status, "from step 96" in err, "no use for" in err) == (0, True, False), err
    assert_same_training("run", "whole")


def test_only_plain_data_that_training_changed_is_kept():
    model = Plain("MlpPolicy", "CartPole-v1", n_steps=8, batch_size=8, n_epochs=1)
    changed = ChangedAttributes(model)
    model.learn(8).nets.append(1)
    assert changed.state_dict().keys() == {"count", "_history", "sums", "total", "ent_coef"}


def test_a_subclass_of_the_replay_keeps_its_attributes_and_saving_costs_no_speed():
    class Counting(ReplayBuffer):
        def add(self, *args):
            self.priorities = getattr(self, "priorities", 0) + 1
            super().add(*args)

    class Mine(sb3x.SAC):
        def state_dict(self):
            return super().state_dict() | {"mine": 1}

    trained, fresh = (
        Mine("MlpPolicy", "Pendulum-v1", buffer_size=9, replay_buffer_class=Counting) for _ in "ab"
    )
    fresh.load_state_dict(copy.deepcopy(trained.learn(5).state_dict()))
    assert (fresh.num_timesteps, fresh.replay_buffer.size(), fresh.replay_buffer.priorities) == (
        5,
    ) * 3
    assert fresh.action_space.sample() == trained.action_space.sample()
    assert trained._is_fast
