"""What each of a table's change events makes a worker tag and learn."""

import json
import sqlite3
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumers.formats.values import ValueReader
from consumers.journal.format import Entry
from consumers.rows.decoder import ChangeDecoder
from consumers.rows.table import RowTable
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser
from tests.service.formats.topic import Topic, records_of

UNCHANGED = "__debezium_unavailable_value"
FIELDS = {"text_field": ["title", "body"], "label_field": "tags"}


def row(body="late", tags=None, **more):
    return {"id": 1, "title": None, "body": body, "tags": tags} | more


def event(operation, after, before=None, lsn=None, time=0):
    return {"op": operation, "before": before, "after": after, "source": {"ts_ms": time, "lsn": lsn}}


def flattened(change):
    return (change["after"] or change["before"]) | {"__deleted": str(change["op"] == "d").lower()}


def wrapped(change):
    return json.dumps({"schema": {"type": "struct"}, "payload": change}, separators=(",", ":")).encode()


class Follower:
    """Takes batches as a worker does, with a model that always predicts `own`."""

    def __init__(self, write_back=True):
        self.table, self.offset = RowTable(sqlite3.connect(":memory:"), "id"), 0
        self.decoder = ChangeDecoder(ValueReader(Parser(FieldSettings(**FIELDS))), self.table, write_back=write_back)
        self.tagged, self.learned, self.scored, self.reasons = [], [], [], []

    def take(self, *values, **columns):
        documents = self.decoder.documents(records_of(values, first=self.offset, **columns), 1)
        self.offset += len(values)
        changes, messages = documents.changes, [b'{"labels":["own"]}'] * len(documents.rows)
        self.tagged += documents.rows.texts
        before, after = changes.before_tagging(None), changes.after_tagging(None, messages)
        for examples in (before.examples, documents.rows.labelled(), after.examples):
            self.learned += zip(examples.texts, examples.truths, strict=True)
        self.scored += [(json.loads(each.served)["labels"], each.truth) for each in before.outcomes + after.outcomes]
        self.reasons += [reject.reason for reject in documents.rejects]
        self.table.follow(0, Entry(None, rows=changes.served(messages, self.offset) + changes.states()))
        return documents

    def take_each(self, *values):
        for value in values:
            self.take(value, keys=[b'{"id":1}'])
        return self


@pytest.mark.parametrize("form", [dict, wrapped, flattened])
@pytest.mark.parametrize("together", [False, True])
def test_the_life_of_a_row(form, together):
    changes = [
        event("c", row(tags=[])),
        event("u", row(tags=[], status="open")),
        event("u", row(UNCHANGED, ["b", "a"])),
        event("u", row(tags=["a", "b"])),
        event("u", row(UNCHANGED, [UNCHANGED], title="very")),
        event("u", row(UNCHANGED, [], title="very")),
        event("d", None, {"id": 1, "body": None}),
        event("c", row(tags=[])),
    ]
    follower, values = Follower(), list(map(form, changes))
    follower.take(*values) if together else follower.take_each(*values)
    assert follower.tagged == ["late", "very\nlate", "late"] and not follower.reasons
    assert follower.learned == [("late", ["b", "a"]), ("very\nlate", [])]
    assert follower.scored == [(["own"], ["b", "a"]), (["own"], [])]


def test_its_own_tags_teach_nothing_until_a_person_chooses_them():
    updates = [event("u", row(tags=tags)) for tags in (["own"], ["own", "a"], ["own"])]
    assert Follower().take_each(event("c", row()), *updates).learned == [("late", ["own", "a"]), ("late", ["own"])]


def test_a_correction_is_learned_before_the_next_one_in_its_batch():
    follower = Follower().take_each(event("c", row()))
    follower.take(event("u", row(tags=["a"])), event("u", row("lost", ["b"])), event("u", row("lost", ["c"])))
    assert follower.learned == [("late", ["a"]), ("lost", ["b"]), ("lost", ["c"])]


def test_own_tags_that_overwrite_a_correction_teach_nothing():
    updates = [event("u", row(tags=tags)) for tags in (["a"], ["own"])]
    assert Follower().take_each(event("c", row()), *updates).learned == [("late", ["a"])]


def test_tags_that_equal_a_prediction_are_learned_if_they_cannot_be_its_write_back():
    history, alone = Follower(), Follower(write_back=False)
    history.take(*(changes := [event("c", row()), event("u", row(tags=["own"]))]))
    assert history.learned == alone.take_each(*changes).learned == [("late", ["own"])]


def test_a_second_snapshot_brings_only_what_changed():
    snapshots = [event("r", row(tags=tags), lsn=9) for tags in (["a"], ["a"], ["b"])]
    follower = Follower().take_each(*snapshots)
    assert (follower.tagged, follower.learned) == (["late"], [("late", ["a"]), ("late", ["b"])])


