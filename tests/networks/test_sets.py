import copy

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.networks.sets.policy import SetPolicy
from sb3x.networks.sets.q_policy import SetQPolicy
from tests.set_probes import Beacon, Largest, Queue, Signs

ENCODERS = pytest.mark.parametrize("encoder", ["pooled", "attention"])
ON_POLICY = {"n_steps": 8, "learning_rate": 1e-2, "gamma": 0.0}
PPO = {**ON_POLICY, "batch_size": 128, "n_epochs": 2}
REPLAY = {"learning_rate": 5e-3, "gamma": 0.0, "train_freq": 1, "batch_size": 64}
SMALL = {"net_arch": [16, 16]}


def table(*shape):
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def policy_for(n_rows, graph=None, **options):
    """Jobs to pick from, with "wait", beside machines and a flat part. Its weights are random."""
    parts = {"jobs": table(n_rows, 3), "job_mask": spaces.MultiBinary(n_rows)}
    parts |= {"machines": table(2, 4), "clock": table(1)}
    if graph == "matrix":
        parts["adjacency"] = table(n_rows, n_rows)
    if graph == "list":
        parts["job_edges"] = spaces.Box(-1, n_rows, (7, 2), np.int64)
        parts["edge_costs"] = table(7, 2)
    th.manual_seed(0)
    policy = SetPolicy(spaces.Dict(parts), spaces.Discrete(n_rows + 1), lambda _: 1.0, **options)
    for weights in policy.parameters():
        th.nn.init.normal_(weights, std=0.2)
    return policy


def draw(policy):
    policy.observation_space.seed(0)
    observation = policy.observation_space.sample()
    return observation | {"job_mask": np.ones_like(observation["job_mask"])}


@th.no_grad()
def outputs(policy, observation):
    encoded = policy.extract_features(policy.obs_to_tensor(observation)[0])
    return policy.action_net(encoded)[0].numpy(), policy.value_net(encoded).item()


@ENCODERS
@pytest.mark.parametrize("graph", [None, "matrix", "list"])
def test_reordering_the_rows_reorders_the_outputs(encoder, graph):
    policy, order = policy_for(5, graph, encoder=encoder), np.array([3, 0, 4, 1, 2])
    seen = draw(policy)
    seen["job_mask"][1] = 0
    moved = seen | {key: seen[key][order] for key in ("jobs", "job_mask")}
    moved["machines"] = seen["machines"][::-1]
    if graph == "matrix":
        moved["adjacency"] = seen["adjacency"][order][:, order]
    if graph == "list":
        moved["job_edges"] = np.append(order.argsort(), [5, -1])[seen["job_edges"]]
    (logits, value), (new_logits, new_value) = outputs(policy, seen), outputs(policy, moved)
    assert len(set(logits.round(4))) == 6
    np.testing.assert_allclose(new_logits, logits[[*order, 5]], atol=1e-4)
    assert new_value == pytest.approx(value, abs=1e-4)


@ENCODERS
@pytest.mark.parametrize("graph", [None, "matrix", "list"])
def test_padding_changes_nothing_whatever_it_holds(encoder, graph):
    policy = policy_for(5, graph, encoder=encoder)
    seen = draw(policy)
    padded = seen | {
        "jobs": np.pad(seen["jobs"], ((0, 3), (0, 0)), constant_values=np.nan),
        "job_mask": np.pad(seen["job_mask"], (0, 3)),
    }
    if graph == "matrix":
        padded["adjacency"] = np.pad(seen["adjacency"], (0, 3), constant_values=7)
    if graph == "list":
        padded["job_edges"] = np.pad(seen["job_edges"], ((0, 2), (0, 0)), constant_values=-1)
        padded["edge_costs"] = np.pad(seen["edge_costs"], ((0, 2), (0, 0)), constant_values=9)
    larger = policy.for_space(policy.layout.space_for(policy.observation_space, padded))
    (logits, value), (new_logits, new_value) = outputs(policy, seen), outputs(larger, padded)
    np.testing.assert_allclose(new_logits[[0, 1, 2, 3, 4, 8]], logits, atol=1e-4)
    assert not np.exp(new_logits[5:8]).any()
    assert new_value == pytest.approx(value, abs=1e-4)


@ENCODERS
def test_in_a_graph_a_row_hears_only_along_edges(encoder):
    space = spaces.Dict(jobs=table(5, 3), adjacency=table(5, 5))
    policy = SetPolicy(space, spaces.Discrete(5), lambda _: 1.0, encoder=encoder)
    seen = {"jobs": np.ones((5, 3), np.float32), "adjacency": np.zeros((5, 5), np.float32)}
    seen["adjacency"][0, 1] = 1
    changed = copy.deepcopy(seen)
    changed["jobs"][0] += 1

    def rows(observation):
        encoded = policy.extract_features(policy.obs_to_tensor(observation)[0])
        return encoded.sets["jobs"].values[..., 0].T

    has_moved = ((rows(changed) - rows(seen)).abs().amax(1) > 1e-6).tolist()
    assert has_moved == [True, True, False, False, False]


@ENCODERS
def test_an_empty_set_leaves_the_other_options(encoder):
    policy = policy_for(3, encoder=encoder)
    logits, value = outputs(policy, draw(policy) | {"job_mask": np.zeros(3, np.int8)})
    assert logits.argmax() == 3
    assert np.isfinite([*logits, value]).all()


