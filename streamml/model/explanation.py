"""Why this tag? A linear ranker's score is a sum over features, and tokenising the text again gives them names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from streamml.data.batch import Features, Numbers
from streamml.stages.contract import Chunk, RankerState
from streamml.stages.features.numbers import name_key
from streamml.stages.features.text import spell_keys

Explanation = dict[str, list[tuple[str, float]]]
"""For each label, words or feature names with what they add to its score, largest first."""

_REASONS = 5
_TERMS = 50  # largest contributions that are spelt out; a word and its stem add up to one reason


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
