"""The course of one game: it shows each of the person's turns, and asks for the move."""

import os
import secrets
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from gymnasium import spaces

from sb3x.envs.turns.game import Game
from sb3x.envs.turns.players import ModelPlayer, take_turns
from sb3x.errors import InputError
from sb3x.play.board import drawing
from sb3x.run.env_source import EnvSource
from sb3x.run.folder import ModelChoice
from sb3x.run.stored import open_model
from sb3x.vec.turns import seats_of

_VERDICTS = {"win": "You won.", "draw": "It is a draw.", "loss": "You lost."}
_QUIT = ("q", "quit", "exit")


def play_run(
    run: str | os.PathLike[str],
    model: ModelChoice,
    seat: Any,
    seed: int | None,
    env_kwargs: Mapping[str, Any],
) -> str | None:
    config, agent, _ = open_model(run, model)
    seed = config.with_values(seed=secrets.randbelow(2**31) if seed is None else seed).seed
    with closing(EnvSource(config.env).make({**config.env_kwargs, **env_kwargs}, 1, seed)) as venv:
        if not (seats := seats_of(venv)):
            raise InputError(f"{config.env} is not a turn-based game. Try sb3x evaluate --video.")
        agent.require_fit(venv, config.env)
        game = seats[0].game
        if not isinstance(game.action_space, spaces.Discrete):
            raise InputError(f"A typed move is one number, unlike {game.action_space}.")
        game.deal(seed)
        own = game.seats[0] if seat is None else game.find_seat(seat)
        return _play(game, own, ModelPlayer(agent, "The agent", deterministic=True))


def _play(game: Game, own: Any, agent: ModelPlayer) -> str | None:
    print(f"{game.name}: you are {own}. Type q to leave.")
    while turn := game.turn:
        if turn.seat != own:
            take_turns([(game, agent)])
            print(f"{turn.seat} plays {_moves(game)[game.moves[-1]]}.")
            continue
        print(f"\n{drawing(game, turn.observation)}")
        if (move := _ask(game)) is None:
            return None
        game.move(move)
    print(f"\n{drawing(game, game.ending(own)[0])}")
    returns = ", ".join(f"{seat} {earned:g}" for seat, earned in game.returns.items())
    print(f"{_VERDICTS[game.outcome(own)]} Returns: {returns}.")
    return game.outcome(own)


def _ask(game: Game) -> int | None:
    """None if the person leaves."""
    legal = {move: label for move, label in _moves(game).items() if game.allows(move)}
    by_text = {label.partition(" ")[2][1:-1].casefold(): move for move, label in legal.items()}
    by_text |= {str(move): move for move in legal}
    while True:
        print(f"Legal moves: {', '.join(legal.values())}")
        try:
            typed = input("Your move: ").strip()
        except EOFError:
            print()
            return None
        if typed and typed.casefold() in by_text:
            return by_text[typed.casefold()]
        if typed.casefold() in _QUIT:
            return None
        print(f"{typed!r} is not a legal move.")


def _moves(game: Game) -> dict[int, str]:
    """Each by its number, and by its name if the game's `metadata` has `action_names`."""
    start, names = int(game.action_space.start), game.metadata.get("action_names")
    numbers = range(start, start + int(game.action_space.n))
    return {move: f"{move} ({names[move - start]})" if names else str(move) for move in numbers}
