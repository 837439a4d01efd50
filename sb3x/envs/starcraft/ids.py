"""The StarCraft env ids. Each carries its simulator's name."""

from sb3x.envs.starcraft.maps import MAPS

_ENTRY_POINTS = {
    "SMAC": "sb3x.envs.starcraft.smac:SMACEnv",
    "SMAClite": "sb3x.envs.starcraft.smaclite:SMACliteEnv",
    "SMAX": "sb3x.envs.starcraft.smax:SMAXEnv",
}

# Each id's entry point and arguments. A map that a simulator cannot play has an id all the same,
# so that making it says why, and which simulator can.
BATTLES: dict[str, tuple[str, dict[str, str]]] = {
    **{f"{simulator}-v0": (entry_point, {}) for simulator, entry_point in _ENTRY_POINTS.items()},
    **{
        f"{simulator}/{map_name}-v0": (entry_point, {"map_name": map_name})
        for simulator, entry_point in _ENTRY_POINTS.items()
        for map_name in MAPS
    },
}
