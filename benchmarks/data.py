"""The public data sets, read through the product's own readers."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from streamml.data.batch import Batch
from streamml.readers import open_dataset

DATA = Path(os.environ.get("STREAMML_DATA", Path(__file__).parents[2] / "shared" / "data"))
STREAMS = ("reuters", "arxiv", "goemotions", "debtags", "duee_zh")


def read(path: Path) -> Iterator[Batch]:
    with open_dataset(path) as dataset:
        for block in dataset.blocks():
            yield block.batch


@cache
def load(name: str) -> Batch:
    """All the rows of a file in the data folder."""
    return Batch.join(list(read(DATA / name)))


@dataclass(frozen=True, eq=False)
class Stream:
    """Labelled texts, in the order in which they arrive."""

    name: str
    texts: Sequence[str]
    truths: Sequence[Sequence[str]]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: slice) -> "Stream":
        return Stream(self.name, self.texts[rows], self.truths[rows])

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for truth in self.truths for label in truth})

    def take(self, rows: Sequence[int]) -> "Stream":
        return Stream(self.name, [self.texts[row] for row in rows], [self.truths[row] for row in rows])

    def batch(self) -> Batch:
        return Batch(self.texts, None, self.truths)

    def messages(self, *, labelled: bool = True, first_id: int = 0) -> list[bytes]:
        """Each row as a JSON document, numbered in order."""
        rows = enumerate(zip(self.texts, self.truths, strict=True), first_id)
        documents = ({"id": row, "text": text, "labels": labels if labelled else None} for row, (text, labels) in rows)
        return [json.dumps(document, ensure_ascii=False).encode() for document in documents]

    def write(self, path: Path) -> Path:
        path.write_bytes(b"\n".join(self.messages()) + b"\n")
        return path


@cache
def load_stream(name: str) -> Stream:
    rows = load(f"streams/{name}.jsonl.gz")
    return Stream(name, rows.texts, rows.truths)  # type: ignore[arg-type]  # every row has its whole set
