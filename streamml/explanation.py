"""Why this tag? A linear ranker's score is a sum over features, and tokenising the text again gives them names."""

from collections.abc import Mapping, Sequence

from streamml.batch import Features, Numbers
from streamml.features.numbers import name_key
from streamml.features.text import spell_keys
from streamml.stage import Chunk, RankerState

Explanation = dict[str, list[tuple[str, float]]]
"""For each label, words or feature names with what they add to its score, largest first."""

_REASONS = 5


def explain(
    rankers: Sequence[RankerState], row: Chunk, text: str, features: Features | None, labels: Mapping[str, int | None]
) -> Explanation:
    """Explain the first linear ranker's scores for a chunk of one row, which was made from this text and features."""
    keys, values = row.keys[: row.starts[1]], row.values[: row.starts[1]]
    ids = [index for index in labels.values() if index is not None]
    linear = (ranker.weights(keys, ids) for ranker in rankers)
    weights = next((found for found in linear if found is not None), None)
    if weights is None:
        return {label: [] for label in labels}
    spellings = spell_keys(text) | {name_key(name): name for name in Numbers.from_rows([features]).names or ()}
    terms = [spellings.get(key) for key in keys.tolist()]
    contributions = dict(zip(ids, (weights.T * values).tolist(), strict=True))
    return {label: [] if index is None else _largest(terms, contributions[index]) for label, index in labels.items()}


def _largest(terms: Sequence[str | None], contributions: Sequence[float]) -> list[tuple[str, float]]:
    totals: dict[str, float] = {}
    for term, contribution in zip(terms, contributions, strict=True):
        if term is not None:
            totals[term] = totals.get(term, 0.0) + contribution
    rounded = ((term, round(total, 4)) for term, total in totals.items())
    return sorted((reason for reason in rounded if reason[1] > 0), key=lambda reason: -reason[1])[:_REASONS]
