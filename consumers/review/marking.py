"""The one place that sets a prediction's `review`."""

import time
from collections.abc import Sequence

from xxhash import xxh3_64_intdigest

from consumers.review.picker import Picker, words_of
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial, Truth
from streamml.model.labels import LabelRules
from streamml.wire.predictions import Message

FIRST_PICKS = 20  # a model with fewer examples is unsure of everything, so it picks this many at once
# Picking costs more than tagging, and no team could label the picks of a faster stream.
READ_AT_ONCE, READ_A_SECOND = 10_000, 200


def is_audited(document_id: str, rate: float) -> bool:
    """By id alone, so that every worker, and every replay, draws the same sample."""
    return xxh3_64_intdigest(b"audit:" + document_id.encode()) < rate * 2**64


class Marker:
    """With both rates at 0 it does nothing. Use it under the model's lock."""

    def __init__(self, audit_rate: float = 0, unsure_rate: float = 0) -> None:
        self._audit_rate, self._unsure_rate = audit_rate, unsure_rate
        self.picker = Picker(unsure_rate)
        self._first_picks = 0
        self._stream_budget, self._examples_budget = _Budget(), _Budget()

    def mark(self, rows: DocumentColumns, messages: Sequence[Message]) -> int:
        """Returns how many it marked for the audit. A document that brings its whole set needs no reviewer."""
        if not (self._audit_rate or self._unsure_rate):
            return 0
        unlabelled = [row for row, truth in enumerate(rows.truths) if not _is_whole(truth)]
        audited = {row for row in unlabelled if is_audited(rows.ids[row], self._audit_rate)}
        for row in audited:
            messages[row].review = "audit"
        if self._unsure_rate:
            for row in self._stream_budget.take([row for row in unlabelled if row not in audited]):
                if self._picks(words_of(rows.texts[row], rows.features[row]), messages[row]):
                    messages[row].review = "unsure"
        return len(audited)

    def note_examples(self, rows: DocumentColumns, rules: LabelRules) -> None:
        """Tell the picker what the model has learned."""
        if self._unsure_rate:
            for row in self._examples_budget.take([row for row, truth in enumerate(rows.truths) if truth is not None]):
                truth = rules.apply(rows.truths[row])
                labels = truth.add if isinstance(truth, Partial) else truth or ()
                self.picker.note_labelled(words_of(rows.texts[row], rows.features[row]), labels)

    def _picks(self, words: set[str], message: Message) -> bool:
        picked = self.picker.offer(words, message.scores)
        if message.learned < FIRST_PICKS and self._first_picks < FIRST_PICKS:
            self._first_picks += 1
            return True
        return picked


def _is_whole(truth: Truth) -> bool:
    return truth is not None and not isinstance(truth, Partial)


class _Budget:
    """A token bucket."""

    def __init__(self) -> None:
        self._left, self._time = float(READ_AT_ONCE), time.monotonic()

    def take(self, rows: list[int]) -> list[int]:
        now = time.monotonic()
        self._left = min(self._left + (now - self._time) * READ_A_SECOND, READ_AT_ONCE)
        taken = rows[: int(self._left)]
        self._left, self._time = self._left - len(taken), now
        return taken
