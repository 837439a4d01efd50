"""DoomEnv on the real engine."""

import codecs
import ctypes.util
import pickle
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest
import vizdoom
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import sb3x
from sb3x.envs import DoomEnv
from sb3x.envs.doom.buffers import spectrum
from sb3x.envs.doom.controls import controls_for
from sb3x.envs.doom.ids import SCENARIOS
from sb3x.errors import InputError, Notice

pytestmark = pytest.mark.slow

BUNDLED = Path(vizdoom.scenarios_path)
WHOLE_SCREEN = {"size": None, "grayscale": False, "frame_stack": 1}
NOOP, LEFT, RIGHT, ATTACK = range(4)


@pytest.fixture
def make():
    with ExitStack() as envs:
        yield lambda *args, **kwargs: envs.enter_context(closing(DoomEnv(*args, **kwargs)))


@pytest.fixture
def scenario(tmp_path):
    """Writes basic.cfg with more lines, beside its .wad, in a folder with an awkward name."""
    folder = tmp_path / "José's maps"
    folder.mkdir()
    shutil.copy(BUNDLED / "basic.wad", folder)

    def write(*lines):
        path = folder / "mine.cfg"
        path.write_text("\n".join([(BUNDLED / "basic.cfg").read_text(), *lines]))
        return path

    return write


@pytest.fixture
def plain_engine(tmp_path, monkeypatch):
    """ViZDoom as it comes, in the episode that a DoomEnv plays after `reset(seed=seed)`."""
    monkeypatch.chdir(tmp_path)
    game = vizdoom.DoomGame()

    def start(name, seed, timeout=None):
        if not game.is_running():
            game.load_config(str(BUNDLED / f"{name}.cfg"))
            game.set_window_visible(False)
            game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
            game.set_screen_format(vizdoom.ScreenFormat.CRCGCB)
            if timeout is not None:
                game.set_episode_timeout(timeout)
            game.init()
        game.set_seed(int(np.random.default_rng(seed).integers(2**32)))
        game.new_episode()
        return game

    yield start
    game.close()


def buttons(action):
    return [action == button for button in (LEFT, RIGHT, ATTACK)]


def play(env, seed, actions):
    """The first observation, and each step until the episode or the actions end."""
    first, steps = env.reset(seed=seed)[0], []
    for action in actions:
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3]:
            break
    return first, steps


def random_actions(seed, count=1000):
    return np.random.default_rng(seed).integers(4, size=count)


@pytest.mark.filterwarnings("ignore:.*which DoomEnv does not observe")
@pytest.mark.parametrize("env_id", SCENARIOS)
def test_every_id_gives_pictures_and_discrete_actions(env_id):
    with gym.make(env_id) as env:
        assert env.observation_space == spaces.Box(0, 255, (4, 84, 84), np.uint8)
        assert isinstance(env.action_space, spaces.Discrete)
        first, steps = play(env, 0, range(env.action_space.n))
        for observation in first, *(step[0] for step in steps):
            assert observation in env.observation_space
            assert observation.std(axis=(1, 2)).min() > 3


