"""The model as a river estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from river import base

from streamml.data.batch import Features
from streamml.data.predictions import Explanation, Predictions, Tags
from streamml.estimator.answers import Answers
from streamml.estimator.coercion import (
    Categories,
    DocumentLike,
    LabelsLike,
    is_frame,
    split_document,
    split_vector,
    to_batch,
    to_truth,
)
from streamml.model import Model
from streamml.model.file import PathLike, Snapshot
from streamml.recipe import DEFAULT_DECISION, DEFAULT_RANKER, Recipe, decision_named, rankers_named
from streamml.stages.contract import Decision, Objective, Ranker
from streamml.taxonomy import TaxonomyLike
from streamml.wire.usage import Usage


class Tagger(base.MultiLabelClassifier):
    """Tags documents with several labels each, and learns from one document at a time.

    Rankers score every label, and a decision turns their scores into a label set. Labels are strings, and may first
    appear at any time. A document is a text, a dict of features (whose string values are text) or a list of numbers.

    Parameters
    ----------
    ranker
        One ranker or several, such as `[MMP(), RandomDecisionTrees()]`, or their names, such as `"mmp,rdt"`.
    decision
        A decision, such as `LORM()`, or its name.
    objective
        What the default decision aims for: the highest `"f1"` or the lowest `"hamming"` loss.
    seed
        Seeds the random trees.
    memory_mb
        The most that the model may hold. At the limit it forgets its rarest features.
    label_map
        Renames and merges labels (`{"old": "new"}`), and retires them (`{"old": None}`).
    allowed_labels
        If given, all other labels are ignored.
    taxonomy
        Labels that can be predicted before any example: a list of names, a dict of names to descriptions, or a table
        with `name` and any of `description`, `parent` and `one_of`, as a file or a list of dicts.
    encoder
        A pretrained text encoder: `"static"`, a name on the Hugging Face hub, or a folder.
    embedding_field
        The key under which a document that is a dict holds an embedding that was already computed.
    min_labels, max_labels
        Bounds on the size of a label set.
    top_k
        How many labels `scores` lists, at least.
    min_precision
        Choose only labels that keep precision at this level, such as 0.95.
    category_field
        The keys of a dict, or the columns of a DataFrame, whose values are categories and not text or numbers.

    Examples
    --------
    >>> from streamml import Tagger
    >>> tagger = Tagger()
    >>> for _ in range(10):
    ...     tagger.learn_one("Wheat exports rose", {"grain", "trade"})
    ...     tagger.learn_one("Oil prices fell", {"crude"})
    >>> tagger.predict_one("Oil fell again")
    {'grain': False, 'trade': False, 'crude': True}
    >>> sorted(tagger.tag_one("Wheat exports").labels)
    ['grain', 'trade']

    It is a river estimator, so river can evaluate it:

    >>> from river import evaluate, metrics
    >>> stream = [("Wheat exports rose", {"grain": True}), ("Oil prices fell", {"grain": False})] * 50
    >>> score = evaluate.progressive_val_score(stream, Tagger(), metrics.multioutput.MicroAverage(metrics.F1()))
    >>> score.get() > 0.95
    True

    References
    ----------
    Glazkova and Petrovskiy (2007), Multi-topic text categorization based on ranking approach.
    Zhang et al. (2010), Multi-label classification without the multi-label cost.
    """

    def __init__(
        self,
        ranker: Ranker | Sequence[Ranker] | str = DEFAULT_RANKER,
        decision: Decision | str = DEFAULT_DECISION,
        objective: Objective = "f1",
        seed: int = 0,
        memory_mb: int = 1024,
        label_map: Mapping[str, str | None] | None = None,
        allowed_labels: Sequence[str] | None = None,
        taxonomy: TaxonomyLike | None = None,
        encoder: PathLike | None = None,
        embedding_field: str | None = None,
        min_labels: int | None = None,
        max_labels: int | None = None,
        top_k: int | None = None,
        min_precision: float | None = None,
        category_field: str | Sequence[str] | None = None,
    ) -> None:
        self.ranker = ranker
        self.decision = decision
        self.objective = objective
        self.seed = seed
        self.memory_mb = memory_mb
        self.label_map = label_map
        self.allowed_labels = allowed_labels
        self.taxonomy = taxonomy
        self.encoder = encoder
        self.embedding_field = embedding_field
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.top_k = top_k
        self.min_precision = min_precision
        given = rankers_named(ranker) if isinstance(ranker, str) else ranker
        rankers = tuple(given) if isinstance(given, Sequence) else (given,)
        decision = decision_named(decision) if isinstance(decision, str) else decision
        settings = {name: value for name, value in vars(self).items() if name not in ("ranker", "decision")}
        settings["label_map"] = label_map or {}
        self._model = Model(Recipe(rankers, decision, **settings))
        self._answers = Answers()
        self.category_field = category_field
        self._usage = Usage(
            categories=[category_field] if isinstance(category_field, str) else [*(category_field or ())]
        )
        self._categories = Categories(self._usage.categories) if category_field else None

    @property
    def labels(self) -> list[str]:
        """The labels met so far, oldest first."""
        return list(self._model.labels)

    @property
    def learned(self) -> int:
        """How many examples it has learned."""
        return self._model.learned

    def fingerprint(self) -> str:
        """A hash of the learned state, the same as `streamml inspect` shows."""
        return self._model.fingerprint()

    def learn_one(self, x: DocumentLike, y: LabelsLike, partial: bool = False) -> None:
        """Learn a document's labels. Those left out are irrelevant, unless `partial` says that they are unknown."""
        text, features, vector = self._split(x)
        self._model.learn_one(text, features, to_truth(y, partial), vector)

    def tag_one(self, x: DocumentLike) -> Tags:
        """The chosen labels, and the probabilities of those and of the best few others."""
        text, features, vector = self._split(x)
        return self._model.tag_one(text, features, vector)

    def predict_one(self, x: DocumentLike, **kwargs: Any) -> Any:
        """`{label: bool}` for every label."""
        text, features, vector = self._split(x)
        return self._answers.choices(self._model.labels, self._model.choose_one(text, features, vector))

    def predict_proba_one(self, x: DocumentLike, **kwargs: Any) -> Any:
        """`{label: {False: q, True: p}}` for every label. The inner dicts are read-only."""
        probabilities = self._model.probabilities(*self._split(x))
        return self._answers.chances(self._model.labels, probabilities)

    def explain_one(self, x: DocumentLike, labels: str | Iterable[str] | None = None) -> Explanation:
        """The words or features that count most for each chosen label, or for each of the given ones."""
        text, features, vector = self._split(x)
        if labels is None:
            return self._model.tag_and_explain_one(text, features, vector)[1]
        return self._model.explain(text, features, [labels] if isinstance(labels, str) else list(labels), vector)

    def learn_many(self, X: Any, y: Any, partial: bool = False) -> None:
        """Learn rows in order. `X` holds documents, or is a matrix; `y` holds their labels, or is a 0/1 matrix."""
        self._model.run(to_batch(X, y, partial, self.embedding_field, self._categories))

    def tag_many(self, X: Any, y: Any = None) -> Predictions:
        """A sequence of what `tag_one` answers. Given `y`, each row is learned just after it is tagged."""
        return self._model.run(to_batch(X, y, embedding_field=self.embedding_field, categories=self._categories))

    def predict_many(self, X: Any) -> Any:
        """A list of what `predict_one` answers; a Series for a DataFrame."""
        predictions = self.tag_many(X)
        listed, labels = predictions.labels.tolist(), self._model.labels
        rows = zip(predictions.starts.tolist(), predictions.chosen.tolist(), strict=False)
        choices = [self._answers.choices(labels, listed[start : start + chosen]) for start, chosen in rows]
        if not is_frame(X):
            return choices
        import pandas

        return pandas.Series(choices, index=X.index, dtype=object)

    def _split(self, x: DocumentLike) -> tuple[str, Features | None, bytes]:
        if type(x) is str:
            return x, None, b""
        if self._categories:
            x = self._categories(x)
        return split_vector(x, self.embedding_field) if self.embedding_field else (*split_document(x), b"")

    def save(self, path: PathLike) -> None:
        """Write a model file, which the commands and the service read too."""
        self._model.save(path, self._usage)

    @classmethod
    def load(cls, path: PathLike, **changes: Any) -> Self:
        """Read a model file, or a service's checkpoint.

        `min_labels`, `max_labels`, `top_k` and `min_precision` may be given anew, and `encoder` if it has moved.
        """
        snapshot = Snapshot.read(path)
        model, usage = Model.restore(snapshot, path, **changes), snapshot.get(Usage) or Usage()
        model.embed([])  # a missing encoder shows now, and not at the first document
        settings = {name: value for name, value in vars(model.recipe).items() if name != "encoder_digest"}
        tagger = cls(ranker=list(settings.pop("rankers")), category_field=usage.categories or None)
        vars(tagger).update(settings, _model=model, _usage=usage)
        return tagger

    @property
    def _raw_memory_usage(self) -> int:
        # river would count the whole budget, which is reserved but not touched.
        return self._model.nbytes
