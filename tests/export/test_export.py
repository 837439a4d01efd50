"""The graph of every family, in torch. Converting takes seconds, so tests/cli does only a few."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch as th

import sb3x
from sb3x.config.registry import ALGORITHMS
from sb3x.errors import InputError
from sb3x.export import ExportError
from sb3x.export.check import Check
from sb3x.export.graph import PolicyGraph
from sb3x.export.observations import _normalized
from sb3x.export.samples import open_sampler
from sb3x.run.normalization import ObservationScaler
from tests.exports import in_torch, make_run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The env's:sb3x.errors.Notice")]


def case(algo, actions="choice", observations="vector", masked=True, nets=(), **settings):
    kwargs = {"actions": actions, "observations": observations, "masked": masked}
    own = {"env_kwargs": kwargs} if "env" not in settings else {}
    hyperparams = {"policy_kwargs": {"net_arch": [8], **dict(nets)}, **settings.pop("more", {})}
    label = "-".join([algo, *([actions, observations] if own else [settings["env"]])])
    return pytest.param(algo, {**own, "hyperparams": hyperparams, **settings}, id=label)


CORE = {"lstm_hidden_size": 6, "n_lstm_layers": 2}
SMALL_CNN = {"features_extractor_class": "sb3x.networks.small_cnn:SmallCNN"}
FLATTENED = ["sb3x.wrappers:FlattenAction"]
ERRANDS = "tests.structured:Errands"
SPREAD, CONTINUOUS = "MPESpread-v0", {"continuous_actions": True}
CASES = [
    case("maskable_ppo", "bits", "choice"),
    case("maskable_ppo", env="Portfolio-v0", policy="PerAssetPolicy"),
    case("ppo", env="PortfolioContinuous-v0", policy="PerAssetPolicy"),
    case("maskable_ppo", env="Portfolio-v0", policy="TiltPolicy"),
    case("ppo", env="PortfolioContinuous-v0", policy="TiltPolicy"),
    case("ppo", "choices", "picture", nets={**SMALL_CNN, "share_features_extractor": False}),
    case("ppo", "nest", "nest"),
    case("ppo", "box", nets={"squash_output": True}, more={"use_sde": True}),
    case("a2c", "bits", "dict"),
    case("a2c", "paired"),
    case("recurrent_ppo", "nest", nets=CORE),
    *(case("ppo", env=ERRANDS, env_kwargs={"form": form}) for form in ("started", "dict", "mixed")),
    case("recurrent_ppo", env=ERRANDS, nets=CORE),
    case("maskable_ppo", env="tests.structured:Routes", policy="SetPolicy"),
    case("mappo", env="tests.team_probes:Delivery"),
    case("pg", "grid"),
    case("ppg", "box"),
    case("recurrent_ppo", "choices", nets=CORE),
    case("recurrent_ppo", "box", "nest", nets={**CORE, "rnn_type": "gru"}),
    case("dqn", observations="picture"),
    *(case(name) for name in ("double_dqn", "dueling_dqn", "noisy_dqn", "prioritized_dqn")),
    *(case(name) for name in ("c51", "qrdqn", "rainbow", "pqn", "discrete_sac")),
    case("sac", "nest", gain=6),
    case("td3", "box"),
    case("ddpg", "paired", wrappers=FLATTENED),
    case("pdqn", "unpaired"),
    case("mpdqn", "paired"),
    case("spdqn", "paired", wrappers=FLATTENED),
    case("tqc", "box", more={"use_sde": True}),
    case("crossq", "box"),
    case("trpo", "choices", masked=False),
    case("ars", masked=False, more={"n_delta": 2}),
    case("qmix", env=SPREAD, more={"recurrent": True, "share_parameters": False}),
    case("dcg", env=SPREAD),
    case("mfq", env=SPREAD, more={"recurrent": True}),
    case("mappo", env=SPREAD, env_kwargs=CONTINUOUS),
    case("masac", env=SPREAD, env_kwargs=CONTINUOUS),
    case("maddpg", env="MPEAdversary-v0", env_kwargs=CONTINUOUS),
    case("ppo", env=SPREAD),
    case("iql", env="MPEAdversary-v0", groups={"adversary": "random"}, more={"recurrent": True}),
]


def check(folder, runtime_for=in_torch, agent=None, n_observations=30):
    """`agent` stands in for the run's own as the original."""
    own = sb3x.load(folder.path)
    with ExitStack() as closer:
        sampler = open_sampler(own, folder.read_config(), {}, closer)
        graph = PolicyGraph(own, sampler)
        return Check(agent or own, graph, runtime_for(graph)).run(sampler, n_observations)


