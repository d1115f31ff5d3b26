import json
import sqlite3
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumers.join.labels import new_example
from consumers.join.matching import Matcher
from consumers.join.served import outcomes_of
from consumers.join.store import JoinStore
from consumers.journal.format import Match, Progress
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import FeedbackRecord, believable
from streamml.data.batch import Partial
from streamml.model.labels import LabelRules

NO_RULES = LabelRules({}, None)
LABELS = st.lists(st.sampled_from("abc"), unique=True)
PARTIAL = st.tuples(LABELS, LABELS).map(lambda sets: Partial(sets[0], [x for x in sets[1] if x not in sets[0]]))


def examples(own, matches, rules=NO_RULES):
    seen = []
    for match in matches:
        yield new_example(own, sorted(seen, key=lambda each: each[:3], reverse=True), match, rules)[0]
        seen.append(match)


def verdicts(truths):
    """The last word on each label."""
    last = {}
    for truth in truths:
        if isinstance(truth, Partial):
            last |= dict.fromkeys(truth.add, True) | dict.fromkeys(truth.remove, False)
        elif truth is not None:
            last = {label: label in truth for label in "abc"}
    return last


def in_time(truths):
    return [Match(time, 0, time, 0, truth) for time, truth in enumerate(truths)]


@given(st.none() | LABELS, st.lists(LABELS | PARTIAL, max_size=4))
def test_in_any_order_of_arrival_the_newest_feedback_has_the_last_word(own, truths):
    for matches in permutations(in_time(truths)):
        assert verdicts([own, *examples(own, matches)]) == verdicts([own, *truths])


@given(st.none() | LABELS, LABELS | PARTIAL)
def test_a_repeat_teaches_nothing(own, truth):
    assert list(examples(own, in_time([truth, truth])))[1] is None


def test_feedback_in_a_labels_new_name_corrects_a_document_that_has_the_old():
    removal = Partial([], ["oil"])
    assert list(examples(["crude"], in_time([removal, removal]), LabelRules({"crude": "oil"}, None))) == [[], None]


def test_a_correction_is_learned_with_all_that_is_known_of_its_document():
    corrections = in_time([Partial(["a"], []), Partial(["b"], ["c"])])
    assert list(examples(None, corrections)) == [Partial(["a"], []), Partial(["a", "b"], ["c"])]
    assert list(examples(["c", "d"], corrections)) == [["a", "c", "d"], ["a", "b", "d"]]


@pytest.mark.parametrize(("kinds", "most"), [(1, 1), (2, 64)])
def test_a_flood_of_feedback_on_one_document_is_not_read_again_for_each_record(kinds, most):
    flood = in_time([Partial([f"label{number % kinds}"], []) for number in range(4000)])
    history = reversed(flood[:-1])
    assert new_example(None, history, flood[-1], NO_RULES) == (None, False)
    assert len(flood) - 1 - len(list(history)) <= most


def test_missing_and_future_timestamps_become_now():
    assert believable([5, -1, 99], 10) == [5, 10, 10]


def test_an_id_that_returns_after_the_window_gets_its_own_feedback_and_all_is_evicted_in_the_end():
    database = sqlite3.connect(":memory:")
    join = Matcher(store := JoinStore(database), 100, lambda: NO_RULES)
    store.add_documents(
        0, DocumentColumns(["a", "a", "a"], [0, 1, 2], [0, 50, 500], ["x", "y", "z"], [None] * 3, [None] * 3), None
    )
    store.add_feedback(
        [
            FeedbackRecord(0, offset, time, "a", [str(time)], None, None, b"")
            for offset, time in enumerate([60, 140, 450])
        ]
    )
    store.feedback_end[0] = 3
    pairs = join.meet_feedback(0, Progress(3, None, 0, (0,), (0,), (0,)))
    assert list(pairs.examples.texts) == ["x", "y", "z"]

    progress = join.expire(0, pairs.progress, 1000, 1000)
    while store.evict({0: progress.floor}, progress.feedback_floors):
        pass
    for table in ("blocks", "ids", "feedback", "matches"):
        assert not database.execute(f"SELECT * FROM {table}").fetchall()


