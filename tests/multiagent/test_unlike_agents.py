"""Teams in which some agents choose and others give numbers. The games check every action."""

from functools import partial

import numpy as np
import pytest
import torch as th
from gymnasium import spaces

import sb3x
from sb3x.errors import InputError
from sb3x.multiagent.competition import Competition
from tests.team_probes import Delivery, Game

BRIEF = {"n_steps": 10, "n_epochs": 1, "seed": 0}


class Crew(Game):
    members = {  # noqa: RUF012
        "hand_0": (1, spaces.MultiBinary(2)),
        "pilot": (2, spaces.Dict(gear=spaces.Discrete(3), turns=spaces.Box(0, 4, (2,), np.int8))),
        "hand_1": (1, spaces.MultiBinary(2)),
    }

    def observe(self):
        return {agent: self.rng.random(size, "f") for agent, (size, _) in self.members.items()}

    def infos(self):
        masks = {"hand_0": [[0, 1], [1, 0]], "pilot": {"gear": [1, 0, 1]}}
        return {a: {"action_mask": masks[a]} if a in masks else {} for a in self.members}

    def deaths(self):
        return {"hand_1"} if self.time == 2 else set()

    def play(self, actions):
        assert all(self.action_space(agent).contains(each) for agent, each in actions.items())
        assert actions["hand_0"].tolist() == [1, 0]
        assert actions["pilot"]["gear"] != 1
        return self.rng.normal(), False, self.time == 4


@pytest.mark.slow
def test_a_chooser_and_a_steerer_learn_together():
    venv = sb3x.make_vec_env(Delivery, 16, seed=0)
    at_random = sb3x.evaluate_policy(sb3x.RandomAgent("MultiInputPolicy", venv, seed=0), venv, 64)
    settings = {"n_steps": 20, "batch_size": 160, "n_epochs": 3, "gamma": 0.5, "seed": 0}
    model = sb3x.MAPPO("MlpPolicy", venv, 5e-3, **settings).learn(8000)
    assert at_random[0] < 1
    assert sb3x.evaluate_policy(model, venv, 64)[0] > 3


def test_each_agent_has_the_probability_of_its_own_kind_of_action():
    model = sb3x.IPPO("MlpPolicy", Delivery(), policy_kwargs={"log_std_init": np.log(2)})
    actor, mask = model.policy.actor, th.tensor([[[[1, 0, 1, 1], [1, 0, 0, 0]]]]) > 0
    outputs = th.zeros(1, 1, 2, 5)
    outputs[..., 0, 2] = np.log(2)
    actions = th.tensor([[[[0.3, 0.9, 0.8, 0.1], [0.5, 0, 0, 0]]]])
    frames = type("Frames", (), {"action_mask": mask})
    log_prob, entropy = actor.evaluate_actions(outputs, frames, actions, None)
    # Option 2 has half of the legal weight. A standard normal has 0.6827 between -1 and 1.
    np.testing.assert_allclose(log_prob.detach().exp().ravel(), [0.5, 0.35207 / 0.68269], atol=1e-4)
    np.testing.assert_allclose(entropy.detach().ravel(), [1.03972, 0.68279], atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{}, {"recurrent": True, "share_parameters": False}], ids=["shared", "own"]
)
def test_any_kinds_train_save_and_load(settings, tmp_path):
    venv = sb3x.make_vec_env(Crew, 2, seed=0)
    assert venv.action_space == spaces.Box(-1, 1, (3, 5))
    model = sb3x.MAPPO("MlpPolicy", venv, **BRIEF, **settings).learn(40)
    model.save(tmp_path / "model")
    observation, loaded = venv.reset(), sb3x.MAPPO.load(tmp_path / "model")
    assert observation["action_mask"][0].tolist() == [
        [1, 0, 0, 0, 0],
        [1, 0, 1, 1, 1],
        [1, 1, 0, 0, 0],
    ]
    found, expected = (each.predict(observation, deterministic=True)[0] for each in (loaded, model))
    np.testing.assert_array_equal(found, expected)


def test_other_learners_take_the_rows_as_a_box_and_groups_keep_their_kinds():
    venv = sb3x.make_vec_env(Crew, 2, seed=0)
    groups = {
        "hand": partial(sb3x.MADDPG, learning_starts=10),
        "pilot": partial(sb3x.IPPO, n_steps=5),
    }
    model = Competition("MlpPolicy", venv, groups, seed=0).learn(40)
    assert model.learners["pilot"].policy.actor.kinds[0].structure.levels == (5, 5)
    with pytest.raises(InputError, match="only supports discrete actions"):
        sb3x.QMIX("MlpPolicy", venv)


def test_check_takes_the_team():
    report = sb3x.check_env(Crew)
    assert (report.faults, "mappo" in report.facts["Algorithms"]) == ([], True)


def test_an_unbounded_number_names_its_agent():
    game = Delivery()
    game.members = game.members | {"driver": (5, spaces.Box(-np.inf, np.inf, (1,)))}
    with pytest.raises(InputError, match=r"driver's action is .* cannot be scaled"):
        sb3x.TeamEnv(game)
