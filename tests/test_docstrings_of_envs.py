"""`help` shows and explains every argument of the envs and wrappers."""

import inspect

import pytest

import sb3x
from sb3x.signatures import explanations

PUBLIC = [
    *(getattr(sb3x.envs, name) for name in sb3x.envs.__all__ if not name.startswith("Portfolio")),
    *(getattr(sb3x.wrappers, name) for name in sb3x.wrappers.__all__),
    sb3x.make_vec_env,
    sb3x.TeamEnv,
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_every_argument_is_named_typed_and_explained(public):
    assert public.__doc__
    if public is sb3x.envs.Simulator:  # A protocol, which nobody calls.
        return
    parameters = inspect.signature(public).parameters
    assert list(explanations(public)) == list(parameters)
    for parameter in parameters.values():
        assert parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        assert parameter.annotation is not parameter.empty
