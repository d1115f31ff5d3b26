"""Compiled scanners for JSON: where the values of an array end, so that it can be streamed, and numbers by name."""

# ruff: noqa: SIM109  (in a kernel, `in` compiles to a loop)
from typing import Any

import numpy as np

from streamml.data.batch import Numbers
from streamml.kernels.jit import kernel
from streamml.readers import scanner
from streamml.readers.scanner import BACKSLASH, CLOSE, COMMA, NEWLINE, OPEN, QUOTE, is_blank, put, skip_blanks
from streamml.wire.features import MAX_FEATURES
from streamml.wire.values import InvalidRecord, load_json

OPEN_LIST, CLOSE_LIST, _POINT = b"[]."

_STRUCTURAL = np.isin(np.arange(256), list(b'"\\\n{}[]'))


@kernel
def _nested_end(data: np.ndarray, at: int) -> tuple[int, int]:
    """The end of the value that begins here, or -1 if it has not all come, and how many line feeds it holds."""
    nesting = lines = 0
    in_string = False
    while at < len(data):
        byte = data[at]
        at += 1
        if byte == NEWLINE:
            lines += 1
            in_string = False
        elif in_string:
            in_string = byte != QUOTE
            at += byte == BACKSLASH
        elif byte == QUOTE:
            in_string = True
        else:
            nesting += (byte == OPEN or byte == OPEN_LIST) - (byte == CLOSE or byte == CLOSE_LIST)
        if nesting > 0 or in_string:
            while at < len(data) and not _STRUCTURAL[data[np.uint64(at)]]:
                at += 1
        elif byte == CLOSE or byte == NEWLINE or (at < len(data) and (data[at] == COMMA or data[at] == CLOSE_LIST)):
            return at, lines
    return -1, lines


@kernel
def split_json(data: np.ndarray, values: np.ndarray, depth: int) -> tuple[int, int, int, int]:
    """Find the (line, start, end) of each complete value in a row of values, or in top-level arrays of them.

    `depth` is 1 inside such an array. Returns the number of values, and the bytes, lines and depth after them.
    """
    count = at = line = 0
    while at < len(data):
        byte = data[at]
        end, lines = at + 1, int(byte == NEWLINE)
        if byte == (CLOSE_LIST if depth else OPEN_LIST):
            depth = 1 - depth
        elif byte != NEWLINE and byte != COMMA and not is_blank(byte):
            end, lines = _nested_end(data, at)
            if end < 0:
                break
            count = put(values, count, line, at, end)
        at, line = end, line + lines
    return count, at, line, depth


def named_numbers(values: list[Any]) -> Numbers:
    """Valid JSON objects of numbers, without a Python object for each number."""
    data = b"\0".join([*values, b""]).replace(b"\n", b" ").replace(b"\0", b"\n")
    text = np.frombuffer(data, np.uint8)
    room = int(np.count_nonzero(text == COMMA)) + len(values) + 1
    keys, last_rows = np.empty((room, 3), np.int64), np.empty(room, np.int64)
    starts, columns, numbers = np.zeros(len(values) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    slots = scanner.empty_slots(room)
    distinct = _read_numbers(text, slots, keys, np.arange(room), last_rows, starts, columns, numbers)
    if distinct < 0 or room > MAX_FEATURES:
        raise InvalidRecord
    spans = zip(*keys[:distinct, scanner.START :].T.tolist(), strict=True)
    names = tuple(load_json(b"[%b]" % b",".join([data[start:end] for start, end in spans])))
    return Numbers(starts, columns[: starts[-1]], numbers[: starts[-1]], names)


@kernel
def _read_numbers(
    data: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    places: np.ndarray,
    last_rows: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> int:
    """Read a row from each line. Return how many distinct `keys` there are, or -1 if anything is unusual."""
    at = count = distinct = 0
    for row in range(len(starts) - 1):
        if data[at] != OPEN:
            return -1
        at = skip_blanks(data, at + 1, NEWLINE)
        while data[at] != CLOSE:
            end = scanner.value_end(data, at, COMMA, CLOSE)[0]
            put(keys, distinct, 0, at, end)
            slot = scanner.find_slot(data, keys, distinct, slots, places)
            if slots[slot] < 0:
                slots[slot] = distinct
                distinct += 1
            elif last_rows[slots[slot]] == row:
                return -1
            last_rows[slots[slot]] = row
            at = skip_blanks(data, skip_blanks(data, end, NEWLINE) + 1, NEWLINE)
            end = scanner.trimmed(data, at, scanner.find_either(data, at, COMMA, CLOSE))
            columns[count], values[count] = slots[slot], scanner.read_number(data, at, end, _POINT)
            if data[at] == QUOTE or not np.isfinite(values[count]):
                return -1
            count += 1
            at = skip_blanks(data, end, NEWLINE)
            at = skip_blanks(data, at + (data[at] == COMMA), NEWLINE)
        starts[row + 1] = count
        at += 2
    return distinct
