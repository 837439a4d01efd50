"""A script that ViZDoom starts in place of its engine: it runs the engine, and clears up after it.

Left alone, the engine writes to the working directory, takes the terminal's Ctrl-C, holds its
owner's sockets open, and outlives an owner that is killed.

    python -I -S keeper.py OWNER_PID FOLDER ENGINE ARGUMENT...

It imports nothing of sb3x, so that it starts at once and stays small.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

LOG_NAME = "engine.log"
STARTED_NAME = "started"
"""The owner makes a file of this name once the engine has answered."""
PID_NAME = "pid"
"""On Linux a file of this name holds the engine's process id."""

_SECONDS_TO_START = 120
_SECONDS_BETWEEN_CHECKS = 0.1
_PR_SET_PDEATHSIG = 1


def unlink_shared_memory(instance_id: str) -> None:
    """Whoever has the memory open keeps it, and the system frees it after the last of them."""
    for prefix in "ViZDoomSM", "ViZDoomMQCtr", "ViZDoomMQDoom":
        Path("/dev/shm", prefix + instance_id).unlink(missing_ok=True)


def keep(owner: int, folder: Path, command: list[str]) -> None:
    os.setsid()
    for descriptor in Path("/dev/fd").iterdir():
        if int(descriptor.name) > 2:
            with contextlib.suppress(OSError):  # One of them was the listing's own.
                os.close(int(descriptor.name))
    try:
        with (folder / LOG_NAME).open("a") as log:
            engine = subprocess.Popen(
                [_findable_from_anywhere(argument) for argument in command],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=_prepare_engine if sys.platform == "linux" else None,
            )
            signal.signal(signal.SIGTERM, lambda *_: engine.kill())
            threading.Thread(target=_watch, args=(owner, folder, engine), daemon=True).start()
            if (status := engine.wait()) < 0:
                print(f"It was ended by {signal.Signals(-status).name}.", file=log)
    finally:
        unlink_shared_memory(command[command.index("+viz_instance_id") + 1])
        shutil.rmtree(folder, ignore_errors=True)


def _watch(owner: int, folder: Path, engine: "subprocess.Popen[bytes]") -> None:
    # Counted in checks and not by the clock, which runs on while a machine sleeps.
    checks_left, has_started = _SECONDS_TO_START / _SECONDS_BETWEEN_CHECKS, False
    while os.getppid() == owner:
        has_started = has_started or (folder / STARTED_NAME).exists()
        if not has_started and (checks_left := checks_left - 1) < 0:
            with (folder / LOG_NAME).open("a") as log:
                print(f"It had not started after {_SECONDS_TO_START} seconds.", file=log)
            break
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    engine.kill()


def _findable_from_anywhere(argument: str) -> str:
    path = Path(argument)
    with contextlib.suppress(OSError):
        if path.suffix and path.is_file():
            return str(path.absolute())
    return argument


def _prepare_engine() -> None:
    """Runs in the engine's process and folder, before the engine does."""
    # For when the keeper is killed too, as by `pkill -9 python`.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    Path(PID_NAME).write_text(str(os.getpid()))


if __name__ == "__main__":
    keep(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
