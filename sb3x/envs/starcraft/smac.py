"""SMAC (Samvelyan et al. 2019), which runs StarCraft II itself."""

import inspect
from typing import Any

from gymnasium.utils import EzPickle

from sb3x.envs.starcraft.adapter import StarCraftEnv
from sb3x.errors import InputError, unknown
from sb3x.extras import install_advice


class SMACEnv(StarCraftEnv):
    """`options` are those of SMAC's `StarCraft2Env`, such as `difficulty`."""

    def __init__(
        self,
        map_name: str = "3m",
        *,
        episode_limit: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        with install_advice("smac", "SMAC"):
            from smac.env import StarCraft2Env
            from smac.env.starcraft2.maps.smac_maps import get_smac_map_registry
        # SMAC's own registry, to which users add their maps.
        if not isinstance(map_name, str) or map_name not in get_smac_map_registry():
            raise unknown("SMAC map", map_name, get_smac_map_registry())
        known = inspect.signature(StarCraft2Env).parameters
        if strays := sorted(options.keys() - known):
            raise unknown("SMAC option", strays[0], known)
        if "seed" in options:
            raise InputError("Give SMAC's seed to reset() or to the run, and not as an option.")
        if "difficulty" in options:
            options["difficulty"] = str(options["difficulty"])  # YAML reads SMAC's "7" as a number.
        # All that `continuing_episode` does is to mark timeouts.
        game = StarCraft2Env(map_name=map_name, **{"continuing_episode": True, **options})
        super().__init__(game, episode_limit, render_mode)
        EzPickle.__init__(
            self, map_name, episode_limit=episode_limit, render_mode=render_mode, **options
        )
