"""Nested actions and observations train, and masks on their choices hold or fail loudly."""

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import sb3x
from sb3x.errors import InputError, MaskError, Notice
from sb3x.vec.adaptation import action_layout_of
from sb3x.vec.mask_reader import MaskReader
from sb3x.wrappers import ActionMasker, FlattenAction
from sb3x.wrappers.mask_layout import mask_layout
from tests.structured import Cluttered, Dial, Workshop
from tests.toys import QUICK, FlatGates

pytestmark = pytest.mark.slow

FORKED = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
everywhere = pytest.mark.parametrize("place", [{}, FORKED], ids=["in process", "subprocess"])
any_form = pytest.mark.parametrize("form", ["nested", "flat", "info", "masker"])


def flattened(env, n_envs=2, **options):
    with pytest.warns(Notice, match="flattened") as notices:
        venv = sb3x.make_vec_env(env, n_envs, seed=0, **options)
    assert [notice.category for notice in notices].count(Notice) == 1
    return venv


def workshop(force, form, **options):
    if form == "masker":
        options |= {"wrapper_class": ActionMasker, "wrapper_kwargs": {"action_mask_fn": "legal"}}
    return flattened(Workshop, env_kwargs={"force": force, "form": form}, **options)


def train(algorithm, venv, policy="MlpPolicy"):
    """The env raises at an illegal action."""
    model = algorithm(policy, venv, **QUICK).learn(64)
    sb3x.evaluate_policy(model, venv, 2, deterministic=False)
    assert sum(venv.get_attr("steps")) > 64
    venv.close()


@everywhere
@any_form
def test_masks_on_a_mixed_space_can_be_read_and_hold_for_a_stock_algorithm(form, place):
    venv = VecNormalize(workshop(True, form, **place))
    assert venv.action_space == spaces.Box(-1, 1, (8,))
    assert venv.has_attr("action_masks")
    venv.reset()
    rows = [[*free["tool"], *free["bench"]] for free in venv.get_attr("free")]
    assert venv.action_masks().tolist() == rows
    assert [part.slice.stop for part in action_layout_of(venv).parts] == [1, 5, 8]
    train(stable_baselines3.PPO, venv)


@everywhere
@any_form
@pytest.mark.parametrize("algorithm", [sb3x.PPO, sb3_contrib.MaskablePPO])
def test_choices_alone_become_multidiscrete_and_keep_their_masks(algorithm, form, place):
    venv = workshop(False, form, **place)
    assert venv.action_space == spaces.MultiDiscrete([4, 3])
    assert venv.has_attr("action_masks")
    train(algorithm, venv)


@everywhere
@pytest.mark.parametrize("force", [True, False])
def test_no_masks_are_made_up(force, place):
    venv = workshop(force, "free", **place)
    assert not venv.has_attr("action_masks")
    venv.reset()
    assert venv.action_masks() is None
    train(sb3x.PPO, venv)


@pytest.mark.parametrize("form", ["nested", "info"])
def test_masks_hold_with_nothing_of_sb3x_but_the_wrapper(form):
    train(stable_baselines3.PPO, DummyVecEnv([lambda: FlattenAction(Workshop(form=form))]))


@pytest.mark.parametrize("form", ["nested", "info", "free"])
def test_a_reader_sees_the_masks_in_a_box_only_when_asked(form):
    stock = DummyVecEnv([lambda: FlattenAction(Workshop(form=form))])
    for venv in (stock, workshop(True, form, n_envs=1)):
        venv.reset()
        masks, (free,) = MaskReader(venv, through_box=True).read(), venv.get_attr("free")
        assert MaskReader(venv).read() is None
        if form == "free":
            assert masks is None
        else:
            assert masks.tolist() == [[*free["tool"], *free["bench"]]]


@pytest.mark.parametrize("form", ["nested", "info"])
def test_the_mask_of_a_timed_out_episode_is_that_of_its_last_observation(form):
    class Remembering(Workshop):
        def reset(self, **kwargs):
            self.last_free = getattr(self, "free", None)
            return super().reset(**kwargs)

    venv = flattened(Remembering, 1, env_kwargs={"force": False, "form": form})
    venv.reset()
    for _ in range(5):
        tool, bench = np.split(venv.action_masks()[0], [4])
        (info,) = venv.step([[tool.argmax(), bench.argmax()]])[3]
    (free,) = venv.get_attr("last_free")
    assert MaskReader(venv).final_mask(info).tolist() == [*free["tool"], *free["bench"]]


def test_a_lone_choice_becomes_discrete_and_a_grid_of_them_a_row():
    def wrap(env):
        return gym.wrappers.TransformAction(env, lambda a: a[0], spaces.Tuple([env.action_space]))

    assert flattened("CartPole-v1", wrapper_class=wrap).action_space == spaces.Discrete(2)
    grid = flattened(lambda: FlatGates(spaces.MultiDiscrete([[2, 3], [4, 2]])))
    assert grid.action_space == spaces.MultiDiscrete([2, 3, 4, 2])
    train(sb3x.PPO, grid)


