"""Compiled scanners, which cut bytes into rows and cells and read the numbers in them.

A `split_*` kernel takes whole lines, so a line feed stops every inner loop. It fills `rows` and `cells`, and returns
how many rows it found and how many bytes and lines it has dealt with. Each compiles when it is first called.
"""

# ruff: noqa: SIM109  (in a kernel, `in` compiles to a loop)
from fractions import Fraction

import numpy as np

from streamml.kernels.jit import kernel, signed

FIRST_CELL, LINE, FAULT = range(3)  # the fields of `rows`, whose last entry closes the last row
COLUMN, START, END = range(3)  # the fields of `cells`; a span includes its quotes

FINE, WRONG_WIDTH, OPEN_QUOTE, EMPTY_VALUE, BAD_PAIR, BAD_INDEX, REPEATED_INDEX, OPEN_BRACE, TRAILING = range(9)
SKIP, NUMBER, WORD = range(3)  # what `read_cells` does with a column

MAX_INDEX = 10**12 - 1

TAB, NEWLINE, SPACE, QUOTE, HASH, PERCENT, APOSTROPHE, PLUS, COMMA, MINUS, ZERO, NINE, COLON = b"\t\n \"#%'+,-09:"
BACKSLASH, LETTER_E, LETTER_Q, OPEN, CLOSE = b"\\eq{}"

