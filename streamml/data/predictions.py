"""What a model answers for a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

Reason = tuple[str, float]
"""A word, two words or a number's name, with what it adds to a score."""

Explanation = dict[str, list[Reason]]
"""Each label's reasons, largest first. For a row with an embedding they follow the shares of its meaning and words."""


class Tags(NamedTuple):
    """One document's answer."""

    labels: list[str]  # the chosen ones, likeliest first
    scores: dict[str, float]  # probabilities of every chosen label and the best few others

    @classmethod
    def of(cls, names: Sequence[str], ids: np.ndarray, probabilities: np.ndarray, chosen: int) -> Self:
        listed = [names[label] for label in ids.tolist()]
        return cls(listed[:chosen], dict(zip(listed, probabilities.tolist(), strict=True)))


@dataclass(slots=True, repr=False, eq=False)
class Predictions:
    """A list of labels for each row, likeliest first, whose first `chosen[row]` are the row's label set."""

    names: Sequence[str]  # label ids index this; a model only ever appends to it
    starts: np.ndarray  # int64: row r owns labels[starts[r]:starts[r + 1]]
    labels: np.ndarray  # int32 ids
    probabilities: np.ndarray  # float64, rounded to four decimals
    chosen: np.ndarray  # int32
    learned: np.ndarray  # int64: examples the model had learned when it tagged the row
    known: np.ndarray  # int32: labels the model had met when it tagged the row
    ranking: np.ndarray | None = None  # on request, float32: ranking[r, :known[r]] orders all labels, best highest
    explanations: list[Explanation] | None = None  # on request: for the chosen labels

    def __len__(self) -> int:
        return len(self.chosen)

    def __repr__(self) -> str:
        return f"[{', '.join([repr(self[row]) for row in range(min(len(self), 10))] + ['...'] * (len(self) > 10))}]"

    def __getitem__(self, row: int) -> Tags:
        row = range(len(self))[row]
        span = slice(self.starts[row], self.starts[row + 1])
        return Tags.of(self.names, self.labels[span], self.probabilities[span], self.chosen[row])

    def __iter__(self) -> Iterator[Tags]:
        names = [self.names[label] for label in self.labels.tolist()]
        probabilities = self.probabilities.tolist()
        starts = self.starts.tolist()
        for start, end, chosen in zip(starts, starts[1:], self.chosen.tolist(), strict=False):
            listed = names[start:end]
            yield Tags(listed[:chosen], dict(zip(listed, probabilities[start:end], strict=True)))
