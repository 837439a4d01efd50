import numpy as np
import pytest
import stable_baselines3
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.test import api_test

from envs.dots_and_boxes import DotsAndBoxes, greedy
from sb3x import SelfPlayEnv
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.match import by_seat, play_match, summarise
from sb3x.envs.turns.players import RandomPlayer, as_player
from sb3x.errors import EnvFault, InputError, MaskError, Notice
from tests.game_probes import Bidding, Kuhn, Nim, Scripted, nim_master

SCRIPT = [
    ("p0", {"p1": 1}, []),
    ("p1", {"p0": 2}, []),
    ("p1", {"p1": 4, "p2": -1}, ["p2"]),
    ("p0", {"p1": 8}, []),
    ("p0", {"p0": 16}, []),
]
GAMES = [tictactoe.env, connect_four.env, DotsAndBoxes, Nim, Kuhn]


def episode(env, seed=0, choose=lambda mask: mask.argmax()):
    steps = [env.reset(seed=seed)]
    while len(steps) == 1 or not any(steps[-1][2:4]):
        steps.append(env.step(env.action_space.start + choose(env.action_masks())))
    return steps


@pytest.mark.parametrize(
    ("seat", "seen", "rewards", "outcome"),
    [("p0", [0, 3, 4, 5], [2, 0, 16], "win"), ("p1", [1, 2, 5], [1, 12], "loss")],
)
def test_a_step_pays_all_that_came_since_the_last_whoever_moved(seat, seen, rewards, outcome):
    steps = episode(SelfPlayEnv(Scripted(SCRIPT), seat=seat))
    assert [step[0] for step in steps] == seen
    assert [step[1] for step in steps[1:]] == rewards
    assert steps[-1][2:] == (True, False, {"seat": seat, "outcome": outcome})


def test_a_seat_that_is_out_ends_on_what_it_last_saw_and_is_ranked_at_the_end():
    script = [("p0", {}, []), ("p1", {}, ["p0"]), ("p2", {}, []), ("p1", {"p1": 1}, [])]
    _, last = episode(SelfPlayEnv(Scripted(script), seat=0))
    assert last == (2, 0, True, False, {"seat": "p0", "outcome": "loss"})


def test_a_game_that_is_cut_short_is_truncated():
    assert episode(SelfPlayEnv(Scripted(SCRIPT, is_cut=True), seat=0))[-1][2:4] == (False, True)
    env = SelfPlayEnv(Scripted(SCRIPT), seat=0)
    env.game.max_moves = 2
    with pytest.warns(Notice, match="cut short after 2 moves"):
        assert episode(env)[-1][:4] == (2, 2, False, True)


def test_a_game_without_a_turn_is_no_episode_but_counts_in_a_match():
    env = SelfPlayEnv(Scripted(SCRIPT), seat="p2")
    with pytest.raises(EnvFault, match="p2 had no turn"):
        env.reset()
    anyone = RandomPlayer()
    results = play_match([env.game], anyone, anyone, env.game.seats, 6, seed=0)
    assert {seat: each["mean_return"] for seat, each in by_seat(results).items()} == {
        "p0": 18,
        "p1": 13,
        "p2": -1,
    }
    assert [result.moves for result in results[:3]] == [3, 2, 0]
    assert [result.margin for result in results[:3]] == [12, 4.5, -16.5]
    assert summarise(results)["win_rate"] == 1 / 3


@pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")
@pytest.mark.parametrize("game", GAMES)
def test_it_is_a_gymnasium_env_that_takes_every_seat(game):
    env = SelfPlayEnv(game())
    check_env(env, skip_render_check=True)
    assert {env.reset(seed=seed)[1]["seat"] for seed in range(20)} == set(env.game.seats)


@given(st.sampled_from(GAMES), st.integers(0, 2**31 - 1), st.integers(0, 20))
def test_a_fresh_env_replays_any_position(make, seed, n_moves):
    game, anyone = Game(make()), RandomPlayer()
    game.deal(seed)
    while game.turn and len(game.moves) < n_moves:
        game.move(game.own_form(anyone.choose([game])[0]))
    before, game.env = game.env, Game(make()).env
    game.replay()
    assert game.env.agent_selection == before.agent_selection
    np.testing.assert_equal(*(env.observe(env.agent_selection) for env in (game.env, before)))


def test_a_game_that_ignores_its_seed_cannot_be_replayed():
    piles = iter(range(5, 11))
    nim = Nim()
    nim.begin = lambda rng: nim.leave(next(piles))
    with pytest.raises(InputError, match="the same seed and moves gave another game"):
        Game(nim).replay()