def test_an_id_in_two_partitions_is_joined_where_it_came_first():
    join = Matcher(store := JoinStore(sqlite3.connect(":memory:")), 100, lambda: NO_RULES)
    for partition, time in enumerate([20, 10]):
        store.add_documents(partition, DocumentColumns(["a"], [0], [time], ["x"], [None], [None]), None)
    store.add_feedback([FeedbackRecord(0, 0, 30, "a", ["label"], None, None, b"")])
    store.feedback_end[0] = 1
    progress = Progress(1, None, 0, (0,), (0,))
    assert [len(join.meet_feedback(partition, progress).examples) for partition in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        ({"partition": 0, "offset": 1}, ["0b"]),
        ({"topic": "documents", "partition": 1, "offset": 0}, ["1a"]),
        ({"partition": 0, "offset": 2}, []),
        (None, ["0a"]),
        ("a field of the user's own", ["0a"]),
    ],
)
def test_feedback_can_name_one_of_the_documents_with_its_id(source, texts):
    join = Matcher(store := JoinStore(sqlite3.connect(":memory:")), 100, lambda: NO_RULES)
    for owner in 0, 1:
        rows = DocumentColumns(["a", "a"], [0, 1], [10, 20], [f"{owner}a", f"{owner}b"], [None] * 2, [None] * 2)
        store.add_documents(owner, rows, None)
    value = json.dumps({"prediction_source": source}).encode()
    store.add_feedback([FeedbackRecord(0, 0, 30, "a", ["label"], None, None, value)])
    store.feedback_end[0] = 1
    joined = [join.meet_feedback(owner, Progress(2, None, 0, (0,), (0,))) for owner in (0, 1)]
    assert [text for each in joined for text in each.examples.texts] == texts


def test_a_document_sent_again_to_another_partition_leaves_the_feedback_to_its_first_copy():
    join = Matcher(store := JoinStore(sqlite3.connect(":memory:")), 100, lambda: NO_RULES)
    store.add_feedback([FeedbackRecord(0, 0, 30, "a", ["label"], None, None, b"")])
    store.add_matches(1, [Match(30, 0, 0, 0, ["label"])], valid=True)
    store.add_documents(0, again := DocumentColumns(["a"], [0], [40], ["x"], [None], [None]), None)
    assert not join.meet_documents(0, Progress(1, None, 0, (1,), (0,)), again).matches


def test_the_worker_that_served_a_prediction_scores_it_once_wherever_its_feedback_is_joined():
    rows = DocumentColumns(["a", "own", "b"], [0, 1, 2], [0] * 3, ["x"] * 3, [None] * 3, [None, ["y"], None])
    first, second = JoinStore(sqlite3.connect(":memory:")), JoinStore(sqlite3.connect(":memory:"))
    first.add_documents(0, rows, [b"for a", b"for own", b"for b"])
    second.add_documents(0, rows, None)
    feedback = [("a", Partial(["p"], [])), ("own", ["z"]), ("a", ["x"]), ("a", ["y"]), ("b", ["x"]), ("b", ["y"])]
    second.add_feedback([FeedbackRecord(0, at, at, *each, None, None, b"") for at, each in enumerate(feedback)])
    progress, scored = Progress(3, None, 0, (0,), (0,)), []
    for second.feedback_end[0] in (5, 6):
        pairs = Matcher(second, 100, lambda: NO_RULES).meet_feedback(0, progress)
        progress = pairs.progress
        first.add_matches(0, pairs.matches, valid=True)
        scored += outcomes_of(first, 0, pairs.examples, pairs.matches)
        assert not outcomes_of(second, 0, pairs.examples, pairs.matches)
    assert [(each.served, each.truth, each.first) for each in scored] == [
        (b"for a", Partial(["p"], []), True),
        (b"for a", ["x"], True),
        (b"for a", ["y"], False),
        (b"for b", ["x"], True),
        (b"for b", ["y"], False),
    ]
