"""A sample of translated configs, through updates, a save, a load and an evaluation."""

import math

import pytest
import torch as th
from gymnasium import spaces

import sb3x
from sb3x.errors import InputError
from sb3x.networks.trunks import ConvTrunk
from sb3x.run.evaluate import evaluate_run
from sb3x.run.train import TrainingRun
from tests.config import samples as s
from tests.config.samples import resolved, xuance

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sb3x.errors.Notice")]

BOXES = {"continuous_action": True}
TEAM_ROLLOUT = {**s.SPREAD, **s.PASSES, "buffer_size": 16}
CASES = {
    "c51": [xuance("C51DQN", s.Q, end_factor_lr_decay=0.5)],
    "dueling, atari": [xuance("Duel_DQN", s.Q, s.ATARI, s.PICTURES, parallels=1, obs_type="rgb")],
    "pg": [xuance("PG", s.ROLLOUT, gamma=0.1)],
    "a2c": [xuance("A2C", s.ROLLOUT, use_obsnorm=True, use_rewnorm=True)],
    "ppg": [xuance("PPG", s.ROLLOUT, s.PENDULUM, policy="Gaussian_PPG")],
    "td3": [xuance("TD3", s.SOFT, s.NOISE, s.PENDULUM)],
    "discrete sac": [xuance("SAC", s.SOFT, policy="Categorical_SAC")],
    "mpdqn": [xuance("MPDQN", s.REPLAY, s.EPSILON, env_name="Platform", env_id="Platform-v0")],
    "recurrent qmix": [xuance("QMIX", s.SPREAD, s.Q, s.MEMORY, parallels=1)],
    "dcg": [xuance("DCG", s.SPREAD, s.Q)],
    "coma": [xuance("COMA", TEAM_ROLLOUT, s.RATES, s.EPSILON)],
    "mappo": [xuance("MAPPO", TEAM_ROLLOUT, BOXES, normalize="LayerNorm")],
    "random against masac": [{"agent": "RANDOM", **s.PUSH}, xuance("MASAC", s.PUSH, s.SOFT, BOXES)],
}


def weights(model):
    return th.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


@pytest.mark.parametrize("case", CASES)
def test_a_translated_config_trains_saves_and_loads(tmp_path, case):
    if "atari" in case:
        pytest.importorskip("ale_py")
    budget = {"n_timesteps": 50, "eval_episodes": 1, "eval_max_steps": 5}
    run = TrainingRun(resolved(tmp_path, *CASES[case], **budget)[0], tmp_path / "run")
    first = weights(run.model)
    run.train()
    assert not weights(run.model).equal(first)
    assert weights(sb3x.load(tmp_path / "run").model).equal(weights(run.model))
    assert math.isfinite(evaluate_run(tmp_path / "run")["mean_return"])
    if "atari" in case:
        assert run.model.observation_space.shape == (12, 40, 48)


@pytest.mark.parametrize(
    ("algorithm", "options", "n_updates"),
    [(sb3x.A2C, {"batch_size": 4}, 3 * 4), (sb3x.PG, {"gamma": 0.1}, 3)],
)
def test_each_pass_over_a_rollout_is_taken(algorithm, options, n_updates):
    model = algorithm("MlpPolicy", "CartPole-v1", n_steps=16, n_epochs=3, seed=0, **options)
    steps = {int(state["step"]) for state in model.learn(16).policy.optimizer.state.values()}
    assert steps == {n_updates}


def test_noise_reaches_its_end_after_its_fraction_of_the_run():
    noise = {"noise_std": 0.5, "noise_std_final": 0.1, "noise_fraction": 0.2}
    model = sb3x.DDPG("MlpPolicy", "Pendulum-v1", buffer_size=1, **noise).learn(1)
    for remaining, expected in [(1.0, 0.5), (0.9, 0.3), (0.5, 0.1)]:
        model._current_progress_remaining = remaining
        assert model._noise_scale() == pytest.approx(expected)


def test_convolutions_are_padded_and_then_pooled_or_flattened():
    space = spaces.Box(0, 255, (4, 84, 84), "uint8")
    layers = [2, 2, 3], [8, 4, 3], [4, 2, 1]
    assert ConvTrunk(space, *layers).features_dim == 3 * 10 * 10  # 84, 21, 10, 10
    assert ConvTrunk(space, *layers, pool=True)(th.zeros(5, 4, 84, 84)).shape == (5, 3)
    with pytest.raises(InputError, match="too small"):
        ConvTrunk(space, [2], [99], [99])
