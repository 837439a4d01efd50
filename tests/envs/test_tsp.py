import gymnasium as gym
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.envs.tsp import TSPEnv, nearest_neighbour
from sb3x.envs.tsp.tours import COLUMNS
from sb3x.envs.tsp.tsplib import read_tsplib
from sb3x.errors import InputError
from sb3x.vec.batched import BatchedVecEnv


def tsplib(cities, metric="EUC_2D", dimension=None):
    lines = [
        "NAME: test",
        "COMMENT: a map, or part thereof",
        "TYPE : TSP",
        f"DIMENSION: {dimension or len(cities)}",
    ]
    lines += [f"EDGE_WEIGHT_TYPE: {metric}", "NODE_COORD_SECTION"]
    lines += [f"{number} {x} {y}" for number, (x, y) in enumerate(cities, 1)]
    return "\n".join([*lines, "EOF", ""])


@pytest.mark.parametrize("env_id", ["TSP-v0", "JobShop-v0"])
def test_the_batch_plays_as_separate_envs_do(env_id):
    options = {"n_cities": 5} if env_id == "TSP-v0" else {"n_jobs": 3, "n_machines": 2}
    batch, apart = (
        sb3x.make_vec_env(env_id, 3, seed=1, env_kwargs=options, vec_env_cls=kind)
        for kind in (None, DummyVecEnv)
    )
    assert isinstance(batch, BatchedVecEnv)
    np.testing.assert_equal(batch.reset(), dict(apart.reset()))
    rng = np.random.default_rng(0)
    for _ in range(14):
        np.testing.assert_equal(masks := batch.action_masks(), apart.action_masks())
        actions = (rng.random(masks.shape) + masks).argmax(1)
        (seen, *rest, _), (other, *other_rest, _) = batch.step(actions), apart.step(actions)
        for key in seen:
            np.testing.assert_allclose(seen[key], other[key], atol=1e-5)
        np.testing.assert_allclose(rest, other_rest, rtol=1e-6)


@given(st.integers(0, 1000), st.integers(3, 12))
def test_nearest_neighbour_gets_its_tour_and_every_view_is_true(seed, n_cities):
    env = TSPEnv(n_cities)
    seen, tour, total, is_over = env.reset(seed=seed)[0], [0], 0.0, False
    gaps = np.linalg.norm(env.cities[:, None] - env.cities, axis=2)
    while not is_over:
        left = [city for city in range(n_cities) if city not in tour]
        assert seen in env.observation_space
        assert np.flatnonzero(env.action_masks()).tolist() == left
        columns = dict(zip(COLUMNS, seen["cities"][left].T, strict=True))
        np.testing.assert_allclose(columns["distance_home"], gaps[0, left], atol=1e-5)
        if len(left) > 2:
            second = np.sort(gaps[left][:, left])[:, 2]
            np.testing.assert_allclose(columns["second_distance"], second, atol=1e-5)
        tour.append(nearest_neighbour(seen, env.action_masks()))
        assert tour[-1] == min(left, key=gaps[tour[-2]].__getitem__)
        seen, reward, is_over, _, info = env.step(tour[-1])
        total += reward
    assert info["tour"] == tour
    assert -total == pytest.approx(gaps[tour, np.roll(tour, 1)].sum()) == info["tour_length"]


@pytest.mark.parametrize(
    ("metric", "cities", "length"),
    [
        ("EUC_2D", [(0, 0), (30, 40), (1, 1)], 50 + 49 + 1),
        ("CEIL_2D", [(0, 0), (30, 40), (1, 1)], 50 + 49 + 2),
        ("ATT", [(0, 0), (30, 40), (1, 1)], 16 + 16 + 1),
        # A degree of the equator is 111.3 km, and 1.30 is a degree and a half.
        ("GEO", [(0, 0), (0, 1.30), (0, -1)], 167 + 279 + 112),
    ],
)
def test_a_file_is_measured_in_its_own_way(metric, cities, length, tmp_path):
    (file := tmp_path / "a.tsp").write_text(tsplib(cities, metric))
    env = gym.make("TSP-v0", instance=file)
    assert env.reset()[0] in env.observation_space
    assert env.step(1)[1] + env.step(2)[1] == -length


PLACES = st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(-99, 99)), min_size=3, max_size=9)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(PLACES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", " \r\n"]))
def test_a_file_reads_back_however_it_was_saved(tmp_path, cities, encoding, newline):
    (file := tmp_path / "a.tsp").write_bytes(tsplib(cities).replace("\n", newline).encode(encoding))
    assert read_tsplib(file).places.tolist() == [complex(*city) for city in cities]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tsplib([(0, 0)] * 3, dimension=4), "has 3 cities .* DIMENSION, 4"),
        (tsplib([(0, 0), (1, "x"), (2, 2)]), "City 2 of .* has '1 X'"),
        (tsplib([(0, 0), (1, ""), (2, 2)]), "City 2 of"),
        (tsplib([(0, 0)] * 3, "EXPLICIT"), "needs places on a map"),
        (tsplib([(0, 0)] * 3).replace(": TSP", ": CVRP"), "TYPE CVRP"),
        ("x,y\n1,2\n", "not a TSPLIB file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (file := tmp_path / "a.tsp").write_text(text)
    with pytest.raises(InputError, match=message):
        TSPEnv(instance=file)


def test_an_illegal_pick_becomes_the_first_legal_one_and_the_picture_shows_it():
    env = TSPEnv(4, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    with pytest.raises(InputError, match="from 0 to 3"):
        env.step(4)
    assert [env.step(0) for _ in range(3)][-1][4]["tour"] == [0, 1, 2, 3]
    assert (env.render() != before).any()
