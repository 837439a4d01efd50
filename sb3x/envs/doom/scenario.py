"""Reads a ViZDoom .cfg into a headless game, and refuses what the engine would get wrong."""

import ctypes.util
import os
import re
import struct
import sys
import tempfile
import zipfile
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any

import vizdoom

from sb3x.envs.doom.buffers import NAMES as BUFFERS
from sb3x.errors import InputError, notify, unknown, unreadable

_BUNDLED = Path(vizdoom.scenarios_path)
_DEFAULT_GAME = "freedoom2.wad"
_OVERRIDDEN = re.compile(
    r"screen(resolution|format)|windowvisible|(sound|console|\w+buffer)enabled|mode"
)
# A line that is no comment, with the rest of its list if it opens one.
_SETTING = re.compile(r"^[ \t]*[^#\s][^\n{]*(?:\s*\{[^}]*\}?)?", re.MULTILINE)
_PATH_SETTING = re.compile(
    r"^[ \t]*(?:doom_?(scenario|game|config)|vizdoom)_?path[ \t]*=(.*\S)", re.MULTILINE | re.I
)
_WAD_HEADER = struct.Struct("<4sII")  # Its kind, the number of lumps, and where they are listed.
_WAD_ENTRY = struct.Struct("<8x8s")


def find_scenario(scenario: str | os.PathLike[str] | None) -> Path:
    """The user's file, or else the bundled one of that name."""
    if not isinstance(scenario, str | os.PathLike):
        raise InputError(
            "Give scenario= the path of a ViZDoom .cfg file, or the name of a bundled one such as "
            f"'basic'. It was {scenario!r}."
        )
    path = Path(scenario).expanduser()
    if path.is_file():
        return path.absolute()
    if path.parent != Path():
        raise InputError(f"The scenario file {path} does not exist.")
    bundled = {file.stem: file for file in _BUNDLED.glob("*.cfg")}
    if (name := path.name.removesuffix(".cfg")) not in bundled:
        raise InputError(f"There is no file {path}. {unknown('bundled scenario', name, bundled)}")
    return bundled[name]


def load_game(
    path: Path, config: Any, resolution: Any, buttons: Any, in_colour: bool, buffers: Container[str]
) -> Any:
    """A game that has yet to start. It renders off screen, and waits for each action."""
    game = vizdoom.DoomGame()
    _load_config(game, path, _as_lines(config or {}))
    _check_files(game, path)
    if buttons is not None:
        game.set_available_buttons(_members("button", vizdoom.Button, buttons))
    if not game.get_available_buttons():
        raise InputError(f"{path} has no buttons. Set available_buttons in it, or pass buttons=.")
    if resolution is not None:
        game.set_screen_resolution(_resolution(resolution))
    game.set_screen_format(vizdoom.ScreenFormat.RGB24 if in_colour else vizdoom.ScreenFormat.GRAY8)
    game.set_window_visible(False)
    game.set_sound_enabled(False)
    game.set_console_enabled(False)
    game.set_mode(vizdoom.Mode.PLAYER)
    asked = (name for name in BUFFERS if getattr(game, f"is_{name}_buffer_enabled")())
    if unseen := [name for name in asked if name not in buffers]:
        notify(
            f"{path.name} asks for {' and '.join(unseen)}, which DoomEnv does not observe. "
            "buffers= names those that it does."
        )
    for name in BUFFERS:
        getattr(game, f"set_{name}_buffer_enabled")(name in buffers)
    if "audio" in buffers:
        _require_openal()
        game.add_game_args("+snd_efx 0")  # Its echoes crash OpenAL 1.19.
    return game


def _require_openal() -> None:
    """Without it the engine gives silence, and says nothing. Only Linux is checked."""
    if sys.platform == "linux" and not ctypes.util.find_library("openal"):
        raise InputError("The audio buffer needs OpenAL. On Debian: apt install libopenal1")


def game_variables_of(game: Any, wanted: Any) -> list[Any]:
    if wanted is not True:
        return _members("game variable", vizdoom.GameVariable, wanted or [])
    if not (variables := game.get_available_game_variables()):
        raise InputError("The scenario lists no game variables. Name them, as in [HEALTH, AMMO2].")
    return list(variables)


