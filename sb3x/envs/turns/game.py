"""A PettingZoo AEC env as a row of turns: whose move it is, and what each seat has earned."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from sb3x.envs.team.parallel_api import innermost, is_turn_based, name_of
from sb3x.errors import EnvFault, InputError, MaskError, notify, unknown
from sb3x.types import Masks
from sb3x.wrappers.mask_layout import mask_layout
from sb3x.wrappers.mask_source import MASK_KEY
from sb3x.wrappers.nesting import as_space, leaves, pick
from sb3x.wrappers.padding import needs_padding

# These only refuse what a `Game` never does, and take a third of a move's time.
_CHECKERS = {
    "pettingzoo.utils.wrappers.assert_out_of_bounds",
    "pettingzoo.utils.wrappers.order_enforcing",
    "pettingzoo.utils.wrappers.terminate_illegal",
}


class Turn(NamedTuple):
    seat: Any
    observation: Any
    mask: Masks | None
    """Flat, and all True if the game gives none. None if its actions hold no choice."""
    info: dict[str, Any]


class Game:
    """Plays out the steps that PettingZoo gives to players who are out."""

    max_moves = 30_000
    """A longer game is cut short, since two policies can repeat their moves for ever."""

    def __init__(self, env: Any) -> None:
        if isinstance(env, type) or not is_turn_based(env):
            hint = " Call it to make one." if callable(env) else ""
            raise InputError(f"A turn-based game is a PettingZoo AEC env, not {env!r}.{hint}")
        self.name, self.seats = name_of(env), list(getattr(env, "possible_agents", ()))
        if not self.seats:
            raise InputError(f"{self.name} has no possible_agents, which are its seats.")
        env.reset()
        while type(env).__module__ in _CHECKERS:
            env = env.env
        self.env, self.metadata = env, getattr(innermost(env), "metadata", {})
        self.action_space = self._common_space("action")
        self._layout = mask_layout(self.action_space)
        self.observation_space = self._with_observed_mask(self._common_space("observation"))
        self.mask_origin: str | None = None
        self.deal(seed=0)

    def deal(self, seed: int, options: dict[str, Any] | None = None) -> None:
        """Begin a game. These and the moves since are all of its state."""
        self.seed, self.options, self.moves = seed, options, list[Any]()
        self.returns = dict.fromkeys(self.seats, 0.0)
        self.rng = np.random.default_rng([seed, 1])
        """For players who draw their moves. The env's own may have the bare seed."""
        self.memories: dict[Any, Any] = {}
        """The state of each seat's recurrent policy."""
        self._exits: dict[Any, tuple[Any, bool]] = {}
        self._seen: dict[Any, Any] = {}
        self.env.reset(seed=seed, options=options)
        self.turn = self._next_turn()
        """None once the game is over."""

    def allows(self, action: Any) -> bool:
        """Whether it is a legal move in this turn."""
        assert self.turn is not None
        space, mask = self.action_space, self.turn.mask
        if mask is None or self._layout is None:
            return True
        if isinstance(space, spaces.Discrete):
            return bool(0 <= (option := action - space.start) < space.n and mask[option])
        parts = (keys for keys, leaf in leaves(space) if mask_layout(leaf))
        choices = [np.ravel(pick(action, "action", keys)) for keys in parts]
        return not self._layout.count_illegal(np.concatenate(choices), mask[None])

    def own_form(self, action: Any) -> Any:
        """A choice as a plain int, which a game may use as an index or a key."""
        if not isinstance(self.action_space, spaces.Discrete):
            return action
        if (number := np.asarray(action).item()) % 1:
            raise ValueError(f"{action!r} is not a whole number")
        return int(number)

    def move(self, action: Any) -> None:
        self.env.step(action)
        self.moves.append(action)
        for seat, reward in self.env.rewards.items():
            if reward:
                self.returns[seat] += float(reward)
        self.turn = self._next_turn()

    def ending(self, seat: Any) -> tuple[Any, bool]:
        """A seat's last observation, and whether it was cut short in place of ending."""
        if seat not in self._exits and seat in self.env.agents:
            self._note_exit(seat)
        return self._exits.get(seat) or (self._seen[seat], False)

    def margin(self, seat: Any) -> float:
        """Its return, less the mean of the others'."""
        others = [each for other, each in self.returns.items() if other != seat]
        return self.returns[seat] - sum(others) / max(len(others), 1)

    def outcome(self, seat: Any) -> str:
        """A `win` for the highest return, a `draw` for sharing it, and else a `loss`."""
        own = self.returns[seat]
        best = max((each for other, each in self.returns.items() if other != seat), default=0.0)
        return "win" if own > best else "draw" if own == best else "loss"

    def find_seat(self, seat: Any) -> Any:
        """By its name, or else by its place in `possible_agents`."""
        by_text = {str(index): each for index, each in enumerate(self.seats)}
        by_text |= {str(each): each for each in self.seats}
        if str(seat) not in by_text:
            raise unknown(f"seat of {self.name}", seat, map(str, self.seats))
        return by_text[str(seat)]

    def replay(self) -> None:
        """Bring a fresh env to where this game stands. Many cannot be pickled in mid-game."""
        before = dict(vars(self))
        self.deal(self.seed, self.options)
        for action in before["moves"]:
            if self.turn is None or not self.allows(action):
                break
            self.move(action)
        found = self.moves, self.returns, self.turn and self.turn[:3]
        wanted = before["moves"], before["returns"], before["turn"] and before["turn"][:3]
        if not data_equivalence(found, wanted):
            raise InputError(f"the same seed and moves gave another game of {self.name}")
        self.rng, self.memories = before["rng"], before["memories"]

    def _next_turn(self) -> Turn | None:
        env = self.env
        if len(self.moves) >= self.max_moves:
            notify(f"A game of {self.name} was cut short after {self.max_moves:,} moves.")
            return None
        while not all(map(self._is_out, env.agents)):
            if not self._is_out(seat := env.agent_selection):
                self._seen[seat] = observation = env.observe(seat)
                info = env.infos.get(seat) or {}
                return Turn(seat, observation, self._mask(observation, info), info)
            self._note_exit(seat)
            env.step(None)
            if seat in env.agents and env.agent_selection == seat:
                raise EnvFault(
                    f"In {self.name}, {seat} is out, but its turn does not pass. Begin step() by "
                    "calling self._was_dead_step(action) for such a player."
                )
        return None

    def _is_out(self, seat: Any) -> bool:
        return bool(self.env.terminations[seat] or self.env.truncations[seat])

    def _note_exit(self, seat: Any) -> None:
        self._exits[seat] = self.env.observe(seat), not self.env.terminations[seat]

    def _mask(self, observation: Any, info: dict[str, Any]) -> Masks | None:
        is_observed = isinstance(observation, dict) and MASK_KEY in observation
        mask = (observation if is_observed else info).get(MASK_KEY)
        if self._layout is None:
            return None
        if mask is not None:
            self.mask_origin = "the observation" if is_observed else "info"
            is_one_choice = len(self._layout.sizes) == 1
            if is_one_choice and getattr(mask, "shape", None) == (self._layout.width,):
                legal = mask == 1  # The usual form, at a fifth of the cost of the whole check.
                if 0 < np.count_nonzero(legal) == np.count_nonzero(mask):
                    return legal
            return self._layout.stack([mask], 1, self.name)[0]
        if self.mask_origin:
            raise MaskError(f"{self.name} gives an {MASK_KEY} in some turns only.")
        return np.ones(self._layout.width, bool)

    def _common_space(self, kind: str) -> Any:
        first, *others = (
            as_space(getattr(self.env, f"{kind}_space")(seat), kind) for seat in self.seats
        )
        for seat, space in zip(self.seats[1:], others, strict=True):
            if space != first:
                raise InputError(
                    f"One policy plays every seat of {self.name}, so their {kind}s must be alike. "
                    f"{self.seats[0]} has {first}, and {seat} has {space}. Pad them to one space. "
                    "If its agents act at once, give its parallel_env, which trains as a team."
                )
        if any(needs_padding(leaf) for _, leaf in leaves(first)):
            raise InputError(f"The {kind}s of {self.name} need a fixed size, unlike {first}.")
        return first

    def _with_observed_mask(self, space: Any) -> Any:
        """PettingZoo's tutorial declares the space of the `observation` part alone."""
        first = self.env.observe(self.env.agent_selection)
        if isinstance(space, spaces.Dict) or not (isinstance(first, dict) and MASK_KEY in first):
            return space
        mask = spaces.Box(0, 1, np.shape(first[MASK_KEY]), np.int8)
        return spaces.Dict({"observation": space, MASK_KEY: mask})
