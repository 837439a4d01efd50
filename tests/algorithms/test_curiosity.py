import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces

import sb3x
from sb3x.algorithms.curiosity import Curiosity
from tests import resumes
from tests.probes import AsDict, AsPicture, MaskedRooms


class Lock(gym.Env):
    """Each place has one action that leads on. The other three lead back, and only the end pays."""

    LENGTH = 12
    observation_space = spaces.Discrete(LENGTH + 1)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        self.place = self.place + 1 if action == self.place * 7 % 4 else 0
        is_open = self.place == self.LENGTH
        return self.place, float(is_open), is_open, self.time == 40, {}


def test_the_bonus_is_the_centred_error_over_the_deviation_of_its_returns():
    curiosity = Curiosity(spaces.Discrete(2), th.device("cpu"))
    curiosity.return_moments.count = 0
    # Centred, the errors are 2 and -2. Their running sums are 2 and 0.99 * 2 - 2.
    bonus = curiosity.bonus(np.array([[5.0], [1.0]]))
    assert bonus.ravel() == pytest.approx(np.array([2, -2]) / 1.01)


@pytest.mark.slow
@pytest.mark.parametrize(("curiosity", "expected"), [(0, 0), (1, 1)])
def test_it_opens_a_lock_that_chance_cannot(curiosity, expected):
    settings = {"n_steps": 64, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3, "seed": 0}
    venv = sb3x.make_vec_env(Lock, 8)
    model = sb3x.PPO("MlpPolicy", venv, curiosity=curiosity, gamma=0.9, ent_coef=0.01, **settings)
    model.learn(30_000)
    assert sb3x.evaluate_policy(model, venv, 1)[0] == expected


@pytest.mark.parametrize("kind", [sb3x.PPO, sb3x.RecurrentPPO, sb3x.A2C, sb3x.PG, sb3x.PPG])
@pytest.mark.parametrize(
    ("view", "policy"), [(AsPicture, "CnnPolicy"), (AsDict, "MultiInputPolicy")]
)
@pytest.mark.slow
def test_every_on_policy_learner_takes_it_and_keeps_it_out_of_its_zip(kind, view, policy, tmp_path):
    venv = sb3x.make_vec_env(lambda: view(MaskedRooms()), 2)
    model = kind(policy, venv, n_steps=32, curiosity=0.5, seed=0).learn(1, log_interval=None)
    assert model.logger.name_to_value["train/curiosity_loss"] > 0
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model", venv)
    assert (loaded.curiosity, "novelty" in loaded.state_dict()) == (0.5, False)
    assert "novelty" in loaded.learn(1).state_dict()


@pytest.mark.slow
def test_a_curious_run_resumes_exactly(cli):
    assert cli(*resumes.command("ppo", "--checkpoint-every", 32, changes="curiosity=1"))[0] == 0
    resumes.as_if_killed("run", "killed", after=64)
    assert cli("train", "--resume", "killed")[0] == 0
    resumes.assert_same_training("run", "killed")
