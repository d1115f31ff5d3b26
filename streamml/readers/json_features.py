"""A short cut for JSON documents with many numbers, for which Python objects would cost more than learning does.

A kernel reads each record's numbers, and the document parser validates the record with a stand-in in their place.
Finding the stand-in as the document's features proves that the numbers came from the right field.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from streamml.data.batch import Batch, Numbers
from streamml.readers.json_scanner import read_features
from streamml.readers.reader import Block
from streamml.readers.scanner import START, empty_slots
from streamml.wire.documents import MAX_BYTES, InvalidRecord, Parser

_STAND_IN = [-7.03125e-77]
_STAND_IN_TEXT = str(_STAND_IN).encode()


def scan_block(parser: Parser, field: str, records: Sequence[bytes]) -> Block | None:
    """The records as a block, or None if any is bad or unusual and they must all be parsed in full."""
    key = re.escape(field.rpartition(".")[2].encode(errors="replace"))
    find = re.compile(rb'"%s"\s*:\s*([{\[])(?!\s*[}\]])' % key).search
    matches = list(map(find, records))
    brackets = {match[1] for match in matches if match}
    if len(brackets) != 1 or max(map(len, records)) > MAX_BYTES:
        return None
    offsets = list(accumulate((len(record) + 1 for record in records), initial=0))
    places = [offset + match.start(1) if match else -1 for offset, match in zip(offsets, matches, strict=False)]
    ends = np.array(places)
    if not (numbers := _read_numbers(b"\0".join([*records, b""]), ends, named=b"{" in brackets)):
        return None
    rests = [
        record[: match.start(1)] + _STAND_IN_TEXT + record[end - offset :] if match else record
        for record, match, offset, end in zip(records, matches, offsets, ends.tolist(), strict=False)
    ]
    try:
        ids, texts, features, labels = zip(*map(parser.document, rests), strict=True)
    except InvalidRecord:
        return None
    if list(features) != [match and _STAND_IN for match in matches]:
        return None
    return Block(Batch(texts, numbers, labels), list(ids))


def _read_numbers(data: bytes, places: np.ndarray, *, named: bool) -> Numbers | None:
    """Read from each place, which is moved to the end of its numbers."""
    text = np.frombuffer(data, np.uint8)
    room = int(np.count_nonzero(text == ord(","))) + len(places) + 1
    keys, seen = np.empty((room, 3), np.int64), np.empty(room, np.int64)
    starts, columns, values = np.empty(len(places) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    distinct = read_features(
        text, places, named, empty_slots(room), keys, np.arange(room), seen, starts, columns, values
    )
    if distinct < 0:
        return None
    try:
        names = tuple(
            [data[start:end].decode() for start, end in zip(*keys[:distinct, START:].T.tolist(), strict=True)]
        )
    except UnicodeDecodeError:
        return None
    return Numbers(starts, columns[: starts[-1]], values[: starts[-1]], names if named else None)
