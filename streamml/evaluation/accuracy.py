"""Chosen label sets against true ones: cumulative, rolling, per label and over time."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamml.data.batch import Truth
from streamml.evaluation.intervals import f1_interval
from streamml.evaluation.label_sets import LabelIndex, LabelSets, latest_of, with_room
from streamml.kernels.jit import kernel

HISTORY_POINTS = 256

# The columns of a row's or a label's counts are the first three; sums over rows have all six.
_HITS, _CHOSEN, _TRUE, _ROWS, _EXACT, _F1 = range(6)
_CUMULATIVE, _ROLLING = range(2)


class Accuracy:
    """Scores label sets in memory that grows only with the labels. Where batches are cut changes nothing.

    Rolling figures cover the last `window` scored rows. A row is scored only if its truth is a whole set. The
    `add` methods return each scored row's F1.

    >>> accuracy = Accuracy(window=1)
    >>> accuracy.add([["grain"], ["crude"]], [["grain", "wheat"], ["crude"]]).round(2)
    array([0.67, 1.  ])
    >>> accuracy.cumulative()["micro_f1"], accuracy.rolling()["micro_f1"]
    (0.8, 1.0)
    """

    def __init__(self, window: int = 1000, index: LabelIndex | None = None) -> None:
        self.index = LabelIndex() if index is None else index
        self._by_label = np.zeros((0, 3), np.int64)
        self._latest = np.zeros((window, 3), np.int32)  # a ring
        self._sums = np.zeros(6)
        self._history = np.zeros((HISTORY_POINTS, 2, 6))

    @property
    def documents(self) -> int:
        """How many rows have been scored."""
        return int(self._sums[_ROWS])

    def add(self, served: Sequence[Sequence[str]], truths: Sequence[Truth]) -> np.ndarray:
        """Score label sets given by name."""
        if len(served) != len(truths):
            raise ValueError("there must be one truth for each served set")
        return self.add_sets(self.index.sets(served)[0], *self.index.sets(truths))

    def add_sets(self, chosen: LabelSets, true: LabelSets, scored: np.ndarray) -> np.ndarray:
        """Score the flagged rows of sets that `index` has numbered."""
        f1, marks = np.empty(len(scored)), np.zeros(len(self.index), bool)
        _count(chosen, true, scored, (marks, self._labels(), self._latest, self._sums, self._history), f1)
        return f1[scored]

    def amend(self, row: int, served: Sequence[str], before: Sequence[str], after: Sequence[str]) -> None:
        """Change the true labels of an earlier row, counted from 0. The history keeps the points that it has."""
        for sign, true in ((-1, set(before)), (1, set(after))):
            hits, true_ids = self.index.ids(true.intersection(served)), self.index.ids(true)
            by_label, sums = self._labels(), np.zeros(6)
            by_label[hits, _HITS] += sign
            by_label[true_ids, _TRUE] += sign
            counts = np.array([len(hits), len(set(served)), len(true)], np.int32)
            _add_row(counts, sums)
            self._sums += sign * sums
        if row >= self.documents - len(self._latest):
            self._latest[row % len(self._latest)] = counts

    def tallies(self) -> dict[str, int]:
        """The labels that were rightly chosen, wrongly chosen and missed. Unlike figures, several workers' add up."""
        hits, chosen, true = map(int, self._sums[:_ROWS])
        return {"right": hits, "wrong": chosen - hits, "missed": true - hits}

    def cumulative(self) -> dict[str, float]:
        """Figures over every scored row. Macro-F1 and Hamming loss take in every label of `index`."""
        macro_f1 = _ratio(float(_precision_and_recall(*self._labels().T)["f1"].sum()), len(self.index))
        return self._figures(self._sums) | {"macro_f1": macro_f1}

    def rolling(self, rows: int | None = None) -> dict[str, float]:
        """The same figures, less macro-F1, over the latest rows: the window's, or fewer."""
        return self._figures(self._rolling_sums(rows))

    def interval(self) -> tuple[float, float] | None:
        """A 95% interval for the rolling micro-F1, if the rows are a random sample."""
        latest = latest_of(self._latest, self.documents).astype(np.int64)
        return f1_interval(latest[:, _HITS], latest[:, _CHOSEN] + latest[:, _TRUE])

    def per_label(self, most: int | None = None) -> list[dict[str, Any]]:
        """Each label's cumulative figures, the commonest first, for at most so many labels."""
        names, counts = list(self.index), self._labels()
        commonest = np.argsort(-counts[:, _TRUE], kind="stable")[:most]
        rows = [
            {"label": names[label], "support": true, "predicted": chosen, **_precision_and_recall(hits, chosen, true)}
            for label, (hits, chosen, true) in zip(commonest.tolist(), counts[commonest].tolist(), strict=True)
        ]
        return sorted(rows, key=lambda row: (-row["support"], row["label"]))

    def history(self, rows: int | None = None) -> dict[str, list[float]]:
        """Curves over the whole stream, thinned to at most `HISTORY_POINTS` points and ending at the latest row.

        The rolling curves cover the window, or about as many `rows` if those are fewer.
        """
        points, spacing = self._points(), _spacing(self.documents)
        if self.documents % spacing:
            points = np.vstack((points, [(self._sums, self._rolling_sums())]))
        totals, rolling = points[:, _CUMULATIVE], points[:, _ROLLING]
        if rows and rows < len(self._latest):
            rolling = totals - np.vstack((np.zeros((max(rows // spacing, 1), 6)), totals))[: len(totals)]
        curves = {"documents": totals[:, _ROWS].astype(int).tolist()}
        for prefix, sums in (("", totals), ("rolling_", rolling)):
            for name, values in _precision_and_recall(*sums.T[:_ROWS]).items():
                curves[f"{prefix}micro_{name}"] = values.round(4).tolist()
        return curves

    def as_dict(self) -> dict[str, Any]:
        """The whole state as JSON values, copied."""
        return {
            "labels": dict(zip(self.index, self._labels().tolist(), strict=True)),
            "latest": self._latest.tolist(),
            "sums": self._sums.tolist(),
            "history": self._points().tolist(),
        }

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        accuracy = cls(len(state["latest"]))
        accuracy.index.ids(state["labels"])
        accuracy._by_label = np.array(list(state["labels"].values()), np.int64).reshape(-1, 3)
        accuracy._latest[:] = state["latest"]
        accuracy._sums[:] = state["sums"]
        accuracy._points()[:] = np.reshape(state["history"], (-1, 2, 6))
        return accuracy

    def _labels(self) -> np.ndarray:
        self._by_label = with_room(self._by_label, len(self.index))
        return self._by_label[: len(self.index)]

    def _points(self) -> np.ndarray:
        return self._history[: self.documents // _spacing(self.documents)]

    def _rolling_sums(self, rows: int | None = None) -> np.ndarray:
        _sum_rows(latest_of(self._latest, self.documents, rows), sums := np.zeros(6))
        return sums

    def _figures(self, sums: np.ndarray) -> dict[str, float]:
        hits, chosen, true, rows, exact, f1 = sums.tolist()
        return {
            "documents": int(rows),
            **{f"micro_{name}": value for name, value in _precision_and_recall(hits, chosen, true).items()},
            "example_f1": _ratio(f1, rows),
            "hamming_loss": _ratio(chosen + true - 2 * hits, rows * len(self.index)),
            "subset_accuracy": _ratio(exact, rows),
            "tags_per_document": _ratio(chosen, rows),
            "true_tags_per_document": _ratio(true, rows),
        }


def _ratio(part: Any, whole: Any) -> Any:
    """Of numbers or of arrays. A part of nothing is 0."""
    return part / (whole + (whole == 0))


def _precision_and_recall(hits: Any, chosen: Any, true: Any) -> dict[str, Any]:
    return {"precision": _ratio(hits, chosen), "recall": _ratio(hits, true), "f1": _ratio(2 * hits, chosen + true)}


@kernel
def _spacing(documents: int) -> int:
    """How many rows lie between the points of the history."""
    spacing = 1
    while documents >= spacing * HISTORY_POINTS:
        spacing *= 2
    return spacing


@kernel
def _add_row(counts: np.ndarray, sums: np.ndarray) -> float:
    """Returns the row's F1."""
    hits, size = counts[_HITS], counts[_CHOSEN] + counts[_TRUE]
    f1 = 2 * hits / size if size else 1.0
    for column in range(_ROWS):
        sums[column] += counts[column]
    sums[_ROWS] += 1
    sums[_EXACT] += 2 * hits == size
    sums[_F1] += f1
    return f1


@kernel
def _sum_rows(latest: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(latest)):
        _add_row(latest[row], sums)


@kernel
def _record(latest: np.ndarray, sums: np.ndarray, history: np.ndarray) -> None:
    """Add a point to the history when one is due, and drop every other point when it is full."""
    documents = int(sums[_ROWS])
    spacing = _spacing(documents - 1)
    if documents % spacing:
        return
    point = documents // spacing - 1
    for column in range(_ROWS):  # the curves need no more
        rolling = 0
        for row in range(min(documents, len(latest))):
            rolling += latest[row, column]
        history[point, _CUMULATIVE, column], history[point, _ROLLING, column] = sums[column], rolling
    history[point, _CUMULATIVE, _ROWS] = documents
    if point == HISTORY_POINTS - 1:
        for kept in range(HISTORY_POINTS // 2):
            for column in range(len(sums)):
                history[kept, _CUMULATIVE, column] = history[2 * kept + 1, _CUMULATIVE, column]
                history[kept, _ROLLING, column] = history[2 * kept + 1, _ROLLING, column]


@kernel
def _count(chosen: LabelSets, true: LabelSets, scored: np.ndarray, state: Any, f1: np.ndarray) -> None:
    marks, by_label, latest, sums, history = state
    for row in range(len(scored)):
        if not scored[row]:
            continue
        labels = true.labels[true.starts[row] : true.ends[row]]
        for label in labels:
            marks[label] = True
            by_label[label, _TRUE] += 1
        hits = 0
        for label in chosen.labels[chosen.starts[row] : chosen.ends[row]]:
            hits += marks[label]
            by_label[label, _HITS] += marks[label]
            by_label[label, _CHOSEN] += 1
        for label in labels:
            marks[label] = False

        counts = latest[int(sums[_ROWS]) % len(latest)]
        counts[_HITS], counts[_CHOSEN], counts[_TRUE] = hits, chosen.ends[row] - chosen.starts[row], len(labels)
        f1[row] = _add_row(counts, sums)
        _record(latest, sums, history)
