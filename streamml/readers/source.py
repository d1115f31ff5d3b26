"""A file or a pipe, compressed or not, as UTF-8 bytes whose lines end in a line feed."""

import bz2
import codecs
import lzma
import os
import re
import select
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase, BufferedReader, BytesIO
from itertools import compress, starmap
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from isal import igzip, isal_zlib

from streamml.errors import UserError
from streamml.settings.logs import printable
from streamml.wire.values import MAX_BYTES, InvalidRecord

BLOCK_BYTES = 2**18  # large enough to hide the cost of a call, small enough to stay in the processor's cache
PIPE_PATIENCE = 0.05  # seconds that a pipe's row may wait for others

_COMPRESSIONS = ((b"\x1f\x8b", igzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ\x00", lzma.open))
_BINARY = {b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel", b"PAR1\x15": "parquet"}
_FOREIGN = {
    b"\x28\xb5\x2f\xfd": "is compressed with zstd: pipe it in through zstdcat",
    codecs.BOM_UTF16_LE: "is UTF-16, not UTF-8: pass --encoding utf-16",
    codecs.BOM_UTF16_BE: "is UTF-16, not UTF-8: pass --encoding utf-16",
}
NOT_UTF8 = "not UTF-8: name the encoding with --encoding, such as cp1252"


class Source:
    """Text that is read a piece at a time. A reader looks at `pending` and consumes what it has dealt with."""

    def __init__(self, file: BufferedReader, path: Path | None, encoding: str, cleanup: ExitStack) -> None:
        self.path = path
        self.name = "standard input" if path is None else str(path)
        self.pending = b""
        self.line = 1  # on which `pending` begins
        self.unit = "line"  # what messages call one
        self.ended = False
        self.position = 0  # bytes taken from the file as it is stored
        status = os.fstat(file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self._file = file
        self._stream: BufferedIOBase = file
        for magic, decompress in _COMPRESSIONS:
            if file.peek().startswith(magic):
                self._stream = cleanup.enter_context(cast(BufferedIOBase, decompress(file)))
        self._first = self._read()
        self.binary_format = next((name for magic, name in _BINARY.items() if self._first.startswith(magic)), None)
        if not self.binary_format:
            self.read_instead(_with_line_feeds(self._as_utf8(encoding)))

    def read_instead(self, pieces: Iterator[bytes]) -> None:
        """Take the text from these pieces."""
        self._pieces = pieces
        while len(self.pending) < len(codecs.BOM_UTF8) and self.fill():
            pass
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)

    def seekable(self) -> BinaryIO:
        """The bytes of a binary format. Its index is at its end, so one from a pipe is held in memory."""
        if self.size is None or self._stream is not self._file:
            return BytesIO(b"".join(self._stored()))
        self._file.seek(0)
        return self._file

    def damaged(self, error: Exception) -> UserError:
        return self.error(f"is damaged or cut short: {printable(str(error))}")

    def error(self, reason: str, line: int | None = None) -> UserError:
        return UserError(f"{self.name}, {self.unit} {line}: {reason}" if line else f"{self.name} {reason}")

    def fill(self) -> bool:
        """Add a piece to `pending`, unless the input has ended."""
        if len(self.pending) > MAX_BYTES:
            hint = "; JSON that holds many rows must be an array, or a row a line" if self.pending[:1] == b"{" else ""
            raise self.error(
                f"the row is longer than the limit of {MAX_BYTES:,} bytes, or lacks its end{hint}", self.line
            )
        piece = next(self._pieces, None)
        self.ended = piece is None
        self.pending += piece or b""
        return not self.ended

    def look_for(self, pattern: bytes) -> re.Match[bytes] | None:
        """Read on until a pattern is found in what is pending. In it, `^` matches at the start of each line."""
        while not (match := re.search(pattern, self.pending, re.MULTILINE)) and self.fill():
            pass
        return match

    def whole_lines(self) -> bytes:
        """The pending lines that are complete. At the end of the input the last one is given its line feed."""
        if self.ended and self.pending and not self.pending.endswith(b"\n"):
            self.pending += b"\n"
        return self.pending[: self.pending.rfind(b"\n") + 1]

    def consume(self, length: int, lines: int | None = None) -> None:
        """Drop the start of `pending`. A caller that knows how many lines that is saves counting them."""
        self.line += self.pending.count(b"\n", 0, length) if lines is None else lines
        self.pending = self.pending[length:]

    def rounds(self) -> Iterator[None]:
        """Yield once for what is pending, then each time that more has come or the input has ended."""
        yield
        while not self.ended:
            self.fill()
            yield

    def pieces(self) -> Iterator[tuple[bytes, range]]:
        """Consume the remaining lines as they arrive, several at a time, and yield them with their numbers."""
        for _ in self.rounds():
            if data := self.whole_lines():
                first = self.line
                self.consume(len(data), int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))))
                yield data, range(first, self.line)

    def line_blocks(self) -> Iterator[tuple[list[bytes], Sequence[int]]]:
        return starmap(filled_lines, self.pieces())

    def _as_utf8(self, encoding: str) -> Iterator[bytes]:
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise UserError(f"--encoding {encoding} is not a known text encoding") from None
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            yield from self._read_as_text()  # each reader validates it, row by row
            return
        try:
            for text in codecs.iterdecode(self._stored(), encoding):
                yield text.encode()
        except UnicodeError as error:
            before = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            line = self.line + self.pending.count(b"\n") + before
            raise self.error(f"not {encoding}: name the right encoding with --encoding", line) from None

    def _read_as_text(self) -> Iterator[bytes]:
        first = self._first
        for magic, complaint in _FOREIGN.items():
            if first.startswith(magic):
                raise self.error(complaint)
        if first[257:262] == b"ustar":
            raise self.error("is a tar archive: unpack it")
        if first.startswith(b"\0\0") and first[5:6].strip(b"\0"):
            raise self.error(
                "begins with a Schema Registry's framing: `serve --schema-registry-url` reads it on a topic"
            )
        if b"\0" in first[:4]:
            raise self.error("is not UTF-8 text: if it is text, name its encoding with --encoding, such as utf-16-le")
        yield from self._stored()

    def _stored(self) -> Iterator[bytes]:
        if self._first:
            yield self._first
            yield from iter(self._read, b"")

    def _read(self) -> bytes:
        try:
            live = self.size is None and self._stream is self._file
            piece = self._read_what_comes() if live else self._stream.read(BLOCK_BYTES)
        except (OSError, EOFError, isal_zlib.error, lzma.LZMAError) as error:  # type: ignore[misc]
            raise self.damaged(error) from None
        self.position = self.position + len(piece) if self.size is None else self._file.tell()
        return piece

    def _read_what_comes(self) -> bytes:
        """Wait for a pipe's next bytes, and then only briefly for more."""
        piece = more = self._file.read1(BLOCK_BYTES)
        deadline = time.monotonic() + PIPE_PATIENCE
        while more and len(piece) < BLOCK_BYTES and not self._file.isatty():
            patience = deadline - time.monotonic()
            if patience < 0 or not select.select([self._file], [], [], patience)[0]:
                break
            more = self._file.read1(BLOCK_BYTES - len(piece))
            piece += more
        return piece


def decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InvalidRecord(NOT_UTF8) from None


def filled_lines(data: bytes, numbers: Sequence[int]) -> tuple[list[bytes], Sequence[int]]:
    """The lines of a piece that are not blank, and their numbers."""
    lines = data.split(b"\n")[:-1]
    if all(lines) and not any(map(bytes.isspace, lines)):
        return lines, numbers
    filled = list(map(bytes.strip, lines))
    return list(compress(lines, filled)), list(compress(numbers, filled))


def _with_line_feeds(pieces: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for piece in pieces:
        first, *rest = piece.split(b"\r") if b"\r" in piece else [piece]  # far quicker than replacing two bytes
        yield b"\n".join([first.removeprefix(b"\n") if after_return else first, *(p.removeprefix(b"\n") for p in rest)])
        after_return = piece.endswith(b"\r")


@contextmanager
def open_source(path: str | os.PathLike[str], encoding: str) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    with ExitStack() as cleanup:
        if os.fspath(path) == "-":
            yield Source(cast(BufferedReader, sys.stdin.buffer), None, encoding, cleanup)
            return
        try:
            file = cleanup.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        yield Source(file, Path(path), encoding, cleanup)
