"""The public streams with their documents' vectors, which are kept on disk since a transformer is slow."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from benchmarks.data import Stream, load_stream
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe

ENGLISH = ("stackoverflow", "movies", "goemotions", "reuters", "debtags", "arxiv")
MINILM = "Xenova/all-MiniLM-L6-v2"
FIRST_ROWS = 5000
VECTORS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamml-vectors"


@cache
def first_rows(name: str, encoder: str | None) -> Batch:
    return embedded(load_stream(name)[:FIRST_ROWS], encoder)


def embedded(stream: Stream, encoder: str | None) -> Batch:
    """A stream's rows, with the vectors that a model with this encoder would make."""
    if encoder is None:
        return stream.batch()
    model, vectors = Model(Recipe.named(encoder=encoder)), []
    for first in range(0, len(stream), FIRST_ROWS):
        texts = stream.texts[first : first + FIRST_ROWS]
        vectors += _remembered(model, texts) if encoder != "static" else model.embed(texts)
    return Batch(stream.texts, None, stream.truths, vectors)


def _remembered(model: Model, texts: Sequence[str]) -> list[bytes]:
    path = VECTORS / xxh3_128_hexdigest("\0".join([model.recipe.encoder_digest, *texts]).encode())
    if not path.exists():
        print(f"Encoding {len(texts):,} documents with {model.recipe.encoder}", file=sys.stderr)
        VECTORS.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(vector or bytes(model.width) for vector in model.embed(texts)))
    packed = path.read_bytes()
    return [packed[start : start + model.width] for start in range(0, len(packed), model.width)]