@pytest.mark.filterwarnings("ignore:.*Box observation space m")
def test_it_passes_gymnasiums_checker_and_can_be_pickled():
    with gym.make("DoomBasic-v0", game_variables=True, render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        with pickle.loads(pickle.dumps(env.unwrapped)) as twin:
            np.testing.assert_equal(twin.reset(seed=3), env.reset(seed=3))


@pytest.mark.parametrize(
    ("name", "frame_skip", "max_pool"),
    [("basic", 4, False), ("basic", 7, True), ("defend_the_center", 4, False)],
)
def test_frames_rewards_and_endings_are_the_engines_own(
    make, plain_engine, name, frame_skip, max_pool
):
    env = make(name, frame_skip=frame_skip, max_pool=max_pool, **WHOLE_SCREEN)
    endings = set()
    for seed in range(6):
        actions = random_actions(seed) % (4 if seed % 2 else 3)  # Without ATTACK, basic times out.
        first, steps = play(env, seed, actions)
        game = plain_engine(name, seed)
        np.testing.assert_array_equal(first, game.get_state().screen_buffer)
        for action, (observation, reward, terminated, truncated, _) in zip(
            actions, steps, strict=False
        ):
            assert reward == game.make_action(buttons(action), frame_skip)
            assert (terminated or truncated) == game.is_episode_finished()
            if not (max_pool or game.is_episode_finished()):
                np.testing.assert_array_equal(observation, game.get_state().screen_buffer)
        assert truncated == game.is_episode_timeout_reached() != terminated
        assert steps[-1][4]["score"] == game.get_total_reward()
        endings.add(truncated)
    assert endings == ({True, False} if name == "basic" else {False})


def test_a_timeout_gives_the_true_final_frame(make, scenario, plain_engine):
    env = make(scenario("episode_timeout = 10"), **WHOLE_SCREEN)
    _, steps = play(env, 0, [LEFT] * 9)
    assert [step[1:4] for step in steps][1:] == [(-4, False, False), (-2, False, True)]
    game = plain_engine("basic", 0, timeout=0)
    for tics in 4, 4, 2:
        game.make_action(buttons(LEFT), tics)
    np.testing.assert_array_equal(steps[-1][0], game.get_state().screen_buffer)
    assert (steps[-1][0] != steps[-2][0]).any()


def test_a_goal_on_the_last_tic_is_no_timeout(make, scenario):
    _, steps = play(make("basic", frame_skip=1), 1, random_actions(1))
    assert steps[-1][2]
    env = make(scenario(f"episode_timeout = {len(steps)}"), frame_skip=1)
    assert play(env, 1, random_actions(1))[1][-1][2:4] == (True, False)


def test_the_stack_starts_full_shifts_and_repeats_the_last_frame_at_a_death(make):
    env = make("defend_the_center", game_variables=["health", "AMMO2"])
    first, steps = play(env, 0, [LEFT] * 1000)
    assert first["game_variables"].tolist() == [100, 26]
    assert (first["screen"] == first["screen"][0]).all()
    screens = np.array([first["screen"], *(step[0]["screen"] for step in steps)])
    np.testing.assert_array_equal(screens[1:, :3], screens[:-1, 1:])
    is_repeat = (screens[1:, 3] == screens[1:, 2]).all(axis=(1, 2))
    assert is_repeat.nonzero()[0].tolist() == [len(steps) - 1]
    last, _, terminated, truncated, _ = steps[-1]
    assert (terminated, truncated) == (True, False)
    assert last in env.observation_space
    assert last["game_variables"][0] <= 0
    with pytest.raises(gym.error.ResetNeeded):
        env.step(NOOP)


@pytest.mark.parametrize("name", ["basic", "defend_the_center"])
def test_a_seed_gives_the_same_episode_whatever_came_before(make, name):
    env = make(name, max_pool=True)
    expected = play(env, 7, random_actions(7, 40))
    for seed in range(8):
        other = play(env, seed + 10, random_actions(seed, 5 + 20 * seed))
        np.testing.assert_equal(play(env, 7, random_actions(7, 40)), expected)
    assert (other[1][-1][0] != expected[1][-1][0]).any()


def test_unseeded_resets_differ_and_follow_from_the_first_seed(make):
    env = make("basic")
    runs = [[env.reset(seed=5)[0], *(env.reset()[0] for _ in range(5))] for _ in range(2)]
    np.testing.assert_equal(*runs)
    assert len({first.tobytes() for first in runs[0]}) > 3


def test_max_pool_takes_the_brighter_of_the_last_two_tics(make):
    _, tics = play(make("basic", frame_skip=1, **WHOLE_SCREEN), 0, [LEFT] * 8)
    _, steps = play(make("basic", max_pool=True, **WHOLE_SCREEN), 0, [LEFT] * 2)
    np.testing.assert_array_equal(steps[1][0], np.maximum(tics[6][0], tics[7][0]))
    assert (steps[1][0] != tics[7][0]).any()


def test_a_crop_is_in_the_engines_pixels(make):
    options = {"resolution": "320x240", "crop": (40, -20, 10, 310), "size": (45, 60)}
    env = make("basic", render_mode="rgb_array", frame_stack=2, grayscale=False, **options)
    observation, _ = env.reset(seed=0)
    assert env.render().shape == (240, 320, 3)
    expected = cv2.resize(env.render()[40:220, 10:310], (60, 45), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(observation, np.tile(expected.transpose(2, 0, 1), (2, 1, 1)))


def test_a_reward_scale_leaves_the_score_alone(make):
    _, steps = play(make("basic", reward_scale=0.01), 0, [NOOP] * 2)
    assert [(step[1], step[4]["score"]) for step in steps] == [(-0.04, -4), (-0.04, -8)]


def test_a_delta_button_turns_by_its_share_of_the_largest_value(make, scenario):
    env = make(
        scenario("button_max_value = TURN_LEFT_RIGHT_DELTA 4"),
        buttons=["TURN_LEFT_RIGHT_DELTA", "ATTACK"],
        continuous_buttons=True,
        game_variables=["ANGLE", "AMMO2"],
    )
    first, steps = play(env, 0, [[-0.5, -1], [-7, 1], [0, 1], [0, 1]])
    changes = [step[0]["game_variables"] - first["game_variables"] for step in steps]
    assert [change[0] for change in changes] == pytest.approx([8, 24, 24, 24], abs=0.1)
    assert (changes[0][1], changes[-1][1]) == (0, -1)


def test_discrete_actions_are_one_press_or_sensible_combinations():
    reaches = {"MOVE_LEFT": None, "MOVE_RIGHT": None, "ATTACK": None}
    assert controls_for(reaches, False, None).names == ["NOOP", *reaches]
    combined = controls_for(reaches, True, None)
    assert sorted(combined(action) for action in range(combined.space.n)) == [
        [left, right, attack] for left, right in [(0, 0), (0, 1), (1, 0)] for attack in (0, 1)
    ]
    listed = controls_for({**reaches, "X_DELTA": 3.0}, [["attack", "X_DELTA-"], []], None)
    assert (listed(0), listed(np.array([1]))) == ([0, 0, 1, -3], [0, 0, 0, 0])
    assert controls_for({"X_DELTA": 3.0}, False, None).space == spaces.Box(-1, 1, (1,))


@pytest.mark.parametrize("action", [4, -1, 0.5, [1, 0, 0], "ATTACK", None])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(InputError, match="is not in Discrete"):
        controls_for(dict.fromkeys("ABC"), False, None)(action)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": None}, "Give scenario="),
        ({"scenario": "basik"}, "Did you mean 'basic'"),
        ({"scenario": "maps/basic.cfg"}, "does not exist"),
        ({"scenario": BUNDLED / "basic.wad"}, "Give a .cfg file"),
        ({"scenario": "doom2"}, "needs .*doom2.wad"),
        ({"crop": (60, 60, 0, 160)}, "120 high and 160 wide is empty"),
        ({"crop": (0, 200, 0, 160)}, "reaches outside"),
        ({"resolution": (120, 160)}, "no resolution"),
        ({"frame_skip": 0}, "frame_skip must be"),
        ({"frame_stack": 1.5}, "frame_stack must be"),
        ({"grayscale": "no"}, "grayscale must be"),
        ({"reward_scale": 0}, "reward_scale must be"),
        ({"game_variables": ["HELTH"]}, "Did you mean 'HEALTH'"),
        ({"buttons": []}, "has no buttons"),
        ({"button_combinations": [["JUMP"]]}, "Unknown button of this scenario 'JUMP'"),
        ({"button_combinations": ["ATTACK"]}, "lists of buttons"),
        ({"button_combinations": True, "continuous_buttons": True}, "is for Discrete"),
        ({"scenario": "deathmatch", "button_combinations": True}, "combinations. List those"),
        ({"render_mode": "human"}, "Unknown render_mode"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        DoomEnv(**{"scenario": "basic", **options})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("episode_timeuot = 5", r"line \d+ of .*: episode_timeuot = 5"),
        ("available_buttons =\n{\nATTACK\nFLY\n}", "available_buttons = { ATTACK FLY }"),
        ("available_buttons = { ATTACK", "available_buttons = { ATTACK"),
        ("doom_scenario_path = lost.wad", "needs .*lost.wad, which does not exist"),
        ("doom_scenario_path = mine.cfg", "not a complete .wad"),
        ("doom_map = map77", "map77, which is not in freedoom2.wad or basic.wad"),
        ("doom_game_path = basic.wad", "engine cannot start mine.cfg"),
    ],
)
def test_a_bad_cfg_is_named(scenario, line, message):
    with pytest.raises(InputError, match=message):
        DoomEnv(scenario(line))


def test_a_cfg_from_notepad_is_found_by_a_relative_path(make, scenario, monkeypatch):
    path = scenario("living_reward = -3", "window_visible = true", "mode = ASYNC_PLAYER")
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir(path.parent)
    assert play(make("mine.cfg"), 0, [NOOP] * 2)[1][-1][1] == -12


@pytest.mark.parametrize("wad", [BUNDLED / "defend_the_center.wad", "../other.wad"])
def test_a_wad_may_lie_elsewhere(make, scenario, tmp_path, wad):
    shutil.copy(BUNDLED / "defend_the_center.wad", tmp_path / "other.wad")
    env = make(scenario(f"DoomScenarioPath = {wad}", "doom_skill = 3"), game_variables=True)
    assert env.reset(seed=0)[0]["game_variables"].tolist() == [26]  # basic.wad gives 50 bullets.


def test_a_buffer_that_goes_unobserved_is_announced(make):
    with pytest.warns(Notice, match="asks for audio"):
        make("basic_audio")


@pytest.mark.parametrize("max_pool", [False, True])
def test_rendering_changes_no_observation(make, max_pool):
    options = {"size": None, "max_pool": max_pool}
    grey, colour = (make("defend_the_line", render_mode=m, **options) for m in (None, "rgb_array"))
    np.testing.assert_array_equal(grey.reset(seed=0)[0], colour.reset(seed=0)[0])
    for action in np.random.default_rng(0).integers(4, size=80):
        observation, _, terminated, *_ = grey.step(action)
        np.testing.assert_array_equal(observation, colour.step(action)[0])
        if terminated:
            break
    assert np.ptp(colour.render(), axis=2).any()


def play_out(env, action, seed=0):
    steps = [env.reset(seed=seed), env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


def test_a_config_is_laid_over_the_cfg(make):
    config = {"episode_timeout": 8, "livingReward": 0.5, "available_buttons": ["ATTACK"]}
    env = make("basic", config=config)
    assert env.action_names == ["NOOP", "ATTACK"]
    assert [step[1] for step in play_out(env, NOOP)[1:]] == [2, 2]


def test_shaping_pays_for_changes_and_leaves_the_score_alone(make):
    options = {"info_variables": ["ammo2", "HEALTH"], "reward_scale": 2}
    env = make("defend_the_center", reward_shaping={"AMMO2": 0.1, "health": 0.01}, **options)
    for seed in range(2):
        (_, first), *steps = play_out(env, ATTACK, seed)
        last = steps[-1][-1]
        assert (first["HEALTH"], last["HEALTH"] <= 0, last["AMMO2"] < 26) == (100, True, True)
        shaping = 0.1 * (last["AMMO2"] - first["AMMO2"]) + 0.01 * (last["HEALTH"] - 100)
        assert sum(step[1] for step in steps) == pytest.approx(2 * (last["score"] + shaping))
        assert last["score"] % 1 == 0


def test_the_other_pictures_are_observed_alike_with_and_without_rendering(make):
    names = ["depth", "labels", "automap"]
    plain, filmed = (make("basic", buffers=names, render_mode=m) for m in (None, "rgb_array"))
    (seen, _), *steps = play_out(plain, NOOP)
    assert seen in plain.observation_space
    assert steps[-1][0] in plain.observation_space
    np.testing.assert_equal(filmed.reset(seed=0)[0], seen)
    assert seen["depth"][0, 40, 42] > seen["depth"][0, 60, 5]  # The far wall, and the floor.
    assert 0 < seen["labels"][0, 36:50].mean() < 50  # The monster.
    assert len(np.unique(seen["automap"])) > 2


def test_a_notification_is_observed_until_the_next(make):
    env, told = make("basic_notifications", buffers=["notifications"]), set()
    for seed in range(16):
        env.reset(seed=seed)
        told.add(env.step(NOOP)[0]["notifications"].tobytes())
    assert len(told) == 3  # One for each monster.
    _, first, *steps = (step[0]["notifications"] for step in play_out(env, NOOP))
    assert first.sum() == 2 * 3
    np.testing.assert_equal(steps[-1], first)


def test_a_tone_is_loud_in_one_band_of_its_own_ear():
    tone = 2**10 * np.sin(np.arange(5040) * 2 * np.pi * 1050 / 44_100)
    bands = spectrum(np.stack([tone, 0 * tone], axis=1))
    assert bands[0].max() == pytest.approx(10 / 15, abs=0.001)
    assert (bands[0] > 0.1).sum() == 1
    assert not bands[1].any()


@pytest.mark.skipif(not ctypes.util.find_library("openal"), reason="needs OpenAL")
def test_sound_is_observed_and_a_seed_repeats_it(make):
    env = make("basic_audio", buffers=["audio"])
    heard = [[step[0]["audio"] for step in play_out(env, NOOP)] for _ in range(2)]
    assert heard[0][3] in env.observation_space["audio"]
    assert np.max(heard) > 0.4
    np.testing.assert_allclose(*heard, atol=0.01)


def test_sound_without_openal_is_refused(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(ctypes.util, "find_library", lambda _: None)
    with pytest.raises(InputError, match="needs OpenAL"):
        DoomEnv("basic_audio", buffers=["audio"])


def test_a_skill_holds_from_the_next_episode(make):
    env, lengths = make("deadly_corridor"), []
    for skill in (1, 3, 5):
        env.set_skill(skill)
        fixed = make("deadly_corridor", config={"doom_skill": skill})
        lengths.append(len(play_out(env, NOOP)))
        assert lengths[-1] == len(play_out(fixed, NOOP))
    assert lengths[0] > lengths[1] > lengths[2]
    assert env.own_skill == 5


def test_the_curriculum_climbs_to_the_scenarios_skill():
    class Noted(DoomEnv):
        skills = ()

        def set_skill(self, skill):
            self.skills += (skill,)

    with closing(sb3x.make_vec_env(lambda: Noted("basic", size=36))) as venv:
        sb3x.A2C("CnnPolicy", venv, n_steps=2).learn(16, sb3x.SkillCurriculum(2, fraction=0.75))
        assert venv.get_attr("skills") == [(2, 2, 3, 3, 4, 4, 5, 5)]
    with pytest.raises(InputError, match="needs a Doom env"):
        sb3x.A2C("MlpPolicy", "CartPole-v1").learn(1, sb3x.SkillCurriculum())


def test_a_fovea_keeps_the_horizon_sharp_and_averages_the_rest(make):
    whole = make("basic", **WHOLE_SCREEN).reset(seed=0)[0][0].astype(float)
    seen = make("basic", **WHOLE_SCREEN | {"size": (20, 160), "fovea": True}).reset(seed=0)[0][0]
    assert np.abs(seen[0] - whole[:16].mean(axis=0)).max() < 4
    assert np.abs(seen[10] - (whole[60] + 0.6 * whole[61]) / 1.6).max() < 2


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, spaces.MultiDiscrete),
        ({"button_combinations": True}, spaces.Discrete),
        ({"continuous_buttons": True}, spaces.Box),
        ({"buttons": ["TURN_LEFT_RIGHT_DELTA"]}, spaces.Box),
    ],
)
def test_automatic_groups_yield_to_other_controls(make, options, kind):
    assert type(make("basic", button_groups="auto", **options).action_space) is kind


