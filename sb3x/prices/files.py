"""Gets the bytes of a file, of a folder's files, or of the files in an archive."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

from xopen import xopen

from sb3x.errors import InputError, unreadable
from sb3x.prices import limits

SUFFIXES = re.compile(r"(?i)(\.(csv|tsv|tab|txt|dat|xls[xmb]?|ods|parquet|pq|gz|bz2|xz|zst|zip))+$")
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|notes)\b", re.I)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_files(path: Path) -> dict[PurePath, bytes]:
    """The file itself, or the tables in the folder, still packed."""
    try:
        paths = sorted(filter(_is_table, path.iterdir())) if path.is_dir() else [path]
        limits.check_bytes(path, sum(entry.stat().st_size for entry in paths))
        return {entry: entry.read_bytes() for entry in paths}
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from error


def unpack(source: Path, files: dict[PurePath, bytes]) -> Iterator[tuple[PurePath, bytes]]:
    """Empties `files` as it goes, so that each is freed once it has been read."""
    total = 0
    for packed in list(files):
        try:
            for path, content in _members(packed, _decompressed(files.pop(packed))):
                limits.check_bytes(source, total := total + len(content))
                yield path, content
        except InputError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise InputError(f"{packed} is damaged, and cannot be unpacked: {error}.") from error


def _is_table(path: PurePath) -> bool:
    return bool(SUFFIXES.search(path.name)) and not _NOT_DATA.match(path.name)


def _decompressed(content: bytes) -> bytes:
    with xopen(io.BytesIO(content), "rb", threads=0) as stream:
        return stream.read(limits.MAX_BYTES + 1)


def _members(path: PurePath, content: bytes) -> Iterator[tuple[PurePath, bytes]]:
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_PARTS.isdisjoint(names := sorted(archive.namelist())):
            for name in names:
                if _is_table(PurePath(name)) or len(names) == 1:
                    yield path / name.lstrip("/"), _decompressed(archive.read(name))
            return
    yield path, content
