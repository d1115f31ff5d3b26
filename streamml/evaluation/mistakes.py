"""What the disagreements between a model and a file say: which labels are confused, and which rows look wrong."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from streamml.data.predictions import Tags

_CONFUSIONS_SHOWN, _CONFUSIONS_KEPT = 20, 100_000
_MOST_PAIRS = 25  # a row that is wrong in more ways than this says nothing about any pair
_SUSPECTS = 50
_LEAST_SURPRISE = math.log(10)  # a chance of one in ten
_SURE = 0.5  # an absent label is proposed above this score, and a given one doubted below `_DOUBTFUL`
_DOUBTFUL = 0.1
_BEST_SCORE = 0.995  # calibration cannot vouch for more
_EXCERPT = 200  # characters


class Mistakes:
    """Takes each row's answer from before the model had learned that row, so a wrong label cannot excuse itself."""

    def __init__(self) -> None:
        self._confused: Counter[tuple[str, str]] = Counter()
        self._support: Counter[str] = Counter()
        self._doubted: Counter[str] = Counter()
        self._suspects: list[tuple[float, int, dict[str, Any]]] = []  # a heap, the least surprising first
        self._named = 0

    def add(self, row: int, text: str, tags: Tags, true: Sequence[str]) -> None:
        """Take a scored row. Rows count from 1."""
        self._support.update(true)
        missed = [label for label in true if label not in tags.labels]
        wrong = [label for label in tags.labels if label not in true]
        if not (missed or wrong):
            return
        if len(missed) * len(wrong) <= _MOST_PAIRS:
            self._confused.update(product(missed, wrong))
            if len(self._confused) > 2 * _CONFUSIONS_KEPT:
                self._confused = Counter(dict(self._confused.most_common(_CONFUSIONS_KEPT)))
        lacking = [label for label in wrong if tags.scores[label] > _SURE]
        doubted = [label for label in missed if tags.scores.get(label, 0) < _DOUBTFUL]
        self._doubted.update(doubted)
        surprise = self._surprise(tags, lacking, doubted)
        if surprise > (self._suspects[0][0] if len(self._suspects) == _SUSPECTS else _LEAST_SURPRISE):
            excerpt = " ".join(text[:_EXCERPT].split()) + "\u2026" * (len(text) > _EXCERPT)
            proposed = {label: tags.scores[label] for label in lacking}
            suspect = {"row": row, "id": row, "text": excerpt, "labels": list(true), "doubted": doubted}
            keep = heapq.heappushpop if len(self._suspects) == _SUSPECTS else heapq.heappush
            keep(self._suspects, (surprise, -row, suspect | {"proposed": proposed}))

    def name_rows(self, ids: Sequence[Any]) -> None:
        """Give the ids of the next rows, once those have been added. Without them, a row's id is its number."""
        for _, _, suspect in self._suspects:
            if 0 < (place := suspect["row"] - self._named) <= len(ids):
                suspect["id"] = ids[place - 1]
        self._named += len(ids)

    def results(self) -> dict[str, list[dict[str, Any]]]:
        confusions = [
            {"true": true, "chosen": chosen, "count": count, "share": count / self._support[true]}
            for (true, chosen), count in self._confused.most_common(_CONFUSIONS_SHOWN)
            if count > 1
        ]
        return {"confusions": confusions, "suspects": [row for _, _, row in sorted(self._suspects, reverse=True)]}

    def _surprise(self, tags: Tags, lacking: list[str], doubted: list[str]) -> float:
        """Minus the log of the chance that right labels disagree so much with the model.

        To overlook a label is no surprise if the model often does, as it does with rare and new ones, or if it makes
        little of the whole document.
        """
        absent = 1 - min(max(map(tags.scores.__getitem__, lacking), default=0), _BEST_SCORE)
        overlooked = min(((self._doubted[label] + 2) / (self._support[label] + 2) for label in doubted), default=1)
        return -math.log(absent) - max(tags.scores.values(), default=0) * math.log(overlooked)
