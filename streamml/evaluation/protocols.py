"""Runs a model over labelled rows, prequentially or train then test, and keeps its score beside a baseline's."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numba.core.event import install_timer

from streamml.data.batch import Batch, Truth
from streamml.data.predictions import Predictions
from streamml.evaluation.accuracy import Accuracy
from streamml.evaluation.baseline import FrequentLabels
from streamml.evaluation.intervals import Stretches
from streamml.evaluation.label_sets import LabelIndex, LabelSets, with_room
from streamml.evaluation.mistakes import Mistakes
from streamml.evaluation.ranking import RankingQuality
from streamml.evaluation.reliability import Reliability
from streamml.evaluation.reviewers import SimulatedReviewers
from streamml.evaluation.steps import Step, prequential_steps

if TYPE_CHECKING:
    from streamml.model import Model

_WINDOW = 1000
_RECENT_SHARE, _LEAST_RECENT = 4, 50  # of a short stream, the last quarter shows where the model has got to
_SCORES_AT_ONCE = 2**20  # rows times labels
_UNMET = 2**31  # a column that no model has


def train(
    model: "Model",
    batches: Iterable[Batch],
    *,
    passes: int = 1,
    refit: bool = False,
    on_batch: Callable[[Batch], object] = lambda batch: None,
) -> None:
    """Learn the labelled rows. `batches` is iterated once for each pass, and once more to refit the decision."""
    if (passes > 1 or refit) and isinstance(batches, Iterator):
        raise TypeError("passes and refit read the batches again, so they need a list rather than an iterator")
    for done in range(passes):
        for batch in batches:
            model.learn(batch, again=done > 0)
            on_batch(batch)
    if refit:
        model.refit(batches)


class Evaluation:
    """Measures one model, in memory that does not grow with the rows.

    Parameters
    ----------
    model
        It goes on learning, in place.
    window
        How many of the latest scored rows the rolling figures cover: 1,000 unless it is given.
    on_predictions
        Gets the answers for all tagged rows, labelled or not, in order.
    mistakes
        If given, it sees every scored row, and the results gain what it finds.

    Examples
    --------
    >>> from streamml.model import Model
    >>> from streamml.recipe import Recipe
    >>> texts, labels = ["wheat and corn", "oil and gas"] * 50, [["grain"], ["energy"]] * 50
    >>> evaluation = Evaluation(Model(Recipe.named()), window=50)
    >>> evaluation.prequential([Batch(texts, None, labels)])
    >>> results = evaluation.results()
    >>> results["documents"], results["rolling"]["micro_f1"]
    (100, 1.0)
    """

    def __init__(
        self,
        model: "Model",
        *,
        window: int | None = None,
        on_predictions: Callable[[Predictions], object] | None = None,
        mistakes: Mistakes | None = None,
    ) -> None:
        self.model, self._on_predictions, self._mistakes = model, on_predictions, mistakes
        self._given_window, window = window, window or _WINDOW
        self.stretches = Stretches()  # of the tagged rows
        self._index = LabelIndex()
        self._ids = np.zeros(0, np.int64)  # in the index, of each of the model's labels
        self._columns = np.zeros(0, np.int64)  # in the model, of each of the index's labels
        self.accuracy = Accuracy(window, self._index)
        self._ranking, self._reliability = RankingQuality(), Reliability(window)
        self._baseline = FrequentLabels(window, self._index)
        self._trained = self._warm = self._emptied = 0
        self._seconds = 0.0

    def declare(self, labels: Iterable[str]) -> None:
        """Count these among the labels in the data, whether or not any row has them."""
        corrected: Any = self.model.rules.apply(list(labels))
        self._index.ids(corrected)

    def prequential(
        self,
        batches: Iterable[Batch],
        *,
        delay: int = 0,
        feedback: str = "whole",
        feedback_rate: float = 1.0,
        warm: int = 0,
    ) -> None:
        """Tag each row, score it against its true labels, and then learn what reviewers would send about it.

        Parameters
        ----------
        delay
            How many more rows are tagged before a row's feedback is learned.
        feedback
            What reviewers send: `"whole"` sets, `"corrections"`, only `"additions"`, only `"removals"`,
            `"corrections-as-sets"` or `"additions-as-sets"`.
        feedback_rate
            The share of rows that they look at.
        warm
            How many rows at the start are learned whole and at once, and not scored.
        """
        self._run(*self._plan(batches, delay, feedback, feedback_rate, warm))

    def stepwise(self, batches: Iterable[Batch], **protocol: Any) -> Iterator[None]:
        """`prequential`, pausing after each step. The time spent waiting for batches does not count."""
        steps, reviewers = self._plan(batches, **protocol)
        for step in steps:
            self._run([step], reviewers)
            yield

    def train(self, batches: Iterable[Batch], *, passes: int = 1, refit: bool = False) -> None:
        """Learn without scoring."""
        with self._timed():
            train(self.model, batches, passes=passes, refit=refit, on_batch=self._train_baseline)

    def test(self, batches: Iterable[Batch]) -> None:
        """Tag and score without learning."""
        self._run((Step.of(batch, tagged=True, learned=False) for batch in batches), SimulatedReviewers(self.model))

    def results(self) -> dict[str, Any]:
        """Every figure, as JSON values."""
        labels, tagged = len(self._index), self.stretches.rows
        recent = self._given_window or min(max(self.accuracy.documents // _RECENT_SHARE, _LEAST_RECENT), _WINDOW)
        return {
            "documents": self.accuracy.documents,
            "unscored": tagged - self._warm - self.accuracy.documents,
            "emptied": self._emptied,
            "labels": labels,
            "learned": self.model.learned,
            **self.accuracy.cumulative(),
            **self._ranking.figures(labels),
            "calibration_error": self._reliability.error(),
            "seconds": self._seconds,
            "docs_per_second": (tagged + self._trained) / self._seconds if self._seconds else 0.0,
            "rolling": self._latest(None),
            "recent": self._latest(recent) | {"history": self.accuracy.history(recent)},
            "baseline": self._baseline.results(recent),
            "per_label": self.accuracy.per_label(),
            "calibration": self._reliability.bins(),
            "history": self.accuracy.history(),
            **(self._mistakes.results() if self._mistakes else {}),
        }

    def _latest(self, rows: int | None) -> dict[str, Any]:
        return self.accuracy.rolling(rows) | {"calibration_error": self._reliability.rolling_error(rows)}

    def _plan(
        self, batches: Iterable[Batch], delay: int = 0, feedback: str = "whole", feedback_rate: float = 1, warm: int = 0
    ) -> tuple[Iterator[Step], SimulatedReviewers]:
        reviewers = SimulatedReviewers(self.model, feedback, feedback_rate)
        return prequential_steps(batches, delay=delay, warm=warm, apart=reviewers.need_answers), reviewers

    def _true_sets(self, batch: Batch) -> tuple[LabelSets, np.ndarray]:
        rules = self.model.rules
        truths: list[Truth] = list(map(rules.apply, batch.truths) if rules.active else batch.truths)
        return self._index.sets(truths)

    def _train_baseline(self, batch: Batch) -> None:
        true, whole = self._true_sets(batch)
        self._baseline.run(true, np.zeros_like(whole), whole)
        self._trained += len(batch)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Count the time spent inside, but for compiling or loading kernels, which a reader does on its first rows."""
        started = perf_counter()
        compiling: list[float] = []
        with install_timer("numba:compiler_lock", compiling.append):
            yield
        self._seconds += perf_counter() - started - sum(compiling)

    def _run(self, steps: Iterable[Step], reviewers: SimulatedReviewers) -> None:
        with self._timed():
            for step in steps:
                self._take(step, reviewers)

    def _take(self, step: Step, reviewers: SimulatedReviewers) -> None:
        true, whole = self._true_sets(step.batch)
        scored, learned = whole & step.tagged & (not step.warm), whole & step.learned
        at_once = max(_SCORES_AT_ONCE // (len(self._index) + 1), 1)
        for start in range(0, len(step.batch), at_once):
            rows = slice(start, start + at_once)
            predictions = reviewers.run(part := step.part(rows))
            if self._mistakes:
                self._find_mistakes(self._mistakes, part, predictions, scored[rows])
            self._score_model(predictions, true.part(rows), scored[rows], part.tagged)
            self._baseline.run(true.part(rows), scored[rows], learned[rows])
            if self._on_predictions:
                self._on_predictions(_only(predictions, step.tagged[rows]))
        if (rules := self.model.rules).active:
            self._emptied += sum(map(rules.empties, compress(step.batch.truths, step.tagged.tolist())))
        self._warm += step.warm * len(step.batch)

    def _find_mistakes(self, mistakes: Mistakes, step: Step, predictions: Predictions, scored: np.ndarray) -> None:
        numbers = (self.stretches.rows + step.tagged.cumsum()).tolist()
        rows = zip(numbers, step.batch.texts, predictions, step.batch.truths, strict=True)
        for number, text, tags, truth in compress(rows, scored.tolist()):
            corrected: Any = self.model.rules.apply(truth)
            mistakes.add(number, text, tags, list(dict.fromkeys(corrected)))

    def _score_model(self, predictions: Predictions, true: LabelSets, scored: np.ndarray, tagged: np.ndarray) -> None:
        assert predictions.ranking is not None
        self._meet(predictions.names[len(self._ids) :])
        listed = LabelSets(predictions.starts[:-1], predictions.starts[1:], self._ids[predictions.labels])
        f1 = self.accuracy.add_sets(listed._replace(ends=listed.starts + predictions.chosen), true, scored)
        self.stretches.add(scored[tagged], f1, (predictions.chosen + true.sizes)[scored])
        self._reliability.add(listed, predictions.probabilities, true, scored)
        columns = true._replace(labels=self._columns[true.labels])
        self._ranking.add(predictions.ranking, predictions.known, columns, scored)

    def _meet(self, new_in_model: Iterable[str]) -> None:
        ids = self._index.ids(new_in_model)
        self._columns = with_room(self._columns, len(self._index), _UNMET)
        if len(ids):
            self._columns[ids] = len(self._ids) + np.arange(len(ids))
            self._ids = np.concatenate((self._ids, ids))


def _only(predictions: Predictions, rows: np.ndarray) -> Predictions:
    """The flagged rows, without their ranking."""
    sizes = np.diff(predictions.starts)
    entries = np.repeat(rows, sizes)
    return Predictions(
        predictions.names,
        np.concatenate(([0], sizes[rows].cumsum())),
        predictions.labels[entries],
        predictions.probabilities[entries],
        predictions.chosen[rows],
        predictions.learned[rows],
        predictions.known[rows],
    )
