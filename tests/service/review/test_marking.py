import random
from collections import Counter

import pytest

from consumers.review import marking
from consumers.review.marking import FIRST_PICKS, Marker
from consumers.review.picker import Picker, words_of
from consumers.topics.document_columns import DocumentColumns
from streamml.model.labels import LabelRules
from streamml.wire.predictions import Message
from tests.service.web.conftest import news


def columns(ids, texts, truth=None):
    count = len(ids)
    return DocumentColumns(list(map(str, ids)), [0] * count, [0] * count, texts, [None] * count, [truth] * count)


def marks(marker, ids, *, learned=1000, truth=None, seed=0):
    rng = random.Random(seed)
    messages = [Message(name, [], {"grain": rng.random()}, learned) for name in ids]
    marker.mark(columns(ids, [row["text"] for row in news(len(ids))], truth), messages)
    return {message.id: message.review for message in messages if message.review}


def test_the_audit_is_drawn_by_id_alone():
    drawn = marks(Marker(0.1), range(5000))
    assert 430 < len(drawn) < 570 and set(drawn.values()) == {"audit"}
    again = marks(Marker(0.1, 0.5), range(4999, -1, -1), seed=1)
    assert {name for name, why in again.items() if why == "audit"} == drawn.keys()


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.5, 1])
def test_picks_keep_their_rate(rate):
    assert len(marks(Marker(0, rate), range(3000))) == pytest.approx(3000 * rate, abs=15)


def test_a_document_with_its_whole_set_needs_no_reviewer():
    assert not marks(Marker(1, 1), range(100), truth=[])


def test_an_empty_model_has_documents_to_label_at_once():
    assert len(marks(Marker(0, 0.05), range(20), learned=0)) == 20
    assert len(marks(Marker(0, 0.05), range(1000), learned=0)) <= FIRST_PICKS + 55


def test_a_fast_stream_is_only_sampled(monkeypatch):
    monkeypatch.setattr(marking, "READ_AT_ONCE", 100)
    monkeypatch.setattr(marking, "READ_A_SECOND", 0)
    assert Counter(marks(Marker(0.5, 1), range(2000)).values())["unsure"] == pytest.approx(100, abs=2)


def test_a_new_common_subject_is_worth_more_than_a_labelled_one_or_an_oddity():
    marker = Marker(0, 0.05)
    for text in ["wheat harvest", "rocket launch"] * 100 + ["xyzzy plugh"]:
        marker.picker.offer(words_of(text), {})
    marker.note_examples(columns(range(30), ["wheat harvest"] * 30, ["grain"]), LabelRules({}, None))

    def worth(text, scores):
        return marker.picker.worth(words_of(text), scores)

    assert worth("rocket launch", {}) > max(worth("wheat harvest", {}), worth("xyzzy plugh", {}))
    assert worth("wheat", {"space": 0.5}) > worth("wheat", {"grain": 0.5}) > worth("wheat", {"grain": 0.99})


def test_ever_new_words_take_bounded_memory(monkeypatch):
    monkeypatch.setattr("consumers.review.picker._MOST_WORDS", 500)
    picker, rng = Picker(0.5), random.Random(0)
    for _ in range(1000):
        text = " ".join("".join(rng.choices("abcdefgh", k=9)) for _ in range(10))
        picker.offer(words_of(text), {})
        picker.note_labelled(words_of(text), ["a"])
    assert max(len(table) for table in vars(picker).values() if isinstance(table, Counter)) <= 500
