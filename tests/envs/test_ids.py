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
