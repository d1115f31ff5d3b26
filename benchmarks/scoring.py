"""One scoring of label sets, for streamml and its peers alike."""

from collections.abc import Sequence
from typing import NamedTuple

from streamml.evaluation.accuracy import Accuracy

LabelSets = Sequence[Sequence[str]]


class Score(NamedTuple):
    micro_f1: float
    macro_f1: float
    hamming_loss: float


def score(chosen: LabelSets, truths: LabelSets) -> Score:
    accuracy = Accuracy()
    accuracy.add(chosen, truths)
    figures = accuracy.cumulative()
    return Score(*(figures[name] for name in Score._fields))
