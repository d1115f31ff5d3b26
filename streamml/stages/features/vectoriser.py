"""The first stage: each row's text and numbers become one sparse vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamml.kernels import memory
from streamml.kernels.jit import direct, kernel, signed
from streamml.stages.contract import NOTHING, Arrays, State
from streamml.stages.features import numbers, text, words
from streamml.stages.features.entries import Entries
from streamml.stages.features.words import Terms

NumberColumns = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Row starts, keys and values."""

Source = tuple[bytes, np.ndarray, NumberColumns]
"""What a chunk was made from: the two results of `text.encode`, and the numbers."""


class _Statistics(NamedTuple):
    word_table: np.ndarray
    word_totals: np.ndarray
    number_table: np.ndarray
    number_totals: np.ndarray


class Vectoriser(State):
    """Hashes text and weights it by running idf, and scales numbers by their running statistics."""

    migrations = (lambda arrays: {**arrays, "number_totals": numbers.keep_scaling(arrays["number_totals"])},)

    def __init__(self, budget: int) -> None:
        self._statistics = _Statistics(
            memory.table(_power_of_two(min(budget // 8, 1 << 20)), dtype=np.uint32),
            np.zeros(words.TOTALS),
            memory.table(_power_of_two(min(budget // 80, 1 << 18)), numbers.COLUMNS, dtype=float),
            np.zeros(numbers.TOTALS),
        )
        self._terms, self._entries = Terms.with_room(1 << 12), Entries.with_room(1 << 12)
        self._texts: Sequence[str] | None = None

    def vectorise(
        self,
        texts: Sequence[str],
        columns: NumberColumns,
        label_kinds: np.ndarray,
        starts: np.ndarray,
        has_text: np.ndarray,
    ) -> Entries:
        """Fill `starts` and `has_text`; return the chunk's entries, good until the next call."""
        if new := texts != self._texts:  # a text is often tagged and then learned
            self._texts, self._encoded = None, text.encode(texts)
        data, kinds = self._encoded
        self.source: Source = data, kinds, columns
        if 2 * len(data) > len(self._terms.keys):
            self._terms = Terms.with_room(4 * len(data))
        most = 2 * len(data) + len(columns[2])
        if most > len(self._entries.keys):
            self._entries = Entries.with_room(2 * most)
        _vectorise(self.source, new, label_kinds, self._statistics, self._terms, self._entries, starts, has_text)
        self._texts = texts
        return self._entries

    def arrays(self) -> Arrays:
        """A table is left out until it is used."""
        word_table, word_totals, number_table, number_totals = self._statistics
        return {
            "word_totals": word_totals,
            "number_totals": number_totals,
            "word_table": word_table[: len(word_table) * word_totals.any()],
            "number_table": number_table[: len(number_table) * number_totals.any()],
        }

    def restore(self, arrays: Arrays) -> None:
        for name, array in self._statistics._asdict().items():
            array[: len(arrays[name])] = arrays[name]


def _power_of_two(at_most: int) -> int:
    return 1 << at_most.bit_length() - 1


@direct
@kernel
def _vectorise(
    source: Source,
    new_texts: bool,
    label_kinds: np.ndarray,
    statistics: _Statistics,
    terms: Terms,
    entries: Entries,
    starts: np.ndarray,
    has_text: np.ndarray,
) -> None:
    data, kinds, (number_starts, number_keys, number_values) = source
    if new_texts:
        words.find_terms(data, kinds, len(label_kinds), terms)
    end = starts[0] = signed(0)
    for row in range(len(label_kinds)):
        learn = label_kinds[row] != NOTHING
        for coming in range(row + (row > 0), min(row + 2, len(label_kinds))):
            words.expect(terms, coming, statistics.word_table)
        has_text[row] = terms.starts[2 * row + 1] > terms.starts[2 * row]
        if has_text[row]:
            end = words.weigh(terms, row, statistics.word_table, statistics.word_totals, learn, entries, end)
        first, last = number_starts[row] - number_starts[0], number_starts[row + 1] - number_starts[0]
        if last > first:
            keys, values = number_keys[first:last], number_values[first:last]
            table, totals = statistics.number_table, statistics.number_totals
            end = numbers.weigh(keys, values, table, totals, learn, entries, end)
        starts[row + 1] = end
