"""Compiled scanners for JSON. Whatever they do not read as plain numbers goes through the document parser."""

# ruff: noqa: SIM109  (in a kernel, `in` compiles to a loop)
import numpy as np

from streamml.kernels.jit import kernel
from streamml.readers.scanner import (
    BACKSLASH,
    CLOSE,
    COLON,
    COMMA,
    MINUS,
    NEWLINE,
    NINE,
    OPEN,
    QUOTE,
    SPACE,
    ZERO,
    find_slot,
    is_blank,
    put,
    read_number,
)

OPEN_LIST, CLOSE_LIST, POINT = b"[]."

_STRUCTURAL = np.isin(np.arange(256), list(b'"\\\n{}[]'))
_NUMERIC = np.isin(np.arange(256), list(b"0123456789+-.eE"))


@kernel
def _value_end(data: np.ndarray, at: int) -> tuple[int, int]:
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
            end, lines = _value_end(data, at)
            if end < 0:
                break
            count = put(values, count, line, at, end)
        at, line = end, line + lines
    return count, at, line, depth


@kernel
def _skip_space(data: np.ndarray, at: int) -> int:
    while is_blank(data[at]) or data[at] == NEWLINE:
        at += 1
    return at


@kernel
def _number_end(data: np.ndarray, at: int) -> int:
    """Where a number ends, or -1 for the spellings that `read_number` takes and JSON does not: +1, 01, .5 and 1."""
    at += data[at] == MINUS
    if not ZERO <= data[at] <= NINE or (data[at] == ZERO and ZERO <= data[at + 1] <= NINE):
        return -1
    while _NUMERIC[data[np.uint64(at)]]:
        if data[np.uint64(at)] == POINT and not ZERO <= data[at + 1] <= NINE:
            return -1
        at += 1
    return at


@kernel
def read_features(
    data: np.ndarray,
    places: np.ndarray,
    named: bool,
    slots: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    seen: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> int:
    """Read the object or list of numbers at each place that is not -1, as sparse rows, and move the place to its end.

    A zero byte ends each record. Fills `keys` with the cell of each distinct name and returns their number, or returns
    -1 at anything but plain numbers under plain, distinct names. `order` counts from 0, and `seen` is scratch space.
    """
    count = distinct = 0
    starts[0] = 0
    for row in range(len(places)):
        at = places[row]
        while at >= 0 and (count == starts[row] or data[at] == COMMA):
            at = _skip_space(data, at + 1)
            column = count - starts[row]
            if named:
                end = at + 1
                while data[at] == QUOTE and data[end] != QUOTE and data[end] != BACKSLASH and data[end] >= SPACE:
                    end += 1
                if data[at] != QUOTE or data[end] != QUOTE:
                    return -1
                put(keys, distinct, 0, at + 1, end)
                slot = find_slot(data, keys, distinct, slots, order)
                if slots[slot] < 0:
                    slots[slot], seen[distinct] = distinct, -1
                    distinct += 1
                column = slots[slot]
                at = _skip_space(data, end + 1)
                if data[at] != COLON or seen[column] == row:
                    return -1
                seen[column] = row
                at = _skip_space(data, at + 1)
            end = _number_end(data, at)
            columns[count], values[count] = column, read_number(data, at, end, POINT)
            if np.isnan(values[count]):
                return -1
            count += 1
            at = _skip_space(data, end)
        if at >= 0:
            if data[at] != (CLOSE if named else CLOSE_LIST):
                return -1
            places[row] = at + 1
        starts[row + 1] = count
    return distinct
