"""Tiny teams that only a correct learner solves. Each game has PettingZoo's parallel interface."""

import numpy as np
from gymnasium import spaces

import sb3x
from tests.probes import MaskedRooms, Rooms


def box(size):
    return spaces.Box(-1, 1, (size,), np.float32)


class Game:
    """`members` gives each agent's observation size and action space."""

    @property
    def possible_agents(self):
        return list(self.members)

    def observation_space(self, agent):
        return box(self.members[agent][0])

    def action_space(self, agent):
        return self.members[agent][1]

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "rng"):
            self.rng = np.random.default_rng(seed)
        self.agents, self.time = self.possible_agents, 0
        self.begin(seed)
        return self.observe(), self.infos()

    def step(self, actions):
        self.time += 1
        acting = self.agents
        reward, terminated, truncated = self.play(actions)
        dead = set(acting) if terminated else self.deaths()
        self.agents = [] if truncated else [agent for agent in acting if agent not in dead]
        return (
            self.observe(),
            reward if isinstance(reward, dict) else dict.fromkeys(acting, reward),
            {agent: agent in dead for agent in acting},
            dict.fromkeys(acting, truncated),
            self.infos(),
        )

    def begin(self, seed):
        pass

    def deaths(self):
        return set()

    def infos(self):
        return {agent: {} for agent in self.members}


class _RoomsGame(Game):
    """The guide plays `Rooms`. Both are paid for that, and fined if the mate misreads its sign."""

    def __init__(self, actions):
        self.rooms = (Rooms if actions == "box" else MaskedRooms)(actions)
        mate = box(2) if actions == "box" else spaces.Discrete(2)
        self.members = {"guide": (5, self.rooms.action_space), "mate": (1, mate)}
        self.mate_was_right = []

    def begin(self, seed):
        self.seen, _ = self.rooms.reset(seed=seed)
        self.sign = self.rng.choice([-1, 1])

    def observe(self):
        return {"guide": self.seen, "mate": np.array([self.sign], np.float32)}

    def infos(self):
        mask = getattr(self.rooms, "mask", None)
        return {"guide": {} if mask is None else {"action_mask": mask}, "mate": {}}

    def play(self, actions):
        self.seen, reward, terminated, truncated, _ = self.rooms.step(actions["guide"])
        mate = actions["mate"]
        agreement = self.sign * (mate[1] if np.ndim(mate) else 2 * mate - 1)
        self.mate_was_right.append(agreement > 0)
        return reward + 0.2 * (agreement - 1), terminated, truncated


class TeamRooms(sb3x.TeamEnv):
    def __init__(self, actions):
        super().__init__(_RoomsGame(actions))

    steps = property(lambda self: self.parallel_env.rooms.steps)
    violations = property(lambda self: self.parallel_env.rooms.violations)
    history = property(lambda self: self.parallel_env.rooms.history)
    mate_was_right = property(lambda self: self.parallel_env.mate_was_right)


class MatrixGame(Game):
    """From the QTRAN paper (Son et al. 2019)."""

    PAYOFFS = ((8, -12, -12), (-12, 0, 0), (-12, 0, 0))
    members = dict.fromkeys(("agent_0", "agent_1"), (1, spaces.Discrete(3)))

    def observe(self):
        return dict.fromkeys(self.members, np.ones(1, np.float32))

    def play(self, actions):
        return self.PAYOFFS[actions["agent_0"]][actions["agent_1"]], True, False


class TwoStepGame(Game):
    """From the QMIX paper (Rashid et al. 2018): the first agent chooses the matrix."""

    MATRICES = (((7, 7), (7, 7)), ((0, 1), (1, 8)))
    members = dict.fromkeys(("agent_0", "agent_1"), (3, spaces.Discrete(2)))

    def begin(self, seed):
        self.stage = 0

    def observe(self):
        return dict.fromkeys(self.members, np.eye(3, dtype=np.float32)[self.stage])

    def play(self, actions):
        first, second = actions.values()
        if self.time == 1:
            self.stage = 1 + first
            return 0, False, False
        return self.MATRICES[self.stage - 1][first][second], True, False


class TeamRecall(Game):
    """Each agent sees a sign of its own, and is paid for naming it three steps later."""

    members = dict.fromkeys(("agent_0", "agent_1"), (1, spaces.Discrete(2)))

    def begin(self, seed):
        self.signs = {agent: self.rng.integers(2) for agent in self.members}

    def observe(self):
        shown = self.time == 0
        return {a: np.array([shown * (2 * sign - 1)], np.float32) for a, sign in self.signs.items()}

    def play(self, actions):
        is_over = self.time == 3
        return {a: float(is_over and actions[a] == self.signs[a]) for a in actions}, is_over, False


class Skirmish(Game):
    """Unequal agents, masks, deaths, and episodes that end either way at any time. All is noise."""

    def __init__(self, continuous=False):
        kind = box if continuous else spaces.Discrete
        self.members = {"tank": (3, kind(4)), "scout_0": (2, kind(2)), "scout_1": (2, kind(2))}
        self.continuous = continuous

    def observe(self):
        return {
            a: self.rng.uniform(-1, 1, size).astype("f4") for a, (size, _) in self.members.items()
        }

    def infos(self):
        mask = {} if self.continuous else {"action_mask": self.rng.permutation([1, 1, 0, 0])}
        return super().infos() | {"tank": mask}

    def deaths(self):
        return {agent for agent in self.agents[1:] if self.rng.random() < 0.25}

    def play(self, actions):
        return {a: self.rng.normal() for a in actions}, self.rng.random() < 0.15, self.time == 6


class Duel(Game):
    """Two groups whose agents alternate. A hider gets 2 for action 0, and the seeker 1 for 1."""

    members = dict.fromkeys(("hider_0", "seeker_0", "hider_1"), (1, spaces.Discrete(2)))

    def observe(self):
        return dict.fromkeys(self.members, np.ones(1, np.float32))

    def play(self, actions):
        rewards = {agent: 2.0 * (action == 0) for agent, action in actions.items()}
        return rewards | {"seeker_0": float(actions["seeker_0"] == 1)}, True, False


def duel():
    return sb3x.TeamEnv(Duel(), competitive=True)


class Delivery(Game):
    """The picker names the parcel that is due, of those in stock. The driver steers to its door.

    Each sees only which is due, and a hint of the wind. An episode pays 5 at best.
    """

    members = {  # noqa: RUF012
        "picker": (4, spaces.Discrete(4, start=1)),
        "driver": (5, spaces.Box(-2, 2, (1,), np.float32)),
    }
    DOORS = (-1.5, -0.5, 0.5, 1.5)

    def observe(self):
        self.due, self.wind = self.rng.integers(4), self.rng.uniform(-0.5, 0.5)
        self.stock = self.rng.random(4) < 0.7
        self.stock[self.due] = True
        due = np.eye(4, dtype=np.float32)[self.due]
        return {"picker": due, "driver": np.append(due, np.float32(self.wind))}

    def infos(self):
        return {"picker": {"action_mask": self.stock}, "driver": {}}

    def play(self, actions):
        assert self.stock[actions["picker"] - 1]
        assert self.action_space("driver").contains(actions["driver"])
        miss = abs(actions["driver"][0] + self.wind - self.DOORS[self.due])
        return float(actions["picker"] - 1 == self.due) * max(1 - miss, 0.0), self.time == 5, False
