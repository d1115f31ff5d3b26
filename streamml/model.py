"""A model: the stages of a recipe, joined, with everything that they have learned."""

import json
import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from xxhash import xxh3_128

from streamml.batch import Batch, Features
from streamml.calibration import Calibrator, Listing
from streamml.explanation import Explanation, explain
from streamml.features.numbers import Keys
from streamml.features.vectoriser import Vectoriser
from streamml.labels import LabelIds, LabelRules, Lessons
from streamml.model_file import PathLike, Snapshot, raw_bytes
from streamml.predictions import Predictions
from streamml.recipe import Recipe
from streamml.stage import NOTHING, Chunk, Context, Decision, Ranker, State

log = logging.getLogger(__name__)

# A chunk is as large as stays in the processor's cache.
_CHUNK_ROWS = 256
_CHUNK_SCORES = 1 << 17
_CHUNK_CHARACTERS = 1 << 17
_FEATURES_SHARE = 1 / 8
_NO_NUMBERS = np.zeros(_CHUNK_ROWS + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float64)


class Model:
    """Tags batches of rows and learns from them. Not safe to share between threads."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.rules = LabelRules(recipe.label_map, recipe.allowed_labels)
        self.learned = 0
        self._ids = LabelIds()
        self._keys = Keys()
        self._vectoriser = Vectoriser(int(recipe.memory_mb * 2**20 * _FEATURES_SHARE))
        self._channels = sum(ranker.channels for ranker in recipe.rankers)
        ends = np.cumsum([ranker.channels for ranker in recipe.rankers]).tolist()
        self._planes = [slice(end - ranker.channels, end) for ranker, end in zip(recipe.rankers, ends, strict=True)]
        self._rankers = [ranker.start(self._context(ranker)) for ranker in recipe.rankers]
        self._start_decision()

    def _context(self, stage: Ranker | Decision) -> Context:
        recipe = self.recipe
        shares = recipe.decision.share + sum(ranker.share for ranker in recipe.rankers)
        budget = int(recipe.memory_mb * 2**20 * (1 - _FEATURES_SHARE) * stage.share / shares)
        return Context(budget, recipe.seed, recipe.objective, self._channels)

    def _start_decision(self) -> None:
        self._decision = self.recipe.decision.start(self._context(self.recipe.decision))
        self._calibrator = Calibrator()

    @property
    def labels(self) -> list[str]:
        """The labels met so far, oldest first."""
        return self._ids.names

    def run(self, batch: Batch, *, ranking: bool = False) -> Predictions:
        """Tag every row, and learn each one that has a truth just after tagging it. On an error nothing changes."""
        keys = self._keys.of(batch.numbers) if batch.numbers else None
        lessons = self._lessons(batch)
        orders = np.empty((len(batch), len(self.labels)), np.float32) if ranking else None
        listings = []
        for rows, chunk in self._chunks(batch, keys, lessons):
            scores, margins = self._tag(chunk)
            listings.append(self._calibrator.list_labels(chunk, margins))
            if orders is not None:
                known = chunk.known[-2]
                orders[rows, :known] = (margins if self.recipe.decision.reranks else scores[0])[:, :known]
        learned = np.cumsum(np.concatenate(([self.learned], lessons.kinds != NOTHING)))
        self.learned = int(learned[-1])
        return Predictions(self.labels, *_join(listings), learned[:-1], lessons.known[:-1], orders)

    def learn(self, batch: Batch) -> None:
        """Learn each row that has a truth. The decision learns from the scores, so the rows are tagged all the same."""
        self.run(batch)

    def probabilities(self, batch: Batch) -> np.ndarray:
        """Every label's probability for each row, learning nothing."""
        keys = self._keys.of(batch.numbers) if batch.numbers else None
        margins = np.empty((len(batch), len(self.labels)), np.float32)
        for rows, chunk in self._chunks(batch, keys, self._lessons(batch.unlabelled())):
            margins[rows] = self._tag(chunk)[1][:, : len(self.labels)]
        return self._calibrator.probabilities(margins)

    def refit(self, batches: Iterable[Batch]) -> None:
        """Start the decision afresh, and fit it on the rankers' present scores for rows that they have learned."""
        self._start_decision()
        for batch in batches:
            keys = self._keys.of(batch.numbers) if batch.numbers else None
            lessons = self._lessons(batch)
            for rows, frozen in self._chunks(batch, keys, lessons._replace(kinds=np.zeros_like(lessons.kinds))):
                scores = self._blank_scores(frozen)
                for ranker, planes in zip(self._rankers, self._planes, strict=True):
                    ranker.rank_again(frozen, scores[planes])
                chunk, margins = frozen._replace(lessons=lessons.kinds[rows]), np.empty(scores.shape[1:], np.float32)
                self._decision.decide(chunk, scores, margins)
                self._calibrator.list_labels(chunk, margins)

    def explain(self, text: str, features: Features | None, labels: Sequence[str]) -> Explanation:
        """For each label, the words or features that add most to its score, with what each adds."""
        batch = Batch.of([text], [features], [None])
        keys = self._keys.of(batch.numbers) if batch.numbers else None
        [(_, chunk)] = self._chunks(batch, keys, self._lessons(batch))
        names = (
            dict(zip(keys.tolist(), batch.numbers.row(0), strict=True)) if batch.numbers and keys is not None else {}
        )
        return explain(self._rankers, chunk, text, names, {label: self._ids.get(label) for label in labels})

    def _lessons(self, batch: Batch) -> Lessons:
        truths = list(map(self.rules.apply, batch.truths)) if self.rules.active else batch.truths
        return self._ids.encode(truths, self._check_room)

    def _check_room(self, labels: int) -> None:
        for stage in (self._decision, *self._rankers):
            stage.check_room(labels)

    def _chunks(self, batch: Batch, keys: np.ndarray | None, lessons: Lessons) -> Iterator[tuple[slice, Chunk]]:
        most = max(1, min(_CHUNK_ROWS, _CHUNK_SCORES // ((self._channels + 1) * (len(self.labels) + 1))))
        first, numbers = 0, batch.numbers
        while first < len(batch):
            texts = batch.texts[first : first + most]
            while len(texts) > 1 and sum(map(len, texts)) > _CHUNK_CHARACTERS:
                texts = texts[: len(texts) // 2]
            rows, bounds = slice(first, first + len(texts)), slice(first, first + len(texts) + 1)
            columns = _NO_NUMBERS
            if numbers and keys is not None:
                span = slice(numbers.starts[first], numbers.starts[rows.stop])
                columns = numbers.starts[bounds], keys[span], numbers.values[span]
            kinds, starts, has_text = (
                lessons.kinds[rows],
                np.empty(len(texts) + 1, np.int64),
                np.empty(len(texts), bool),
            )
            entries = self._vectoriser.vectorise(texts, columns, kinds, starts, has_text)
            labels = lessons.starts[bounds], lessons.labels, lessons.known[bounds]
            yield rows, Chunk(starts, *entries, kinds, *labels, has_text)
            first = rows.stop

    def _tag(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        scores = self._blank_scores(chunk)
        for ranker, planes in zip(self._rankers, self._planes, strict=True):
            ranker.rank(chunk, scores[planes])
        margins = np.empty(scores.shape[1:], np.float32)
        self._decision.decide(chunk, scores, margins)
        return scores, margins

    def _blank_scores(self, chunk: Chunk) -> np.ndarray:
        width = (int(chunk.known[-1]) // 16 + 1) * 16  # whole vector registers
        return np.zeros((self._channels, len(chunk.lessons), width), np.float32)

    def _stages(self) -> dict[str, State]:
        rankers = {f"ranker{place}": ranker for place, ranker in enumerate(self._rankers)}
        return {"features": self._vectoriser, **rankers, "decision": self._decision, "calibrator": self._calibrator}

    def _view(self, extra: dict[str, Any] | None = None) -> Snapshot:
        description = {"recipe": self.recipe.as_dict(), "learned": self.learned, "labels": list(self.labels)}
        stages = self._stages().items()
        arrays = {f"{stage}.{name}": array for stage, state in stages for name, array in state.arrays().items()}
        return Snapshot(description, arrays, extra or {})

    @property
    def nbytes(self) -> int:
        """The size of the learned state."""
        return sum(array.nbytes for array in self._view().arrays.values())

    def fingerprint(self) -> str:
        """A hash of the learned state."""
        digest = xxh3_128(json.dumps([self.learned, self.labels]).encode())
        for name, array in self._view().arrays.items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(raw_bytes(array))
        return digest.hexdigest()

    def snapshot(self, extra: dict[str, Any] | None = None) -> Snapshot:
        """A copy that another thread may write while the model learns on."""
        view = self._view(extra)
        return Snapshot(view.description, {name: array.copy() for name, array in view.arrays.items()}, view.extra)

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        model = cls(Recipe.from_dict(snapshot.description["recipe"]))
        model.learned, model._ids = snapshot.description["learned"], LabelIds(snapshot.description["labels"])
        for stage, state in model._stages().items():
            own = (name.partition(".") for name in snapshot.arrays)
            state.restore({name: snapshot.arrays[f"{stage}.{name}"] for owner, _, name in own if owner == stage})
        return model

    def save(self, path: PathLike, extra: dict[str, Any] | None = None) -> None:
        self._view(extra).write(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.restore(Snapshot.read(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).restore, (self._view(),)


def _join(listings: Sequence[Listing]) -> Listing:
    if len(listings) == 1:
        return listings[0]
    if not listings:
        return np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32)
    starts, labels, probabilities, chosen = zip(*listings, strict=True)
    joined = np.concatenate([[0], *map(np.diff, starts)]).cumsum()
    return joined, np.concatenate(labels), np.concatenate(probabilities), np.concatenate(chosen)


def warm_up(recipe: Recipe) -> None:
    """Compile or load a recipe's kernels, so that the first real rows do not wait for them."""
    notice = threading.Timer(2, log.warning, ["Compiling the kernels for this machine, once: up to a minute."])
    notice.start()
    try:
        model = Model(recipe)
        model.run(Batch.of(["warm up", ""], [None, [1.0, 2.0]], [["a"], ["b"]]))
        Model.restore(model._view())
    finally:
        notice.cancel()