@pytest.mark.parametrize(
    "mask",
    [
        [True, False, False, True, True, True],
        [[1, 0], [0, 1], [1, 1]],
        ([1, 0], (None, [[0, 1], [1, 1]])),
        ([1, 0], (None, [0, 1, 1, 1])),
    ],
)
def test_a_mask_may_be_flat_in_rows_or_in_the_spaces_structure(mask):
    space = (spaces.Discrete(2), (spaces.Box(0, 1), spaces.MultiBinary(2)))
    assert mask_layout(space).flatten(mask, "Env").tolist() == [1, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"tol": [1, 1, 1, 1]}, "mask for 'tol', which action does not have"),
        ({"force": [1] * 10}, r"action\['force'\], which is not a choice"),
        ({"tool": [1, 1]}, r"action\['tool'\].* wrong shape"),
        ({"bench": [0, 0, 0]}, "all False"),
        (None, "got None"),
    ],
)
def test_a_bad_nested_mask_is_named(mask, message):
    env = Workshop()
    env.action_masks = lambda: mask
    env = FlattenAction(env)
    env.reset()
    with pytest.raises(MaskError, match=message):
        env.step(env.action_space.sample())


@pytest.mark.parametrize("force", [True, False])
@pytest.mark.parametrize("form", ["nested", "info"])
def test_a_wrapper_that_changes_nested_actions_above_the_mask_is_stopped(form, force):
    class Sneaky(gym.Wrapper):
        def step(self, action):
            return self.env.step({**action, "tool": 5 - action["tool"]})

    with pytest.raises(MaskError, match="Sneaky changes actions"):
        train(sb3x.PPO, workshop(force, form, wrapper_class=Sneaky))
    train(sb3x.PPO, workshop(force, form, wrapper_class=gym.wrappers.NormalizeReward))


class MethodAbove(gym.Wrapper):
    def action_masks(self):
        return self.unwrapped.free


class InfoAbove(gym.Wrapper):
    def reset(self, **kwargs):
        return self.env.reset(**kwargs)[0], {"action_mask": self.unwrapped.free}


@pytest.mark.parametrize("wrapper", [MethodAbove, InfoAbove])
def test_a_mask_above_the_decoder_is_refused(wrapper):
    with pytest.raises(MaskError, match="lies above the FlattenAction"):
        sb3x.make_vec_env(lambda: wrapper(FlattenAction(Workshop(form="free")))).reset()


def test_a_mask_on_an_integer_box_is_reported_as_unused():
    env = Dial()
    env.action_masks = lambda: [True] * 20
    with pytest.warns(Notice, match="masks, but they go unused"):
        FlattenAction(env).reset()


def test_a_registered_env_may_have_a_plain_dict(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Workshop-v0", Workshop, max_episode_steps=3)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    train(sb3x.PPO, flattened(spec.id))


def test_an_integer_box_gets_integers():
    venv = flattened(Dial)
    venv.reset()
    assert venv.step(np.array([[-1.0], [0.99]]))[1].tolist() == [1, 20]
    assert venv.get_attr("last_action")[0].dtype == np.int8


def test_a_model_of_the_unflattened_integer_box_is_evaluated_in_its_own_numbers():
    model = stable_baselines3.PPO("MlpPolicy", Dial(), seed=0)
    model.policy.action_net.bias.data[:] = 7
    assert sb3x.evaluate_policy(model, Dial(), 2, warn=False) == (7, 0)


def test_a_bare_integer_box_keeps_its_own_numbers():
    with pytest.warns(Notice, match="takes integers, but will get floats"):
        model = sb3x.PPO("MlpPolicy", Dial())
    assert model.action_space == Dial().action_space


@pytest.mark.parametrize("force", [True, False])
def test_an_algorithm_flattens_a_bare_env(force):
    env = Cluttered(force)
    with pytest.warns(Notice, match="flattened"):
        model = sb3x.PPO("MultiInputPolicy", env, **QUICK)
    sb3x.evaluate_policy(model.learn(32), env, 2, warn=False)
    assert env.steps == 42


@everywhere
def test_nested_observations_become_one_dict_without_their_text(place):
    with pytest.warns(Notice, match=r"Text is dropped.*observation\['order'\]"):
        venv = sb3x.make_vec_env(Cluttered, 2, **place)
    observations = venv.reset()
    shapes = {key: part.shape for key, part in observations.items()}
    assert shapes == {"arm/0": (2, 2), "arm/1": (2,), "room/plan_png": (2, 9)}
    assert observations["arm/1"].tolist() == [1, 1]
    train(stable_baselines3.PPO, venv, "MultiInputPolicy")


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Text(3), "no numbers"),
        (spaces.Dict(a=spaces.Sequence(spaces.Discrete(2))), r"cannot read observation\['a'\]"),
    ],
)
def test_observations_that_no_policy_can_read_are_named(space, message):
    env = Workshop()
    env.observation_space = space
    with pytest.raises(InputError, match=message):
        sb3x.make_vec_env(lambda: env)
