import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from pettingzoo.classic.tictactoe import tictactoe
from PIL import Image

import sb3x
from sb3x.cli import main
from sb3x.games.scores import is_ahead
from tests.game_probes import Kuhn, Nim, nim_master
from tests.resumes import as_if_killed, assert_same_training, checkpoints, command

pytestmark = [
    pytest.mark.filterwarnings("ignore:The env's (actions start|observations .* not normalised)"),
    pytest.mark.filterwarnings("ignore:The observations of .* are not normalised"),
]

BOXES = Path(__file__).parents[2] / "envs/dots_and_boxes.py"
THREE, FOUR = (f"pettingzoo.classic.{name}_v3:env" for name in ("tictactoe", "connect_four"))
NIM, MASTER = "tests.game_probes:Nim", "tests.game_probes:nim_master"
TINY = {"n_steps": 16, "batch_size": 32, "n_epochs": 1, "eval_episodes": 12, "eval_every": 64}


def train(env, run, **more):
    settings = {"hyperparams": TINY, "n_timesteps": 128, "n_envs": 4, "progress_bar": False}
    return sb3x.train("maskable_ppo", env, run_dir=run, **settings | more)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    return [train(THREE, folder / name, seed=seed) for seed, name in enumerate(("one", "two"))]


@pytest.mark.parametrize(
    ("env", "is_game"),
    [
        (FOUR, True),
        ("pettingzoo.classic.chess_v6:raw_env", True),
        (f"{BOXES}:DotsAndBoxes", True),
        (Kuhn, True),
        (lambda: sb3x.SelfPlayEnv(Kuhn(), "random"), True),
        ("mpe2.simple_spread_v4:parallel_env", False),
        ("missing.py:Game", False),
        ("CartPole-v1", False),
    ],
)
def test_a_game_gets_the_preset_for_games(env, is_game):
    config = sb3x.train("ppo", env, dry_run=True)
    assert ("self_play" in config) == is_game


def test_an_env_that_has_nothing_to_do_with_pettingzoo_is_not_made_to_find_out(tmp_path):
    (file := tmp_path / "mine.py").write_text("open(__file__ + '.ran', 'w').close()")
    sb3x.train("ppo", f"{file}:make", dry_run=True)
    assert list(tmp_path.iterdir()) == [file]


def test_a_run_reports_its_rating_and_its_results_by_seat(runs, cli):
    run = runs[0]
    seats = run.result["opponents"]["random"]["seats"]
    assert [each["episodes"] for each in seats.values()] == [6, 6]
    assert sum(run.result[f"{name}_rate"] for name in ("win", "draw", "loss")) == pytest.approx(1)
    assert run.result["illegal_actions"] == 0
    assert {"self_play/rating", "versus/random/player_2/loss_rate"} <= set(run.progress)
    page = (run.path / "report.html").read_text()
    assert "Against the pool of past selves" in page
    assert "random, as player_2" in page
    again = json.loads(cli("evaluate", run.path, "--opponent", "random", "--json")[1])
    assert again["opponents"] == run.result["opponents"]
    assert again["rating"] == run.result["rating"]


def test_another_run_is_an_opponent_and_their_games_differ(runs, tmp_path):
    result = runs[0].evaluate(opponent=runs[1], episodes=40)
    assert list(result["opponents"]) == ["two"]
    assert 0 < result["opponents"]["two"]["seats"]["player_1"]["win_rate"] < 1
    assert runs[0].evaluate(opponent=runs[1].path, episodes=40) == result
    assert list(runs[0].evaluate(opponent="self")["opponents"]) == ["itself"]
    run = train(THREE, tmp_path, opponent=["self", runs[1]])
    assert list(run.evaluate()["opponents"]) == list(run.result["opponents"]) == ["random", "two"]


@pytest.mark.slow
def test_a_function_is_trained_against_or_only_scored_against(tmp_path):
    against = train(Nim, tmp_path / "against", opponent=nim_master)
    beside = train(Nim, tmp_path / "beside", rule=MASTER)
    for run in against, beside:
        assert list(run.result["opponents"]) == ["random", "nim_master"]
        assert run.evaluate()["opponents"] == run.result["opponents"]
    assert "rating" in beside.result
    assert "rating" not in against.result


@pytest.mark.slow
def test_compare_plays_a_round_robin(runs, cli):
    status, printed, _ = cli("compare", runs[0].path.parent, "--json")
    ((first, second),) = (robin["runs"] for robin in json.loads(printed)["round_robins"])
    assert (status, first["episodes"], list(first["against"])) == (0, 600, [second["run"]])
    assert first["mean_return"] >= second["mean_return"]
    assert first["win_rate"] == pytest.approx(second["loss_rate"], abs=0.1)
    assert "Round robin" in Path("compare.html").read_text()