def test_button_groups_press_one_of_each_at_once(make):
    env = make("deadly_corridor", button_groups=True)
    assert env.action_space == spaces.MultiDiscrete([3, 2, 3, 3])
    assert env.action_names[:2] == [["NOOP", "MOVE_LEFT", "MOVE_RIGHT"], ["NOOP", "ATTACK"]]
    assert env._controls(np.array([2, 1, 1, 0])) == [0, 1, 1, 1, 0, 0, 0]
    deltas = controls_for({"TURN_LEFT_RIGHT_DELTA": 5.0, "ATTACK": None}, False, None, True)
    assert deltas([1, 1]) == [-5, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"doom_skil": 1}}, "cannot read the config's doom_skil = 1"),
        ({"config": {"doom_map": "map99"}}, "asks for the map map99"),
        ({"config": {"screen_resolution": "RES_320X240"}}, "sets screen_resolution itself"),
        ({"buffers": ["dept"]}, "Did you mean 'depth'"),
        ({"reward_shaping": {"KILCOUNT": 1}}, "Did you mean 'KILLCOUNT'"),
        ({"reward_shaping": ["HEALTH"]}, "reward_shaping must be like"),
        ({"button_groups": True, "button_combinations": True}, "button_groups takes no"),
    ],
)
def test_a_bad_extra_is_named(options, message):
    with pytest.raises(InputError, match=message):
        DoomEnv("basic", **options)
