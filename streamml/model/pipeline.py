"""A recipe's stages in a row, and the arrays that pass between them. One chunk is worked on at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamml.kernels.simd import LANES, aligned
from streamml.model.embedding import Embedder
from streamml.model.labels import Targets
from streamml.recipe import Recipe
from streamml.stages.calibration import Calibrator, Listing
from streamml.stages.contract import NO_VECTORS, NOTHING, PARTIAL, WHOLE_SET, Chunk, Context, RankerState, State
from streamml.stages.features.vectoriser import NumberColumns, Vectoriser
from streamml.stages.feedback import Answer, Feedback, Learners
from streamml.stages.feedback.runs import REVIEW
from streamml.stages.rankers import meaning
from streamml.stages.rules import Choice, Rules, list_by_rules
from streamml.taxonomy import Taxonomy

_FEATURES_SHARE = 1 / 16  # of the memory budget
_FEEDBACK_SHARE = 1 / 32  # which the rankers leave unused
_MEANING_SHARE = 0.5  # beside the other stages' shares
_KINDS = [np.array([kind], np.uint8) for kind in (NOTHING, WHOLE_SET, PARTIAL)]


class Pipeline:
    """`scores`, `margins` and `listing` hold the last chunk's results, until the next one is loaded."""

    def __init__(self, recipe: Recipe, taxonomy: Taxonomy) -> None:
        self._recipe, self._taxonomy = recipe, taxonomy
        self._channels = [ranker.channels for ranker in recipe.rankers] + [meaning.CHANNELS] * recipe.has_meaning
        self.channels = sum(self._channels)
        self.vectoriser = Vectoriser(int(recipe.memory_mb * 2**20 * _FEATURES_SHARE))
        self.rankers = [ranker.start(self._context(ranker.share)) for ranker in recipe.rankers]
        self.meaning = meaning.MeaningRanker(self._context(_MEANING_SHARE).budget) if recipe.has_meaning else None
        self.embedder = Embedder(recipe, self.meaning) if self.meaning else None
        self._all_rankers: list[RankerState] = [*self.rankers, self.meaning] if self.meaning else self.rankers
        bounds = recipe.min_labels or 0, recipe.max_labels, recipe.top_k or 0, recipe.min_precision
        self._rules = Rules.of(taxonomy, *bounds) if taxonomy.has_rules or any(bounds) else None
        self._names: Sequence[str] = ()
        self.start_decision()
        context = replace(self._context(0), budget=int(recipe.memory_mb * 2**20 * _FEEDBACK_SHARE))
        self.feedback = Feedback(context, decision_learns=bool(self.decision.arrays()))
        self.calibrator = Calibrator(self.decision.odds_at_cut)
        self.calibrating = True  # not while the rankers have seen the rows before
        self._rows = self._most_rows = self._labels = self._width = 0
        self._targets: Targets | None = None

    def _context(self, share: float) -> Context:
        recipe = self._recipe
        shares = recipe.decision.share + sum(ranker.share for ranker in recipe.rankers)
        shares += _MEANING_SHARE * recipe.has_meaning
        budget = int(recipe.memory_mb * 2**20 * (1 - _FEATURES_SHARE) * share / shares)
        return Context(budget, recipe.seed, recipe.objective, self.channels, recipe.has_meaning)

    def start_decision(self) -> None:
        self.decision = self._recipe.decision.start(self._context(self._recipe.decision.share))
        self.introduced = 0  # labels whose names the decision knows
        self.introduce(self._names, encode=False)

    def introduce(self, names: Sequence[str], *, encode: bool = True) -> None:
        """Tell the stages the names of the labels that are new to them: the taxonomy's at once, then the others."""
        declared, self._names = self._taxonomy.labels, names
        while self.introduced < len(names):
            together = declared and not self.introduced
            new = names[self.introduced : len(declared) if together else None]
            descriptions = [label.description for label in declared] if together else None
            if self.embedder and encode:
                self.embedder.add_labels(new, descriptions)
            self.decision.add_labels(new, descriptions)
            self.introduced += len(new)

    def stages(self) -> dict[str, State]:
        rankers = {f"ranker{place}": ranker for place, ranker in enumerate(self.rankers)}
        rankers |= {"meaning": self.meaning} if self.meaning else {}
        last = {"decision": self.decision, "calibrator": self.calibrator, "feedback": self.feedback}
        return {"features": self.vectoriser, **rankers, **last}

    def check_room(self, labels: int) -> None:
        for stage in (self.decision, *self._all_rankers):
            stage.check_room(labels)

    def load(
        self,
        texts: Sequence[str],
        columns: NumberColumns,
        targets: Targets,
        labels: int,
        vectors: np.ndarray = NO_VECTORS,
    ) -> Chunk:
        """Turn rows into a chunk. Its arrays are reused while they fit, since making them costs more than a row."""
        if len(texts) != self._rows or labels != self._labels:
            self._reshape(len(texts), labels)
        entries = self.vectoriser.vectorise(texts, columns, targets.kinds, self._starts, self._has_text)
        if targets is not self._targets or entries.keys is not self._chunk.keys or vectors is not self._chunk.vectors:
            self._targets = targets
            self._chunk: Chunk = Chunk(self._starts, *entries[:3], *targets, self._has_text, vectors)
        for planes in self._to_zero:
            planes.fill(0)
        return self._chunk

    def _reshape(self, rows: int, labels: int) -> None:
        self._labels, width = labels, _width_for(labels)
        if rows == self._rows and width == self._width:
            return
        if rows > self._most_rows or width != self._width:
            self._most_rows, self._width = rows, width
            self._room, self._longest = aligned(self.channels + 1, rows * width), Listing.with_room(rows, width)
            self._room.fill(0)
            self._choice = self._rules and Choice.with_room(self._rules, width)
        self._rows, self._targets = rows, None
        self._starts, self._has_text = np.empty(rows + 1, np.int64), np.empty(rows, bool)
        planes = self._room.ravel()[: (self.channels + 1) * rows * width].reshape(-1, rows, width)
        self.scores, self.margins, self.listing = planes[:-1], planes[-1], self._longest.first(rows)
        self._answer = Answer(self.scores, self.margins, self.listing)
        self._planes, first = [], 0
        for ranker, channels in zip(self._all_rankers, self._channels, strict=True):
            self._planes.append((ranker, self.scores[first : first + channels]))
            first += channels
        self._to_zero = [planes for ranker, planes in self._planes if ranker.needs_zeros]

    def run(self, chunk: Chunk) -> None:
        """Tag the loaded chunk, and let every stage learn from it."""
        for ranker, planes in self._planes:
            ranker.rank(chunk, planes)
        self._decide(chunk, chunk)

    def tag(self, chunk: Chunk, mark: int) -> bool:
        """Tag a chunk whose last row has this mark. Return whether it is one row that has yet to be learned."""
        alone = bool(mark & ~REVIEW or (self.feedback.wary and chunk.label_kinds[0]))
        if alone:
            self._run_row(chunk, Learners())
        else:
            self.run(chunk)
        return alone

    def finish(self, chunk: Chunk, mark: int, alone: bool) -> None:
        """Complete what `tag` began. This overwrites the chunk's results."""
        if alone:
            self.feedback.teach(chunk, mark, self._answer, self._run_row)
        else:
            self.feedback.watch(chunk, self._answer)
        if mark & REVIEW and self.feedback.review(self.calibrator.learned.examples.item(0)):
            self.start_decision()
            self.calibrator = Calibrator(self.decision.odds_at_cut)

    def _run_row(self, row: Chunk, learners: Learners) -> Answer:
        for planes in self._to_zero:
            planes.fill(0)
        for ranker, planes in self._planes:
            skips = learners.replay and not ranker.needs_replays
            ranker.rank(_shown(row, NOTHING if skips else learners.rankers), planes)
        self._decide(_shown(row, learners.decision), _shown(row, learners.calibrator))
        return self._answer

    def refit(self, chunk: Chunk, kinds: np.ndarray) -> None:
        """Teach the decision alone the labels of a chunk that was loaded without any."""
        for ranker, planes in self._planes:
            ranker.rank_again(chunk, planes)
        self.decision.decide(chunk._replace(label_kinds=kinds, fair=False), self.scores, self.margins)

    def _decide(self, for_decision: Chunk, chunk: Chunk) -> None:
        self.decision.decide(for_decision, self.scores, self.margins)
        if shift := self.feedback.cut.shift:
            self.margins[:, : chunk.known.item(-2)] += shift
        if not self.calibrating:
            chunk = chunk._replace(label_kinds=np.zeros_like(chunk.label_kinds))
        if self._rules and self._choice:
            list_by_rules(self.calibrator.learned, self._rules, self._choice, chunk, self.margins, self.listing)
        else:
            self.calibrator.list_labels(chunk, self.margins, self.listing)


def _shown(row: Chunk, kind: int) -> Chunk:
    """A row with this kind of labels. Replays make many, and `_replace` takes twice as long."""
    return row if row.label_kinds.item(0) == kind else Chunk._make((*row[:4], _KINDS[kind], *row[5:]))


def _width_for(labels: int) -> int:
    """Round up by at most a sixteenth, and to whole lanes. Stages make their scratch anew for each width."""
    step = 1 << max(labels.bit_length() - 5, 0)
    return ((labels | step - 1) // LANES + 1) * LANES
