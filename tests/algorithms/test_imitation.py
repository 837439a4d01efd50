import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.errors import InputError, MaskError, Notice
from tests.set_probes import Largest, Queue, first_legal, largest, longest_job

BRIEF = {"n_timesteps": 2000, "n_updates": 160, "batch_size": 64, "learning_rate": 1e-2}
TOKEN = {"n_timesteps": 16, "n_updates": 4, "batch_size": 4}


class Dial(gym.Env):
    """Four steps, each of which pays 1 less the distance of the action from what `turn` gives."""

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    action_space = spaces.Box(0, 4, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def _draw(self):
        self.shown = np.array([self.np_random.uniform(-1, 1), self.steps / 4], np.float32)
        return self.shown

    def step(self, action):
        reward = 1 - abs(action[0] - turn(self.shown, None))
        self.steps += 1
        return self._draw(), float(reward), self.steps == 4, False, {}


def turn(observation, mask):
    return 2 + observation[0]


def score(model, env):
    return sb3x.evaluate_policy(model, sb3x.make_vec_env(env, 32, seed=100), 128)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "policy", "options"),
    [
        ("MaskablePPO", "SetPolicy", {"n_steps": 4, "policy_kwargs": {"net_arch": [16]}}),
        ("PG", "MultiInputPolicy", {}),
        (
            "RecurrentPPO",
            "MultiInputPolicy",
            {"n_steps": 4, "policy_kwargs": {"lstm_hidden_size": 32}},
        ),
        ("DuelingDQN", "MultiInputPolicy", {}),
        (
            "DiscreteSAC",
            "MultiInputPolicy",
            {"batch_size": 16, "policy_kwargs": {"net_arch": [64]}},
        ),
    ],
)
def test_it_copies_a_rule_that_chooses(algo, policy, options):
    venv = sb3x.make_vec_env(Largest, 16, seed=0)
    model = sb3x.imitate(getattr(sb3x, algo)(policy, venv, seed=0, **options), largest, **BRIEF)
    assert score(model, Largest) > 3  # Of 4. Random play gets 0.9.
    assert (model.num_timesteps, model._n_updates, venv.illegal_actions) == (0, 0, 0)
    assert model.learn(64).num_timesteps >= 64


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["A2C", "TD3", "SAC"])
def test_it_copies_numbers_and_the_critic_knows_what_they_earn(algo):
    options = {} if algo == "A2C" else {"batch_size": 32, "learning_rate": 1e-2}
    options |= {"ent_coef": 0.0} if algo == "SAC" else {}
    venv, arch = sb3x.make_vec_env(Dial, 16, seed=0), {"net_arch": [32]}
    model = getattr(sb3x, algo)("MlpPolicy", venv, gamma=1.0, seed=0, policy_kwargs=arch, **options)
    sb3x.imitate(model, turn, **BRIEF | {"n_updates": 400})
    assert score(model, Dial) > 3.7
    first_and_last = th.tensor([[0.0, 0.0], [0.0, 0.75]])
    if algo == "A2C":
        values = model.policy.predict_values(first_and_last)
    else:
        values = model.critic(first_and_last, th.zeros(2, 1))[0]
    assert values[0] - values[1] > 1.5
    assert values[1].item() == pytest.approx(0.85, abs=0.45)


def record(n_steps):
    env, steps = Largest(), []
    for seed in range(n_steps):
        observation, mask = env.reset(seed=seed)[0], env.action_masks()
        steps.append((observation, largest(observation, mask), mask))
    return steps


@pytest.mark.slow
def test_a_record_teaches_alike_as_steps_and_as_a_file(tmp_path):
    steps = record(500)
    observations, actions, masks = zip(*steps, strict=True)
    parts = {f"observations/{key}": [each[key] for each in observations] for key in observations[0]}
    np.savez(tmp_path / "steps.npz", **parts, actions=actions, action_masks=masks)
    models = []
    for expert in steps, tmp_path / "steps.npz":
        venv = VecNormalize(sb3x.make_vec_env(Largest, 8, seed=0), norm_obs_keys=["cards", "bar"])
        model = sb3x.PG("SetPolicy", venv, seed=0, policy_kwargs={"net_arch": [16]})
        models.append(sb3x.imitate(model, expert, **BRIEF | {"n_updates": 100}))
    assert (
        models[0].policy.parameters_to_vector() == models[1].policy.parameters_to_vector()
    ).all()
    assert sb3x.evaluate_policy(models[0], venv, 64)[0] > 3


def test_a_rule_gets_the_envs_own_observations():
    seen = []

    def rule(observation, mask):
        seen.append(observation)
        return longest_job(observation, mask) if isinstance(observation, tuple) else 0

    with pytest.warns(Notice, match="flattened"):
        venv = VecNormalize(sb3x.make_vec_env(Queue, 2, seed=0), norm_obs_keys=["rows"])
    sb3x.imitate(sb3x.PG("SetPolicy", venv), rule, **TOKEN)
    assert {type(each) for each in seen} == {tuple}

    pictures = gym.wrappers.TransformObservation(
        Largest(),
        lambda _: np.zeros((36, 40, 3), np.uint8),
        spaces.Box(0, 255, (36, 40, 3), np.uint8),
    )
    shapes = set()
    rule = lambda picture, mask: shapes.add(picture.shape) or first_legal(picture, mask)  # noqa: E731
    sb3x.imitate(sb3x.PG("CnnPolicy", pictures), rule, **TOKEN)
    assert shapes == {(36, 40, 3)}


@pytest.mark.parametrize(
    ("expert", "error", "message"),
    [
        (lambda observation, mask: int(mask.argmin()), MaskError, "which its mask forbids"),
        (lambda observation, mask: 6, InputError, "outside Discrete"),
        (lambda observation, mask: None, InputError, "gave None"),
        (lambda observation, mask: 0.5, InputError, "gave 0.5"),
        (lambda observation: 0, InputError, "with an observation and its mask"),
        ({"obs": [], "actions": []}, InputError, "Unknown column of the record 'obs'"),
        ({"observations": np.zeros((2, 3)), "actions": [0]}, InputError, "differ in length"),
        ([(np.zeros(3), 0)], InputError, "does not fit"),
        ("missing.npz", InputError, "Cannot read missing.npz"),
        (3, InputError, "The expert is a function"),
    ],
)
def test_a_bad_expert_is_named(expert, error, message):
    model = sb3x.PG("MultiInputPolicy", sb3x.make_vec_env(Largest, 4, seed=0))
    with pytest.raises(error, match=message):
        sb3x.imitate(model, expert, **TOKEN)


def test_an_algorithm_that_cannot_imitate_says_so():
    with pytest.raises(InputError, match="RandomAgent with UniformPolicy cannot imitate"):
        sb3x.imitate(sb3x.RandomAgent("MlpPolicy", Dial()), turn)
