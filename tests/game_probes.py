"""Tiny turn-based games, each with some of what makes such games hard to wrap."""

import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv


class Probe(AECEnv):
    metadata = {"name": "probe"}  # noqa: RUF012

    def __init__(self, players, observations, actions):
        self.possible_agents = [f"p{index}" for index in range(players)]
        self.observations, self.actions = observations, actions

    def observation_space(self, agent):
        return self.observations

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards, self._cumulative_rewards = ({a: 0 for a in self.agents} for _ in range(2))  # noqa: C420
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}
        self.begin(np.random.default_rng(seed))

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._clear_rewards()
        self._cumulative_rewards[agent] = 0
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self.move(agent, action)
        self._accumulate_rewards()

    def end(self, **rewards):
        self.rewards |= rewards
        self.terminations = dict.fromkeys(self.agents, True)


class Nim(Probe, EzPickle):
    """Take one to three from a pile, and win by taking the last. Masks are in `info`.

    Like many of PettingZoo's games, it forgets its position when pickled.
    """

    def __init__(self, start=1):
        Probe.__init__(self, 2, spaces.Discrete(11), spaces.Discrete(3, start=start))
        EzPickle.__init__(self, start)

    def begin(self, rng):
        self.leave(rng.integers(5, 11))

    def leave(self, pile):
        self.pile = int(pile)
        self.infos = {a: {"action_mask": np.arange(1, 4) <= pile} for a in self.agents}

    def observe(self, agent):
        return self.pile

    def move(self, agent, action):
        taken = action - self.actions.start + 1
        assert type(action) is int
        assert 1 <= taken <= min(3, self.pile)
        self.leave(self.pile - taken)
        if not self.pile:
            self.end(**{agent: 1, self.agent_selection: -1})


def nim_master(pile, mask):
    return max(pile % 4, 1)


class Kuhn(Probe):
    """Kuhn poker. Each seat sees its own card and the bets: 0 passes, and 1 bets."""

    def __init__(self):
        super().__init__(2, spaces.Box(0, 1, (9,), np.float32), spaces.Discrete(2))

    def begin(self, rng):
        self.cards, self.bets = dict(zip(self.agents, rng.permutation(3), strict=False)), []

    def observe(self, agent):
        places = [self.cards[agent], *(3 + 2 * turn + bet for turn, bet in enumerate(self.bets))]
        return np.isin(np.arange(9), places).astype(np.float32)

    def move(self, agent, action):
        self.bets.append(action)
        if self.bets[-2:] == [1, 0]:
            self.end(**{agent: -1, self.agent_selection: 1})
        elif self.bets[-2:] in ([0, 0], [1, 1]):
            low, high = sorted(self.cards, key=self.cards.get)
            self.end(**{low: -1 - action, high: 1 + action})


class Scripted(Probe):
    """Each row of the script is who moves, what that pays to whom, and who is then out."""

    def __init__(self, script, players=3, is_cut=False):
        super().__init__(players, spaces.Discrete(len(script) + 1), spaces.Discrete(2))
        self.script, self.is_cut = script, is_cut

    def begin(self, rng):
        self.row, self.agent_selection = 0, self.script[0][0]

    def observe(self, agent):
        assert agent in self.agents
        return self.row

    def move(self, agent, action):
        mover, rewards, out = self.script[self.row]
        assert agent == mover
        self.row += 1
        self.rewards |= rewards
        self.terminations |= dict.fromkeys(out, True)
        if self.row < len(self.script):
            self.agent_selection = self.script[self.row][0]
            self._deads_step_first()
        else:
            flags = self.truncations if self.is_cut else self.terminations
            flags.update(dict.fromkeys(self.agents, True))


class Bidding(Probe):
    """Each seat picks a lane, of which one is shut, and a bid. The higher bid wins."""

    def __init__(self):
        actions = spaces.Dict(lane=spaces.Discrete(3), bid=spaces.Box(0, 1, (1,)))
        observations = spaces.Dict(
            observation=spaces.Discrete(3), action_mask=spaces.MultiBinary(3)
        )
        super().__init__(2, observations, actions)

    def begin(self, rng):
        self.shut, self.bids = int(rng.integers(3)), {}

    def observe(self, agent):
        mask = (np.arange(3) != self.shut).astype(np.int8)
        return {"observation": self.shut, "action_mask": mask}

    def move(self, agent, action):
        assert action["lane"] != self.shut
        self.bids[agent] = action["bid"].item()
        if len(self.bids) == 2:
            low, high = sorted(self.bids, key=self.bids.get)
            self.end(**{low: -1, high: 1})