_MAX_EXPONENT = 280  # past it, the parts of a product could overflow or vanish
_EXACT_POWERS = [Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
_POWERS = np.array([(float(power), float(power - Fraction(float(power)))) for power in _EXACT_POWERS])  # high, low


@kernel
def is_blank(byte: int) -> bool:
    return byte == SPACE or byte == TAB


@kernel
def skip_blanks(data: np.ndarray, at: int, delimiter: int) -> int:
    while is_blank(data[at]) and data[at] != delimiter:
        at += 1
    return at


@kernel
def find_either(data: np.ndarray, at: int, one: int, other: int) -> int:
    """The place of the next of two bytes, or of the line's end."""
    place = np.uint64(at)  # unsigned, so that indexing need not allow for counting from the end
    while data[place] != one and data[place] != other and data[place] != NEWLINE:
        place += np.uint64(1)
    return signed(place)


@kernel
def trimmed(data: np.ndarray, start: int, end: int) -> int:
    while end > start and is_blank(data[end - 1]):
        end -= 1
    return end


@kernel
def put(table: np.ndarray, index: int, first: int, second: int, third: int) -> int:
    table[index, 0], table[index, 1], table[index, 2] = first, second, third
    return index + 1


@kernel
def _index(data: np.ndarray, at: int) -> tuple[int, int]:
    """The whole number that begins here, or one past the limit, and where it ends."""
    index = 0
    while ZERO <= data[at] <= NINE:
        index = min(10 * index + data[at] - ZERO, MAX_INDEX + 1)
        at += 1
    return index, at


@kernel
def _closing_quote(data: np.ndarray, at: int) -> tuple[int, int]:
    """The end of the CSV quotation that opens here, or -1, and how many line feeds it holds."""
    lines = 0
    at += 1
    while at < len(data):
        at = find_either(data, at, QUOTE, QUOTE) + 1
        if data[at - 1] == NEWLINE:
            lines += 1
        elif data[at] == QUOTE:
            at += 1
        else:
            return at, lines
    return -1, lines


@kernel
def split_csv(
    data: np.ndarray, rows: np.ndarray, cells: np.ndarray, delimiter: int, width: int, ended: bool
) -> tuple[int, int, int]:
    """Rows of empty cells are left out, and so are empty cells past the width. A width of 0 allows any."""
    row = count = at = line = 0
    while at < len(data):
        row_start, row_line, first = at, line, count
        column = filled = 0
        fault = FINE
        more = True
        while more:
            start = skip_blanks(data, at, delimiter)
            end = -1
            if data[start] == QUOTE:
                end, lines = _closing_quote(data, start)
                if end < 0 and not ended:
                    put(rows, row, first, row_line, FINE)
                    return row, row_start, row_line
                at = skip_blanks(data, max(end, start), delimiter)
                if end >= 0 and (data[at] == delimiter or data[at] == NEWLINE):
                    line += lines
                else:  # the quote is part of the text, as in most TSV files
                    if delimiter != TAB and (end < 0 or lines > 0):
                        fault = OPEN_QUOTE
                    end = -1
            if end < 0:
                at = find_either(data, start, delimiter, delimiter)
                end = trimmed(data, start, at)
            if end - start > (2 if data[start] == QUOTE else 0):
                filled = column + 1
            if column < width or width == 0:
                count = put(cells, count, column, start, end)
            column += 1
            more = data[at] == delimiter
            at += 1
        line += 1
        if filled == 0:
            count = first
            continue
        if fault == FINE and (column < width or 0 < width < filled):
            fault = WRONG_WIDTH
        row = put(rows, row, first, row_line, fault)
    put(rows, row, count, line, FINE)
    return row, at, line


@kernel
def value_end(data: np.ndarray, start: int, delimiter: int, closer: int) -> tuple[int, int]:
    """The end of the ARFF value, or the JSON string, that begins here, and a fault."""
    quote = data[start]
    end = start
    if quote != QUOTE and quote != APOSTROPHE:
        while data[end] != delimiter and data[end] != closer and data[end] != NEWLINE:
            if data[end] == PERCENT and is_blank(data[end - 1]):  # a comment
                break
            end += 1
        return trimmed(data, start, end), FINE if end > start else EMPTY_VALUE
    end = find_either(data, start + 1, quote, BACKSLASH)
    while data[end] == BACKSLASH and data[end + 1] != NEWLINE:
        end = find_either(data, end + 2, quote, BACKSLASH)
    return (end + 1, FINE) if data[end] == quote else (end, OPEN_QUOTE)


@kernel
def split_arff(
    data: np.ndarray, rows: np.ndarray, cells: np.ndarray, delimiter: int, implied: np.ndarray, seen: np.ndarray
) -> tuple[int, int, int]:
    """A sparse row gets an empty cell for each `implied` column that it omits. Stops early if `cells` fills up."""
    row = count = at = line = 0
    width = len(seen)
    seen.fill(-1)
    while at < len(data) and count + width < len(cells):
        at = skip_blanks(data, at, NEWLINE)
        if data[at] != NEWLINE and data[at] != PERCENT:
            first, fault = count, FINE
            sparse = data[at] == OPEN
            closer = CLOSE if sparse else NEWLINE
            at = skip_blanks(data, at + sparse, NEWLINE)
            more = data[at] != closer
            while more:
                column = count - first
                start = skip_blanks(data, at, delimiter)
                if sparse:
                    column, at = _index(data, start)
                    if at == start or not is_blank(data[at]):
                        fault = BAD_PAIR
                        break
                    start = skip_blanks(data, at, NEWLINE)
                if column >= width:
                    fault = BAD_INDEX if sparse else WRONG_WIDTH
                    break
                end, fault = value_end(data, start, delimiter, closer)
                if seen[column] == row:
                    fault = REPEATED_INDEX
                seen[column] = row
                count = put(cells, count, column, start, end)
                at = skip_blanks(data, end, delimiter)
                more = fault == FINE and data[at] == delimiter
                at += more
            if fault == FINE and sparse:
                fault = FINE if data[at] == CLOSE else OPEN_BRACE
                at = skip_blanks(data, at + (fault == FINE), NEWLINE)
                for column in implied:
                    if seen[column] != row:
                        count = put(cells, count, column, at, at)
            if fault == FINE and data[at] != NEWLINE and data[at] != PERCENT:
                fault = TRAILING
            if fault == FINE and not sparse and count - first < width:
                fault = WRONG_WIDTH
            row = put(rows, row, first, line, fault)
        at = find_either(data, at, NEWLINE, NEWLINE) + 1
        line += 1
    put(rows, row, count, line, FINE)
    return row, at, line


@kernel
def split_libsvm(data: np.ndarray, rows: np.ndarray, cells: np.ndarray) -> tuple[int, int, int]:
    """Column 0 is a row's labels, and column i + 1 is feature i."""
    row = count = at = line = 0
    while at < len(data):
        at = start = end = skip_blanks(data, at, NEWLINE)
        if data[at] != NEWLINE and data[at] != HASH:
            first, fault = count, FINE
            while data[at] != NEWLINE and (end == start or data[end - 1] == COMMA or data[at] == COMMA):
                token_end = find_either(data, at, SPACE, TAB)
                while at < token_end and data[at] != COLON:
                    at += 1
                if at < token_end:  # the first pair
                    at = skip_blanks(data, end, NEWLINE)
                    break
                end = token_end
                at = skip_blanks(data, end, NEWLINE)
            count = put(cells, count, 0, start, end)
            if data[at] == LETTER_Q and find_either(data, at, COLON, SPACE) == at + len("qid"):
                at = skip_blanks(data, find_either(data, at, SPACE, TAB), NEWLINE)
            while fault == FINE and data[at] != NEWLINE and data[at] != HASH:
                index, colon = _index(data, at)
                end = find_either(data, colon, SPACE, TAB)
                if colon == at or data[colon] != COLON or end == colon + 1:
                    fault = BAD_PAIR
                elif index > MAX_INDEX:
                    fault = BAD_INDEX
                else:
                    count = put(cells, count, index + 1, colon + 1, end)
                at = skip_blanks(data, end, NEWLINE)
            row = put(rows, row, first, line, fault)
        at = find_either(data, at, NEWLINE, NEWLINE) + 1
        line += 1
    put(rows, row, count, line, FINE)
    return row, at, line


@kernel
def _halves(value: float) -> tuple[float, float]:
    """Two numbers of 26 bits that add up to the value, so that their products are exact (Dekker, 1971)."""
    spread = value * (2**27 + 1)
    high = spread - (spread - value)
    return high, value - high


@kernel
def _scaled(mantissa: int, exponent: int) -> float:
    """`mantissa * 10 ** exponent`, worked out to about 100 bits and then rounded."""
    if mantissa < 2**53 and -22 <= exponent <= 0:  # both operands are exact
        return mantissa / _POWERS[_MAX_EXPONENT - exponent, 0]
    power, rest_of_power = _POWERS[_MAX_EXPONENT + exponent, 0], _POWERS[_MAX_EXPONENT + exponent, 1]
    whole = float(mantissa)
    product = whole * power
    (a, b), (c, d) = _halves(whole), _halves(power)
    lost = ((a * c - product) + a * d + b * c) + b * d
    return product + (lost + whole * rest_of_power + (mantissa - int(whole)) * power)


@kernel
def read_number(data: np.ndarray, at: int, end: int, point: int) -> float:
    """A plain decimal number, else NaN. Digits after the eighteenth are dropped."""
    if end - at > 2 and data[at] == QUOTE and data[end - 1] == QUOTE:
        at, end = at + 1, end - 1
    negative = data[at] == MINUS
    at += negative or data[at] == PLUS
    mantissa = exponent = digits = 0
    fraction = False
    while at < end:
        digit = np.int64(data[np.uint64(at)]) - ZERO
        if 0 <= digit <= 9:
            digits += 1
            if mantissa < 10**17:
                mantissa = 10 * mantissa + digit  # type: ignore[assignment]
                exponent -= fraction
            else:
                exponent += not fraction
        elif data[at] == point and not fraction:
            fraction = True
        else:
            break
        at += 1
    if at < end and data[at] | 32 == LETTER_E:
        start = at + 1 + (data[at + 1] == MINUS or data[at + 1] == PLUS)
        power, stop = _index(data, start)
        exponent += -power if data[at + 1] == MINUS else power
        at = stop if stop > start else at
    if at != end or digits == 0 or abs(exponent) > _MAX_EXPONENT:
        return np.nan
    value = _scaled(mantissa, exponent)
    return -value if negative else value


def empty_slots(words: int) -> np.ndarray:
    """A hash table with room for this many words."""
    return np.full(1 << (words + words // 2).bit_length(), -1, np.int32)


@kernel
def find_slot(data: np.ndarray, cells: np.ndarray, cell: int, slots: np.ndarray, words: np.ndarray) -> int:
    """The slot that holds the word with this cell's column and bytes, or else the free one for it."""
    column, start = cells[cell, COLUMN], cells[cell, START]
    length = cells[cell, END] - start
    mixed = column
    for at in range(start, start + length):
        mixed = (mixed * 1_000_003) ^ data[at]
    slot = ((mixed * 0x2545F4914F6CDD1D) >> 32) & (len(slots) - 1)
    while slots[slot] >= 0:
        other = words[slots[slot]]
        other_start = cells[other, START]
        if cells[other, COLUMN] == column and cells[other, END] - other_start == length:
            same = 0
            while same < length and data[start + same] == data[other_start + same]:
                same += 1
            if same == length:
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def read_cells(
    data: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    actions: np.ndarray,
    point: int,
    slots: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    words: np.ndarray,
) -> int:
    """Gather the cells that are not zero or skipped as sparse rows, and return how many distinct words there are.

    A word is any cell but a plain number in a NUMBER column. For the w-th, `words[w]` is its first cell and its entries
    have the column ~w. The last action holds for all further columns.
    """
    count = distinct = 0
    starts[0] = 0
    for row in range(len(rows) - 1):
        for cell in range(rows[row, FIRST_CELL], rows[row + 1, FIRST_CELL] if rows[row, FAULT] == FINE else 0):
            column = cells[cell, COLUMN]
            action = actions[min(column, len(actions) - 1)]
            if action == SKIP:
                continue
            value = read_number(data, cells[cell, START], cells[cell, END], point) if action == NUMBER else np.nan
            if np.isnan(value):
                slot = find_slot(data, cells, cell, slots, words)
                if slots[slot] < 0:
                    slots[slot], words[distinct] = distinct, cell
                    distinct += 1
                column = ~slots[slot]
            columns[count], values[count] = column, value
            count += value != 0
        starts[row + 1] = count
    return distinct
