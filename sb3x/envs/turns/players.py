"""Who makes a game's moves: chance, a user's function, or a model."""

import inspect
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from sb3x.envs.task import Rule
from sb3x.envs.turns.game import Game, Turn
from sb3x.errors import InputError, MaskError
from sb3x.objects import plain_name
from sb3x.user_code import REFERENCE, blamed_on, describe_error, find_callable
from sb3x.wrappers.action_layout import BoxLayout

SELF, RANDOM = "self", "random"


class Player(ABC):
    name: str

    @abstractmethod
    def choose(self, games: Sequence[Game]) -> Sequence[Any]:
        """A move for each game's turn, in the game's own form."""


class RandomPlayer(Player):
    """Uniform over the legal moves."""

    name = RANDOM

    def choose(self, games: Sequence[Game]) -> Sequence[Any]:
        return [self._draw(game, _turn(game).mask) for game in games]

    def _draw(self, game: Game, mask: Any) -> Any:
        if isinstance(space := game.action_space, spaces.Discrete):
            legal = mask.nonzero()[0]
            return space.start + legal[game.rng.integers(len(legal))]
        layout = BoxLayout(space)
        return layout.decode(game.rng.uniform(-1, 1, layout.flat_space.shape), mask)


class RulePlayer(Player):
    def __init__(self, rule: Rule, name: str) -> None:
        self._rule, self.name = rule, name

    def choose(self, games: Sequence[Game]) -> Sequence[Any]:
        try:
            return [self._rule(turn.observation, turn.mask) for turn in map(_turn, games)]
        except Exception as error:
            raise InputError(
                f"The opponent {self.name}, called with an observation and its mask, raised "
                f"{describe_error(error)}"
            ) from error


class ModelPlayer(Player):
    """One batch through `predict`, which takes the game's own observations and gives its moves."""

    def __init__(self, model: Any, name: str, deterministic: bool = False) -> None:
        self._given, self.name, self.deterministic = model, name, deterministic

    @cached_property
    def model(self) -> Any:
        """A run is loaded only now, so that the envs of a VecEnv can share one."""
        is_run = isinstance(self._given, str | os.PathLike)
        return import_module("sb3x").load(self._given) if is_run else self._given  # It needs torch.

    @cached_property
    def _takes_masks(self) -> bool:
        return takes_masks(self.model)

    def choose(self, games: Sequence[Game]) -> Sequence[Any]:
        turns, space = list(map(_turn, games)), games[0].observation_space
        batch: Any = create_empty_array(space, len(games))
        batch = concatenate(space, [turn.observation for turn in turns], batch)
        options: dict[str, Any] = {"deterministic": self.deterministic}
        if turns[0].mask is not None and self._takes_masks:
            options["action_masks"] = np.array([turn.mask for turn in turns])
        memories = [game.memories.get(turn.seat) for game, turn in zip(games, turns, strict=True)]
        try:
            actions, state = self.model.predict(batch, *_as_batch(memories), **options)
        except (AssertionError, IndexError, KeyError, ValueError) as error:
            raise InputError(f"{self.name} cannot play {games[0].name}: {error}") from error
        for row, game in enumerate(games if state is not None else ()):
            game.memories[turns[row].seat] = [part[:, row] for part in state]
        return actions


def as_player(opponent: Any) -> Player:
    """From `random`, a function or `file.py:name`, a model, or a run's folder."""
    if isinstance(opponent, Player):
        return opponent
    if isinstance(opponent, str) and opponent.lower() == RANDOM:
        return RandomPlayer()
    if isinstance(opponent, str | os.PathLike) and (run := Path(opponent).expanduser()).is_dir():
        return ModelPlayer(run, run.resolve().name)
    name = getattr(opponent, "__name__", type(opponent).__name__)
    if isinstance(opponent, str) and REFERENCE.fullmatch(opponent):
        name = plain_name(opponent).rpartition(":")[2]
        with blamed_on(f"the opponent {opponent}"):
            opponent = find_callable(opponent)
    if hasattr(opponent, "predict"):
        return ModelPlayer(opponent, name)
    if callable(opponent):
        return RulePlayer(opponent, name)
    shown = os.fspath(opponent) if isinstance(opponent, os.PathLike) else opponent
    raise InputError(
        f"The opponent {shown!r} is not {SELF}, {RANDOM}, a function such as file.py:name, a "
        "model, or a run's folder."
    )


def takes_masks(model: Any) -> bool:
    return "action_masks" in inspect.signature(model.predict).parameters


def take_turns(turns: Iterable[tuple[Game, Player]]) -> None:
    """One move in each game. A player is asked once, for all of its games."""
    by_player = defaultdict(list)
    for game, player in turns:
        by_player[player].append(game)
    for player, games in by_player.items():
        for game, action in zip(games, player.choose(games), strict=True):
            game.move(_checked(action, game, player))


def _checked(action: Any, game: Game, player: Player) -> Any:
    try:
        if game.allows(own := game.own_form(action)):
            return own
    except (TypeError, ValueError):
        raise InputError(
            f"{player.name} gave {action!r}, which is not in {game.action_space}."
        ) from None
    raise MaskError(f"{player.name} chose {action}, which is not a legal move in {game.name}.")


def _turn(game: Game) -> Turn:
    assert game.turn is not None
    return game.turn


def _as_batch(memories: list[Any]) -> tuple[Any, np.ndarray]:
    """`state` and `episode_start`. A seat that has not moved yet borrows a state, to be reset."""
    starts = np.array([memory is None for memory in memories])
    if starts.all():
        return None, starts
    filled = (memories[starts.argmin()] if memory is None else memory for memory in memories)
    return tuple(np.stack(parts, axis=1) for parts in zip(*filled, strict=True)), starts
