"""Documents and labels as Python callers hold them, turned into batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamml.data.batch import Batch, Features, Numbers, Partial, Truth
from streamml.data.vectors import pack
from streamml.errors import UserError
from streamml.readers.names import TEXTS
from streamml.wire.features import FeatureColumns

DocumentLike = str | Mapping[Any, Any] | Sequence[float] | np.ndarray
"""A text; features by name, whose string values are text; or a list of numbers."""

LabelsLike = str | Iterable[str] | Mapping[Any, Any] | Partial | None
"""One label, several, river's `{label: bool}`, feedback on some labels only, or nothing known."""


def split_document(document: DocumentLike) -> tuple[str, Features | None]:
    """A document's text and numbers."""
    if isinstance(document, str):
        return document, None
    if isinstance(document, Mapping):
        if {float, int}.issuperset(map(type, document.values())) and document.keys().isdisjoint(TEXTS):
            return "", document
        document = {name: value for name, value in document.items() if not (name in TEXTS and _is_blank(value))}
        texts = sorted((str(name), value) for name, value in document.items() if isinstance(value, str))
        numbers = {name: value for name, value in document.items() if not isinstance(value, str | None)}
        return "\n".join(text for _, text in texts), numbers or None
    if isinstance(document, list | tuple):
        return "", document
    if isinstance(document, np.ndarray) and document.ndim == 1:
        return "", document.tolist()
    raise UserError(f"a document is a text, a dict of features or a list of numbers, not {type(document).__name__}")


def split_vector(document: DocumentLike, field: str) -> tuple[str, Features | None, bytes]:
    """A document's text, its numbers, and the embedding that a dict may hold under this name."""
    if not isinstance(document, Mapping) or field not in document:
        return *split_document(document), b""
    rest, numbers = {name: value for name, value in document.items() if name != field}, document[field]
    text, features = split_document(rest)
    return text, features or None, pack(None if _is_blank(numbers) else numbers)


def _is_blank(value: Any) -> bool:
    """pandas has NaN for a blank cell, also in a column of text."""
    return isinstance(value, float) and value != value


class Categories:
    """Turns a dict's categories into features, as is done for a file or a topic."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._columns = FeatureColumns((), fields, words_are_categories=True)
        self._keys = {key.casefold() for path in fields for key in (path, path.partition(".")[0])}

    def __call__(self, document: DocumentLike) -> DocumentLike:
        if not isinstance(document, Mapping):
            return document
        rest = {name: value for name, value in document.items() if str(name).casefold() not in self._keys}
        return rest | self._columns.categories(dict(document))


def to_truth(labels: LabelsLike, partial: bool = False) -> Truth:
    """With `partial`, the labels that are left out are unknown, not irrelevant."""
    if labels is None or (type(labels) is list and not partial):
        return labels
    if _is_blank(labels):
        return None
    if isinstance(labels, Partial):
        return Partial(_listed(labels.add), _listed(labels.remove))
    if isinstance(labels, Mapping):
        return _from_flags(labels, partial)
    return Partial(_listed(labels)) if partial else _listed(labels)


def _from_flags(flags: Mapping[str, Any], partial: bool) -> Truth:
    """A flag that is None or NaN is unknown, so its row says nothing about the labels that it leaves out."""
    relevant, irrelevant = [], []
    for label, flag in flags.items():
        if flag is None or flag != flag:
            partial = True
        elif flag == 1:
            relevant.append(label)
        elif flag in (0, -1):
            irrelevant.append(label)
        else:
            raise UserError(f"label {label!r} must be marked True or False, not {flag!r}")
    return Partial(relevant, irrelevant) if partial else relevant


def _listed(labels: str | Iterable[str]) -> list[str]:
    if not isinstance(labels, Iterable):
        raise UserError(f"labels must be strings, not {type(labels).__name__} like {labels!r}")
    return [labels] if isinstance(labels, str) else list(labels)


def to_batch(
    documents: Any,
    labels: Any = None,
    partial: bool = False,
    embedding_field: str | None = None,
    categories: Categories | None = None,
) -> Batch:
    """A batch from documents or a matrix of features, and from their labels or a 0/1 matrix of them."""
    texts, numbers, vectors = _columns(documents, embedding_field, categories)
    truths: list[Any] = [None] * len(texts) if labels is None else list(_label_rows(labels, partial))
    if partial or not {list, type(None)}.issuperset(map(type, truths)):
        truths = _each(lambda row: to_truth(row, partial), truths)
    if len(truths) != len(texts):
        raise UserError(f"there are {len(texts):,} documents, but labels for {len(truths):,}")
    return Batch(texts, numbers, truths, vectors)


def _each(convert: Callable[[Any], Any], rows: Iterable[Any]) -> list[Any]:
    converted: list[Any] = []
    try:
        converted.extend(map(convert, rows))
    except UserError as error:
        raise UserError(f"row {len(converted)}: {error}") from None
    return converted


def is_frame(table: Any) -> bool:
    """Whether it is a pandas DataFrame, without importing pandas."""
    return hasattr(table, "iloc") and hasattr(table, "columns")


def _is_matrix(table: Any) -> bool:
    return len(getattr(table, "shape", ())) == 2 and not is_frame(table)


def _columns(
    documents: Any, field: str | None, categories: Categories | None
) -> tuple[Sequence[str], Numbers | None, Sequence[bytes] | None]:
    if isinstance(documents, str | Mapping):
        raise UserError("expected many documents, not one: use the call that ends in _one")
    if _is_matrix(documents):
        return [""] * documents.shape[0], _numbers(documents), None
    rows = _rows_of(documents)
    if {str}.issuperset(map(type, rows)):
        return rows, None, None
    if categories:
        rows = _each(categories, rows)
    if field:
        texts, features, vectors = zip(*_each(lambda row: split_vector(row, field), rows), strict=True)
        return texts, Numbers.from_rows(features), vectors
    texts, features = zip(*_each(split_document, rows), strict=True)
    return texts, Numbers.from_rows(features), None


def _rows_of(documents: Any) -> list[Any]:
    """A blank cell of pandas is a missing value, unless it stands among numbers."""
    if not hasattr(documents, "iloc"):
        return list(documents)
    if not is_frame(documents):
        return ["" if blank else row for row, blank in zip(documents, documents.isna(), strict=True)]
    blank = documents.isna()
    among_numbers = np.array([kind.kind in "fiu" for kind in documents.dtypes], bool) & ~blank.all().to_numpy()
    missing = blank.to_numpy() & ~among_numbers
    return (documents.astype(object).mask(missing, None) if missing.any() else documents).to_dict("records")


def _numbers(matrix: Any) -> Numbers:
    from scipy.sparse import csr_array  # slow to import, and only matrices need it

    try:
        rows = csr_array(matrix, dtype=np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise UserError(f"features must be numbers: {error}") from None
    rows.sum_duplicates()
    return Numbers(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)


def _label_rows(labels: Any, partial: bool) -> Iterable[LabelsLike]:
    if is_frame(labels):
        return ({str(name): value for name, value in row.items()} for row in labels.to_dict("records"))
    if _is_matrix(labels) and labels.dtype.kind in "biuf":
        marked, nowhere = _numbers(labels), dict.fromkeys(map(str, range(labels.shape[1])), 0)
        rows = map(marked.row, range(labels.shape[0]))
        return (nowhere | row for row in rows) if partial or np.isnan(marked.values).any() else rows
    return labels.astype(object).mask(labels.isna(), None) if hasattr(labels, "iloc") else labels
