import subprocess
import sys

import gymnasium as gym
import pytest

from sb3x.envs.ids import find_spec
from sb3x.errors import InputError, Notice


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LunarLanderContinuous-v2", "LunarLanderContinuous-v3"),
        ("InvertedPendulum-v2", "InvertedPendulum-v5"),
        ("Portfolio", "Portfolio-v0"),
    ],
)
def test_a_retired_id_maps_to_its_successor(old, new):
    with pytest.warns(Notice, match=f"{old} .* using {new}"):
        assert find_spec(old).id == new


def test_an_old_version_that_still_exists_is_kept():
    assert find_spec("CartPole-v0").id == "CartPole-v0"


@pytest.mark.parametrize("env_id", ["Portfolio-v9", "portfolio-v0", "sb3x:Portfolo-v0"])
def test_an_unknown_id_suggests_the_nearest(env_id):
    with pytest.raises(InputError, match="Did you mean 'Portfolio-v0'"):
        find_spec(env_id)


@pytest.mark.parametrize(
    ("env_id", "package"),
    [("ALE/Pong-v5", "ale_py"), ("Pong-v4", "ale_py"), ("MiniGrid-Empty-5x5-v0", "minigrid")],
)
def test_an_envs_package_is_imported_on_demand(env_id, package):
    pytest.importorskip(package)
    code = f"from sb3x.envs.ids import find_spec; find_spec({env_id!r})"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.filterwarnings("default::sb3x.errors.Notice")
@pytest.mark.parametrize(
    ("env", "package", "extra"),
    [
        ("ALE/Pong-v5", "ale_py", "atari"),
        ("ale_py:ALE/Pong-v5", "ale_py", "atari"),
        ("PongNoFrameskip-v4", "ale_py", "atari"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "minigrid"),
        ("LunarLander-v3", "gymnasium.envs.box2d.lunar_lander", "box2d"),
        ("Hopper-v5", "gymnasium.envs.mujoco.hopper_v5", "mujoco"),
    ],
)
def test_a_missing_package_gives_its_install_command(cli, monkeypatch, env, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    if not package.startswith("gymnasium"):
        monkeypatch.delitem(gym.registry, env, raising=False)
    status, _, err = cli("train", "--algo", "ppo", "--env", env)
    assert (status, f'pip install ".[{extra}]"' in err) == (2, True)
    assert cli("train", "--algo", "ppo", "--env", env, "--dry-run")[0] == 0
