"""SMAC's maps on SMAClite (Michalski et al. 2023), a copy of the game's battles in Python."""

import io
from contextlib import redirect_stdout
from typing import Any

from gymnasium.utils import EzPickle

from sb3x.envs.starcraft.adapter import StarCraftEnv
from sb3x.envs.starcraft.maps import Map, playable_map
from sb3x.extras import install_advice

# Where SMAClite's own maps of open ground put the two armies.
_ALLY_START, _ENEMY_START = (9, 16), (23, 16)
_TERRAINS = {"strip": "SIMPLE", "field": "ALL_GREEN"}


class SMACliteEnv(StarCraftEnv):
    """SMAClite has no time limit, so `episode_limit` defaults to that of SMAC's map.

    :param use_cpp_rvo2: avoid collisions with SMAClite's optional C++ library.
    """

    def __init__(
        self,
        map_name: str = "3m",
        *,
        episode_limit: int | None = None,
        use_cpp_rvo2: bool = False,
        render_mode: str | None = None,
    ) -> None:
        battle = playable_map("SMAClite", map_name)
        # It prints, and standard output may be meant for JSON alone.
        with install_advice("smaclite", "SMAClite"), redirect_stdout(io.StringIO()):
            from smaclite.env import SMACliteEnv as Game
            from smaclite.env.maps.map import MapPreset

            presets = {preset.value.name: preset.value for preset in MapPreset}
            map_info = presets.get(map_name) or _map_info(map_name, battle)
            # Without a seed it draws one from numpy's global generator. Each reset gives another.
            game = Game(map_info=map_info, seed=0, use_cpp_rvo2=use_cpp_rvo2)
        limit = battle.episode_limit if episode_limit is None else episode_limit
        super().__init__(game, limit, render_mode)
        EzPickle.__init__(
            self, map_name, episode_limit=limit, use_cpp_rvo2=use_cpp_rvo2, render_mode=render_mode
        )


def _map_info(name: str, battle: Map) -> Any:
    """A map that SMAClite lacks, from its own units and terrain."""
    from smaclite.env.maps.map import Group, MapInfo
    from smaclite.env.terrain.terrain import TERRAIN_PRESETS
    from smaclite.env.units.unit_type import STANDARD_UNIT_TYPES
    from smaclite.env.util.faction import Faction

    allies, enemies = (
        [(STANDARD_UNIT_TYPES[unit.upper()], count) for unit, count in army.items()]
        for army in (battle.allies, battle.enemies)
    )
    # As in SMAC, units show their type only where an army has several.
    type_ids = {unit: number for number, (unit, _) in enumerate(allies)} if len(allies) > 1 else {}
    return MapInfo(
        name=name,
        num_allied_units=sum(battle.allies.values()),
        num_enemy_units=sum(battle.enemies.values()),
        groups=[
            Group(*_ALLY_START, Faction.ALLY, allies),
            Group(*_ENEMY_START, Faction.ENEMY, enemies),
        ],
        attack_point=_ALLY_START,
        terrain=TERRAIN_PRESETS[_TERRAINS[battle.ground]].value,
        ally_has_shields=all(unit.stats.shield for unit, _ in allies),
        enemy_has_shields=all(unit.stats.shield for unit, _ in enemies),
        num_unit_types=len(type_ids),
        unit_type_ids=type_ids,
    )
