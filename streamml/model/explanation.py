"""Why this tag? A linear ranker's score is a sum over features, and tokenising the text again gives them names."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from streamml.data.batch import Features, Numbers
from streamml.model.pipeline import Pipeline
from streamml.stages.contract import Chunk
from streamml.stages.features.numbers import name_key
from streamml.stages.features.text import spell_keys
from streamml.stages.rankers.meaning import CHANNELS

Explanation = dict[str, list[tuple[str, float]]]
"""For each label, words or feature names with what they add to its score, largest first.

For a row with an embedding they follow two shares of the evidence, which add up to one: `MEANING` and `WORDS`.
"""

MEANING, WORDS = "(meaning)", "(words)"

_REASONS = 5
_INDIFFERENT = 0.25  # the quantile of a row's scores that stands for no evidence
_LEAST_EVIDENCE = 1e-6
_TERMS = 50  # largest contributions that are spelt out; a word and its stem add up to one reason


def explain(
    pipeline: Pipeline, row: Chunk, text: str, features: Features | None, labels: Mapping[str, int | None]
) -> Explanation:
    """Explain the scores of a loaded chunk of one row, which was made from this text and features."""
    reasons = _list_reasons(pipeline, row, text, features, labels)
    if not row.vectors.any():
        return reasons
    shares = _shares_of_meaning(pipeline, row).round(2).tolist()
    for label, index in labels.items():
        if index is not None:
            reasons[label][:0] = (MEANING, shares[index]), (WORDS, round(1 - shares[index], 2))
    return reasons


def _shares_of_meaning(pipeline: Pipeline, row: Chunk) -> np.ndarray:
    """Compare how far each label's margin falls without the embedding's evidence, and without that of the words."""
    pipeline.run(row)
    known = row.known.item(0)

    def margins_without(channels: slice, chunk: Chunk) -> np.ndarray:
        scores, margins = pipeline.scores.copy(), np.empty_like(pipeline.margins)
        # Every label scores as one that the row says nothing for.
        scores[channels, :, :known] = np.sort(scores[channels, :, :known])[..., [int(_INDIFFERENT * known)]]
        pipeline.decision.decide(chunk, scores, margins)
        return margins[0, :known]

    if not known:
        return np.empty(0)
    whole = margins_without(slice(0), row)
    meaning = np.maximum(whole - margins_without(slice(-CHANNELS, None), row), 0) + _LEAST_EVIDENCE
    wordless = row._replace(starts=np.zeros_like(row.starts))
    words = np.maximum(whole - margins_without(slice(-CHANNELS), wordless), 0) + _LEAST_EVIDENCE
    return (meaning / (meaning + words)).astype(float)


def _list_reasons(
    pipeline: Pipeline, row: Chunk, text: str, features: Features | None, labels: Mapping[str, int | None]
) -> Explanation:
    """The first linear ranker's weights, and those that the decision gives to the words of a label's name."""
    keys, values = row.keys[: row.starts[1]], row.values[: row.starts[1]]
    ids = [index for index in labels.values() if index is not None]
    linear = (ranker.weights(keys, ids) for ranker in pipeline.rankers)
    weights = next((found for found in linear if found is not None), np.zeros((len(keys), len(ids))))
    if (named := pipeline.decision.weights(keys, ids)) is not None:
        weights = weights + named
    contributions = dict(zip(ids, weights.T * values, strict=True))
    leading = {index: np.argsort(-own, kind="stable")[:_TERMS] for index, own in contributions.items()}
    spellings = spell_keys(text, keys[np.concatenate([np.empty(0, int), *leading.values()])])
    spellings |= {name_key(name): name for name in Numbers.from_rows([features]).names or ()}

    def reasons(index: int) -> list[tuple[str, float]]:
        totals: defaultdict[str, float] = defaultdict(float)
        for entry in leading[index]:
            totals[spellings.get(keys.item(entry), "")] += contributions[index].item(entry)
        rounded = ((term, round(total, 4)) for term, total in sorted(totals.items(), key=lambda item: -item[1]))
        return [(term, total) for term, total in rounded if term and total > 0][:_REASONS]

    return {label: [] if index is None else reasons(index) for label, index in labels.items()}
