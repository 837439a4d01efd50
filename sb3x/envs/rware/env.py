"""rware's usual tasks as a batch: its own `Warehouse` in each lane, observed in one go."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from sb3x.envs.rware import moves
from sb3x.envs.rware.drawing import draw_frame
from sb3x.envs.rware.house import METADATA, ending, make_house
from sb3x.envs.team.batched import BatchedTeamEnv, TeamSimulator
from sb3x.envs.team.env import TeamEnv
from sb3x.envs.team.spaces import Roster, TeamObservation, numbered
from sb3x.wrappers.arguments import set_render_mode

_DIRECTIONS = np.eye(4, dtype=np.float32)
# What a sensor reads of an agent: that it is there, and its direction. Nobody reads as facing up.
_AGENT_READINGS = np.vstack([[0, 1, 0, 0, 0], np.c_[np.ones(4), _DIRECTIONS]]).astype(np.float32)
_N_OWN_FEATURES, _N_CELL_FEATURES = 8, 7


class Warehouses(TeamSimulator):
    forbids_actions = False

    def __init__(self, house: Any, batch_shape: tuple[int, ...]) -> None:
        super().__init__(batch_shape, house.action_space.spaces)
        self.houses = [copy.deepcopy(house) for _ in range(self.n_lanes)]
        self.obs_size = house.observation_space[0].shape[0]
        self.state_size = self.n_agents * self.obs_size
        (height, width), reach = house.grid_size, house.sensor_range
        # Empty cells surround each grid, so that a sensor can look over the edge.
        self._grids = np.zeros((self.n_lanes, 2, height + 2 * reach, width + 2 * reach), int)
        self._inside = np.s_[..., reach : reach + height, reach : reach + width]
        self._window = np.indices((2 * reach + 1,) * 2).reshape(2, -1)
        self._lanes = np.arange(self.n_lanes)[:, None, None]
        self._scale = (width - 1, height - 1) if house.normalised_coordinates else (1, 1)

    def _restart(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        for lane, rng in zip(lanes, rngs, strict=True):
            house = self.houses[lane]
            house.np_random = rng
            house.reset()
            for agent in house.agents:
                agent.x, agent.y = int(agent.x), int(agent.y)  # Far quicker than numpy's scalars.

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rewards = np.array(list(map(moves.step, self.houses, actions.tolist())))
        terminated, truncated = np.array(list(map(ending, self.houses))).T
        return rewards, terminated, truncated

    def _observe_all(self) -> TeamObservation:
        houses, shape = self.houses, (self.n_lanes, self.n_agents)
        facts = [
            (agent.x, agent.y, agent.dir.value, agent.carrying_shelf is not None)
            for house in houses
            for agent in house.agents
        ]
        agents = np.array(facts).reshape(*shape, -1)
        x, y, direction, is_loaded = agents.transpose(2, 0, 1)
        obs = np.empty((*shape, self.obs_size), np.float32)
        obs[..., :2] = agents[..., :2] / self._scale
        obs[..., 2] = is_loaded
        obs[..., 3:7] = _DIRECTIONS[direction]
        obs[..., 7] = houses[0].highways[y, x]
        obs[..., _N_OWN_FEATURES:] = self._sense(x, y, direction).reshape(*shape, -1)
        return {
            "obs": obs,
            "state": obs.reshape(self.n_lanes, -1).copy(),
            "action_mask": np.ones((self.n_lanes, *self.actions.slots.shape), np.int8),
            "alive": np.ones(shape, np.int8),
        }

    def _sense(self, x: np.ndarray, y: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """`[lanes, agents, cells, features]`, for the cells around each agent."""
        self._grids[self._inside] = [house.grid for house in self.houses]
        rows, columns = y[..., None] + self._window[0], x[..., None] + self._window[1]
        agents = self._grids[self._lanes, moves.AGENTS, rows, columns]
        shelves = self._grids[self._lanes, moves.SHELVES, rows, columns]
        wanted = np.array([[shelf.id for shelf in house.request_queue] for house in self.houses])
        cells = np.empty((*agents.shape, _N_CELL_FEATURES), np.float32)
        readings = (direction[self._lanes, agents - 1] + 1) * (agents > 0)
        cells[..., :5] = _AGENT_READINGS.take(readings, axis=0)
        cells[..., 5] = shelves > 0
        cells[..., 6] = (shelves == wanted.T[..., None, None]).any(axis=0)
        return cells


class WarehouseEnv(BatchedTeamEnv[Warehouses]):
    """`settings` are those of rware's `Warehouse`, with flat observations and no messages."""

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        set_render_mode(self, render_mode)
        self._house = make_house(settings)
        super().__init__(Roster.of(numbered("agent", self._house.n_agents)))

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Warehouses:
        return Warehouses(self._house, batch_shape)

    def render(self) -> Any:
        house = self.simulator.houses[self.lane or 0]
        return None if self.render_mode is None else draw_frame(house)


def any_warehouse(**settings: Any) -> TeamEnv:
    """For the settings that `WarehouseEnv` leaves out."""
    return TeamEnv(make_house(settings))
