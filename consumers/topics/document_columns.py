"""Parsed documents by column, and the packed blocks in which the journal and the join both keep them."""

import threading
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import orjson
import zstandard

from consumers.migrations import migrate, stamp
from streamml.data.batch import Batch, Features, Partial, Truth

# A block is unpacked whole to find one document, so it is small; it is compressed alone, so not too small.
_BLOCK_ROWS = 64
_BLOCK_CHARACTERS = 1 << 17

_packer = ThreadPoolExecutor(1, "packer")
_thread = threading.local()  # a Zstandard context is costly to make, and cannot be shared


def compress(data: bytes) -> bytes:
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstandard.ZstdCompressor(level=1)
    return _thread.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    if not hasattr(_thread, "decompressor"):
        _thread.decompressor = zstandard.ZstdDecompressor()
    return _thread.decompressor.decompress(data)


def dump(value: Any) -> bytes:
    """JSON in which partial feedback is an object, and any other named tuple a list."""
    return orjson.dumps(value, default=lambda row: row._asdict() if isinstance(row, Partial) else tuple(row))


def load_truth(value: Any) -> Truth:
    return Partial(**value) if isinstance(value, dict) else value


class PackedBlock(NamedTuple):
    rows: slice
    packed: bytes


@dataclass(slots=True)
class DocumentColumns:
    """Documents of one partition. Labels are raw: a model applies its own label map.

    To store something more with each document, add a field of JSON values that defaults to None. The journal, the join
    and a rebuild then carry it, and a row that lacks it has None.
    """

    ids: Sequence[str] = ()
    offsets: Sequence[int] = ()
    timestamps: Sequence[int] = ()  # of the record that brought the labels, else of the document
    texts: Sequence[str] = ()
    features: Sequence[Features | None] = ()
    truths: Sequence[Truth] = ()
    vectors: Sequence[bytes | None] | None = None  # embeddings; base64 in a block
    vector_sources: Sequence[str | None] | None = None  # the `Recipe.vector_source` of each
    _blocks: list[PackedBlock] | None = field(default=None, compare=False, repr=False)
    _packing: Future[list[PackedBlock]] | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def columns(self) -> dict[str, Sequence[Any]]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}

    def row(self, row: int) -> dict[str, Any]:
        return {name: column[row] for name, column in self.columns().items()}

    @classmethod
    def of_rows(cls, rows: Sequence[dict[str, Any]]) -> "DocumentColumns":
        columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in set().union(*rows)}
        return cls(**columns)

    def take(self, rows: Sequence[int]) -> "DocumentColumns":
        """The given rows, in rising order."""
        if len(rows) == len(self):
            return self
        columns: dict[str, Any] = {name: [column[row] for row in rows] for name, column in self.columns().items()}
        return DocumentColumns(**columns)

    def labelled(self) -> "DocumentColumns":
        return self.take([row for row, truth in enumerate(self.truths) if truth is not None])

    def batch(self) -> Batch:
        vectors = None if self.vectors is None else [vector or b"" for vector in self.vectors]
        return Batch.of(self.texts, self.features, self.truths, vectors)

    def set_vectors(self, vectors: Sequence[bytes] | None, source: str | None) -> None:
        """Blocks that were packed without them are dropped."""
        self.vectors, self.vector_sources = vectors, None if vectors is None else [source] * len(self)
        self._blocks = self._packing = None

    def pack_ahead(self) -> None:
        """Begin `blocks` on another thread. Zstandard and the model's kernels both release the GIL, so they overlap."""
        if self._packing is None and len(self) > _BLOCK_ROWS:
            self._packing = _packer.submit(self._pack)

    def blocks(self) -> list[PackedBlock]:
        """Packed once, however often they are asked for."""
        if self._blocks is None:
            self._blocks = self._packing.result() if self._packing and not self._packing.cancel() else self._pack()
        return self._blocks

    def _pack(self) -> list[PackedBlock]:
        blocks, first = [], 0
        while first < len(self):
            count = min(_BLOCK_ROWS, len(self) - first)
            while count > 1 and sum(map(len, self.texts[first : first + count])) > _BLOCK_CHARACTERS:
                count //= 2
            rows = slice(first, first + count)
            columns = {name: column[rows] for name, column in self.columns().items()}
            if self.vectors is not None:
                columns["vectors"] = [b64encode(vector or b"").decode() for vector in columns["vectors"]]
            blocks.append(PackedBlock(rows, compress(dump(stamp(columns)))))
            first = rows.stop
        return blocks

    def packed(self) -> list[bytes]:
        return [block.packed for block in self.blocks()]

    @classmethod
    def unpack(cls, blocks: Iterable[bytes]) -> "DocumentColumns":
        parts = [migrate("block", orjson.loads(decompress(block)), _COLUMNS) for block in blocks]
        columns: dict[str, Any] = {name: [] for name in set().union(*parts)}
        for part in parts:
            for name, column in columns.items():
                column += part.get(name) or [None] * len(part["ids"])
        rows = cls(**columns)
        rows.truths = list(map(load_truth, rows.truths))
        if "vectors" in columns:
            rows.vectors = [b64decode(vector or "") for vector in columns["vectors"]]
        return rows


_COLUMNS = [each.name for each in fields(DocumentColumns) if not each.name.startswith("_")]
