"""A model: the stages of a recipe, joined, with everything that they have learned."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamml.data.batch import Batch, Features, Numbers, Partial, Truth
from streamml.data.predictions import Explanation, Predictions, Tags
from streamml.errors import ModelFileError
from streamml.model.aliases import renamed
from streamml.model.explanation import Explainer
from streamml.model.file import PathLike, Section, Snapshot, fingerprint
from streamml.model.labels import LabelIds, LabelRules, Targets
from streamml.model.migrations import migrate_stage
from streamml.model.pipeline import Pipeline
from streamml.recipe import Recipe
from streamml.stages.contract import NO_VECTORS, NOTHING, Chunk
from streamml.stages.features.numbers import Keys
from streamml.stages.features.vectoriser import NumberColumns
from streamml.stages.feedback.runs import REVIEW
from streamml.taxonomy import Label

# A chunk is as large as stays in the processor's cache, but has enough rows to share the cost of the calls.
_CHUNK_ROWS, _FEWEST_ROWS = 128, 8
_CHUNK_SCORES = 1 << 17
_CHUNK_CHARACTERS = 1 << 18
_NO_NUMBERS = np.zeros(_CHUNK_ROWS + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float64)
_QUIET_EXAMPLES = 1000  # at least, between two warnings that a precision cannot be kept

log = logging.getLogger(__name__)


class Model:
    """Tags rows and learns from them. Not safe to share between threads."""

    def __init__(self, recipe: Recipe, stored_labels: Sequence[str] | None = None) -> None:
        self.recipe = recipe
        self.rules = LabelRules(recipe.label_map, recipe.allowed_labels, recipe.taxonomy)
        self.learned = 0
        self._pipeline = pipeline = Pipeline(recipe, self.rules.taxonomy)
        declared = [label.name for label in self.rules.taxonomy.labels]
        if stored_labels and self.rules.active:
            stored_labels = renamed(stored_labels, self.rules.final)
        if stored_labels is not None and stored_labels[: len(declared)] != declared:
            raise ValueError("the labels of a trained model's taxonomy can be renamed, but not merged or retired")
        recipe.check_min_labels(len(stored_labels or declared))
        self._ids = LabelIds(stored_labels or declared, self.rules, pipeline.check_room)
        self._explainer = Explainer(pipeline)
        self._keys, self._mark = Keys(), np.empty(1, np.uint8)
        self._next_warning: float = 0
        if pipeline.embedder and stored_labels is None:
            pipeline.embedder.start()
        pipeline.check_room(len(self._ids.names))
        pipeline.introduce(self._ids.names, encode=stored_labels is None)

    @property
    def width(self) -> int:
        """How many numbers its embeddings have: 0 if it takes none, or has yet to learn its first."""
        return self._pipeline.meaning.width if self._pipeline.meaning else 0

    def embed(self, texts: Sequence[str], vectors: Sequence[bytes] | None = None) -> Sequence[bytes] | None:
        """The rows' vectors, with those that they lack made by the encoder. Any thread may call this."""
        return self._pipeline.embedder.complete(texts, vectors) if self._pipeline.embedder else None

    @property
    def keeps_precision(self) -> bool:
        """False while `min_precision` cannot be had, so that only the other rules choose labels."""
        return not self.recipe.min_precision or self._pipeline.calibrator.can_keep(self.recipe.min_precision)

    def _warn_of_precision(self) -> None:
        if self.learned >= self._next_warning and not self.keeps_precision:
            self._next_warning = max(2 * self.learned, self.learned + _QUIET_EXAMPLES)
            log.warning(
                "After %s examples the model cannot keep a precision of %s, so it chooses no labels until it can",
                f"{self.learned:,}",
                self.recipe.min_precision,
            )

    @property
    def labels(self) -> list[str]:
        """The labels met so far, oldest first."""
        return self._ids.aliases.labels if self._ids.aliases else self._ids.names

    def run(self, batch: Batch, *, ranking: bool = False, explain: bool = False) -> Predictions:
        """Tag every row, and learn each one that has a truth just after tagging it. On an error nothing changes.

        Only unlabelled rows can be explained, since learning changes the weights that made a chunk's scores.
        """
        assert not explain or all(truth is None for truth in batch.truths)
        explanations: list[Explanation] = []
        pipeline, (columns, vectors, targets) = self._pipeline, self._prepare(batch)
        orders = np.empty((len(batch), len(self._ids.names)), np.float32) if ranking else None
        starts, chosen = np.zeros(len(batch) + 1, np.int64), np.empty(len(batch), np.int32)
        labels, probabilities = [np.empty(0, np.int32)], [np.empty(0)]
        learned = np.add.accumulate(np.concatenate(([self.learned], targets.kinds != NOTHING)))
        marks = np.empty(len(batch), np.uint8)
        pipeline.feedback.mark(targets, marks)
        for rows, chunk in self._chunks(batch.texts, columns, targets, vectors, marks):
            mark = marks.item(rows.stop - 1)
            alone = pipeline.tag(chunk, mark)
            self.learned, listing = learned.item(rows.stop), pipeline.listing
            starts[rows.start : rows.stop + 1], chosen[rows] = listing.starts + starts[rows.start], listing.chosen
            labels.append(listing.labels[: listing.starts.item(-1)].copy())
            probabilities.append(listing.probabilities[: listing.starts.item(-1)].copy())
            if orders is not None:
                known = chunk.known[-2]
                orders[rows, :known] = pipeline.margins[:, :known]
            if explain:
                explanations += self._explain_chosen(chunk, batch.numbers)
            pipeline.finish(chunk, mark, alone)
        self._warn_of_precision()
        answers = starts, np.concatenate(labels), np.concatenate(probabilities), chosen
        predictions = Predictions(self._ids.names, *answers, learned[:-1], targets.known[:-1], orders)
        if self._ids.aliases:
            predictions = self._ids.aliases.outward(predictions)
        predictions.explanations = explanations if explain else None
        return predictions

    def _explain_chosen(self, chunk: Chunk, numbers: Numbers | None) -> list[Explanation]:
        starts, listed, _, counts, *_ = self._pipeline.listing
        reasons, labels = iter(self._explainer.chosen(chunk, numbers)), listed[: starts.item(-1)].tolist()
        chosen = [labels[start : start + count] for start, count in zip(starts.tolist(), counts.tolist(), strict=False)]
        if aliases := self._ids.aliases:
            return [aliases.outward_reasons(own, [next(reasons) for _ in own]) for own in chosen]
        name = self._ids.names.__getitem__
        return [dict(zip(map(name, own), reasons, strict=False)) for own in chosen]

    def learn(self, batch: Batch, *, again: bool = False) -> None:
        """Learn each row that has a truth. Rows that come `again` are known to the rankers, and so do not calibrate."""
        self._pipeline.calibrating = not again
        try:
            self.run(batch)
        finally:
            self._pipeline.calibrating = True

    def learn_one(self, text: str, features: Features | None, truth: Truth, vector: bytes = b"") -> None:
        """What `learn` does for a batch of one row, sooner."""
        pipeline, row = self._pipeline, self._load_one(text, features, vector, truth)
        mark = pipeline.feedback.mark(row[4:8], self._mark)
        pipeline.finish(row, mark, pipeline.tag(row, mark))
        self.learned += row.label_kinds.item(0) != NOTHING

    def tag_one(self, text: str, features: Features | None, vector: bytes = b"") -> Tags:
        """What `run` answers for a batch of one unlabelled row, sooner."""
        if self._ids.aliases:
            return self.run(Batch.of([text], [features], [None], [vector]))[0]
        self._pipeline.run(self._load_one(text, features, vector))
        return self._tags()

    def tag_and_explain_one(self, text: str, features: Features | None, vector: bytes) -> tuple[Tags, Explanation]:
        """What `run` answers and explains for a batch of one row, sooner."""
        if self._ids.aliases:
            predictions = self.run(Batch.of([text], [features], [None], [vector]), explain=True)
            return predictions[0], (predictions.explanations or [])[0]
        self._pipeline.run(row := self._load_one(text, features, vector))
        tags = self._tags()
        return tags, dict(zip(tags.labels, self._explainer.chosen(row, self._numbers), strict=True))

    def _tags(self) -> Tags:
        starts, labels, probabilities, chosen, _, _ = self._pipeline.listing
        listed = starts.item(1)
        return Tags.of(self._ids.names, labels[:listed], probabilities[:listed], chosen.item(0))

    def choose_one(self, text: str, features: Features | None, vector: bytes = b"") -> list[int]:
        """The ids of one row's chosen labels."""
        if self._ids.aliases:
            predictions = self.run(Batch.of([text], [features], [None], [vector]))
            return predictions.labels[: predictions.chosen.item(0)].tolist()
        self._pipeline.run(self._load_one(text, features, vector))
        listing = self._pipeline.listing
        return listing.labels[: listing.chosen.item(0)].tolist()

    def probabilities(self, text: str, features: Features | None, vector: bytes = b"") -> np.ndarray:
        """Every label's probability for one row."""
        self._pipeline.run(self._load_one(text, features, vector))
        margins = self._pipeline.margins[0, : len(self._ids.names)]
        probabilities = self._pipeline.calibrator.probabilities(margins)
        return self._ids.aliases.best(probabilities) if self._ids.aliases else probabilities

    def explain(self, text: str, features: Features | None, labels: Sequence[str], vector: bytes = b"") -> Explanation:
        """For each label, the words or features that add most to its score, with what each adds."""
        self._pipeline.run(row := self._load_one(text, features, vector))
        met = {label: index for label in labels if (index := self._ids.get(label)) is not None}
        reasons = self._explainer.reasons(row, self._numbers, np.array([list(met.values())], np.int32))
        return {label: [] for label in labels} | dict(zip(met, reasons, strict=True))

    def refit(self, batches: Iterable[Batch]) -> None:
        """Start the decision afresh, and fit it on the rankers' present scores for rows that they have learned."""
        self._pipeline.start_decision()
        for batch in batches:
            columns, vectors, targets = self._prepare(batch)
            unlabelled = targets._replace(kinds=np.zeros_like(targets.kinds))
            for rows, chunk in self._chunks(batch.texts, columns, unlabelled, vectors, unlabelled.kinds):
                self._pipeline.refit(chunk, targets.kinds[rows])

    def _prepare(self, batch: Batch) -> tuple[NumberColumns | None, np.ndarray, Targets]:
        """Everything that can refuse a batch comes before its labels are numbered."""
        columns = self._columns(batch.numbers) if batch.numbers else None
        vectors = self._vectors(batch.texts, batch.vectors)
        targets = self._ids.encode(batch.truths)
        self._admit(vectors, targets)
        return columns, vectors, targets

    def _vectors(self, texts: Sequence[str], given: Sequence[bytes] | None) -> np.ndarray:
        embedder = self._pipeline.embedder
        return embedder.stack(embedder.complete(texts, given), len(self._ids.names)) if embedder else NO_VECTORS

    def _admit(self, vectors: np.ndarray, targets: Targets) -> None:
        """Introduce new labels. Without an encoder, the first vector that is learned sets the width."""
        pipeline = self._pipeline
        if pipeline.meaning and not pipeline.meaning.width and vectors[targets.kinds != NOTHING].any():
            pipeline.meaning.set_width(vectors.shape[1])
        pipeline.introduce(self._ids.names)

    def _columns(self, numbers: Numbers) -> NumberColumns:
        starts = np.ascontiguousarray(numbers.starts, np.int64)
        return starts, self._keys.of(numbers), np.ascontiguousarray(numbers.values, np.float64)

    def _load_one(self, text: str, features: Features | None, vector: bytes, truth: Truth = None) -> Chunk:
        pipeline, labels, columns, self._numbers = self._pipeline, self._ids.names, _NO_NUMBERS, None
        if features is not None:
            self._numbers = Numbers.from_rows([features])
            columns = self._columns(self._numbers)
        vectors = self._vectors((text,), (vector,)) if pipeline.embedder else NO_VECTORS
        targets = self._ids.encode_one(truth)
        if pipeline.embedder or pipeline.introduced < len(labels):
            self._admit(vectors, targets)
        if truth is None and self.recipe.min_precision:
            self._warn_of_precision()
        return pipeline.load((text,), columns, targets, len(labels), vectors)

    def _chunks(
        self,
        all_texts: Sequence[str],
        columns: NumberColumns | None,
        targets: Targets,
        vectors: np.ndarray,
        marks: np.ndarray,
    ) -> Iterator[tuple[slice, Chunk]]:
        fitting = _CHUNK_SCORES // ((self._pipeline.channels + 1) * (len(self._ids.names) + 1))
        first, most = 0, max(_FEWEST_ROWS, min(_CHUNK_ROWS, 1 << fitting.bit_length() >> 1))
        while first < len(all_texts):
            ahead = slice(first, first + most)
            stops = marks[ahead] | targets.kinds[ahead] if self._pipeline.feedback.wary else marks[ahead]
            texts = all_texts[first : first + _rows_together(stops)]
            while len(texts) > 1 and sum(map(len, texts)) > _CHUNK_CHARACTERS:
                texts = texts[: len(texts) // 2]
            rows, bounds, own_columns = (
                slice(first, first + len(texts)),
                slice(first, first + len(texts) + 1),
                _NO_NUMBERS,
            )
            if columns:
                starts, keys, values = columns
                span = slice(starts[rows.start], starts[rows.stop])
                own_columns = starts[bounds], keys[span], values[span]
            own_targets = Targets(targets.kinds[rows], targets.starts[bounds], targets.labels, targets.known[bounds])
            yield (
                rows,
                self._pipeline.load(texts, own_columns, own_targets, targets.known.item(rows.stop), vectors[rows]),
            )
            first = rows.stop

    @property
    def revisions(self) -> dict[str, int]:
        """Each stage's revision. Models with the same recipe and revisions learn alike."""
        return {stage: state.revision for stage, state in self._pipeline.stages().items()}

    def _view(self) -> Snapshot:
        stages = self._pipeline.stages().items()
        arrays = {f"{stage}.{name}": array for stage, state in stages for name, array in state.arrays().items()}
        settings = {"recipe": self.recipe.as_dict(), "revisions": self.revisions}
        return Snapshot(settings | {"learned": self.learned, "labels": list(self._ids.names)}, arrays)

    @property
    def nbytes(self) -> int:
        """The size of the learned state."""
        return sum(array.nbytes for array in self._view().arrays.values())

    def fingerprint(self) -> str:
        """A hash of the learned state."""
        view = self._view()
        return fingerprint(view.description, view.arrays)

    def snapshot(self, *sections: Section, copy: Callable[[np.ndarray], np.ndarray] = np.ndarray.copy) -> Snapshot:
        """A copy that another thread may write while the model learns on."""
        view = self._view()
        return Snapshot(view.description, {name: copy(array) for name, array in view.arrays.items()}).put(*sections)

    @classmethod
    def restore(cls, snapshot: Snapshot, source: PathLike = "the file", **changes: Any) -> Self:
        """The model in a snapshot, with other `ADJUSTABLE` settings. A stage newer than the snapshot starts empty."""
        try:
            description = snapshot.description
            model = cls(Recipe.from_dict(description["recipe"]).adjusted(**changes), description["labels"])
            model.learned = description["learned"]
            stages = model._pipeline.stages()
            for stage, revision in description["revisions"].items():
                own = (name.partition(".") for name in snapshot.arrays)
                arrays = {name: snapshot.arrays[f"{stage}.{name}"] for owner, _, name in own if owner == stage}
                stages[stage].restore(migrate_stage(stage, stages[stage], revision, arrays))
        except (KeyError, TypeError, ValueError) as error:
            problem = "cannot take these settings" if any(changes.values()) else "this streamml cannot use"
            raise ModelFileError(f"{source} holds a model that {problem}: {error}") from error
        return model

    def save(self, path: PathLike, *sections: Section) -> None:
        self._view().put(*sections).write(path)

    @classmethod
    def load(cls, path: PathLike, **changes: Any) -> Self:
        return cls.restore(Snapshot.read(path), path, **changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).restore, (self._view(),)


def _rows_together(marks: np.ndarray) -> int:
    """A chunk ends at a review, and any other marked row goes alone."""
    for row in marks.nonzero()[0][:1].tolist():
        return int(row + 1 if marks[row] == REVIEW else max(row, 1))
    return len(marks)


def warm_up(recipe: Recipe) -> None:
    """Compile or load a recipe's kernels, so that the first real rows do not wait for them."""
    taxonomy = recipe.taxonomy and [
        Label("a", parent="b" if any(any(label[2:]) for label in recipe.taxonomy) else ""),
        Label("b"),
    ]
    model = Model(
        replace(recipe, taxonomy=taxonomy, min_labels=recipe.min_labels and 1, label_map={}, allowed_labels=None)
    )
    model._next_warning = np.inf
    vectors = None if recipe.encoder else [b"ab", b"ba"]
    model.run(Batch.of(["warm up, déjà " * 9, ""], [None, [1.0, 2.0]], [["a"], ["b"]], vectors))
    model.learn(Batch.of(["warm"], [None], [Partial(["b"], ["a"])], vectors and vectors[:1]))
    Model.restore(model._view()).explain("warm", None, ["a"], vectors[0] if vectors else b"")
