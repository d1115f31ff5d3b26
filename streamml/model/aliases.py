"""Applies a label map to a model that was trained without it.

A renamed label simply takes its new name. But a stage cannot forget one label, or add two together. So a label that was
merged or retired keeps its id inside the model, where it learns along with the label that it went into, and is only
translated on the way out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from streamml.data.batch import Partial
from streamml.data.predictions import Explanation, Predictions, Reason

FinalName = Callable[[str], str | None]


def renamed(names: Sequence[str], final: FinalName) -> list[str]:
    """The first label that maps to a name that is new to the model takes it."""
    taken, result = set(names), []
    for name in names:
        new = final(name)
        result.append(name if new is None or new in taken else new)
        taken.add(result[-1])
    return result


class Aliases:
    """`names` are by inner id, and grow. Outer ids number only the labels that the rules leave as they are."""

    def __init__(self, names: Sequence[str], final: FinalName) -> None:
        self._names = names
        self._labels = [name for name in names if final(name) == name]
        self._hidden = len(names) - len(self._labels)
        ids: dict[str | None, int] = {name: place for place, name in enumerate(self._labels)}
        self._outer = np.array([ids.get(final(name), -1) for name in names], np.int32)
        self._merged: dict[str, list[str]] = {}
        for name in names:
            if (new := final(name)) not in (None, name):
                self._merged.setdefault(new or "", []).append(name)

    @property
    def labels(self) -> list[str]:
        self._labels += self._names[len(self._labels) + self._hidden :]
        return self._labels

    def inward(self, truth: Sequence[str] | Partial) -> Sequence[str] | Partial:
        if isinstance(truth, Partial):
            return Partial(self._with_merged(truth.add), self._with_merged(truth.remove))
        return self._with_merged(truth)

    def outward(self, inner: Predictions) -> Predictions:
        """Of labels that were merged, the likeliest stands for all."""
        rows = np.repeat(np.arange(len(inner)), np.diff(inner.starts))
        labels = self._outer_ids()[inner.labels]
        _, firsts = np.unique(rows * (len(self._names) + 1) + labels + 1, return_index=True)
        kept = np.sort(firsts[labels[firsts] >= 0])
        starts = np.searchsorted(kept, inner.starts)
        chosen = (np.searchsorted(kept, inner.starts[:-1] + inner.chosen) - starts[:-1]).astype(np.int32)
        outer = Predictions(
            self.labels,
            starts,
            labels[kept],
            inner.probabilities[kept],
            chosen,
            inner.learned,
            inner.known - self._hidden,
        )
        return outer if inner.ranking is None else replace(outer, ranking=self.best(inner.ranking))

    def outward_reasons(self, labels: Sequence[int], reasons: Sequence[list[Reason]]) -> Explanation:
        """The explanation of inner labels, given likeliest first."""
        explanation: Explanation = {}
        for label, own in zip(self._outer_ids()[labels].tolist(), reasons, strict=True):
            if label >= 0:
                explanation.setdefault(self.labels[label], own)
        return explanation

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each label's highest score, where the last axis goes by inner id."""
        outer = self._outer_ids()
        best = np.full((*scores.shape[:-1], len(self.labels)), -np.inf, scores.dtype)
        np.fmax.at(best.T, outer[outer >= 0], scores.T[outer >= 0])
        return best

    def _outer_ids(self) -> np.ndarray:
        if len(self._outer) < len(self._names):
            self._outer = np.append(
                self._outer, np.arange(len(self._outer), len(self._names), dtype=np.int32) - self._hidden
            )
        return self._outer

    def _with_merged(self, labels: Iterable[str]) -> list[str]:
        return [name for label in labels for name in (label, *self._merged.get(label, ()))]