def score(model, env, **env_kwargs):
    venv = sb3x.make_vec_env(env, 32, seed=100, env_kwargs=env_kwargs)
    return sb3x.evaluate_policy(model, venv, 128)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "options", "steps"),
    [
        ("MaskablePPO", PPO, 6000),
        ("PPG", {**PPO, "n_policy_iterations": 12, "n_aux_epochs": 1}, 6000),
        ("RecurrentPPO", {**PPO, "policy_kwargs": {**SMALL, "lstm_hidden_size": 16}}, 6000),
        ("PG", {**ON_POLICY, "n_steps": 4, "learning_rate": 3e-3}, 8000),
        ("Rainbow", {**REPLAY, "n_steps": 1, "n_atoms": 5, "v_min": 0, "v_max": 1}, 6000),
    ],
)
def test_it_learns_to_point_and_plays_more_rows(algo, options, steps, tmp_path):
    venv = sb3x.make_vec_env(Largest, 32, seed=0)
    model = getattr(sb3x, algo)("SetPolicy", venv, seed=0, **{"policy_kwargs": SMALL, **options})
    model.learn(steps).save(tmp_path / "model")
    model = type(model).load(tmp_path / "model")
    assert venv.illegal_actions == 0
    assert score(model, Largest) > 2.6  # Of 4. Random play gets 0.9.
    assert score(model, Largest, n_rows=9) > 2.2  # And here 0.55.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "part_credit"),
    [("choices", False), ("choices", True), ("bits", False), ("numbers", True)],
)
def test_it_learns_a_part_for_each_row(kind, part_credit):
    venv = sb3x.make_vec_env(Signs, 32, seed=0, env_kwargs={"kind": kind})
    model = sb3x.PPO("SetPolicy", venv, seed=0, policy_kwargs=SMALL, part_credit=part_credit, **PPO)
    assert score(model.learn(2500), Signs, kind=kind, n_rows=11) > 0.85


@pytest.mark.slow
@ENCODERS
def test_it_learns_along_the_edges_of_a_graph(encoder):
    options = {"encoder": encoder, "net_arch": [16, 16, 16]}
    with pytest.warns(Notice, match="for SetPolicy"):
        venv, larger = (
            sb3x.make_vec_env(Beacon, 32, 0, env_kwargs={"max_rows": n}) for n in (6, 9)
        )
    model = sb3x.PPO("SetPolicy", venv, seed=0, policy_kwargs=options, **PPO).learn(3000)
    assert sb3x.evaluate_policy(model, larger, 64)[0] > 0.9


@pytest.mark.parametrize("algo", ["PPO", "QRDQN"])
def test_without_masks_the_padding_of_a_sequence_is_never_picked(algo):
    options = PPO if algo == "PPO" else {"learning_starts": 64, "n_quantiles": 3}
    with pytest.warns(Notice, match="for SetPolicy"):
        venv = sb3x.make_vec_env(Queue, 16, seed=0)
    model = getattr(sb3x, algo)("SetPolicy", venv, seed=0, **options).learn(256)
    observations = venv.reset()
    picks = model.predict(observations)[0]
    assert observations["present"][range(16), picks].all()


def test_statistics_are_by_feature_over_the_rows_that_are_present():
    def normalized(n_envs):
        venv = sb3x.make_vec_env(Largest, n_envs, seed=0)
        return VecNormalize(venv, norm_obs_keys=["cards", "bar"])

    venv = normalized(8)
    sb3x.PPO("SetPolicy", venv)
    venv.reset()
    raw = venv.get_original_obs()
    rows = raw["cards"][raw["present"] > 0]
    np.testing.assert_allclose(venv.obs_rms["cards"].mean, rows.mean(0), atol=1e-4)
    np.testing.assert_allclose(venv.obs_rms["cards"].var, rows.var(0), atol=1e-4)
    sync_envs_normalization(venv, other := normalized(3))
    assert other.reset()["cards"].shape == (3, 5, 2)


def test_a_marker_in_a_column_is_not_scaled():
    venv = VecNormalize(sb3x.make_vec_env(Signs, 8, seed=0))
    sb3x.PPO("SetPolicy", venv, policy_kwargs={"present": 1})
    np.testing.assert_allclose(venv.reset()[..., 1], venv.get_original_obs()[..., 1], atol=1e-6)


@pytest.mark.parametrize("kind", [SetPolicy, SetQPolicy])
def test_a_policy_saves_by_itself(kind, tmp_path):
    env = Largest()
    policy = kind(env.observation_space, env.action_space, lambda _: 1.0, encoder="attention")
    policy.save(tmp_path / "policy")
    assert (
        kind.load(tmp_path / "policy").parameters_to_vector() == policy.parameters_to_vector()
    ).all()


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("CartPole-v1", {}, r"needs a Box of \[items, features\]"),
        (Largest(), {"encoder": "atention"}, "Did you mean 'attention'"),
        (Largest(), {"net_arch": []}, "at least one layer"),
        (Largest(), {"ortho_init": True}, "does not take ortho_init"),
    ],
)
def test_what_it_cannot_do_is_refused(env, options, message):
    with pytest.raises(InputError, match=message):
        sb3x.PPO("SetPolicy", env, policy_kwargs=options)
