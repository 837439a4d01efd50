import subprocess
import sys

import gymnasium as gym
import pytest

from sb3x.envs.ids import find_spec, renamed
from sb3x.errors import InputError, Notice
from sb3x.extras import MissingPackageError, install_advice


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LunarLanderContinuous-v2", "LunarLanderContinuous-v3"),
        ("InvertedPendulum-v2", "InvertedPendulum-v5"),
        ("Portfolio", "Portfolio-v0"),
        ("simple_spread_v3", "MPESpread-v0"),
        ("simple_spread_v4", "MPESpread-v0"),
        ("simple_push_v3", "MPEPush-v0"),
        ("simple_adversary_v3", "MPEAdversary-v0"),
        ("simple_reference_v3", "MPEReference-v0"),
        ("adversarial_pursuit_v4", "MAgent2/adversarial_pursuit-v4"),
    ],
)
def test_a_retired_id_maps_to_its_successor(old, new):
    with pytest.warns(Notice, match=f"{old} .* using {new}"):
        assert find_spec(old).id == new


@pytest.mark.parametrize("name", ["simple_tag_v4", "simple_spread_v9"])
def test_no_env_stands_in_for_one_that_it_does_not_equal(name):
    with pytest.raises(InputError, match=f"write mpe2.{name}:parallel_env"):
        find_spec(name)


def test_a_users_own_id_is_not_renamed(monkeypatch):
    monkeypatch.setitem(gym.registry, "simple_spread_v3", gym.spec("CartPole-v1"))
    assert renamed("simple_spread_v3") == "simple_spread_v3"


@pytest.mark.filterwarnings("default::sb3x.errors.Notice")
def test_a_dry_run_maps_a_retired_rware_id_without_the_package(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rware", None)
    monkeypatch.delitem(gym.registry, "rware-tiny-2ag-v2", raising=False)
    status, out, err = cli("train", "--algo", "ppo", "--env", "rware-tiny-2ag-v1", "--dry-run")
    assert (status, "env: rware-tiny-2ag-v2" in out) == (0, True)
    assert "is retired" in err
    assert 'pip install ".[rware]"' in err


def test_an_old_version_that_still_exists_is_kept():
    assert find_spec("CartPole-v0").id == "CartPole-v0"


@pytest.mark.parametrize("env_id", ["Portfolio-v9", "portfolio-v0", "sb3x:Portfolo-v0"])
def test_an_unknown_id_suggests_the_nearest(env_id):
    with pytest.raises(InputError, match="Did you mean 'Portfolio-v0'"):
        find_spec(env_id)


@pytest.mark.parametrize(
    ("env_id", "package"),
    [
        ("ALE/Pong-v5", "ale_py"),
        ("Pong-v4", "ale_py"),
        ("MiniGrid-Empty-5x5-v0", "minigrid"),
        ("rware-tiny-2ag-v2", "rware"),
    ],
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


@pytest.mark.parametrize(
    ("module", "missing", "advice"),
    [
        ("magent2.environments", "magent2", 'pip install ".[magent2]"'),
        ("jaxmarl", "jax", 'pip install ".[smax]"'),
        ("my_envs", "pettingzoo", 'pip install ".[teams]"'),
        ("smac.env", "smac", "StarCraft II"),
        ("smaclite", "smaclite", "uoe-agents/smaclite"),
        ("gym_pybullet_drones", "pkg_resources", "setuptools<81"),
    ],
)
def test_the_advice_names_what_is_missing_and_how_to_get_it(module, missing, advice):
    with pytest.raises(MissingPackageError) as raised, install_advice(module, "The env"):
        raise ModuleNotFoundError(name=missing)
    assert f"({missing})" in str(raised.value)
    assert advice in str(raised.value)


def test_a_package_that_sb3x_does_not_know_keeps_its_own_error():
    with pytest.raises(ModuleNotFoundError), install_advice("smacker", "The env"):
        raise ModuleNotFoundError(name="smacker")
