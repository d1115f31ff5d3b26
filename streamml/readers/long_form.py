"""Tables with a row for each label of a document, as a database join or a melted data frame gives."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from streamml.data.batch import Partial
from streamml.readers.reader import SAMPLE_ROWS, BadRow, Block, Rows

COMPLAINT = (
    "repeats documents with another label each time: pass --long-form to gather each document's labels, "
    "or --no-long-form if the rows are separate examples"
)


def looks_long(block: Block) -> bool:
    """Whether rows have one label each, and many repeat an id, or the row just before, with another."""
    batch, ids = block
    if any(truth and len(truth) > 1 for truth in batch.truths):
        return False
    rows = [
        (_key(block, row), batch.texts[row], *truth) for row, truth in enumerate(batch.truths[:SAMPLE_ROWS]) if truth
    ]
    if None in ids:
        return sum(one[0] == other[0] and one != other for one, other in pairwise(rows)) > max(1, len(rows) / 20)
    return len(set(rows)) - len({row[:2] for row in rows}) > len(rows) / 50


def _key(block: Block, row: int) -> Any:
    """What tells one document from another: its id, or else its content."""
    batch, ids = block
    if ids[row] is not None:
        return ids[row]
    return batch.texts[row], tuple(batch.numbers.row(row).items()) if batch.numbers else ()


def gather(items: Iterable[Block | BadRow]) -> Rows:
    """Each document once, with the labels of all its rows. These may be far apart, so the file is held in memory."""
    labels_of: dict[Any, list[str]] = {}
    blocks = []
    for item in items:
        if isinstance(item, BadRow):
            yield item
            continue
        (batch, ids), firsts = item, []
        for row, truth in enumerate(batch.truths):
            if (key := _key(item, row)) not in labels_of:
                firsts.append((row, labels_of.setdefault(key, [])))
            labels_of[key] += truth.add if isinstance(truth, Partial) else truth or ()
        blocks.append((batch.take([row for row, _ in firsts]), [ids[row] for row, _ in firsts], firsts))
    for batch, ids, firsts in blocks:
        if firsts:
            yield Block(replace(batch, truths=[list(dict.fromkeys(labels)) or None for _, labels in firsts]), ids)
