"""A compiled scanner that finds where the values of a JSON array end, so that the array can be streamed."""

# ruff: noqa: SIM109  (in a kernel, `in` compiles to a loop)
import numpy as np

from streamml.kernels.jit import kernel
from streamml.readers.scanner import BACKSLASH, CLOSE, COMMA, NEWLINE, OPEN, QUOTE, is_blank, put

OPEN_LIST, CLOSE_LIST = b"[]"

_STRUCTURAL = np.isin(np.arange(256), list(b'"\\\n{}[]'))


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