@pytest.mark.parametrize(("algo", "settings"), CASES)
def test_the_graph_acts_as_predict_does(tmp_path, algo, settings):
    result = check(make_run(tmp_path, algo, **settings))
    assert (result["source"], result["same_actions"]) == ("env", 30)


def test_every_single_agent_algorithm_has_a_case():
    """Teams all act through one method."""
    uncovered = ALGORITHMS.keys() - {each.values[0] for each in CASES}
    assert [name for name in uncovered if not ALGORITHMS[name].for_teams] == ["random"]


def test_groups_that_all_act_at_random_have_no_policy(tmp_path):
    folder = make_run(tmp_path, "iql", "MPEAdversary-v0", groups=["random", "random"])
    with pytest.raises(InputError, match="no policy to export"):
        check(folder)


@pytest.fixture(scope="module")
def recurrent_run(tmp_path_factory):
    hyperparams = {"policy_kwargs": CORE}
    return make_run(tmp_path_factory.mktemp("run"), "recurrent_ppo", hyperparams=hyperparams)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: {"action_mask": np.ones_like(x["action_mask"])},
        lambda x: {"observation": x["observation"] * 1.01},
        lambda x: {"episode_start": np.zeros_like(x["episode_start"])},
        lambda x: {"memory/0": x["memory/1"], "memory/1": x["memory/0"]},
        lambda x: {"observation": x["observation"][::-1].copy()},
    ],
    ids=["no masks", "wrong scale", "no restart", "swapped memory", "rows mixed"],
)
def test_the_check_catches_a_faulty_graph(recurrent_run, spoil):
    with pytest.raises(ExportError, match="differs from the original at observation"):
        check(recurrent_run, lambda graph: lambda x: in_torch(graph)(x | spoil(x)))


@pytest.mark.parametrize(("gap", "passes"), [(1e-6, True), (1e-2, False)])
def test_another_choice_passes_only_as_a_near_tie(tmp_path, gap, passes):
    folder = make_run(tmp_path, "dqn", env_kwargs={"masked": False})
    agent = sb3x.load(folder.path)
    last = agent.model.policy.q_net.q_net[-1]
    last.weight.detach().zero_()
    last.bias.detach().copy_(th.tensor([1, 1 + gap, 0, 0, 0]))
    agent.save(folder.best_model)
    last.bias.detach().copy_(flipped := th.tensor([1 + gap, 1, 0, 0, 0]))
    if passes:
        result = check(folder, agent=agent, n_observations=5)
        assert (result["same_actions"], result["near_ties"]) == (0, 5)
    else:
        with pytest.raises(ExportError, match=r"action has \[-1\] in place of \[-2\]"):
            check(folder, agent=agent)
    assert th.equal(last.bias, flipped)


def test_float32_normalises_a_large_steady_value_as_float64_does():
    scaler = ObservationScaler({"": np.array([5000.0001])}, {"": np.array([0.001])}, 10.0)
    values = np.float32([[5000.002], [4999.999], [6000]])
    found = _normalized(th.from_numpy(values), scaler, "").numpy()
    np.testing.assert_allclose(found, scaler(values), rtol=1e-6)
