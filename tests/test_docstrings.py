"""`help` and the reference show and explain every public argument."""

import inspect

import pytest

import sb3x
from sb3x.signatures import explanations

NAMED = [getattr(home, name) for home in (sb3x, sb3x.envs, sb3x.wrappers) for name in home.__all__]
OURS = [each for each in NAMED if getattr(each, "__module__", "").startswith("sb3x.")]


def arguments(function):
    parameters = inspect.signature(function).parameters
    assert not parameters.keys() & {"args", "kwargs", "options", "settings"}
    assert all(p.annotation is not p.empty for name, p in parameters.items() if name != "self")
    return parameters.keys()


@pytest.mark.parametrize("public", OURS, ids=lambda public: public.__name__)
def test_every_argument_is_named_typed_and_explained(public):
    assert not inspect.getdoc(public).startswith(":param")
    if public is not sb3x.envs.Simulator:  # A protocol, which nobody calls.
        assert arguments(public) == explanations(public).keys()
    for method in {"learn", "predict", "train", "save"} & {*dir(public)}:
        assert "self" in arguments(getattr(public, method))
