"""One scoring of label sets, for streamml and its peers alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamml.data.batch import Truth
from streamml.data.predictions import Tags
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


def calibration_error(answers: Sequence[Tags], truths: Sequence[Sequence[str]]) -> float:
    """The mean gap between a listed score and how often its tenth of the range is right."""
    listed = zip(answers, truths, strict=True)
    scores, hits = np.array([(p, label in truth) for tags, truth in listed for label, p in tags.scores.items()]).T
    gaps = np.bincount((10 * scores).astype(int).clip(max=9), scores - hits)
    return float(np.abs(gaps).sum() / len(scores))
