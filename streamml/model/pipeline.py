"""A recipe's stages in a row, and the arrays that pass between them. One chunk is worked on at a time."""

from collections.abc import Sequence

import numpy as np

from streamml.kernels.simd import LANES, aligned
from streamml.model.labels import Targets
from streamml.recipe import Recipe
from streamml.stages.calibration import Calibrator, Listing
from streamml.stages.contract import Chunk, Context, Decision, Ranker, State
from streamml.stages.features.vectoriser import NumberColumns, Vectoriser

_FEATURES_SHARE = 1 / 16  # of the memory budget


class Pipeline:
    """`scores`, `margins` and `listing` hold the last chunk's results, until the next one is loaded."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.channels = sum(ranker.channels for ranker in recipe.rankers)
        self.vectoriser = Vectoriser(int(recipe.memory_mb * 2**20 * _FEATURES_SHARE))
        self.rankers = [ranker.start(self._context(ranker)) for ranker in recipe.rankers]
        self.start_decision()
        self._rows = self._width = 0
        self._targets: Targets | None = None

    def _context(self, stage: Ranker | Decision) -> Context:
        recipe = self._recipe
        shares = recipe.decision.share + sum(ranker.share for ranker in recipe.rankers)
        budget = int(recipe.memory_mb * 2**20 * (1 - _FEATURES_SHARE) * stage.share / shares)
        return Context(budget, recipe.seed, recipe.objective, self.channels)

    def start_decision(self) -> None:
        self.decision = self._recipe.decision.start(self._context(self._recipe.decision))
        self.calibrator = Calibrator()

    def stages(self) -> dict[str, State]:
        rankers = {f"ranker{place}": ranker for place, ranker in enumerate(self.rankers)}
        return {"features": self.vectoriser, **rankers, "decision": self.decision, "calibrator": self.calibrator}

    def check_room(self, labels: int) -> None:
        for stage in (self.decision, *self.rankers):
            stage.check_room(labels)

    def load(self, texts: Sequence[str], columns: NumberColumns, targets: Targets, labels: int) -> Chunk:
        """Turn rows into a chunk. Its arrays are reused while they fit, since making them costs more than a row."""
        width = (labels // LANES + 1) * LANES
        if len(texts) != self._rows or width != self._width:
            self._reshape(len(texts), width)
        entries = self.vectoriser.vectorise(texts, columns, targets.kinds, self._starts, self._has_text)
        if targets is not self._targets or entries.keys is not self._chunk.keys:
            self._targets = targets
            self._chunk: Chunk = Chunk(self._starts, *entries[:3], *targets, self._has_text)
        self.scores.fill(0)
        return self._chunk

    def _reshape(self, rows: int, width: int) -> None:
        self._rows, self._width, self._targets = rows, width, None
        self._starts, self._has_text = np.empty(rows + 1, np.int64), np.empty(rows, bool)
        self.scores = aligned(self.channels, rows, width)
        self.margins = aligned(rows, width)
        self.listing = Listing.with_room(rows, width)
        self._planes, first = [], 0
        for ranker, settings in zip(self.rankers, self._recipe.rankers, strict=True):
            self._planes.append((ranker, self.scores[first : first + settings.channels]))
            first += settings.channels

    def run(self, chunk: Chunk) -> None:
        """Tag the loaded chunk, and learn from it."""
        for ranker, planes in self._planes:
            ranker.rank(chunk, planes)
        self.decision.decide(chunk, self.scores, self.margins)
        self.calibrator.list_labels(chunk, self.margins, self.listing)

    def refit(self, chunk: Chunk, targets: np.ndarray) -> None:
        """Teach the decision alone the labels of a chunk that was loaded without any."""
        for ranker, planes in self._planes:
            ranker.rank_again(chunk, planes)
        chunk = chunk._replace(label_kinds=targets)
        self.decision.decide(chunk, self.scores, self.margins)
        self.calibrator.list_labels(chunk, self.margins, self.listing)
