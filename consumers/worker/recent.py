"""The latest predictions and dead letters, for the dashboard. The worker writes them; any thread may read them."""

import re
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from consumers.topics.document_columns import DocumentColumns
    from consumers.topics.parsing import Reject
    from streamml.data.batch import Truth

RECENT = 20
PREVIEW_CHARACTERS = 300
_KEPT = PREVIEW_CHARACTERS + 1  # one more shows that a text was cut
_VARYING = re.compile(r"\d[\d,]*|'[^']*'")  # in a reason: a column, a size, a name


class RecentPrediction(NamedTuple):
    time: float  # seconds since the epoch
    id: str
    text: str  # its beginning
    message: bytes  # the prediction message
    truths: list["Truth"]  # the labels that came with the document, then its feedback


class DeadLetterKind(NamedTuple):
    """Dead letters whose reasons differ only in their details, and the latest of them."""

    total: int
    time: float
    source: str
    reason: str
    value: bytes  # its beginning


class Recent:
    def __init__(self) -> None:
        self._predictions: deque[RecentPrediction] = deque(maxlen=RECENT)
        self._dead_letters: dict[str, DeadLetterKind] = {}  # the latest last

    def predictions(self) -> list[RecentPrediction]:
        """The latest first."""
        return list(self._predictions)[::-1]

    def dead_letters(self) -> list[DeadLetterKind]:
        """The latest first."""
        return list(self._dead_letters.values())[::-1]

    def add_predictions(self, now: float, rows: "DocumentColumns", messages: Sequence[bytes]) -> None:
        latest = zip(*(column[-RECENT:] for column in (rows.ids, rows.texts, messages, rows.truths)), strict=True)
        self._predictions.extend(
            [
                RecentPrediction(now, name, text[:_KEPT], message, [] if truth is None else [truth])
                for name, text, message, truth in latest
            ]
        )

    def add_feedback(self, examples: "DocumentColumns") -> None:
        shown = {recent.id: recent.truths for recent in self._predictions}
        for name, truth in zip(examples.ids, examples.truths, strict=True):
            if name in shown:
                shown[name][:] = [*shown[name][-RECENT:], truth]

    def add_dead_letters(self, now: float, rejects: Sequence["Reject"]) -> None:
        kinds = dict(self._dead_letters)
        for reject in rejects:
            before = kinds.pop(kind := _VARYING.sub("", reject.reason), None)
            total, source = before.total + 1 if before else 1, f"{reject.partition}@{reject.offset}"
            kinds[kind] = DeadLetterKind(total, now, source, reject.reason, reject.value[:_KEPT])
        self._dead_letters = dict(list(kinds.items())[-RECENT:])

    def forget_texts(self, before: float) -> None:
        """Drop what is older than a time, so that a quiet worker shows no document for ever. Counts stay."""
        while self._predictions and self._predictions[0].time < before:
            self._predictions.popleft()
        for kind, letters in self._dead_letters.items():
            if letters.value and letters.time < before:
                self._dead_letters[kind] = letters._replace(value=b"")
