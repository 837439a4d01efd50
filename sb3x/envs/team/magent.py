"""MAgent2's games as teams."""

from importlib import import_module
from typing import Any

import numpy as np

from sb3x.envs.team.base import Info
from sb3x.envs.team.env import ByAgent, TeamEnv
from sb3x.envs.team.spaces import TeamObservation
from sb3x.errors import InputError
from sb3x.extras import install_advice


class MAgentEnv(TeamEnv):
    """`game` is a module of `magent2.environments`, and `settings` go to its `parallel_env`."""

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(self, game: str, **settings: Any) -> None:
        with install_advice("magent2", game):
            module = import_module(f"magent2.environments.{game}")
        try:
            env = module.parallel_env(**settings)
        except (AssertionError, TypeError) as error:
            raise InputError(f"MAgent2's {game} does not take {settings}: {error}") from error
        super().__init__(env)

    def _restart(self, seed: int | None, options: Info | None) -> tuple[TeamObservation, Info]:
        observation, info = super()._restart(seed, options)
        # MAgent2's state keeps the walls of the first map, though some games draw new ones.
        game = self.parallel_env
        game.base_state[..., 0] = 0
        game.base_state[(*game.env._get_walls_info().T, 0)] = 1
        return {**observation, "state": self._read_state(is_needed=True)}, info

    def _write_rows(
        self, present: list[Any], seen: ByAgent, infos: ByAgent, obs: np.ndarray, masks: np.ndarray
    ) -> None:
        """Each of its many agents sees one array of floats, and has no mask."""
        for agent in present:
            view = seen[agent].ravel()
            obs[self._rows[agent], : len(view)] = view
