import json
from base64 import b64encode

import pytest

from consumers.kafka.port import TOO_LARGE
from tests.service.formats.topic import TEXT, Topic

EVENT = {"specversion": "1.0", "id": "event-1", "source": "/desk", "type": "ticket"}
STRUCTURED = [("content-type", b"application/cloudevents+json; charset=UTF-8"), ("trace", b"t")]
BINARY = [("ce_specversion", b"1.0"), ("ce_id", b"event-1"), ("ce_type", b"ticket"), ("trace", b"t")]


@pytest.mark.parametrize(
    ("key", "identifier"),
    [
        (b"k77", "k77"),
        (b'"k77"', "k77"),
        (b'"k77', '"k77'),
        (b"78", "78"),
        (b'{"id":78}', 78),
        (b'{"schema":{"type":"int64"},"payload":0}', 0),
        (b'{"schema":{"type":"struct"},"payload":{"id":78}}', 78),
        (b'{"shop": "a", "id": 7}', '{"id":7,"shop":"a"}'),
        (b"Struct{id=78}", "78"),
        ((4242).to_bytes(8), 4242),
        ((0).to_bytes(8), 0),
        ((-5).to_bytes(8, signed=True), -5),
        ((1541815603606036480).to_bytes(8), 1541815603606036480),
        ((4242).to_bytes(4), 4242),
        (b"12345678", "12345678"),
        ("äöüß".encode(), "äöüß"),
    ],
)
def test_a_key_names_its_document_and_its_feedback(key, identifier):
    documents = Topic().documents({"text": TEXT}, keys=[key])
    by_key, by_id = Topic().feedback({"labels": []}, {"id": identifier, "labels": []}, keys=[key, None])
    assert documents.ids == (identifier,) and documents.keys == [key]
    assert documents.rows.ids[0] == by_key.id == by_id.id


def test_plain_text_is_the_whole_value_and_its_feedback_is_json():
    topic = Topic(value_format="text")
    documents = topic.documents(b'{"text": "x"}', b"\xff", b" ", "été".encode(), keys=[b"a", b"b", b"c", None])
    assert (documents.ids, documents.rows.texts) == (("a", "documents-0-3"), ('{"text": "x"}', "été"))
    assert [reject.reason[:9] for reject in documents.rejects] == ["not UTF-8", "nothing t"]
    assert topic.feedback({"id": "a", "labels": ["x"]})[0].truth == ["x"]


@pytest.mark.parametrize(
    ("value", "headers"),
    [
        (EVENT | {"data": {"text": TEXT}}, STRUCTURED),
        (EVENT | {"data": {"text": TEXT}}, [("trace", b"t")]),
        (EVENT | {"data": TEXT, "datacontenttype": "text/plain"}, STRUCTURED),
        (EVENT | {"data_base64": b64encode(json.dumps({"text": TEXT}).encode()).decode()}, STRUCTURED),
        (EVENT | {"data_base64": b64encode(TEXT.encode()).decode(), "datacontenttype": "text/plain"}, STRUCTURED),
        ({"text": TEXT}, [*BINARY, ("content-type", b"application/json")]),
        (TEXT.encode(), [*BINARY, ("content-type", b"text/plain")]),
    ],
)
def test_a_cloudevent_is_its_data_and_its_headers_stay_behind(value, headers):
    documents = Topic().documents(value, headers=[headers])
    assert (documents.ids, documents.rows.texts) == (("event-1",), (TEXT,))
    assert documents.headers == [[("trace", b"t")]]


@pytest.mark.parametrize("value_format", ["json", "text"])
def test_the_stand_in_for_a_huge_batch_is_no_document(value_format):
    assert Topic(value_format=value_format).reasons(TOO_LARGE) == [f"too large: {TOO_LARGE.decode()}"]


def test_other_records_keep_their_content_type():
    headers = [[("content-type", b"application/json")]]
    assert Topic().documents({"text": TEXT}, headers=headers).headers == headers


def test_feedback_may_be_a_cloudevent():
    [feedback] = Topic().feedback(EVENT | {"data": {"id": 7, "add": ["x"]}})
    assert (feedback.id, feedback.truth.add) == ("7", ["x"])


@pytest.mark.parametrize("order", [1, -1])
def test_connects_schema_wrapper_is_taken_off(order):
    value = dict([("schema", {"type": "struct"}), ("payload", {"id": 7, "text": TEXT})][::order])
    assert Topic().documents(json.dumps(value, separators=(",", ":")).encode()).ids == (7,)


def test_a_wrapper_stays_on_for_a_path_through_it():
    event = Topic(text_field=["data.body"]).documents(EVENT | {"data": {"body": TEXT}}, headers=[STRUCTURED])
    wrapped = Topic(text_field=["payload.body"]).documents({"schema": None, "payload": {"body": TEXT}})
    assert event.rows.texts == wrapped.rows.texts == (TEXT,)


def test_a_change_event_names_the_setting_that_reads_it():
    [reason] = Topic().reasons({"schema": {}, "payload": {"op": "c", "after": {"text": TEXT}}})
    assert "--envelope debezium" in reason


@pytest.mark.parametrize(
    ("settings", "value", "answer"),
    [
        ({}, b'{"text": "a", "n": 1.10} \n', b'{"text": "a", "n": 1.10,"streamml":{"labels": []}}'),
        ({}, b'{"streamml": 1, "text": "a"}', b'{"streamml":{"labels": []},"text":"a"}'),
        ({}, b'\xef\xbb\xbf{"text": "a"}', b'{"text":"a","streamml":{"labels": []}}'),
        ({"output_field": 'a"b'}, b'{"text":"a"}', b'{"text":"a","a\\"b":{"labels": []}}'),
        ({"value_format": "text"}, b"a", b'{"text":"a","streamml":{"labels": []}}'),
    ],
)
def test_the_record_comes_out_with_its_prediction(settings, value, answer):
    topic = Topic(output="record", **settings)
    assert topic.answers(topic.documents(value), {"labels": []}) == [answer]
