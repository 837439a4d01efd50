"""The env id of each single-player scenario that ViZDoom bundles."""

# `learning.cfg` is basic with other display settings, and `oblige.cfg` has no map of its own.
# `doom.cfg` and `doom2.cfg` need the commercial games. `Doom-v0` takes any of them by name.
SCENARIOS = {
    "DoomBasic-v0": "basic.cfg",
    "DoomBasicAudio-v0": "basic_audio.cfg",
    "DoomBasicNotifications-v0": "basic_notifications.cfg",
    "DoomSimplerBasic-v0": "simpler_basic.cfg",
    "DoomRocketBasic-v0": "rocket_basic.cfg",
    "DoomDeadlyCorridor-v0": "deadly_corridor.cfg",
    "DoomDeathmatch-v0": "deathmatch.cfg",
    "DoomDefendCenter-v0": "defend_the_center.cfg",
    "DoomDefendLine-v0": "defend_the_line.cfg",
    "DoomHealthGathering-v0": "health_gathering.cfg",
    "DoomHealthGatheringSupreme-v0": "health_gathering_supreme.cfg",
    "DoomMyWayHome-v0": "my_way_home.cfg",
    "DoomPredictPosition-v0": "predict_position.cfg",
    "DoomTakeCover-v0": "take_cover.cfg",
    "DoomFreedoom1-v0": "freedoom1.cfg",
    "DoomFreedoom2-v0": "freedoom2.cfg",
}
