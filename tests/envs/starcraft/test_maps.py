import sys

import gymnasium as gym
import numpy as np
import pytest

from sb3x.envs.starcraft.maps import MAPS, lacking
from sb3x.errors import InputError

# The sizes of SMAC's observation and state, on the maps of XuanCe's configs.
SIZES = {
    "3m": (30, 48),
    "8m": (80, 168),
    "25m": (250, 950),
    "2s3z": (80, 120),
    "5m_vs_6m": (55, 98),
    "8m_vs_9m": (85, 179),
    "2m_vs_1z": (16, 26),
    "1c3s5z": (162, 270),
    "MMM2": (176, 322),
    "corridor": (156, 282),
}


def test_every_map_runs_without_the_game():
    assert [name for name in SIZES if lacking("SMAX", name)] == ["1c3s5z", "MMM2", "corridor"]
    assert [name for name in MAPS if lacking("SMAClite", name)] == ["6h_vs_8z"]
    assert not lacking("SMAX", "6h_vs_8z")


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("SMAX/1c3s5z-v0", "no colossus. .*SMAClite/1c3s5z-v0"),
        ("SMAX/MMM2-v0", "no medivac. .*SMAClite/MMM2-v0"),
        ("SMAX/corridor-v0", "no walls. .*SMAClite/corridor-v0"),
        ("SMAClite/6h_vs_8z-v0", "no hydralisk. .*SMAX/6h_vs_8z-v0"),
    ],
)
def test_a_map_that_a_simulator_cannot_play_names_one_that_can(env_id, message):
    with pytest.raises(InputError, match=message):
        gym.make(env_id)


@pytest.mark.parametrize(
    ("simulator", "module", "advice"),
    [
        ("SMAC", "smac.env", "oxwhirl/smac"),
        ("SMAClite", "smaclite.env", "uoe-agents/smaclite"),
        ("SMAX", "jax", r"\[smax\]"),
    ],
)
def test_a_missing_package_says_what_to_install(simulator, module, advice, monkeypatch):
    monkeypatch.delitem(sys.modules, "sb3x.envs.starcraft.smax_engine", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=advice):
        gym.make(f"{simulator}/3m-v0")


@pytest.mark.parametrize("name", SIZES)
def test_smaclite_plays_the_map_with_smacs_sizes(name, capsys):
    pytest.importorskip("smaclite")
    env = gym.make(f"SMAClite/{name}-v0", episode_limit=1)
    first, _ = env.reset(seed=0)
    assert (first["obs"].shape[1], len(first["state"])) == SIZES[name]
    assert env.step(first["action_mask"].argmax(axis=1))[2:4] == (False, True)
    assert np.array_equal(env.reset(seed=0)[0]["state"], first["state"])
    assert capsys.readouterr().out == ""
