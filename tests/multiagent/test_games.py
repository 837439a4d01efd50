"""The papers' own cases, under full exploration, and a game that needs a memory."""

import pytest

import sb3x
from tests.team_probes import MatrixGame, TeamRecall, TwoStepGame

pytestmark = pytest.mark.slow


def final_return(algorithm, game, steps, n_envs=4, **settings):
    venv = sb3x.make_vec_env(game, n_envs, seed=0)
    model = algorithm("MlpPolicy", venv, seed=0, device="cpu", **settings).learn(steps)
    return sb3x.evaluate_policy(model, venv, 20)[0]


EXPLORING = {
    "exploration_final_eps": 1.0,
    "learning_rate": 1e-2,
    "final_lr_fraction": 0.1,
    "batch_size": 128,
    "tau": 0.1,
    "policy_kwargs": {"net_arch": [32]},
}


@pytest.mark.parametrize(("algorithm", "expected"), [(sb3x.VDN, 7), (sb3x.QMIX, 8)])
def test_the_two_step_game(algorithm, expected):
    assert final_return(algorithm, TwoStepGame, 2000, **EXPLORING) == expected


@pytest.mark.parametrize(
    ("algorithm", "own", "expected"),
    [
        (sb3x.VDN, {}, 0),
        (sb3x.QTRAN, {}, 8),
        (sb3x.OWQMIX, {"central_mixer_size": 32}, 8),
        (sb3x.DCG, {"message_passes": 1}, 8),
        (sb3x.DCG, {"message_passes": 1, "payoff_rank": 1, "state_bias_size": 8}, 8),
        (sb3x.DCG, {"graph": "none"}, 0),
    ],
)
def test_the_matrix_game(algorithm, own, expected):
    assert final_return(algorithm, MatrixGame, 1200, **EXPLORING, **own) == expected


@pytest.mark.parametrize(
    ("algorithm", "own"),
    [
        (sb3x.QMIX, {"tau": 0.1, "train_freq": 3, "exploration_fraction": 0.5}),
        (sb3x.MAPPO, {"n_steps": 10, "share_parameters": False}),
        (sb3x.MASAC, {"tau": 0.1, "train_freq": 3, "ent_coef": 0.02}),
    ],
)
def test_a_gru_remembers(algorithm, own):
    small = {"learning_rate": 1e-2, "policy_kwargs": {"net_arch": [16], "gru_size": 16}}
    assert final_return(algorithm, TeamRecall, 1500, recurrent=True, **small, **own) == 1