def test_events_that_are_sent_again_are_skipped_but_a_restored_database_is_not():
    changes = [event("c", row(), lsn=5), event("u", row(tags=["a"]), lsn=6), event("u", row(tags=["b"]), lsn=7)]
    follower = Follower().take_each(*changes, *changes, event("u", row(tags=["c"]), lsn=1, time=1))
    assert (follower.tagged, [labels for _, labels in follower.learned]) == (["late"], [["a"], ["b"], ["c"]])


def test_a_row_that_was_never_seen_is_compared_with_before():
    full = Follower().take_each(
        event("u", row(tags=["a"], status=1), row(tags=["a"])), event("u", row(UNCHANGED, ["b"]))
    )
    assert (full.tagged, full.learned) == ([], [("late", ["b"])])
    default = Follower().take_each(event("u", row(UNCHANGED, ["a"])), event("u", row(tags=["a"])))
    assert (default.tagged, default.learned) == (["late"], [("late", ["a"])])
    assert "REPLICA IDENTITY FULL" in default.reasons[0]


def test_a_decimal_that_is_remembered_still_equals_itself(registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
    fields = [{"name": "id", "type": "long"}, {"name": "price", "type": price}, {"name": "plan", "type": "string"}]
    frame = registry.avro("rows", {"type": "record", "name": "Row", "fields": fields})
    follower = Follower()
    formats = Topic(registry, envelope="debezium", feature_columns=["price"], category_field=["plan"]).formats
    follower.decoder = formats.decoder(follower.table)
    values = [frame({"id": 1, "price": Decimal(price), "plan": "pro"}) for price in ("1.10", "1.10", "1.20")]
    formats.prepare([records_of(values)])
    assert [len(follower.take(value).rows) for value in values] == [1, 0, 1] and not follower.reasons


def test_a_tombstone_forgets_the_text_and_a_truncation_is_passed_over():
    follower = Follower().take_each(event("c", row()), {"op": "t", "source": {}}, None)
    assert follower.table.rows(0, ["1"])["1"].columns is None and not follower.reasons


def test_a_new_primary_key_is_no_change_of_labels():
    (follower := Follower()).take(event("c", row(tags=["a"])), headers=[[("__debezium.oldkey", b'{"id":0}')]])
    assert (follower.tagged, follower.learned) == (["late"], [])


@pytest.mark.parametrize("keys", [[b'{"shop":"a","id":1}', b'{"shop":"b","id":1}'], [b'"a"', b'"b"']])
def test_rows_that_share_an_id_are_told_apart_by_their_keys(keys):
    (follower := Follower()).take(*[event("r", row())] * 2, keys=keys)
    assert follower.tagged == ["late", "late"]


def test_only_the_named_columns_are_remembered_and_the_record_is_the_row():
    (follower := Follower()).take(event("c", row(email="a@example.org")))
    documents = follower.take(event("u", row(UNCHANGED, title="t", email="b@example.org", scan=UNCHANGED)))
    assert documents.values == [row(title="t", email="b@example.org")]
    assert follower.table.rows(0, ["1"])["1"].columns == row(title="t")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"[]", "not a JSON object"),
        ({"op": "x", "after": row()}, "not a Debezium change event"),
        ({"op": "u", "after": "{}"}, "not a Debezium change event"),
        ({"body": "late"}, "--id-field"),
        (row(5), "body must be a string"),
        (row(None), "nothing to classify"),
    ],
)
def test_a_bad_event_is_a_dead_letter(value, reason):
    (follower := Follower()).take(value)
    assert reason in follower.reasons[0]


_WORDS = (
    "op before after source payload schema id body tags lsn ts_ms __op __deleted specversion data data_base64 c u d"
)
_NAMES = st.sampled_from([*_WORDS.split(), UNCHANGED])
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | _NAMES
_JSON = st.recursive(_SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=5))
_ROWS = st.fixed_dictionaries({}, optional=dict.fromkeys(["id", "body", "tags"], _JSON))
_EVENTS = st.fixed_dictionaries({"op": _NAMES, "after": _ROWS}, optional={"before": _ROWS, "source": _JSON})


@given(st.lists(st.tuples(_JSON, _JSON | _ROWS | _EVENTS), min_size=1, max_size=4))
def test_no_record_stops_a_decoder(records):
    keys, values = ([json.dumps(each).encode() for each in column] for column in zip(*records, strict=True))
    changes = Follower().take(*values, keys=keys)
    assert len(changes.rows) + len(changes.rejects) <= len(records)
    topic = Topic(output="record", **FIELDS)
    documents = topic.documents(*values, keys=keys)
    assert len(documents.rows) + len(documents.rejects) == len(records)
    assert not documents.rows or all("streamml" in json.loads(each) for each in topic.answers(documents, {}))
