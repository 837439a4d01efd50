from collections import Counter
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import torch as th
from pettingzoo.classic.tictactoe import tictactoe
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

import sb3x
from sb3x.config.run_config import SelfPlay
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.match import play_match, summarise
from sb3x.envs.turns.players import ModelPlayer, RandomPlayer, as_player
from sb3x.errors import InputError
from sb3x.vec.turns import TurnVecEnv, seats_of
from tests.envs.test_self_play_env import SCRIPT, episode
from tests.game_probes import Bidding, Kuhn, Nim, Scripted, nim_master

pytestmark = pytest.mark.filterwarnings("ignore:The env's actions (start|are flattened)")

SMALL = {"policy_kwargs": {"net_arch": [16]}, "seed": 0}
ROLLOUTS = {"n_steps": 16, "batch_size": 64, "n_epochs": 1, **SMALL}
REPLAY = {"learning_starts": 32, "batch_size": 8, **SMALL}


def ppo(game=Nim, n_envs=8, **settings):
    venv = sb3x.make_vec_env(game, n_envs, seed=0) if callable(game) else game
    is_dict = isinstance(venv.observation_space, gym.spaces.Dict)
    return sb3x.PPO("MultiInputPolicy" if is_dict else "MlpPolicy", venv, **ROLLOUTS | settings)


def league_of(model):
    return seats_of(model.env)[0].league


@pytest.mark.parametrize("game", [tictactoe.env, Nim, Kuhn])
def test_playing_ahead_in_one_batch_gives_the_steps_of_one_env_at_a_time(game):
    batched, plain = (
        sb3x.make_vec_env(game, 3, seed=0, wrapper_class=w) for w in (None, gym.Wrapper)
    )
    assert isinstance(batched, TurnVecEnv)
    assert not isinstance(plain, TurnVecEnv)
    np.testing.assert_equal(batched.reset(), plain.reset())
    rng = np.random.default_rng(0)
    for _ in range(30):
        masks = batched.action_masks()
        np.testing.assert_equal(masks, plain.action_masks())
        actions = (rng.random(masks.shape) + masks).argmax(1)
        ours, theirs = batched.step(actions), plain.step(actions)
        for info in (*ours[3], *theirs[3]):
            info.get("episode", {}).pop("t", None)
        np.testing.assert_equal(ours, theirs)


def test_an_opponent_gets_the_turns_of_all_envs_at_once():
    sizes = []

    class First:
        def predict(self, observation, state, episode_start, deterministic, action_masks):
            sizes.append(len(action_masks))
            return action_masks.argmax(1), None

    opponent = First()
    venv = sb3x.make_vec_env(lambda: sb3x.SelfPlayEnv(tictactoe.env(), opponent, seat=1), 16)
    venv.reset()
    venv.step(venv.action_masks().argmax(1))
    assert sizes == [16, 16]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (sb3x.MaskablePPO, ROLLOUTS),
        (sb3x.RecurrentPPO, ROLLOUTS | {"policy_kwargs": {"lstm_hidden_size": 4}}),
        (sb3x.A2C, {"seed": 0}),
        (sb3x.PG, {"n_steps": 16, **SMALL}),
        (sb3x.PPG, ROLLOUTS),
        (sb3x.DQN, REPLAY),
        (sb3x.Rainbow, REPLAY),
        (sb3x.DiscreteSAC, REPLAY),
        (sb3_contrib.MaskablePPO, ROLLOUTS),
    ],
)
def test_any_learner_of_choices_plays_its_past_selves_with_their_own_weights(kind, settings):
    venv = VecNormalize(sb3x.make_vec_env(tictactoe.env, 4, seed=0), norm_obs_keys=["observation"])
    league = sb3x.League(pool_size=2, snapshot_every=64, self_share=0.2)
    model = kind("MultiInputPolicy", venv, **deepcopy(settings)).learn(512, league)
    assert venv.illegal_actions == 0
    assert len(league.pool) == 3
    assert model.rating == league.rating != 0

    games = [Game(tictactoe.env()) for _ in range(9)]
    for cell, game in enumerate(games):
        game.move(cell)
    member = min(league.pool.keys() - {0})
    past, itself = league._revive(member), league._itself
    past.deterministic = itself.deterministic = True
    with th.no_grad():
        for weights in model.policy.parameters():
            weights.normal_()
    moves = past.choose(games)
    model.policy.load_state_dict(league.pool[member]["weights"])
    for game in games:
        game.memories.clear()
    assert moves == itself.choose(games)


def test_a_recurrent_opponent_remembers_each_seat_of_each_game_apart():
    class Counting:
        def predict(self, observation, state, episode_start, deterministic, action_masks):
            counts = np.zeros((1, len(episode_start), 1)) if state is None else state[0]
            return action_masks.argmax(1), (counts * ~episode_start[:, None] + 1,)

    games, player = [Game(tictactoe.env()) for _ in range(2)], ModelPlayer(Counting(), "it")
    for batch in (games[:1], games[:1], games):
        for game, move in zip(batch, player.choose(batch), strict=True):
            game.move(move)
    counts = [{seat: state[0].item() for seat, state in game.memories.items()} for game in games]
    assert counts == [{"player_1": 2, "player_2": 1}, {"player_1": 1}]


