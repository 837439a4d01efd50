import inspect

import pytest
from gymnasium import spaces

import sb3x
from sb3x.config.layers import presets_of, with_preset
from sb3x.config.registry import ALGORITHMS
from tests.toys import Gates

# The run sets the first row. The second takes Python objects, which a config cannot hold.
NOT_SETTINGS = {"policy", "env", "seed", "device", "verbose", "tensorboard_log"}
NOT_SETTINGS |= {"rollout_buffer_class", "rollout_buffer_kwargs", "_init_setup_model"}
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


def defaults(function, without):
    parameters = inspect.signature(function).parameters
    return {name: p.default for name, p in parameters.items() if name not in without}


@each_algorithm
def test_the_settings_are_the_constructors(algorithm):
    cls = algorithm.load_class()
    assert getattr(sb3x, cls.__name__) is cls
    assert algorithm.settings().model_dump() == defaults(cls, NOT_SETTINGS)


@each_algorithm
def test_the_policy_settings_are_the_policys(algorithm):
    policy = algorithm.load_class().policy_aliases["MlpPolicy"]
    expected = defaults(policy, {"observation_space", "action_space", "lr_schedule", "use_sde"})
    assert algorithm.settings(policy_kwargs={}).policy_kwargs.model_dump().keys() == expected.keys()


@each_algorithm
@pytest.mark.parametrize(
    "space",
    [spaces.Discrete(2), spaces.MultiDiscrete([2]), spaces.MultiBinary(2), spaces.Box(-1, 1)],
)
def test_the_action_spaces_are_the_constructors(algorithm, space):
    env = Gates()
    env.action_space = space
    if isinstance(space, algorithm.action_spaces):
        assert algorithm.load_class()("MlpPolicy", env).action_space == space
    else:
        with pytest.raises(AssertionError, match="only supports"):
            algorithm.load_class()("MlpPolicy", env)


@each_algorithm
def test_every_preset_is_valid(algorithm):
    for env_id in [*presets_of(algorithm), "Other-v0"]:
        config = with_preset({"algo": algorithm.name, "env": env_id}, env_id)
        rollout = config.n_envs * config.hyperparams["n_steps"]
        assert rollout % config.hyperparams["batch_size"] == 0
