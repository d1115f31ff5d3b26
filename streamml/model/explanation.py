"""Why this tag? A linear ranker's score is a sum over features, and tokenising the text again gives them names."""

import numpy as np

from streamml.data.batch import Numbers
from streamml.data.predictions import Reason
from streamml.model.pipeline import Pipeline
from streamml.stages.contract import Chunk
from streamml.stages.features.reasons import ReasonFinder
from streamml.stages.rankers.meaning import CHANNELS

MEANING, WORDS = "(meaning)", "(words)"  # two shares of the evidence, which add up to one

_INDIFFERENT = 0.25  # the quantile of a row's scores that stands for no evidence
_LEAST_EVIDENCE = 1e-6


class Explainer:
    """Explains the unlabelled chunk that a pipeline has just tagged, so from the very weights that made its scores."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._finder = pipeline, ReasonFinder()

    def chosen(self, chunk: Chunk, numbers: Numbers | None) -> list[list[Reason]]:
        """The reasons for every chosen label, row by row."""
        starts, listed, _, chosen, *_ = self._pipeline.listing
        if len(chosen) == 1:
            return self.reasons(chunk, numbers, listed[None, : chosen.item(0)])
        slots = np.arange(chosen.max())
        labels = np.where(slots < chosen[:, None], listed.take(starts[:-1, None] + slots, mode="clip"), np.int32(-1))
        return self.reasons(chunk, numbers, labels)

    def reasons(self, chunk: Chunk, numbers: Numbers | None, labels: np.ndarray) -> list[list[Reason]]:
        """The reasons for each of int32[rows, slots] labels, row by row, where -1 stands for none.

        They are the first linear ranker's weights, and those that the decision gives to the words of a label's name.
        """
        if not labels.size:
            return []
        pipeline, weights = self._pipeline, np.zeros((labels.shape[1], chunk.starts.item(-1)), np.float32)
        for ranker in pipeline.rankers:
            if ranker.add_weights(chunk, labels, weights):
                break
        pipeline.decision.add_weights(chunk, labels, weights)
        name = numbers.name_at if numbers else None
        reasons = self._finder.find(pipeline.vectoriser.source, chunk, labels, weights, name)
        if chunk.vectors.size:
            rows, slots = np.nonzero(labels >= 0)
            shares = self._shares_of_meaning(chunk)[rows, labels[rows, slots]].round(2).tolist()
            for own, share, embedded in zip(
                reasons, shares, np.count_nonzero(chunk.vectors, 1)[rows].tolist(), strict=True
            ):
                if embedded:
                    own[:0] = (MEANING, share), (WORDS, round(1 - share, 2))
        return reasons

    def _shares_of_meaning(self, chunk: Chunk) -> np.ndarray:
        """Compare how far each label's margin falls without the embedding's evidence, and without that of the words."""
        pipeline, known = self._pipeline, chunk.known.item(0)
        whole, place = pipeline.margins[:, :known] - pipeline.feedback.cut.shift, int(_INDIFFERENT * known)
        # Without its evidence, every label scores as one that the row says nothing for.
        indifferent = np.sort(pipeline.scores[..., :known])[..., place : place + 1]

        def evidence_of(channels: slice, without: Chunk) -> np.ndarray:
            scores, margins = pipeline.scores.copy(), np.empty_like(pipeline.margins)
            scores[channels, :, :known] = indifferent[channels]
            pipeline.decision.decide(without, scores, margins)
            fall: np.ndarray = np.maximum(whole - margins[:, :known], 0, dtype=float)
            return fall + _LEAST_EVIDENCE

        meaning = evidence_of(slice(-CHANNELS, None), chunk)
        words = evidence_of(slice(-CHANNELS), chunk._replace(starts=np.zeros_like(chunk.starts)))
        shares: np.ndarray = meaning / (meaning + words)
        return shares