def _members(kind: str, enumeration: Any, names: Any) -> list[Any]:
    """The members of one of ViZDoom's enumerations, by name in any letter case."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"Give the {kind}s as a list of names, not as {names!r}.")
    known = enumeration.__members__
    keys = [str(getattr(name, "name", name)).upper() for name in names]
    for key in keys:
        if key not in known:
            raise unknown(kind, key, known)
    return [known[key] for key in keys]


def _resolution(given: Any) -> Any:
    known = {
        name.removeprefix("RES_").lower(): member
        for name, member in vizdoom.ScreenResolution.__members__.items()
    }
    name = "x".join(map(str, given)) if isinstance(given, list | tuple) else given
    name = str(getattr(name, "name", name)).lower().removeprefix("res_")
    if name not in known:
        raise InputError(
            f"The engine has no resolution {given!r}. Choose a width and height from: "
            f"{', '.join(known)}."
        )
    return known[name]


def _as_lines(config: Any) -> list[str]:
    """Each setting as a .cfg would have it."""
    if not isinstance(config, Mapping):
        raise InputError(f"config must be a mapping such as {{doom_skill: 3}}, not {config!r}.")
    lines = []
    for key, value in config.items():
        if _OVERRIDDEN.fullmatch(str(key).replace("_", "").lower()):
            raise InputError(f"DoomEnv sets {key} itself. See resolution, grayscale and buffers.")
        parts = value if isinstance(value, list | tuple) else [value]
        words = " ".join(str(part) for part in parts)
        lines.append(f"{key} = {{ {words} }}" if parts is value else f"{key} = {words}")
        if not _load_text(vizdoom.DoomGame(), lines[-1]):
            raise InputError(f"ViZDoom cannot read the config's {lines[-1]}")
    return lines


def _load_config(game: Any, path: Path, more_lines: list[str]) -> None:
    try:
        text = path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise unreadable(path, error) from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Give a .cfg file, which names the .wad.")
    text = "\n".join([text, *more_lines])
    if not _load_text(game, text):
        raise _bad_setting(path, text)
    # ViZDoom puts the copy's folder before each path, even before an absolute one.
    for kind, value in _PATH_SETTING.findall(text):
        set_path = getattr(game, f"set_doom_{kind.lower()}_path" if kind else "set_vizdoom_path")
        set_path(str(path.parent / Path(value.strip()).expanduser()))


def _load_text(game: Any, text: str) -> bool:
    """From a copy, since ViZDoom reads only files, and takes a byte-order mark for a letter."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "scenario.cfg")
        copy.write_text(text, "utf-8", "surrogateescape")
        return bool(game.load_config(str(copy)))


def _bad_setting(path: Path, text: str) -> InputError:
    """ViZDoom says only that there is one, so it is given the settings one by one."""
    for setting in _SETTING.finditer(text):
        if not _load_text(vizdoom.DoomGame(), setting[0]):
            line = text.count("\n", 0, setting.start()) + 1
            words = " ".join(setting[0].encode(errors="replace").decode().split())
            return InputError(f"ViZDoom cannot read line {line} of {path}: {words}")
    return InputError(f"ViZDoom cannot read {path}.")


def _check_files(game: Any, path: Path) -> None:
    """Given a broken .wad the engine plays another map, and given no map it waits for ever."""
    base = Path(game.get_doom_game_path() or _DEFAULT_GAME)
    files = [_find_wad(path, base, Path(base.name), Path(vizdoom.root_path, base.name))]
    game.set_doom_game_path(str(files[0]))
    if game.get_doom_scenario_path():
        files.append(_find_wad(path, Path(game.get_doom_scenario_path())))
    names = set().union(*(_lump_names(file) for file in files))
    if game.get_doom_map().upper() == "MAP01" and "MAP01" not in names and "E1M1" in names:
        game.set_doom_map("E1M1")  # ViZDoom's default is the first map, by Doom II's name for it.
    may_add_maps = "-file" in game.get_game_args().split()
    if game.get_doom_map().upper() not in names and not may_add_maps:
        where = " or ".join(file.name for file in files)
        raise InputError(f"{path} asks for the map {game.get_doom_map()}, which is not in {where}.")


def _find_wad(config: Path, *places: Path) -> Path:
    for place in places:
        for file in place, Path(f"{place}.wad"):
            if file.is_file():
                return file.absolute()
    raise InputError(f"{config} needs {places[0]}, which does not exist.")


def _lump_names(path: Path) -> set[str]:
    try:
        with path.open("rb") as file:
            kind, count, start = _WAD_HEADER.unpack(file.read(_WAD_HEADER.size))
            if kind in (b"IWAD", b"PWAD"):
                file.seek(start)
                entries = [_WAD_ENTRY.unpack(file.read(_WAD_ENTRY.size)) for _ in range(count)]
                return {name.partition(b"\0")[0].decode("latin-1").upper() for (name,) in entries}
        with zipfile.ZipFile(path) as archive:
            return {Path(name).stem.upper() for name in archive.namelist()}
    except OSError as error:
        raise unreadable(path, error) from error
    except (struct.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a complete .wad or .pk3 file.") from error
