"""Gives documents their vectors before they are stored, so that no other worker and no replay encodes them again."""

from consumers.topics.document_columns import DocumentColumns
from streamml.encoders.files import locate
from streamml.model import Model
from streamml.recipe import Recipe

_SLOW_BATCH = 64  # documents; a transformer takes some milliseconds for each, and the first must not wait for thousands


def embed(model: Model, rows: DocumentColumns) -> DocumentColumns:
    """Leave the rows with vectors that this model can use. Those from before a rebuild may be another encoder's.

    Two workers can each accept a first vector of another width. Each then does without the other's.
    """
    source = model.recipe.vector_source
    if rows.vectors is None and not model.recipe.encoder:
        return rows
    if source is None:
        rows.set_vectors(None, None)
        return rows
    sources = rows.vector_sources or [None] * len(rows)
    given = rows.vectors or [None] * len(rows)
    own = [
        vector if vector and origin in (source, None) else b"" for vector, origin in zip(given, sources, strict=True)
    ]
    width = model.width or next(filter(None, map(len, own)), 0)
    vectors = model.embed(rows.texts, [vector if len(vector) == width else b"" for vector in own])
    if vectors != rows.vectors or set(sources) != {source}:
        rows.set_vectors(vectors, source)
    return rows


def batch_limit(recipe: Recipe) -> int | None:
    """How many records a worker takes at once, if fewer than usual."""
    return _SLOW_BATCH if recipe.encoder and not locate(recipe.encoder).is_table else None
