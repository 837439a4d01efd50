"""Gets the bytes of a file, of a folder's files, or of the files in an archive."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from unicodedata import normalize

from sb3x.errors import InputError, unreadable
from sb3x.prices import limits

_SUFFIXES = re.compile(r"(\.(csv|tsv|tab|txt|dat|xls[xmb]?|ods|parquet|pq|gz|bz2|xz|zip))+$", re.I)
# What Investing.com, Stooq and Binance put after the ticker in a file's name.
_VENDOR_ENDING = re.compile(r"(.)( Historical Data|_[a-z]{2}_[dwm]|-\d+[a-z]+-\d{4}(-\d\d)+)$")
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|notes)\b", re.I)
_GZIP = b"\x1f\x8b"
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    _GZIP: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_MODEST_BYTES = 2**28


@dataclass(frozen=True)
class File:
    path: PurePath
    content: bytes

    @property
    def ticker(self) -> str:
        """The asset that the file is named for."""
        name = normalize("NFC", self.path.name)  # macOS stores accents apart.
        stem = _SUFFIXES.sub("", name) if _SUFFIXES.search(name) else self.path.stem
        return _VENDOR_ENDING.sub(r"\1", stem)


def read_files(path: Path) -> list[File]:
    """The file itself, or the tables in the folder, still packed."""
    try:
        paths = [path]
        if path.is_dir():
            paths = sorted(entry for entry in path.iterdir() if _is_table(entry))
            if not paths:
                raise InputError(f"{path} holds no CSV, TSV, Excel or Parquet file.")
        limits.check_bytes(path, sum(entry.stat().st_size for entry in paths))
        return [File(entry, entry.read_bytes()) for entry in paths]
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from error


def unpack(source: Path, files: list[File]) -> Iterator[File]:
    """Empties `files` as it goes, so that each is freed once it has been read."""
    total = 0
    while files:
        path = files[0].path
        try:
            for file in _members(files.pop(0)):
                total += len(file.content)
                limits.check_bytes(source, total)
                yield file
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{path} cannot be unpacked: {error}.") from error
        except zipfile.BadZipFile as error:
            raise InputError(
                f"{path} is not a CSV file, and is damaged as a workbook or a zip: {error}."
            ) from error


def _is_table(path: PurePath) -> bool:
    return bool(_SUFFIXES.search(path.name)) and not _NOT_DATA.match(path.name)


def _decompressed(file: File) -> File:
    # A whole gzip file ends in its size, modulo 4 GiB, and packs no tighter than 1032 to 1.
    stated = int.from_bytes(file.content[-4:], "little")
    if file.content.startswith(_GZIP) and stated <= 1032 * len(file.content):
        limits.check_bytes(f"{file.path}, unless it is cut off,", stated)
    for magic, unpacker in _UNPACKERS.items():
        if file.content.startswith(magic):
            with unpacker(io.BytesIO(file.content)) as stream:
                return File(file.path, _read_within_limit(stream, file.path))
    return file


def _members(file: File) -> Iterator[File]:
    file = _decompressed(file)
    if not file.content.startswith(b"PK\x03\x04"):
        yield file
        return
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        limits.check_bytes(file.path, sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            yield file
            return
        names = sorted(archive.namelist())
        for name in [name for name in names if _is_table(PurePath(name)) or len(names) == 1]:
            yield _decompressed(File(file.path / name.lstrip("/"), archive.read(name)))


def _read_within_limit(stream: io.BufferedIOBase, path: PurePath) -> bytes:
    content = stream.read(_MODEST_BYTES)
    if len(content) < _MODEST_BYTES:
        limits.check_bytes(path, len(content))
        return content
    # Seeking unpacks without keeping, so a file past the limit never fills the memory.
    limits.check_bytes(path, stream.seek(limits.MAX_BYTES + 1))
    stream.seek(0)
    return stream.read()
