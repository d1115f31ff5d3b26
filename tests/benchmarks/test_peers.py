"""The benchmark must score a peer as an independent run of that peer and scikit-learn would."""

import json

import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.bare_loop import answerer
from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.generated import Generator
from benchmarks.vowpal import Protocol, Vowpal, workspace

pytest.importorskip("vowpalwabbit")

SETTINGS = ["--multilabel_oaa K -b 20 --loss_function hinge", "--plt K -b 20 --loss_function logistic --threshold 0.3"]


@pytest.fixture
def bench(tmp_path):
    return Bench((), 1, tmp_path, tmp_path / "cache")


@pytest.fixture(scope="module")
def stream():
    return Generator(labels=15).rows(300)


def through_the_binding(stream, setting, protocol):
    """Every row is asked about without its labels, so none can reach its own prediction."""
    labels, model, sets = stream.labels, workspace(setting, len(stream.labels)), []
    for row, text in enumerate(stream.texts):
        sets.append([labels[number] for number in model.predict(f"| {text}")])
        if (due := row - protocol.delay) in range(0, len(stream), protocol.one_in):
            numbers = sorted(labels.index(label) for label in stream.truths[due])
            model.learn(f"{','.join(map(str, numbers))} | {stream.texts[due]}")
    return sets


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("protocol", [Protocol(), Protocol(one_in=3), Protocol(delay=20)])
def test_the_drivers_score_is_that_of_predicting_before_learning(bench, stream, setting, protocol):
    binarise = MultiLabelBinarizer().fit(stream.truths).transform
    true, chosen = binarise(stream.truths), binarise(through_the_binding(stream, setting, protocol))
    expected = [metrics.f1_score(true, chosen, average=average) for average in ("micro", "macro")]
    assert 0.1 < expected[0] < 1
    found = Vowpal(bench, stream, protocol).search([setting])[setting]
    assert found == pytest.approx((*expected, metrics.hamming_loss(true, chosen)))


def test_the_bare_loop_answers_before_it_learns(stream):
    answer = answerer(SETTINGS[0], stream.labels)
    served = [json.loads(answer(message))["labels"] for message in stream.messages()]
    assert served == through_the_binding(stream, SETTINGS[0], Protocol())


def test_a_remembered_score_is_not_given_for_other_rows(bench, stream):
    shuffled = Stream(stream.name, stream.texts[::-1], stream.truths)
    [real], [noise], [again] = (
        Vowpal(bench, rows).search(SETTINGS[:1]).values() for rows in (stream, shuffled, stream)
    )
    assert noise.micro_f1 < real.micro_f1 == again.micro_f1
    assert len(list(bench.cache.iterdir())) == 2
