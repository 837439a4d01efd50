"""SMAC's maps, and which simulator can play each. It imports none of the simulators."""

from dataclasses import dataclass
from typing import Literal

from sb3x.errors import InputError, unknown

Army = dict[str, int]


@dataclass(frozen=True)
class Map:
    allies: Army
    enemies: Army
    episode_limit: int
    ground: Literal["strip", "field", "walls"] = "strip"
    """What the fight calls for: a strip to meet on, a field to run in, or the map's own walls."""


# From Samvelyan et al. (2019), "The StarCraft Multi-Agent Challenge", and SMAC's map registry.
MAPS = {
    "3m": Map({"marine": 3}, {"marine": 3}, 60),
    "8m": Map({"marine": 8}, {"marine": 8}, 120),
    "25m": Map({"marine": 25}, {"marine": 25}, 150),
    "5m_vs_6m": Map({"marine": 5}, {"marine": 6}, 70),
    "8m_vs_9m": Map({"marine": 8}, {"marine": 9}, 120),
    "10m_vs_11m": Map({"marine": 10}, {"marine": 11}, 150),
    "27m_vs_30m": Map({"marine": 27}, {"marine": 30}, 180),
    "2s3z": Map({"stalker": 2, "zealot": 3}, {"stalker": 2, "zealot": 3}, 120),
    "3s5z": Map({"stalker": 3, "zealot": 5}, {"stalker": 3, "zealot": 5}, 150),
    "3s5z_vs_3s6z": Map({"stalker": 3, "zealot": 5}, {"stalker": 3, "zealot": 6}, 170),
    "1c3s5z": Map(
        {"colossus": 1, "stalker": 3, "zealot": 5}, {"colossus": 1, "stalker": 3, "zealot": 5}, 180
    ),
    "MMM": Map(
        {"medivac": 1, "marauder": 2, "marine": 7}, {"medivac": 1, "marauder": 2, "marine": 7}, 150
    ),
    "MMM2": Map(
        {"medivac": 1, "marauder": 2, "marine": 7}, {"medivac": 1, "marauder": 3, "marine": 8}, 180
    ),
    "2m_vs_1z": Map({"marine": 2}, {"zealot": 1}, 150, "field"),
    "3s_vs_3z": Map({"stalker": 3}, {"zealot": 3}, 150, "field"),
    "3s_vs_4z": Map({"stalker": 3}, {"zealot": 4}, 200, "field"),
    "3s_vs_5z": Map({"stalker": 3}, {"zealot": 5}, 250, "field"),
    "6h_vs_8z": Map({"hydralisk": 6}, {"zealot": 8}, 150, "field"),
    "2s_vs_1sc": Map({"stalker": 2}, {"spine crawler": 1}, 300, "field"),
    "so_many_baneling": Map({"zealot": 7}, {"baneling": 32}, 100, "field"),
    "bane_vs_bane": Map({"zergling": 20, "baneling": 4}, {"zergling": 20, "baneling": 4}, 200),
    "corridor": Map({"zealot": 6}, {"zergling": 24}, 400, "walls"),
    "2c_vs_64zg": Map({"colossus": 2}, {"zergling": 64}, 400, "walls"),
}

_LACKS = {
    "SMAC": (),
    "SMAClite": ("hydralisk",),
    "SMAX": ("colossus", "medivac", "baneling", "spine crawler", "walls"),
}
SIMULATORS = tuple(_LACKS)


def lacking(simulator: str, map_name: str) -> list[str]:
    """What the map needs and the simulator does not have."""
    battle = MAPS[map_name]
    needs = {*battle.allies, *battle.enemies, battle.ground}
    return [thing for thing in _LACKS[simulator] if thing in needs]


def playable_map(simulator: str, map_name: str) -> Map:
    """The map, or an error that names the simulators that do have it."""
    if not isinstance(map_name, str) or map_name not in MAPS:
        raise unknown(f"{simulator} map", map_name, MAPS)
    if missing := lacking(simulator, map_name):
        others = [f"{other}/{map_name}-v0" for other in SIMULATORS if not lacking(other, map_name)]
        raise InputError(
            f"{simulator} cannot play {map_name}: it has no {' or '.join(missing)}. "
            f"Use {', which needs the game, or '.join(others)}."
        )
    return MAPS[map_name]