@pytest.mark.parametrize("action", [0, 4, 3])
def test_an_illegal_move_ends_the_episode_and_never_reaches_the_game(action):
    env = SelfPlayEnv(Nim(), seat=0, illegal_reward=-5)
    env.reset(seed=0)
    env.game.env.leave(4)
    env.step(1)
    while env.game.env.pile != 2:
        env.reset()
        env.game.env.leave(4)
        env.step(1)
    observation, reward, terminated, _, info = env.step(action)
    assert (observation, reward, terminated, info["illegal_move"]) == (2, -5, True, True)
    with pytest.raises(ResetNeeded):
        env.step(1)


def test_stock_sb3_trains_on_it_and_can_be_its_opponent_only_while_it_keeps_to_the_rules():
    env = SelfPlayEnv(tictactoe.env())
    model = stable_baselines3.PPO("MultiInputPolicy", env, n_steps=64, n_epochs=1, seed=0)
    assert {info["r"] for info in model.learn(64).ep_info_buffer} <= {-1, 0, 1}
    env.opponent = model
    with pytest.raises(MaskError, match=r"PPO chose \d, which is not a legal move in tictactoe"):
        [episode(env, seed) for seed in range(20)]


def test_a_function_gets_its_own_seats_observation_and_mask():
    seen = []

    def spy(observation, mask):
        seen.append((observation, mask))
        return 0

    env = SelfPlayEnv(Kuhn(), spy, seat="p1")
    own, _ = env.reset(seed=3)
    ((theirs, mask),) = seen
    assert [theirs[:3].argmax(), own[:3].argmax()] == list(env.game.env.cards.values())
    assert mask.tolist() == [True, True]


def test_each_game_draws_one_of_several_opponents():
    games = {1: set(), 2: set()}

    def taking(count):
        return lambda pile, mask: games[count].add(env.game.seed) or min(count, pile)

    env = SelfPlayEnv(Nim(), [taking(1), taking(2)])
    for seed in range(20):
        episode(env, seed)
    assert games[1] ^ games[2] == set(range(20))
    assert min(map(len, games.values())) > 3


def test_a_match_does_not_depend_on_the_number_of_boards():
    players = as_player(nim_master), RandomPlayer()
    one, many = (
        play_match([Game(Nim()) for _ in range(n)], *players, ["p0", "p1"], 50, 7) for n in (1, 8)
    )
    assert one == many
    assert summarise(one)["win_rate"] > 0.8


def test_random_play_keeps_to_the_mask_of_a_mixed_action():
    anyone = RandomPlayer()
    results = play_match([Game(Bidding())], anyone, anyone, ["p0"], 50, seed=0)
    assert 0.3 < summarise(results)["win_rate"] < 0.7


def test_an_observation_space_that_leaves_out_the_mask_gets_it():
    game = Bidding()
    game.observations = spaces.Discrete(3)
    env = SelfPlayEnv(game)
    assert env.reset(seed=0)[0] in env.observation_space


def unlike():
    game = Kuhn()
    game.action_space = lambda agent: spaces.Discrete(2 + (agent == "p1"))
    return game


def stuck():
    game = Scripted(SCRIPT)
    game._was_dead_step = lambda action: None
    return game


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SelfPlayEnv(Kuhn), "Call it to make one"),
        (lambda: SelfPlayEnv(unlike()), r"p0 has Discrete\(2\), and p1 has Discrete\(3\)"),
        (lambda: SelfPlayEnv(Kuhn(), seat="p_1"), "Did you mean 'p1'"),
        (lambda: SelfPlayEnv(Kuhn(), "randm"), "The opponent 'randm' is not self, random"),
        (lambda: SelfPlayEnv(Kuhn(), []), "list of opponents is empty"),
        (lambda: SelfPlayEnv(Kuhn(), lambda seen: 0), "called with an observation and its mask"),
        (lambda: SelfPlayEnv(Kuhn(), lambda *_: None), r"gave None, which is not in Discrete"),
        (lambda: SelfPlayEnv(Kuhn(), lambda *_: 0.5), r"gave 0.5, which is not in Discrete"),
        (lambda: SelfPlayEnv(Kuhn(), lambda *_: -1), "chose -1, which is not a legal move"),
        (lambda: SelfPlayEnv(stuck(), seat=0), "p2 is out, but its turn does not pass"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        episode(make())


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
@pytest.mark.parametrize("players", [2, 3])
def test_the_example_passes_pettingzoos_test_and_its_rule_beats_random_play(players):
    api_test(DotsAndBoxes(players=players), num_cycles=30)
    game = Game(DotsAndBoxes(players=players))
    np.random.seed(0)
    results = play_match([game], as_player(greedy), RandomPlayer(), game.seats, 30, seed=0)
    assert summarise(results)["win_rate"] > 0.8
    assert sum(game.returns.values()) == 0
