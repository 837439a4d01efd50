"""Writing that survives a crash, a full disk and a second writer."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sb3x.errors import InputError

_DRAFT = ".partial-"
_LOCK = ".lock"
_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    f"{Path(__file__).parent}{os.sep}",
)


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """A file to write or a folder to make, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_DRAFT + path.name)
    try:
        yield draft
        is_folder = draft.is_dir()
        for file in filter(Path.is_file, draft.rglob("*")) if is_folder else [draft]:
            with file.open("r+b") as written:  # Or a power cut could leave the name on no data.
                os.fsync(written.fileno())
        if is_folder and path.exists():
            discard(path)
        draft.replace(path)
    finally:
        _remove(draft)


def discard(folder: Path) -> None:
    """Delete it, with no moment at which a part of it stands under its name."""
    _remove(folder.replace(folder.with_name(f"{_DRAFT}old-{folder.name}")))


def remove_drafts(folder: Path) -> None:
    """Clear away what a killed writer left."""
    for draft in folder.glob(f"{_DRAFT}*"):
        _remove(draft)


def is_installed(file: str) -> bool:
    """Whether a module's file is Python's, a package's or sb3x's, and so not the user's own."""
    return file.startswith(_INSTALLED)


def is_scratch(path: Path) -> bool:
    """Whether it is a lock or a draft, and so none of a folder's contents."""
    return path.name == _LOCK or path.name.startswith(_DRAFT)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuses a folder that another holds. The system lets go for a process that is killed."""
    import filelock  # It brings asyncio, which `sb3x --help` can do without.

    lock = filelock.FileLock(folder / _LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use: another process is writing to it. Stop that one, or wait for it."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Safe while it is held: filelock takes no lock on a deleted file.
            (folder / _LOCK).unlink()
        lock.release()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
