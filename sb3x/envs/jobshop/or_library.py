"""Job shops in the form of Beasley's OR-Library.

A line with the numbers of jobs and of machines comes first. Then each job has a line, with the
machine and the duration of each of its operations. Lines of text may stand around an instance.
"""

import os
import re
from typing import NamedTuple

import numpy as np

from sb3x.envs.instances import read_text
from sb3x.errors import InputError, listed, unknown

_NUMBERS = re.compile(r"[\d\s.+-]*\d[\d\s.+-]*")
_TITLE = re.compile(r"instance\s+(\S+)", re.IGNORECASE)

_Lines = list[tuple[int, str]]


class Instance(NamedTuple):
    """Both are `[job, operation]`. Machines count from 0."""

    machines: np.ndarray
    durations: np.ndarray


def read_or_library(path: str | os.PathLike[str], name: str | None = None) -> Instance:
    """`name` picks one from a file of several, each of which is under `instance NAME`."""
    sections = _sections(read_text(path))
    if name is None and len(sections) > 1:
        raise InputError(f"{path} holds {listed(sections)}. Pick one with instance_name.")
    if not sections:
        raise InputError(f"{path} has no line with the numbers of jobs and of machines.")
    if name is not None and name not in sections:
        raise unknown(f"instance in {path}", name, sections)
    (first, header), *lines = sections[name or next(iter(sections))]
    n_jobs, n_machines = _numbers(path, first, header, 2, "the numbers of jobs and of machines")
    pairs = f"a machine and a duration for each of {n_machines} operations"
    table = np.array([_numbers(path, *line, 2 * n_machines, pairs) for line in lines])
    if len(table) != n_jobs or not table.size:
        raise InputError(
            f"Line {first} of {path} announces {n_jobs} jobs, but it has {len(table)}."
        )
    machines, durations = table[:, ::2], table[:, 1::2]
    if (machines.min(), machines.max()) == (1, n_machines):
        machines = machines - 1
    if machines.max() >= n_machines:
        raise InputError(
            f"Line {lines[machines.max(1).argmax()][0]} of {path} names machine {machines.max()}, "
            f"but there are {n_machines}. Each operation is a machine and then a duration."
        )
    return Instance(machines, durations)


def _sections(text: str) -> dict[str, _Lines]:
    """Each instance's lines, from its first line of numbers to its last."""
    sections: dict[str, _Lines] = {}
    lines = sections.setdefault("", [])
    for number, whole in enumerate(text.splitlines(), 1):
        line = whole.partition("#")[0].strip()
        if title := _TITLE.fullmatch(whole.strip(" \t#")):
            lines = sections.setdefault(title[1], [])
        elif _NUMBERS.fullmatch(line) or (lines and line[:1].isdigit()):
            lines.append((number, line))
    return {name: lines for name, lines in sections.items() if lines}


def _numbers(path: object, number: int, line: str, size: int, meaning: str) -> list[int]:
    words = line.split()
    if len(words) != size or not all(map(str.isdecimal, words)):
        raise InputError(
            f"Line {number} of {path} should hold {size} whole numbers, {meaning}, but it is "
            f"{' '.join(words)!r}."
        )
    return [int(word) for word in words]
