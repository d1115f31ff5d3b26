"""Several models side by side on the same rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import Any

from streamml.data.batch import Batch
from streamml.evaluation.intervals import CONFIDENCE, f1_difference
from streamml.evaluation.protocols import Evaluation


class Comparison:
    """Keeps evaluations in step, and says whether each differs from the first by more than noise.

    >>> from streamml.model import Model
    >>> from streamml.recipe import Recipe
    >>> texts, labels = ["wheat and corn", "oil and gas"] * 100, [["grain"], ["energy"]] * 100
    >>> comparison = Comparison([Evaluation(Model(Recipe.named(seed=seed))) for seed in (0, 1)])
    >>> comparison.prequential([Batch(texts, None, labels)])
    >>> low, high = comparison.results()[1]["micro_f1_difference"]
    >>> low <= 0 <= high
    True
    """

    def __init__(self, evaluations: Sequence[Evaluation]) -> None:
        self.evaluations = evaluations

    def prequential(self, batches: Iterable[Batch], **protocol: Any) -> None:
        """`Evaluation.prequential` for each, in one pass over the batches."""
        copies = zip(self.evaluations, tee(batches, len(self.evaluations)), strict=True)
        self.run([evaluation.stepwise(copy, **protocol) for evaluation, copy in copies])

    def run(self, walks: Sequence[Iterator[None]]) -> None:
        """Take each evaluation's `stepwise` to its end. The one furthest behind goes next, so few rows wait."""
        going = dict(zip(self.evaluations, walks, strict=True))
        while going:
            last = min(going, key=lambda evaluation: evaluation.stretches.rows)
            try:
                next(going[last])
            except StopIteration:
                del going[last]

    def differences(self) -> list[tuple[float, float]]:
        """For each, an interval for its micro-F1 less the first's. They all hold together with 95% confidence."""
        first, *others = self.evaluations
        confidence = 1 - (1 - CONFIDENCE) / max(len(others), 1)  # Bonferroni's: among many, some would win by luck
        return [(0.0, 0.0), *(f1_difference(first.stretches, other.stretches, confidence) for other in others)]

    def results(self) -> list[dict[str, Any]]:
        """Each one's `Evaluation.results`, with `micro_f1_difference`."""
        pairs = zip(self.evaluations, self.differences(), strict=True)
        return [evaluation.results() | {"micro_f1_difference": list(interval)} for evaluation, interval in pairs]
