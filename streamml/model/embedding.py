"""Where a model's vectors come from: its encoder, or the rows themselves."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streamml import encoders
from streamml.errors import UserError
from streamml.recipe import Recipe
from streamml.stages.rankers.meaning import MeaningRanker

_WORD_BREAKS = re.compile(r"[-_:/\s]+|(?<=[a-z]{2})(?=[A-Z][a-z])")


class Embedder:
    """The encoder is loaded when it is first needed, so a model can be inspected without it."""

    def __init__(self, recipe: Recipe, ranker: MeaningRanker) -> None:
        self._recipe, self._ranker = recipe, ranker

    @cached_property
    def encoder(self) -> encoders.Encoder | None:
        source, digest = self._recipe.encoder, self._recipe.encoder_digest
        return encoders.load(source, digest) if source and digest else None

    def complete(self, texts: Sequence[str], vectors: Sequence[bytes] | None) -> Sequence[bytes]:
        """Each row's vector. The encoder makes those that the rows did not bring."""
        if not vectors or not any(vectors):
            return self.encoder.encode(texts) if self.encoder else [b""] * len(texts)
        if all(vectors) or not self.encoder:
            return vectors
        made = iter(self.encoder.encode([text for text, vector in zip(texts, vectors, strict=True) if not vector]))
        return [vector or next(made) for vector in vectors]

    def start(self) -> None:
        """Give a new model its encoder's width."""
        if self.encoder:
            self._ranker.set_width(self.encoder.width)

    def stack(self, vectors: Sequence[bytes], labels: int) -> np.ndarray:
        """The vectors as rows of an array, if they are as wide as the model's. It changes nothing."""
        width = self._ranker.width or next(filter(None, map(len, vectors)), 0)
        if wrong := set(map(len, vectors)) - {0, width}:
            raise UserError(wrong_width(min(wrong), width))
        self._ranker.check_room(labels, width)
        packed = bytearray().join(vectors if all(vectors) else [vector or bytes(width) for vector in vectors])
        return np.frombuffer(packed, np.int8).reshape(len(vectors), width)

    def add_labels(self, names: Sequence[str], descriptions: Sequence[str] | None) -> None:
        """With descriptions the labels are named together, or else one by one, so that batches never matter."""
        if not self.encoder:
            return
        phrases = [_WORD_BREAKS.sub(" ", name).strip() for name in names]
        if descriptions:
            phrases = [f"{name}: {about}" if about else name for name, about in zip(phrases, descriptions, strict=True)]
        vectors = self.encoder.encode(phrases)
        for group in [vectors] if descriptions else [[vector] for vector in vectors]:
            self._ranker.name_labels(group)


def wrong_width(given: int, width: int) -> str:
    return f"an embedding has {given:,} numbers, but the model's have {width:,}"
