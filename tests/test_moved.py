from importlib import import_module

import pytest

from sb3x.moved import MOVED


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_an_old_path_gives_the_new_module(old, new):
    package, _, name = f"sb3x.{old}".rpartition(".")
    found = getattr(__import__(package, fromlist=[name]), name)
    assert found is import_module(f"sb3x.{old}") is import_module(f"sb3x.{new}")
