"""Self-play on turn-based games, with MaskablePPO's presets. Leduc needs rlcard.

python benchmarks/games.py [tictactoe] [connect_four] [boards] [others] [speed] [--seeds ...]

The best model of each run plays 1,000 new games against each opponent, from each seat in turn.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import opponents
from common import ROOT, SEEDS, parse_tables, print_header, print_row, with_range

import sb3x
from sb3x.config.resolve import resolve_config
from sb3x.run.build import build_model, threads_for
from sb3x.run.env_source import EnvSource
from sb3x.user_code import find_callable
from sb3x.vec.turns import seats_of

TEST_SEED = 7_000_000
THREE, FOUR, LEDUC = (
    f"pettingzoo.classic.{name}:env"
    for name in ("tictactoe_v3", "connect_four_v3", "leduc_holdem_v4")
)
BOXES = f"{ROOT}/envs/dots_and_boxes.py"
COLUMNS = "Game", "Seed", "Steps", "CPU s", "Against", "Won", "Drawn", "Lost", "Return", "Illegal"


def trained(label: str, env: str, rivals: list[Any], seeds: Sequence[int], **more: Any) -> None:
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            began = time.process_time()
            options = {"seed": seed, "run_dir": folder, "progress_bar": False}
            run = sb3x.train("maskable_ppo", env, **options, **more)
            cells = (
                label,
                seed,
                f"{run.result['timesteps']:,}",
                f"{time.process_time() - began:.0f}",
            )
            for rival in ("random", *rivals):
                result = run.evaluate(opponent=rival, episodes=1000, seed=TEST_SEED + 1000 * seed)
                rates = (f"{result[f'{name}_rate']:.1%}" for name in ("win", "draw", "loss"))
                figures = f"{result['mean_return']:+.2f}", run.result["illegal_actions"]
                print_row(*cells, *result["opponents"], *rates, *figures)


def tictactoe(seeds: Sequence[int]) -> None:
    trained("Tic-tac-toe", THREE, [opponents.perfect], seeds)


def connect_four(seeds: Sequence[int]) -> None:
    trained("Connect Four", FOUR, [opponents.blocker, opponents.search], seeds)


def boards(seeds: Sequence[int]) -> None:
    """Short runs of about the same time, with the convolutions and with an MLP in their place."""
    rivals = [opponents.blocker, opponents.search]
    trained("Connect Four, BoardCNN", FOUR, rivals, seeds, n_timesteps=300_000)
    flat = {"policy_kwargs": {"features_extractor_class": None, "net_arch": [256, 128]}}
    trained("Connect Four, MLP", FOUR, rivals, seeds, n_timesteps=500_000, hyperparams=flat)


def others(seeds: Sequence[int]) -> None:
    """On the default preset for games."""
    trained("Leduc hold'em", LEDUC, [], seeds)
    boxes, rule = f"{BOXES}:DotsAndBoxes", find_callable(f"{BOXES}:greedy")
    trained("Dots and Boxes for three", boxes, [rule], seeds, env_kwargs={"players": 3})


def moves_a_second(env: str, opponent: str, rollouts: int = 6) -> float:
    """Of all seats, while the preset trains. The pool gets a member at each rollout."""
    config = resolve_config([], {"algo": "maskable_ppo", "env": env}, dry_run=False)
    venv, moves = EnvSource(env).make({}, config.n_envs, config.seed), []
    for seat in seats_of(venv):
        seat.opponent = opponent
        seat.share_opponents(seats_of(venv)[0])
        step = seat.game.env.step
        seat.game.env.step = lambda action, step=step: (moves.append(1), step(action))
    with threads_for(venv):
        model: Any = build_model(config, venv)
        league = [sb3x.League(snapshot_every=1)] if opponent == "self" else []
        began = time.process_time()
        model.learn(rollouts * model.n_steps * config.n_envs, league)
        return len(moves) / (time.process_time() - began)


def speed(rounds: int = 3) -> None:
    print_header("Game", "Moves/s against random", "In self-play", "Ratio (range)")
    for env in (THREE, FOUR):
        pairs = [[moves_a_second(env, who) for who in ("random", "self")] for _ in range(rounds)]
        rates = [statistics.median(each) for each in zip(*pairs, strict=True)]
        ratios = [own / plain for plain, own in pairs]
        ratio = with_range(ratios, "x", middle=rates[1] / rates[0])
        print_row(env, *(f"{rate:,.0f}" for rate in rates), ratio)


def main() -> None:
    tables = {table.__name__: table for table in (tictactoe, connect_four, boards, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    args = parse_tables(parser, [*tables, "speed"])
    for name in args.tables or [*tables, "speed"]:
        if name == "speed":
            speed()
        else:
            print_header(*COLUMNS)
            tables[name](args.seeds)


if __name__ == "__main__":
    main()
