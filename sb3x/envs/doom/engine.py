"""One running ViZDoom engine, which leaves nothing behind however its owner ends."""

import os
import shlex
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import vizdoom

from sb3x.envs.doom import keeper
from sb3x.envs.doom.scheduling import SharedCore
from sb3x.errors import InputError

_FAILURES = (
    vizdoom.FileDoesNotExistException,
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomUnexpectedExitException,
)
_LOG_LINES_SHOWN = 8
# A script cannot be run while another thread's fork still holds it open for writing.
_ONE_START_AT_A_TIME = threading.Lock()


class Engine:
    """Starts a configured game, and counts its time.

    The game's own timeout is off, because ViZDoom gives no frame once an episode has ended.
    """

    def __init__(self, game: Any, name: str) -> None:
        self._game = game
        self._name = name
        self._core: SharedCore | None = None
        self._timeout: float = game.get_episode_timeout() or np.inf
        self.tics_left = self._timeout
        game.set_episode_timeout(0)
        folder = Path(tempfile.mkdtemp(prefix="sb3x-doom-"))
        self._log = (folder / keeper.LOG_NAME).open("a+", errors="replace")
        self.close = weakref.finalize(self, _close, game, folder, self._log, os.getpid())
        try:
            self._start(folder)
        except BaseException:
            self.close()
            raise

    def restart(self, seed: int) -> None:
        self._game.set_seed(seed)
        self._ask(self._game.new_episode)
        self.tics_left = self._timeout

    def set_skill(self, skill: int) -> None:
        """From the next episode. In a running game, `set_doom_skill` always gives the easiest."""
        self._ask(self._game.send_game_command, f"skill {skill - 1}")

    def advance(self, buttons: Sequence[float], tics: int) -> float:
        """Hold the buttons down for `tics`, or until the episode ends. Returns the reward."""
        reward: float = self._ask(self._game.make_action, buttons, tics)
        self.tics_left -= tics
        return reward

    def state(self) -> Any:
        """ViZDoom's, with a grey or an RGB screen. None after a death or the goal."""
        return self._game.get_state()

    def read(self, variables: Sequence[Any]) -> np.ndarray:
        return np.array([self._game.get_game_variable(v) for v in variables], np.float32)

    def _start(self, folder: Path) -> None:
        game = self._game
        if not game.get_doom_config_path():
            game.set_doom_config_path(str(folder / "engine.ini"))
        try:
            with _ONE_START_AT_A_TIME:
                if os.name == "posix":
                    engine = game.get_vizdoom_path() or vizdoom.exe_path
                    game.set_vizdoom_path(str(_write_launcher(folder, engine)))
                game.init()
        except _FAILURES as error:
            message = f"The Doom engine cannot start {self._name}: {error}{self._last_words()}"
            raise InputError(message) from error
        (folder / keeper.STARTED_NAME).touch()
        keeper.unlink_shared_memory(game.get_instance_id())
        if sys.platform == "linux":
            self._core = SharedCore(int((folder / keeper.PID_NAME).read_text()))

    def _ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if self._core is None or not self.close.alive:  # Its id may be another's by now.
                return method(*arguments)
            return self._core.call(method, *arguments)
        except _FAILURES as error:
            raise self._death(error) from error

    def _death(self, error: Exception) -> RuntimeError:
        if not self.close.alive:
            return RuntimeError(f"The Doom engine of {self._name} is closed. Make a new env.")
        message = f"The Doom engine of {self._name} died: {error}{self._last_words()}"
        self.close()
        return RuntimeError(message)

    def _last_words(self) -> str:
        self._log.seek(0)
        return "".join(f" {line.strip()}" for line in self._log.readlines()[-_LOG_LINES_SHOWN:])


def _write_launcher(folder: Path, engine: str) -> Path:
    command = [sys.executable, "-I", "-S", keeper.__file__, str(os.getpid()), str(folder), engine]
    launcher = folder / "launch"
    launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    launcher.chmod(0o700)
    if not os.access(launcher, os.X_OK):
        raise InputError(
            f"The Doom engine starts from a script in {folder.parent}, where no program may run. "
            "Set TMPDIR to a folder that is not mounted noexec."
        )
    return launcher


def _close(game: Any, folder: Path, log: IO[str], owner: int) -> None:
    if os.getpid() == owner:  # A forked child must not end its parent's engine.
        game.close()
        log.close()
        shutil.rmtree(folder, ignore_errors=True)
