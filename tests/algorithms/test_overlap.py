import threading
from contextlib import closing

import gymnasium as gym
import pytest
import torch as th
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.vec.threaded import ThreadedVecEnv
from tests.probes import MaskedRooms, Room, Rooms

SMALL = {"learning_starts": 4, "batch_size": 8, "seed": 0}


class Diary(VecEnvWrapper):
    def __init__(self, venv):
        super().__init__(venv)
        self.events = []

    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        self.events.append("(")
        super().step_async(actions)

    def step_wait(self):
        self.events.append(")")
        return self.venv.step_wait()


def threaded(make, n_envs=2):
    return sb3x.make_vec_env(make, n_envs, seed=0, vec_env_cls=ThreadedVecEnv)


@pytest.mark.parametrize(
    ("gradient_steps", "shares"), [(3, "(1)(2)"), (1, "()(1)"), (-1, "(2)(2)")]
)
def test_a_rollouts_updates_are_shared_among_its_steps(gradient_steps, shares):
    class Noted(sb3x.SAC):
        def train(self, gradient_steps, batch_size):
            self.env.events.append(str(gradient_steps))

    settings = SMALL | {"learning_starts": 3, "train_freq": 2, "gradient_steps": gradient_steps}
    with closing(Diary(threaded("Pendulum-v1"))) as venv:
        Noted("MlpPolicy", venv, overlap=True, **settings).learn(12)
    assert "".join(venv.events) == "()()" + 2 * shares


def test_envs_on_threads_step_before_they_are_waited_for(monkeypatch):
    monkeypatch.setattr("sb3x.vec.threaded.usable_cores", lambda: 2)
    has_stepped = threading.Event()

    def make():
        return gym.wrappers.TransformReward(
            gym.make("CartPole-v1"), lambda _: has_stepped.set() or 0
        )

    with closing(threaded(make)) as venv:
        venv.reset()
        venv.step_async([0, 0])
        assert has_stepped.wait(60)
        venv.step_wait()


def test_a_seed_repeats():
    def weights():
        with closing(VecNormalize(threaded("Pendulum-v1", 3))) as venv:
            return sb3x.SAC("MlpPolicy", venv, overlap=True, **SMALL).learn(60).policy.state_dict()

    th.testing.assert_close(weights(), weights(), rtol=0, atol=0)


@pytest.mark.slow
def test_it_learns_under_masks():
    settings = {"learning_rate": 1e-2, "train_freq": 1, "target_update_interval": 20, "gamma": 0.9}
    with closing(threaded(MaskedRooms)) as venv:
        model = sb3x.DQN("MlpPolicy", venv, overlap=True, **SMALL | settings | {"batch_size": 32})
        model.learn(1600)
        assert venv.get_attr("violations") == [0, 0]
    masks = MaskedRooms.MASKS[0]
    actions = [model.predict(Rooms().observe(room), None, None, True, masks)[0] for room in Room]
    assert actions[:4] == [0, 0, 1, 1]


def test_what_cannot_overlap_is_named():
    with pytest.warns(Notice, match="overlap saves no time"):
        sb3x.DQN("MlpPolicy", "CartPole-v1", overlap=True, **SMALL).learn(8)
    with pytest.raises(InputError, match="train_freq in steps"):
        sb3x.DQN("MlpPolicy", "CartPole-v1", overlap=True, train_freq=(1, "episode")).learn(8)
