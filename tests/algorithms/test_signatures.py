import inspect

import pytest

import sb3x
from sb3x.signatures import explanations

PUBLIC = {
    name: each
    for name in sb3x.__all__
    if getattr(each := getattr(sb3x, name), "__module__", "").startswith(
        ("sb3x.algorithms", "sb3x.multiagent")
    )
}


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    assert not [each for each in parameters if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return {each.name for each in parameters}


@pytest.mark.parametrize("name", PUBLIC)
def test_it_names_and_explains_every_argument(name):
    public = PUBLIC[name]
    assert arguments(public) == explanations(public).keys()
    assert not inspect.getdoc(public).startswith(":param")
    for method in {"learn", "predict", "train", "save"} & {*dir(public)}:
        assert "self" in arguments(getattr(public, method))
