"""A run's `checkpoints/`: each a folder, written aside and renamed once."""

import json
import shutil
import zlib
from pathlib import Path
from typing import Any

from sb3x.errors import InputError
from sb3x.files import discard, written_aside
from sb3x.run.agent import Agent
from sb3x.run.checkpoint.learner import write_state
from sb3x.run.checkpoint.origin import Origin
from sb3x.run.folder import RunFolder

FORMAT_VERSION = 2


class DamageError(Exception):
    """The message says what is wrong with a checkpoint."""


class Checkpoint(RunFolder):
    """It opens like a run."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.manifest = self.path / "checkpoint.json"
        self.state = self.path / "state.zip"

    @property
    def holds_state(self) -> bool:
        """False for one from before runs could resume, which is a config and a model."""
        return self.manifest.exists() or self.state.exists()

    def read_facts(self) -> dict[str, Any]:
        """What was given to `write_checkpoint`, once every file has proved whole."""
        try:
            facts = dict(json.loads(self.manifest.read_bytes()))
            is_newer = facts["format_version"] > FORMAT_VERSION
            stored = {} if is_newer else facts.pop("checksums")
            found = {} if is_newer else self._checksums(facts)
            faulty = [name for name, checksum in found.items() if stored[name] != checksum]
        except OSError as error:
            raise DamageError(f"cannot read {error.filename}: {error.strerror}") from error
        except (KeyError, TypeError, ValueError) as error:
            raise DamageError(f"{self.manifest.name} is not as it was written") from error
        if is_newer:
            raise InputError(f"{self.path} was written by a newer sb3x, and needs one to resume.")
        if faulty:
            raise DamageError(f"{faulty[0]} is not as it was written")
        if facts["format_version"] == 1:
            facts["progress"] = facts.pop("course")
        return facts

    def write_manifest(self, facts: dict[str, Any]) -> None:
        facts = {"format_version": FORMAT_VERSION, **facts}
        text = json.dumps(facts | {"checksums": self._checksums(facts)}, indent=2)
        self.manifest.write_text(text + "\n", encoding="utf-8")

    def _checksums(self, facts: dict[str, Any]) -> dict[str, int]:
        files = self.config, self.last_model, self.state
        own = {self.manifest.name: zlib.crc32(json.dumps(facts).encode())}
        return own | {file.name: _checksum(file) for file in files}


def checkpoints_of(run: RunFolder) -> list[Checkpoint]:
    """The newest first."""
    paths = [path for path in run.checkpoints.glob("*") if path.name.isdecimal() and path.is_dir()]
    return [Checkpoint(path) for path in sorted(paths, key=lambda path: -int(path.name))]


def write_checkpoint(
    run: RunFolder,
    agent: Agent,
    others: dict[str, Any],
    origin: Origin,
    facts: dict[str, Any],
    keep: int,
) -> None:
    """`others` are objects to save beside the learner. `facts` must suit JSON."""
    steps = int(agent.model.num_timesteps)
    with written_aside(run.checkpoint(steps)) as path:
        draft = Checkpoint(path)
        agent.save(draft.last_model)
        shutil.copyfile(run.config, draft.config)
        write_state(draft.state, agent.model, others, origin)
        draft.write_manifest({"timesteps": steps, **facts})
    for old in [each for each in checkpoints_of(run) if each.holds_state][keep:]:
        discard(old.path)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum
