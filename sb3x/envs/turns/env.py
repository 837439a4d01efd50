"""One seat of a turn-based game, as a gymnasium env."""

import copy
from collections.abc import Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from sb3x.envs.team.env import as_team
from sb3x.envs.team.parallel_api import innermost, is_turn_based
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.players import SELF, Player, RandomPlayer, as_player, take_turns
from sb3x.errors import EnvFault, InputError
from sb3x.types import Masks
from sb3x.wrappers.mask_layout import mask_layout

_MOST_DEALS = 1000
_RANDOM = RandomPlayer()


class Selves(Protocol):
    """A learner and its past selves, each known by a number."""

    random_opening: int

    def draw(self) -> int:
        """The opponent for a new game."""

    def player(self, member: int, game: Game) -> Player:
        """Who makes that opponent's next move."""

    def record(self, member: int, margin: float) -> None:
        """Take the learner's result against it."""


class SelfPlayEnv(gym.Env):
    """One seat of a PettingZoo AEC env. A step is a move, and all the others' up to its next turn.

    Observations and actions are the game's own, and `action_masks()` gives the legal moves. A
    step's reward is all that the seat has earned since its last. An illegal move ends the episode.
    `info` has the `seat`, and at the end the `outcome`: `win`, `draw` or `loss`.

    :param aec_env: the game, all of whose seats have the same spaces.
    :param opponent: who plays the other seats: `"random"`, a function of the observation and its
        mask, a model, a run's folder, or a list from which each game draws one. `"self"` is the
        sb3x algorithm that trains here and its past selves, and plays at random where there is
        none. The attribute of this name may be set between games.
    :param seat: the name or the number of the seat to take. By default each game draws one.
    :param illegal_reward: what an illegal move earns.
    """

    def __init__(
        self, aec_env: Any, opponent: Any = SELF, seat: Any = None, illegal_reward: float = -1.0
    ) -> None:
        self.game = game = Game(aec_env)
        self.observation_space = copy.deepcopy(game.observation_space)
        self.action_space = copy.deepcopy(game.action_space)
        own = game.metadata
        self.metadata = {"render_modes": own.get("render_modes", []), "is_turn_based": True}
        self.metadata |= {"render_fps": own.get("render_fps", 2)}
        self.render_mode = getattr(innermost(game.env), "render_mode", None)
        self.seats = game.seats if seat is None else [game.find_seat(seat)]
        """Those that it takes."""
        self.seat, self.illegal_reward = self.seats[0], illegal_reward
        self.opponent = opponent
        self.league: Selves | None = None
        self.member: int | None = None
        """The league's number for this game's opponent."""
        self._paid, self._has_moved, self._has_fouled = 0.0, False, False
        self._is_ahead = False

    @property
    def opponent(self) -> Any:
        return self._opponents["given"]

    @opponent.setter
    def opponent(self, opponent: Any) -> None:
        several = opponent if isinstance(opponent, list | tuple) else [opponent]
        if not several:
            raise InputError("The list of opponents is empty.")
        players = [None if _is_self(each) else as_player(each) for each in several]
        self._opponents, self._drawn = {"given": opponent, "players": players}, 0

    @property
    def players(self) -> list[Player | None]:
        """The opponents. None stands for the learner itself."""
        return self._opponents["players"]

    def share_opponents(self, other: "SelfPlayEnv") -> None:
        """If both were given the same, so that those move in one batch."""
        if self.opponent is other.opponent or self.opponent == other.opponent:
            self._opponents = other._opponents

    def fixtures(self) -> list[Any]:
        """What a checkpoint leaves out. `game.replay()` brings a fresh AEC env up to date."""
        return [self.game.env, self._opponents, *filter(None, [self.league])]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self._is_ahead:
            self.begin(seed, options)
            let_opponents_move([self])
        self._is_ahead, turn = False, self.game.turn
        assert turn is not None
        return turn.observation, {**turn.info, "seat": self.seat}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._is_ahead:
            self.play(action)
            let_opponents_move([self])
        self._is_ahead, game, seat = False, self.game, self.seat
        reward, self._paid = game.returns[seat] - self._paid, game.returns[seat]
        if game.turn is None:
            observation, is_cut = game.ending(seat)
            info = {"seat": seat, "outcome": game.outcome(seat)}
            return observation, reward, not is_cut, is_cut, info
        if self._has_fouled:
            info = {"seat": seat, "outcome": "loss", "illegal_move": True}
            return copy.deepcopy(game.turn.observation), self.illegal_reward, True, False, info
        return game.turn.observation, reward, False, False, {**game.turn.info, "seat": seat}

    def action_masks(self) -> Masks | None:
        """True for each legal move. All are, once the game is over."""
        if self.game.turn is not None:
            return self.game.turn.mask
        layout = mask_layout(self.action_space)
        return None if layout is None else np.ones(layout.width, bool)

    def render(self) -> Any:
        innermost(self.game.env).render_mode = self.render_mode
        return self.game.env.render()

    def close(self) -> None:
        self.game.env.close()

    def begin(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """The first half of `reset`. A VecEnv calls it early, and moves all opponents at once."""
        super().reset(seed=seed)
        self.seat = self.seats[self.np_random.integers(len(self.seats))]
        self._is_ahead, self._deals, self._options = True, 0, options
        self._deal(seed)

    def play(self, action: Any) -> None:
        """The first half of `step`, in the same way."""
        if self.game.turn is None or self._has_fouled:
            raise gym.error.ResetNeeded("The game is over. Call reset() before step().")
        self._is_ahead = self._has_moved = True
        self._has_fouled = not self.game.allows(action := self.game.own_form(action))
        if not self._has_fouled:
            self.game.move(action)

    def next_opponent(self) -> Player | None:
        """Who moves now, or None if the seat's own turn has come, or the end."""
        while self.game.turn is None:
            if self.league and self.member is not None:
                self.league.record(self.member, self.game.margin(self.seat))
            self.member = None
            if self._has_moved:
                return None
            self._deal(None)  # A game that ended before the seat's first turn is no episode.
        if self.game.turn.seat == self.seat:
            return None
        if self.league and self.member is not None:
            return self.league.player(self.member, self.game)
        return self.players[self._drawn] or _RANDOM

    def _deal(self, seed: int | None) -> None:
        self._deals += 1
        if self._deals > _MOST_DEALS:
            raise EnvFault(f"In {_MOST_DEALS} games of {self.game.name}, {self.seat} had no turn.")
        self._drawn = int(self.np_random.integers(len(self.players)))
        plays_itself = self.players[self._drawn] is None
        self.member = self.league.draw() if self.league and plays_itself else None
        self._paid, self._has_moved, self._has_fouled = 0.0, False, False
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        self.game.deal(seed, self._options)
        if self.league and plays_itself and self.league.random_opening:
            self._open_at_random(int(self.np_random.integers(self.league.random_opening + 1)))

    def _open_at_random(self, n_moves: int) -> None:
        game = self.game
        while game.turn and len(game.moves) < n_moves:
            take_turns([(game, _RANDOM)])
        self._paid = game.returns[self.seat]
        self.member = self.member if game.turn else None  # Nobody has played it.


def let_opponents_move(envs: Sequence[SelfPlayEnv]) -> None:
    """Until it is each env's own turn, or its game is over."""
    while waiting := [(env, player) for env in envs if (player := env.next_opponent())]:
        take_turns((env.game, player) for env, player in waiting)
        envs = [env for env, _ in waiting]


def as_gymnasium(env: Any) -> Any:
    """A game as one of its seats, and agents who act at once as a team. Else the env itself."""
    return SelfPlayEnv(env) if is_turn_based(env) else as_team(env)


def _is_self(opponent: Any) -> bool:
    return opponent is None or (isinstance(opponent, str) and opponent.lower() == SELF)