def test_a_person_plays_and_is_asked_again_after_a_bad_move(runs, cli, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.StringIO("\n".join(["x", "", "9", " 4 ", "4", *"012356780123"]))
    )
    status, printed, _ = cli("play", runs[0].path)
    assert status == 0
    assert "0 1 2\n3 4 5\n6 7 8\nYou are X.\nLegal moves: 0, 1, 2, 3, 4, 5, 6, 7, 8" in printed
    assert all(f"{typed!r} is not a legal move" in printed for typed in ("x", "", "9", "4"))
    assert "Returns: player_1" in printed

    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    status, printed, _ = cli("play", runs[0].path, "--seat", 1)
    assert status == 0
    assert "you are player_2" in printed
    assert printed.count("O") == 1


@pytest.mark.slow
def test_the_agent_and_its_export_take_the_games_own_observation(tmp_path):
    run, game = train(FOUR, tmp_path), sb3x.SelfPlayEnv(sb3x.user_code.find_callable(FOUR)()).game
    session = onnxruntime.InferenceSession(run.export(observations=20))
    while game.turn:
        seen = game.env.observe(game.turn.seat)
        action, _ = run.agent.predict(seen, deterministic=True)
        inputs = {f"observation/{key}": part[None] for key, part in seen.items()}
        assert session.run(None, inputs | {"action_mask": game.turn.mask[None]})[0] == [action]
        assert game.allows(action)
        game.move(int(action))


@pytest.mark.slow
def test_the_example_is_checked_trained_filmed_and_played(cli, monkeypatch):
    env, small = f"{BOXES}:DotsAndBoxes", {"size": 2, "players": 3}
    report = sb3x.check_env(env, env_kwargs=small)
    assert not report.faults
    assert "player_2" in report.facts["Game"]
    run = train(env, "run", env_kwargs=small, rule=f"{BOXES}:greedy")
    run.evaluate(video="game.gif")
    with Image.open("game.gif") as film:
        assert film.n_frames == 1 + 12 + 1
    monkeypatch.setattr("sys.stdin", io.StringIO("q"))
    assert " +   0   +   1   + " in cli("play", "run")[1]


@pytest.mark.slow
def test_check_finds_a_game_that_ignores_its_seed_or_never_pays():
    class Careless(Kuhn):
        def begin(self, rng):
            super().begin(np.random.default_rng(next(seeds)))

    class Unpaid(Kuhn):
        def end(self, **rewards):
            super().end()

    seeds = iter(range(10**6))
    assert "Seeding has no effect" in sb3x.check_env(Careless).faults[0]
    assert any("No seat earned anything" in note for note in sb3x.check_env(Unpaid).notes)
    report = sb3x.check_env(tictactoe.env)
    assert (report.facts["Masks"], report.notes, report.faults) == ("the observation", [], [])


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "env"), [("recurrent_ppo", NIM), ("dqn", THREE)])
def test_a_resumed_run_equals_an_unbroken_one(cli, algo, env):
    league = "self_play={pool_size:2,snapshot_every:32,self_share:0.2} eval_episodes=4"
    more = "--checkpoint-every", 32, "--keep-checkpoints", 9
    arguments = command(algo, *more, run="whole", steps=256, changes=league)
    arguments[4 : arguments.index("-n")] = [env]
    assert main(arguments) == 0
    for steps in checkpoints("whole")[2:6:3]:
        as_if_killed("whole", "run", steps)
        status, _, error = cli("train", "--resume", "run")
        assert status == 0, error
        assert_same_training("run", "whole")
        assert sb3x.Run("run").progress["self_play/pool_size"].max() == 2
        shutil.rmtree("run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env CartPole-v1 --opponent random", "CartPole-v1 is not a turn-based game"),
        (f"--env {THREE} --opponent runs/none", "The opponent 'runs/none' is not self"),
        (f"--env {THREE} --opponent {MASTER}", "The opponent nim_master, called with"),
        (f"--env {THREE} --hyperparams self_play={{pool:3}}", "pool"),
        (f"--env {THREE} --hyperparams wrappers=gymnasium.wrappers:FlattenObservation", "Wrap the"),
    ],
)
def test_bad_input_is_refused_before_a_run_begins(cli, arguments, message):
    status, _, error = cli("train", "--algo", "ppo", "--n-envs", 8, *arguments.split())
    assert (status, message in error) == (2, True), error
    assert not Path("runs").exists()


def test_a_run_of_another_game_is_refused_as_an_opponent(runs, cli):
    status, _, error = cli("evaluate", runs[0].path, "--opponent", train(Nim, "nim").path)
    assert (status, "nim cannot play tictactoe_v3" in error) == (2, True), error


def test_fixed_opponents_choose_the_model_only_where_they_tell_two_apart():
    def result(mean, rating):
        return {"mean_return": mean, "std_return": 0.5, "episodes": 200, "rating": rating}

    assert is_ahead(result(0.9, 100), result(0.7, 500))
    assert is_ahead(result(0.9, 500), result(1.0, 480))
    assert not is_ahead(result(0.9, 500), result(0.9, 480), clearly=True)
    assert is_ahead(result(0.9, 500), result(0.9, 440), clearly=True)
