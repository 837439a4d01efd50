"""The folder to which jobs come back. It knows which of them are finished."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sb3x.errors import InputError, KeptNote, RunFailedError, notify
from sb3x.experiments.jobs.inputs import digest
from sb3x.experiments.jobs.job import LOG_NAME, Ended, Job, fingerprint
from sb3x.files import remove_drafts, sole_writer, written_aside
from sb3x.run.folder import RunFolder, numbered

SET_ASIDE = _FAILED, _OUTDATED = "failed", "outdated"
_INPUTS_NAME = "inputs.json"


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        if self.path.is_file() or RunFolder(self.path).config.exists():
            raise InputError(f"{path} is a file or a single run. Choose another --run-dir.")
        self._digests: dict[str, str | None] = {}
        self._told: set[str] = set()

    def folder(self, job: Job) -> RunFolder:
        return RunFolder(self.path / job.name)

    def log_of_failure(self, job: Job) -> Path:
        return self.path / _FAILED / job.name / LOG_NAME

    def is_finished(self, job: Job) -> bool:
        """With these very settings, and input files that have not changed since."""
        folder = self.folder(job)
        try:
            inputs = dict(json.loads((folder.path / _INPUTS_NAME).read_bytes()))
            is_same = fingerprint(folder.read_config()) == fingerprint(job.config)
            is_whole = bool(folder.read_result()) and folder.last_model.is_file()
        except (OSError, TypeError, ValueError):
            return False
        changed = [name for name, known in inputs.items() if self._digest(name) != known]
        if changed:
            self._tell_once(f"{changed[0]} has changed, so the jobs that read it are not finished.")
        return is_same and is_whole and not changed

    def keep(self, job: Job, ended: Ended) -> None:
        """The folder appears whole or not at all. An earlier one is set aside, and not lost."""
        for notice in ended.notices:
            self._tell_once(notice)
        for name, known in ended.digests.items():
            if self._digests.setdefault(name, known) != known:
                self._tell_once(f"{name} has changed since the first job, so the jobs differ.")
        files = {**ended.files, _INPUTS_NAME: json.dumps(ended.digests, indent=2).encode()}
        place, failure = self.folder(job).path, self.log_of_failure(job).parent
        remove_drafts(self.path)
        if place.exists():
            self._set_aside(place)
        if ended.error is None:
            shutil.rmtree(failure, ignore_errors=True)
        else:
            files[LOG_NAME] = files.get(LOG_NAME, b"") + f"\n{ended.error}\n".encode()
        with written_aside(place if ended.error is None else failure) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)

    def _digest(self, name: str) -> str | None:
        if name not in self._digests:
            self._digests[name] = digest(Path(name))
        return self._digests[name]

    def _set_aside(self, folder: Path) -> None:
        (self.path / _OUTDATED).mkdir(exist_ok=True)
        folder.rename(numbered(self.path / _OUTDATED, f"{folder.name}_"))

    def _tell_once(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            notify(notice)


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """As its only writer. Bad input leaves no empty folder behind."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}.") from error
    kept = KeptNote(f"What has finished is in {folder}. Run the command again to go on.")
    try:
        with sole_writer(folder):
            yield
    except InputError:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()
        raise
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(kept)
        raise
    except OSError as error:
        raise RunFailedError(f"{str(error).rstrip('.')}. {kept}") from None
