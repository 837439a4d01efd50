"""Whole games between two players, and their results."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sb3x.envs.turns.game import Game
from sb3x.envs.turns.players import Player, take_turns

OUTCOMES = ("win", "draw", "loss")


class Result(NamedTuple):
    seat: Any
    outcome: str
    earned: float
    margin: float
    moves: int
    """The seat's own."""


def play_match(
    boards: Sequence[Game],
    player: Player,
    opponent: Player,
    seats: Sequence[Any],
    n_games: int,
    seed: int,
    watch: Callable[[Game], None] | None = None,
) -> list[Result]:
    """`player` takes `seats` in turn, and `opponent` all the others.

    Unlike an env's episodes, this counts a game that ends before the player's first move. `watch`
    is shown each position of the first game.
    """
    results = []
    for first in range(0, n_games, len(boards)):
        games = dict(zip(range(first, n_games), boards, strict=False))
        own = {number: seats[number % len(seats)] for number in games}
        moves = dict.fromkeys(games, 0)
        for number, game in games.items():
            game.deal(seed + number)
        running = games
        while running:
            if watch and 0 in running:
                watch(games[0])
            running = {number: game for number, game in running.items() if game.turn}
            to_move = {n for n, game in running.items() if game.turn and game.turn.seat == own[n]}
            take_turns((game, player if n in to_move else opponent) for n, game in running.items())
            moves |= {number: moves[number] + 1 for number in to_move}
        for number, game in games.items():
            seat = own[number]
            figures = game.returns[seat], game.margin(seat), moves[number]
            results.append(Result(seat, game.outcome(seat), *figures))
    return results


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    returns, outcomes = [each.earned for each in results], [each.outcome for each in results]
    return {
        "episodes": len(results),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "mean_length": float(np.mean([each.moves for each in results])),
        **{f"{name}_rate": outcomes.count(name) / len(results) for name in OUTCOMES},
    }


def by_seat(results: Sequence[Result]) -> dict[str, dict[str, Any]]:
    seats = dict.fromkeys(each.seat for each in results)
    return {str(seat): summarise([each for each in results if each.seat == seat]) for seat in seats}
