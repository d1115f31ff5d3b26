import json

import numpy as np
import pytest

from streamml.data.batch import Partial
from streamml.evaluation import Accuracy
from streamml.evaluation.accuracy import HISTORY_POINTS


def label_sets(seed, rows):
    return [
        [f"l{label}" for label in np.flatnonzero(row)] for row in np.random.default_rng(seed).random((rows, 6)) < 0.3
    ]


def everything(accuracy):
    return accuracy.cumulative(), accuracy.rolling(), accuracy.per_label(), accuracy.history()


def micro_f1(served, truths):
    hits = sum(len(set(chosen) & set(true)) for chosen, true in zip(served, truths, strict=True))
    return 2 * hits / max(sum(map(len, [*served, *truths])), 1)


@pytest.mark.parametrize("rows", [1, 255, 256, 257, 512, 1500])
def test_the_history_is_bounded_and_every_point_is_right(rows):
    served, truths = label_sets(1, rows), label_sets(2, rows)
    accuracy = Accuracy(window=50)
    accuracy.add(served, truths)
    history = accuracy.history()
    assert min(rows, HISTORY_POINTS // 2) <= len(history["documents"]) <= HISTORY_POINTS
    assert history["documents"] == sorted(set(history["documents"]))
    assert history["documents"][-1] == rows
    for end, so_far, rolling in zip(
        history["documents"], history["micro_f1"], history["rolling_micro_f1"], strict=True
    ):
        start = max(end - 50, 0)
        assert so_far == pytest.approx(micro_f1(served[:end], truths[:end]), abs=1e-4)
        assert rolling == pytest.approx(micro_f1(served[start:end], truths[start:end]), abs=1e-4)


@pytest.mark.parametrize("stop", [0, 3, 256, 700])
def test_going_through_json_equals_never_stopping(stop):
    served, truths = label_sets(3, 1100), label_sets(4, 1100)
    steady, stopped = Accuracy(100), Accuracy(100)
    for accuracy in (steady, stopped):
        accuracy.add(served[:stop], truths[:stop])
    resumed = Accuracy.from_dict(json.loads(json.dumps(stopped.as_dict())))
    for accuracy in (steady, resumed):
        accuracy.add(served[stop:], truths[stop:])
    assert everything(resumed) == everything(steady)


def test_only_whole_sets_are_scored():
    accuracy = Accuracy()
    assert accuracy.add([["a"], ["a"], ["a"], []], [None, Partial(add=["a"]), [], []]).tolist() == [0, 1]
    assert accuracy.documents == 2
    assert (accuracy.cumulative()["subset_accuracy"], accuracy.cumulative()["micro_f1"]) == (0.5, 0.0)


def test_before_any_row_every_figure_is_zero():
    cumulative, rolling, per_label, history = everything(Accuracy())
    assert not any([*cumulative.values(), *rolling.values(), *per_label, *history.values()])
