"""A model: the stages of a recipe, joined, with everything that they have learned."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from streamml.data.batch import Batch, Features, Numbers, Truth
from streamml.data.predictions import Predictions, Tags
from streamml.errors import ModelFileError
from streamml.model.explanation import Explanation, explain
from streamml.model.file import PathLike, Section, Snapshot, fingerprint
from streamml.model.labels import LabelIds, LabelRules, Targets
from streamml.model.migrations import migrate_stage
from streamml.model.pipeline import Pipeline
from streamml.recipe import Recipe
from streamml.stages.contract import NOTHING, Chunk
from streamml.stages.features.numbers import Keys
from streamml.stages.features.vectoriser import NumberColumns

# A chunk is as large as stays in the processor's cache.
_CHUNK_ROWS = 128
_CHUNK_SCORES = 1 << 17
_CHUNK_CHARACTERS = 1 << 18
_NO_NUMBERS = np.zeros(_CHUNK_ROWS + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float64)


class Model:
    """Tags rows and learns from them. Not safe to share between threads."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.rules = LabelRules(recipe.label_map, recipe.allowed_labels)
        self.learned = 0
        self._pipeline = Pipeline(recipe)
        self._ids = LabelIds((), self.rules, self._pipeline.check_room)
        self._keys = Keys()

    @property
    def labels(self) -> list[str]:
        """The labels met so far, oldest first."""
        return self._ids.names

    def run(self, batch: Batch, *, ranking: bool = False) -> Predictions:
        """Tag every row, and learn each one that has a truth just after tagging it. On an error nothing changes."""
        pipeline, columns, targets = self._pipeline, self._columns(batch.numbers), self._ids.encode(batch.truths)
        orders = np.empty((len(batch), len(self.labels)), np.float32) if ranking else None
        starts, chosen = np.zeros(len(batch) + 1, np.int64), np.empty(len(batch), np.int32)
        labels, probabilities = [np.empty(0, np.int32)], [np.empty(0)]
        learned = np.cumsum(np.concatenate(([self.learned], targets.kinds != NOTHING)))
        for rows, chunk in self._chunks(batch.texts, columns, targets):
            pipeline.run(chunk)
            self.learned, listing = learned.item(rows.stop), pipeline.listing
            starts[rows.start : rows.stop + 1], chosen[rows] = listing.starts + starts[rows.start], listing.chosen
            labels.append(listing.labels[: listing.starts[-1]].copy())
            probabilities.append(listing.probabilities[: listing.starts[-1]].copy())
            if orders is not None:
                order, known = pipeline.margins if self.recipe.decision.reranks else pipeline.scores[0], chunk.known[-2]
                orders[rows, :known] = order[:, :known]
        answers = starts, np.concatenate(labels), np.concatenate(probabilities), chosen
        return Predictions(self.labels, *answers, learned[:-1], targets.known[:-1], orders)

    def learn(self, batch: Batch) -> None:
        """Learn each row that has a truth. The decision learns from the scores, so the rows are tagged all the same."""
        self.run(batch)

    def learn_one(self, text: str, features: Features | None, truth: Truth) -> None:
        """What `learn` does for a batch of one row, sooner."""
        self._pipeline.run(self._load_one(text, features, truth))
        self.learned += truth is not None

    def tag_one(self, text: str, features: Features | None) -> Tags:
        """What `run` answers for a batch of one unlabelled row, sooner."""
        self._pipeline.run(self._load_one(text, features))
        starts, labels, probabilities, chosen, *_ = self._pipeline.listing
        return Tags.of(self.labels, labels[: starts[1]], probabilities[: starts[1]], chosen[0])

    def choose_one(self, text: str, features: Features | None) -> list[int]:
        """The ids of one row's chosen labels."""
        self._pipeline.run(self._load_one(text, features))
        listing = self._pipeline.listing
        return listing.labels[: listing.chosen.item(0)].tolist()

    def probabilities(self, text: str, features: Features | None) -> np.ndarray:
        """Every label's probability for one row."""
        self._pipeline.run(self._load_one(text, features))
        margins, listed = self._pipeline.margins[0, : len(self.labels)], self._pipeline.listing.starts[1]
        ranks = np.argsort(np.argsort(-margins, kind="stable")) + 1
        # The calibrator sees only listed labels, so its curve is too high below them. There Zipf's law takes over.
        return self._pipeline.calibrator.probabilities(margins) * np.minimum(listed / ranks, 1)

    def explain(self, text: str, features: Features | None, labels: Sequence[str]) -> Explanation:
        """For each label, the words or features that add most to its score, with what each adds."""
        chunk, ids = self._load_one(text, features), {label: self._ids.get(label) for label in labels}
        return explain(self._pipeline.rankers, chunk, text, features, ids)

    def refit(self, batches: Iterable[Batch]) -> None:
        """Start the decision afresh, and fit it on the rankers' present scores for rows that they have learned."""
        self._pipeline.start_decision()
        for batch in batches:
            columns, targets = self._columns(batch.numbers), self._ids.encode(batch.truths)
            for rows, chunk in self._chunks(batch.texts, columns, targets._replace(kinds=np.zeros_like(targets.kinds))):
                self._pipeline.refit(chunk, targets.kinds[rows])

    def _columns(self, numbers: Numbers | None) -> NumberColumns | None:
        if numbers is None:
            return None
        starts = np.ascontiguousarray(numbers.starts, np.int64)
        return starts, self._keys.of(numbers), np.ascontiguousarray(numbers.values, np.float64)

    def _load_one(self, text: str, features: Features | None, truth: Truth = None) -> Chunk:
        columns = None if features is None else self._columns(Numbers.from_rows([features]))
        targets = self._ids.encode_one(truth)
        return self._pipeline.load((text,), columns or _NO_NUMBERS, targets, len(self._ids.names))

    def _chunks(
        self, all_texts: Sequence[str], columns: NumberColumns | None, targets: Targets
    ) -> Iterator[tuple[slice, Chunk]]:
        most = max(1, min(_CHUNK_ROWS, _CHUNK_SCORES // ((self._pipeline.channels + 1) * (len(self.labels) + 1))))
        first = 0
        while first < len(all_texts):
            texts = all_texts[first : first + most]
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
            yield rows, self._pipeline.load(texts, own_columns, own_targets, targets.known.item(rows.stop))
            first = rows.stop

    @property
    def revisions(self) -> dict[str, int]:
        """Each stage's revision. Models with the same recipe and revisions learn alike."""
        return {stage: state.revision for stage, state in self._pipeline.stages().items()}

    def _view(self) -> Snapshot:
        stages = self._pipeline.stages().items()
        arrays = {f"{stage}.{name}": array for stage, state in stages for name, array in state.arrays().items()}
        settings = {"recipe": self.recipe.as_dict(), "revisions": self.revisions}
        return Snapshot(settings | {"learned": self.learned, "labels": list(self.labels)}, arrays)

    @property
    def nbytes(self) -> int:
        """The size of the learned state."""
        return sum(array.nbytes for array in self._view().arrays.values())

    def fingerprint(self) -> str:
        """A hash of the learned state."""
        view = self._view()
        return fingerprint(view.description, view.arrays)

    def snapshot(self, *sections: Any, copy: Callable[[np.ndarray], np.ndarray] = np.ndarray.copy) -> Snapshot:
        """A copy that another thread may write while the model learns on."""
        if sections and callable(sections[-1]):
            sections, copy = sections[:-1], sections[-1]
        view = self._view()
        return Snapshot(view.description, {name: copy(array) for name, array in view.arrays.items()}).put(*sections)

    @classmethod
    def restore(cls, snapshot: Snapshot, source: PathLike = "the file") -> Self:
        """The model in a snapshot. A stage that is newer than the snapshot starts empty."""
        try:
            description = snapshot.description
            model = cls(Recipe.from_dict(description["recipe"]))
            model.learned = description["learned"]
            model._ids = LabelIds(description["labels"], model.rules, model._pipeline.check_room)
            stages = model._pipeline.stages()
            for stage, revision in description["revisions"].items():
                own = (name.partition(".") for name in snapshot.arrays)
                arrays = {name: snapshot.arrays[f"{stage}.{name}"] for owner, _, name in own if owner == stage}
                stages[stage].restore(migrate_stage(stage, stages[stage], revision, arrays))
        except (KeyError, TypeError, ValueError) as error:
            raise ModelFileError(f"{source} holds a model that this streamml cannot use: {error}") from error
        return model

    def save(self, path: PathLike, *sections: Section | Any) -> None:
        self._view().put(*sections).write(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.restore(Snapshot.read(path), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).restore, (self._view(),)


def warm_up(recipe: Recipe) -> None:
    """Compile or load a recipe's kernels, so that the first real rows do not wait for them."""
    model = Model(recipe)
    model.run(Batch.of(["warm up", ""], [None, [1.0, 2.0]], [["a"], ["b"]]))
    Model.restore(model._view()).explain("warm", None, ["a"])
