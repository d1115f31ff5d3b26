"""Simulated reviewers, who know a row's true labels but send only the feedback that people would."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from streamml.data.batch import Partial, Truth
from streamml.data.predictions import Predictions
from streamml.evaluation.steps import Step

if TYPE_CHECKING:
    from streamml.model import Model

Review = Callable[[set[str], set[str]], Truth]
"""From the served and the true labels to what is sent, which is None if the reviewer sends nothing."""


def _partial(add: set[str], remove: set[str]) -> Truth:
    return Partial(sorted(add), sorted(remove)) if add or remove else None


REVIEWS: dict[str, Review] = {
    "whole": lambda served, true: sorted(true),
    "corrections": lambda served, true: _partial(true - served, served - true),
    "additions": lambda served, true: _partial(true - served, set()),
    "removals": lambda served, true: _partial(set(), served - true),
    "corrections-as-sets": lambda served, true: sorted(true) if true != served else None,
    "additions-as-sets": lambda served, true: sorted(served | true) if true - served else None,
}


class SimulatedReviewers:
    """Stand between a protocol and a model. They look at a random share of the rows, the same in every run."""

    def __init__(self, model: "Model", feedback: str = "whole", rate: float = 1.0) -> None:
        if feedback not in REVIEWS:
            raise ValueError(f"unknown feedback {feedback!r}: choose from {', '.join(REVIEWS)}")
        if not 0 <= rate <= 1:
            raise ValueError("the feedback rate must lie between 0 and 1")
        self.need_answers = feedback != "whole" and rate > 0
        self._model, self._review, self._rate = model, REVIEWS[feedback], rate
        self._random = np.random.default_rng(0)
        self._sent: deque[Truth] = deque()  # for each row that has been tagged and not yet learned

    def run(self, step: Step) -> Predictions:
        """The model's answers for the step's rows. With `need_answers`, no row is both tagged and learned."""
        if step.warm:
            return self._model.run(step.batch, ranking=True)
        if self.need_answers:
            return self._run_in_turns(step)
        shown = step.learned.copy()
        shown[step.learned] = self._looked_at(int(step.learned.sum()))
        return self._model.run(step.showing(shown), ranking=True)

    def _looked_at(self, rows: int) -> np.ndarray:
        return self._random.random(rows) < self._rate

    def _run_in_turns(self, step: Step) -> Predictions:
        """Each turn goes as far as the first row whose feedback depends on an answer still to come."""
        parts, start = [], 0
        due = np.concatenate(([0], step.learned.cumsum()))
        tagged, learned = step.tagged.tolist(), step.learned.tolist()
        while start < len(step.batch):
            rows = range(start, int(due.searchsorted(due[start] + len(self._sent), "right")) - 1)
            turn = step.batch.take(rows)
            sent = [self._sent.popleft() if learned[row] else None for row in rows]
            answers = self._model.run(turn.with_truths(sent), ranking=True)
            for row, tags, truth in zip(rows, answers, turn.truths, strict=True):
                if tagged[row]:
                    self._sent.append(self._feedback(tags.labels, truth))
            parts.append(answers)
            start = rows.stop
        return _joined(parts)

    def _feedback(self, served: list[str], truth: Truth) -> Truth:
        if not self._looked_at(1) or self._model.rules.empties(truth):
            return None
        true = self._model.rules.apply(truth)
        return true if true is None or isinstance(true, Partial) else self._review(set(served), set(true))


def _joined(parts: Sequence[Predictions]) -> Predictions:
    def column(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    names, chosen = parts[-1].names, column("chosen")
    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    ranking, row = np.empty((len(chosen), len(names)), np.float32), 0
    for part in parts:
        assert part.ranking is not None
        ranking[row : row + len(part), : part.ranking.shape[1]] = part.ranking
        row += len(part)
    starts = np.concatenate(([0], sizes.cumsum()))
    return Predictions(
        names, starts, column("labels"), column("probabilities"), chosen, column("learned"), column("known"), ranking
    )
