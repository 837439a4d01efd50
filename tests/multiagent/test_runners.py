import numpy as np
import pytest
import torch as th

import sb3x
from sb3x.fast.numpy.team import NumpyRunner
from sb3x.networks.team.policy import AGENT_KEYS
from sb3x.networks.team.runners import Runner
from tests.multiagent.test_learners import skirmishes

ACTORS = [
    (sb3x.QMIX, False, 0.5),
    (sb3x.MAPPO, False, 0.0),
    (sb3x.COMA, False, 0.5),
    (sb3x.MAPPO, True, 0.0),
    (sb3x.MADDPG, True, 0.5),
]
SETTINGS = [
    {"share_parameters": False},
    {"policy_kwargs": {"activation_fn": th.nn.LeakyReLU, "net_arch": [], "head_arch": [8]}},
    {"recurrent": True, "policy_kwargs": {"activation_fn": th.nn.Tanh, "layer_norm": True}},
    {"recurrent": True, "share_parameters": False, "policy_kwargs": {"agent_ids": False}},
]


@pytest.mark.parametrize(("algorithm", "continuous", "level"), ACTORS)
@pytest.mark.parametrize("settings", SETTINGS)
def test_numpy_explores_as_torch_does(algorithm, continuous, level, settings):
    venv = skirmishes(continuous)
    policy = algorithm("MlpPolicy", venv, seed=0, device="cpu", **settings).policy
    quick, observation, memory = NumpyRunner.of(policy, 2), venv.reset(), policy.initial_memory(2)
    assert type(quick) is NumpyRunner
    for step in range(8):
        seen, outcomes = [observation[key] for key in AGENT_KEYS], []
        seen[0][seen[2] == 0] = 9  # As under VecNormalize, the dead need not see zeros.
        for runner in (quick, Runner(policy)):
            th.manual_seed(step)
            outcomes.append(runner.step(seen, memory, level))
        th.testing.assert_close(*outcomes)
        actions, memory = outcomes[0]
        th.testing.assert_close(quick.for_env(actions), policy.for_env(th.tensor(actions)).numpy())
        observation = venv.step(quick.for_env(actions))[0]


def test_what_numpy_would_miss_stays_in_torch():
    def model(**nets):
        return sb3x.VDN("MlpPolicy", skirmishes(), policy_kwargs=nets, device="cpu")

    watched = model()
    watched.policy.actor.head.register_forward_hook(lambda *_: None)
    steep = model(activation_fn=lambda: th.nn.LeakyReLU(0.5))
    for each in (watched, steep, model(activation_fn=th.nn.ELU)):
        assert type(each.learn(1)._runner) is Runner


@pytest.mark.parametrize("algorithm", [sb3x.VDN, sb3x.QTRAN])
def test_weights_that_a_callback_replaces_act_at_once_and_nan_stops_it(algorithm):
    model = algorithm("MlpPolicy", skirmishes(), seed=0)

    def spoil(*_):
        model.policy.load_from_vector(model.policy.parameters_to_vector() * np.nan)
        return True

    with pytest.raises(FloatingPointError, match="gave NaN after 2 steps"):
        model.learn(20, spoil)
