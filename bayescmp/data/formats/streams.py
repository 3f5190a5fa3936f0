"""Opening a file, compressed or not, as bytes or as text."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import chardet

from bayescmp.data import limits
from bayescmp.errors import UserError, listing

COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_OPENERS: dict[tuple[bytes, ...], Any] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)
_PIECE = 2**17


class _CallbackStream(io.RawIOBase):
    """A stream whose bytes come from a function of the most that are wanted."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _bounded(expanded: IO[bytes], packed: IO[bytes]) -> IO[bytes]:
    """Decompressed bytes, refused once they outgrow the compressed bytes behind them."""

    def read(size: int) -> bytes:
        limits.check_expansion(packed.tell(), expanded.tell())
        return expanded.read(size)

    return io.BufferedReader(_CallbackStream(read), _PIECE)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream = packed = stack.enter_context(path.open("rb"))
        magic = packed.peek(8)
        try:
            for signatures, opener in _OPENERS.items():
                if magic.startswith(signatures):
                    stream = stack.enter_context(opener(packed))
            if magic.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(packed))
                stream = stack.enter_context(archive.open(_only_member(archive)))  # type: ignore[arg-type]
            yield packed if stream is packed else _bounded(stream, packed)
        except _DAMAGE as error:
            raise UserError(f"The compressed file is damaged or cut short ({error}).") from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not (m.is_dir() or "__MACOSX" in m.filename)]
    if len(members) != 1 or members[0].flag_bits & 1:
        names = listing(member.filename for member in members)
        raise UserError(f"An archive must hold one file, with no password. Unpack it: {names}.")
    return members[0]


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """The file's text, with every kind of line end read as a newline."""
    encoding = encoding or _encoding(path)
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError:
            raise UserError(f"Unknown encoding {encoding!r}. Try utf-8, gbk or latin-1.") from None
        try:
            with text:
                yield text
        except UnicodeError:
            raise UserError(
                f"{path.name} is not {encoding} text. If it is text, name its --encoding."
            ) from None


def _encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        # Plain ASCII says nothing about the bytes after it, so chardet gets the first that is not.
        pieces = iter(lambda: stream.read(_PIECE), b"")
        sample = next((piece for piece in pieces if not piece.isascii() or b"\0" in piece), b"")
        sample += stream.read(_PIECE)
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"] or "utf-8"


@contextmanager
def open_utf8(path: Path, encoding: str | None) -> Iterator[tuple[IO[bytes], tuple[str, ...]]]:
    """The file's text as UTF-8 bytes in lines that end in a newline, and a note on its encoding."""
    with open_text(path, encoding) as text:
        codec = codecs.lookup(text.encoding).name
        # A few bytes can fit several of the older encodings, so the user is told which was taken.
        note = f"Read the file as {text.encoding}; if letters look wrong, name its --encoding."
        notes = () if encoding or codec.startswith("utf") else (note,)
        stream: Any = text.buffer
        if codec not in ("utf-8", "utf-8-sig") or b"\r" in stream.peek().replace(b"\r\n", b"")[:-1]:
            # A character takes at most four bytes.
            stream = io.BufferedReader(
                _CallbackStream(lambda size: text.read(size // 4).encode()), _PIECE
            )
        yield stream, notes


def read_line[S: (str, bytes)](stream: IO[S]) -> S:
    line = stream.readline(limits.LINE + 1)
    if len(line) > limits.LINE:
        raise UserError(f"A line is longer than the limit of {limits.LINE:,} characters.")
    return line


def lines[S: (str, bytes)](stream: IO[S]) -> Iterator[S]:
    while line := read_line(stream):
        yield line
