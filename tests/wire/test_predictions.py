import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamml.data.predictions import Predictions
from streamml.wire.predictions import Source, encode_message, encode_predictions, prediction_messages

IDS = st.none() | st.text() | st.integers(-(2**80), 2**80) | st.floats(allow_nan=False, allow_infinity=False)


def predictions_of(names, rows, learned=0):
    """Each row is its labels' ids with their probabilities, and how many are chosen."""
    return Predictions(
        names,
        np.cumsum([0, *(len(scores) for scores, _ in rows)]),
        np.array([label for scores, _ in rows for label in scores], np.int32),
        np.array([probability for scores, _ in rows for probability in scores.values()], np.float64),
        np.array([min(chosen, len(scores)) for scores, chosen in rows], np.int32),
        np.full(len(rows), learned, np.int64),
        np.full(len(rows), len(names), np.int32),
    )


@given(st.data(), st.lists(st.text(), min_size=1, max_size=6, unique=True), st.integers(0, 2**63 - 1))
def test_messages_say_what_the_predictions_say(data, names, learned):
    scores = st.dictionaries(st.integers(0, len(names) - 1), st.integers(0, 10_000).map(lambda n: n / 10_000))
    rows = data.draw(st.lists(st.tuples(scores, st.integers(0, 6)), max_size=5))
    ids = [data.draw(IDS) for _ in rows]
    predictions = predictions_of(names, rows, learned)
    messages = encode_predictions(predictions, ids)
    assert not any(b"\n" in message for message in messages)
    expected = [
        {"id": sent, "labels": tags.labels, "scores": tags.scores, "learned": learned}
        for sent, tags in zip(ids, predictions, strict=True)
    ]
    assert repr(list(map(json.loads, messages))) == repr(expected)  # order and types too


def test_every_probability_is_written_exactly():
    rows = [({0: number / 10_000}, 0) for number in range(10_001)]
    messages = encode_predictions(predictions_of(["a"], rows), [1] * len(rows))
    assert [json.loads(message)["scores"]["a"] for message in messages] == [scores[0] for scores, _ in rows]


def test_source_and_explanations():
    predictions = predictions_of(["wheat", "grain"], [({1: 0.93, 0: 0.31}, 1)], 5120)
    predictions.explanations = [{"grain": [("rye", 0.1235)]}]
    [message] = prediction_messages(predictions, ["a1"])
    message.source = Source("documents", 0, 77)
    assert json.loads(encode_message(message)) == {
        "id": "a1",
        "labels": ["grain"],
        "scores": {"grain": 0.93, "wheat": 0.31},
        "learned": 5120,
        "source": {"topic": "documents", "partition": 0, "offset": 77},
        "explanations": {"grain": [["rye", 0.1235]]},
    }