@pytest.mark.slow
def test_self_play_needs_no_callback_and_finds_the_winning_moves_of_nim():
    model = ppo(lambda: Nim(start=0), 32, learning_rate=0.02, n_epochs=4, batch_size=128, gamma=1)
    model.learn(6000)
    league = league_of(model)
    model.learn(6000, reset_num_timesteps=False)
    assert league_of(model) is league
    assert len(league.pool) == 2
    piles = np.array([1, 2, 3, 5, 6, 7, 9, 10])
    masks = np.arange(1, 4) <= piles[:, None]
    moves, _ = model.predict(piles, deterministic=True, action_masks=masks)
    assert (moves + 1).tolist() == (piles % 4).tolist()
    assert model.rating > 50


def test_mixed_actions_are_decoded_for_every_seat():
    model = ppo(Bidding).learn(512, sb3x.League(snapshot_every=128))
    assert len(league_of(model).pool) == 4
    assert {info["r"] for info in model.ep_info_buffer} == {-1, 1}


def test_a_random_opening_is_no_part_of_the_episode():
    model = ppo(lambda: sb3x.SelfPlayEnv(Scripted(SCRIPT), seat=0))
    sb3x.League(random_opening=3).init_callback(model)
    episodes = (episode(seats_of(model.env)[0], seed) for seed in range(20))
    found = {(first[0], sum(step[1] for step in steps)) for first, *steps in episodes}
    assert found == {(0, 18), (3, 18), (3, 16)}


def test_a_fixed_opponent_gets_no_league():
    model = ppo(lambda: sb3x.SelfPlayEnv(Nim(), nim_master)).learn(128)
    assert league_of(model) is None
    assert not hasattr(model, "rating")


def test_a_bare_game_trains_as_the_env():
    model = sb3x.PPO("MlpPolicy", Kuhn(), **ROLLOUTS | {"batch_size": 16}).learn(32)
    assert league_of(model).model is model


def with_pool(scores, **settings):
    league = sb3x.League(**settings)
    league.init_callback(ppo(n_envs=1, batch_size=16))
    for _ in scores[1:]:
        league._add_snapshot()
    for member, score in zip(league.pool.values(), scores, strict=True):
        member["score"] = score
    return league


def test_members_are_drawn_by_the_square_of_what_the_learner_drops_to_them():
    league = with_pool([1.0, 0.7, 0.4], self_share=0.25)
    counts = Counter(league.draw() for _ in range(8000))
    shares = [counts[member] / 8000 for member in (-1, 0, 1, 2)]
    assert shares == pytest.approx([0.25, *(0.75 * np.array([1, 10, 37]) / 48)], abs=0.02)


def test_a_full_pool_loses_its_easiest_past_self_and_keeps_random_play():
    league = with_pool([1.0, 0.6, 0.9, 0.7], pool_size=3)
    league._add_snapshot()
    assert list(league.pool) == [0, 1, 3, 4]


def test_the_rating_follows_elos_rule_and_weighs_a_result_by_its_margin():
    league = with_pool([0.5, 0.5])
    league.pool[1]["rating"] = 400.0
    league.record(1, margin=4.0)
    assert league.rating == pytest.approx(2 * (1 - 1 / 11))
    league.rating = 0.0
    league.record(0, margin=-1.0)
    assert league.rating == pytest.approx(2 * (0.375 - 0.5))
    assert league.pool[0]["score"] == pytest.approx(0.5 - 0.01 * 0.125)


def test_the_rating_settles_where_the_results_put_it():
    league, players = with_pool([0.5]), (as_player(nim_master), RandomPlayer())
    results = play_match([Game(Nim())], *players, ["p0", "p1"], 500, seed=0)
    for result in results * 12:
        league.record(0, result.margin)
    share = summarise(results)["win_rate"]
    assert league.rating == pytest.approx(400 * np.log10(share / (1 - share)), abs=30)


def test_a_config_has_the_defaults_of_the_class():
    assert SelfPlay().model_dump().items() <= vars(sb3x.League()).items()


def test_what_would_leave_the_opponents_out_is_refused():
    with pytest.raises(InputError, match="VecFrameStack changes what the learner sees"):
        ppo(VecFrameStack(sb3x.make_vec_env(Kuhn, 4), 2)).learn(1)
    with pytest.raises(InputError, match="NormalizeObservation changes what the learner sees"):
        ppo(sb3x.make_vec_env(Kuhn, 4, wrapper_class=gym.wrappers.NormalizeObservation)).learn(1)
    with pytest.raises(InputError, match="all got the same game"):
        sb3x.make_vec_env(lambda game=Kuhn(): game, 2)  # noqa: B008
    with pytest.raises(InputError, match="A League needs turn-based games"):
        ppo(sb3x.make_vec_env("CartPole-v1", 4)).learn(1, sb3x.League())


@pytest.mark.slow
def test_subprocesses_are_refused_for_self_play():
    venv = sb3x.make_vec_env(Kuhn, 1, vec_env_cls=SubprocVecEnv)
    with pytest.raises(InputError, match="in the learner's own process"):
        ppo(venv, batch_size=16).learn(1)
    venv.close()
