"""What the demo prints: a line now and then with the accuracy so far and one prediction, then a summary."""

import shutil
from collections.abc import Sequence
from typing import Any

from streamml.data.batch import Truth
from streamml.evaluation import Accuracy
from streamml.settings.logs import printable

WINDOW = 1000  # as on the dashboard
_ROWS_A_LINE = 500
_HEADING = f"{'documents':>9}  {'micro-F1':>8}  {'predicted':<30}  {'true':<22}  text"


class Screen:
    def __init__(self) -> None:
        self.predictions = self.dead_letters = 0
        self.notes: dict[int, str] = {}  # to print once this many predictions have come
        self._accuracy = Accuracy(WINDOW)
        self._next_line = 25

    def begin(self) -> None:
        say(f"\nEach document is tagged first, then learned. Micro-F1 covers the last {WINDOW:,}.\n\n{_HEADING}")

    def add(self, predictions: Sequence[dict[str, Any]], texts: Sequence[str], truths: Sequence[Truth]) -> None:
        start = 0
        while start < len(predictions):
            end = min(len(predictions), start + self._next_line - self.predictions)
            self._accuracy.add([each["labels"] for each in predictions[start:end]], truths[start:end])
            self.predictions += end - start
            start = end
            if self.predictions == self._next_line:
                self._line(predictions[end - 1], texts[end - 1], truths[end - 1])

    def summarise(self, sent: int, seconds: float) -> None:
        accuracy = self._accuracy
        say(f"\n{self.predictions:,} predictions for {sent:,} documents came back through Kafka in {seconds:.1f} s.")
        if self.dead_letters:
            say(f"{self.dead_letters:,} documents went to the dead-letter topic.")
        if accuracy.documents:
            overall, latest = accuracy.cumulative(), accuracy.rolling()
            say(
                f"Micro-F1 is {overall['micro_f1']:.3f} over all {overall['documents']:,} labelled documents, "
                f"and {latest['micro_f1']:.3f} over the last {latest['documents']:,}."
            )
        else:
            say("No document had a whole set of labels, so there is no accuracy to show.")

    def _line(self, prediction: dict[str, Any], text: str, truth: Truth) -> None:
        for place in [place for place in self.notes if place < self.predictions]:
            say(f"{'':>9}  -- {self.notes.pop(place)}")
        f1 = f"{self._accuracy.rolling()['micro_f1']:.3f}" if self._accuracy.documents else "-"
        true = ", ".join(truth) if isinstance(truth, list) else "?"
        line = f"{self.predictions:>9,}  {f1:>8}  {_fit(tags(prediction), 30)}  {_fit(true, 22)}  "
        room = max(24, shutil.get_terminal_size((140, 0)).columns - len(line) - 1)
        say(line + _fit(text or f"id {prediction['id']}", room).rstrip())
        self._next_line += min(self.predictions, _ROWS_A_LINE * max(1, self.predictions // 3000))
        self._next_line -= self._next_line % _ROWS_A_LINE if self._next_line > _ROWS_A_LINE else 0


def tags(prediction: dict[str, Any]) -> str:
    return ", ".join(f"{label} {prediction['scores'][label]:.2f}" for label in prediction["labels"]) or "(none)"


def say(text: str) -> None:
    print(text, flush=True)


def _fit(text: str, width: int) -> str:
    text = printable(" ".join(text[: 4 * width].split()))
    return text.ljust(width) if len(text) <= width else text[: width - 3] + "..."
