"""One scoring of label sets, for streamml and its peers alike."""

from collections.abc import Sequence
from typing import NamedTuple

from streamml.data.batch import Truth
from streamml.evaluation.accuracy import Accuracy


class Score(NamedTuple):
    micro_f1: float
    macro_f1: float
    hamming_loss: float


def score(chosen: Sequence[Sequence[str]], truths: Sequence[Truth]) -> Score:
    accuracy = Accuracy()
    accuracy.add(chosen, truths)
    figures = accuracy.cumulative()
    return Score(*(figures[name] for name in Score._fields))
