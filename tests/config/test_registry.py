import inspect

import pytest
import sb3_contrib
from gymnasium import spaces

import sb3x
from sb3x.config.layers import presets_of, with_preset
from sb3x.config.registry import ALGORITHMS
from sb3x.errors import InputError
from tests.toys import Gates

# The run sets the first row. The rest take Python objects, which a config cannot hold.
NOT_SETTINGS = {"policy", "env", "seed", "device", "verbose", "tensorboard_log"}
NOT_SETTINGS |= {"rollout_buffer_class", "rollout_buffer_kwargs", "_init_setup_model"}
NOT_SETTINGS |= {"replay_buffer_class", "replay_buffer_kwargs", "action_noise"}
NOT_SETTINGS |= {"optimize_memory_usage"}  # It would lose timeouts.
NOT_POLICY_SETTINGS = {"observation_space", "action_space", "lr_schedule", "use_sde"}
NOT_POLICY_SETTINGS |= {"own_action_space", "q_network"}
# A class for choices inherits these from a continuous one.
FOR_BOXES_ALONE = {"use_sde", "sde_sample_freq", "use_sde_at_warmup"}
FOR_BOXES_ALONE |= {"log_std_init", "use_expln", "clip_mean"}
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


def defaults(cls):
    """The constructor's arguments, with those that its `**kwargs` passes up to a base class."""
    found = {}
    for owner in (base for base in cls.__mro__ if "__init__" in vars(base)):
        _, *parameters = inspect.signature(owner.__init__).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        found = {parameter.name: parameter.default for parameter in named} | found
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


def unusable(algorithm):
    return set() if algorithm.for_teams or algorithm.fits(spaces.Box(-1, 1)) else FOR_BOXES_ALONE


@each_algorithm
def test_the_settings_are_the_constructors(algorithm):
    cls = algorithm.load_class()
    home = sb3_contrib if algorithm.import_path.startswith("sb3_contrib:") else sb3x
    assert getattr(home, cls.__name__) is cls
    left_out = NOT_SETTINGS | unusable(algorithm)
    expected = {name: value for name, value in defaults(cls).items() if name not in left_out}
    assert algorithm.settings().model_dump() == expected


@each_algorithm
def test_the_policy_settings_are_the_policys(algorithm):
    cls = algorithm.load_class()
    if "policy_kwargs" not in defaults(cls):
        pytest.skip("its policy has no settings")
    # An algorithm hands some of its own settings down.
    expected = defaults(cls.policy_aliases["MlpPolicy"]).keys() - NOT_POLICY_SETTINGS
    expected -= algorithm.settings.model_fields.keys() | unusable(algorithm)
    given = algorithm.settings(policy_kwargs={}).policy_kwargs.model_dump().keys()
    assert given - {"sparsity"} == expected  # That one is TiltPolicy's.


@each_algorithm
@pytest.mark.parametrize(
    "space",
    [spaces.Discrete(2), spaces.MultiDiscrete([2]), spaces.MultiBinary(2), spaces.Box(-1, 1)],
    ids=lambda space: type(space).__name__,
)
def test_the_action_spaces_are_the_constructors(algorithm, space):
    env = Gates()
    env.action_space = space
    small = {"buffer_size": 10} if "buffer_size" in algorithm.settings.model_fields else {}
    if algorithm.fits(space) and not algorithm.for_teams:
        assert algorithm.load_class()("MlpPolicy", env, **small).action_space == space
    else:
        with pytest.raises((AssertionError, InputError), match="only supports"):
            algorithm.load_class()("MlpPolicy", env, **small)


@each_algorithm
def test_every_preset_is_valid(algorithm):
    for env_id in [*presets_of(algorithm), "Other-v0"]:
        config = with_preset({"algo": algorithm.name, "env": env_id}, env_id)
        settings = config.hyperparams
        if config.policy and ":" not in config.policy:
            assert config.policy in algorithm.load_class().policy_aliases, env_id
        if "n_epochs" in settings and settings.get("batch_size"):
            assert config.n_envs * settings["n_steps"] % settings["batch_size"] == 0, env_id


@pytest.mark.parametrize("algo", ["sac", "ppo", "qmix"])
def test_cuda_graph_shows_only_when_on_so_that_older_jobs_keep_their_names(algo):
    def hyperparams(**given):
        return with_preset({"algo": algo, "env": "A-v0", "hyperparams": given}, None).hyperparams

    assert "cuda_graph" not in hyperparams()
    assert hyperparams(cuda_graph=False) == hyperparams()
    assert hyperparams(cuda_graph=True) == {**hyperparams(), "cuda_graph": True}


@pytest.mark.parametrize(
    ("algo", "good", "bad"),
    [("ppo", "pi", "pi qf"), ("sac", "pi qf", "pi"), ("mappo", "pi qf", "qf vf")],
)
def test_a_net_arch_names_only_the_algorithms_towers(algo, good, bad):
    def check(towers):
        options = {"policy_kwargs": {"net_arch": {name: [8] for name in towers.split()}}}
        return with_preset({"algo": algo, "env": "A-v0", "hyperparams": options}, None)

    assert list(check(good).hyperparams["policy_kwargs"]["net_arch"]) == good.split()
    with pytest.raises(InputError, match="one each under pi and"):
        check(bad)
