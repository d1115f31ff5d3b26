"""Records in a registry's framing. Confluent's own serializers write them where they can."""

import json
import random
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from tests.service.formats.topic import DOCUMENT, TEXT, Topic

LABELS = {"name": "labels", "type": ["null", {"type": "array", "items": "string"}], "default": None}
PREDICTION = {
    "id": 7,
    "labels": ["delivery"],
    "scores": {"delivery": 0.9},
    "learned": 3,
    "source": {"topic": "documents", "partition": 0, "offset": 0},
}
_VALUE = SerializationContext("documents", "value")

_PROTO = """
syntax = "proto3";
package help;
import "shared/tag.proto";
import "google/protobuf/wrappers.proto";
import "google/protobuf/timestamp.proto";
import "google/type/date.proto";
import "confluent/meta.proto";
message Other { int32 number = 1; }
message Outer {
  message Ticket {
    int64 id = 1;
    google.protobuf.StringValue text = 2 [(confluent.field_meta) = {doc: "the body"}];
    repeated Kind labels = 3;
    map<string, double> features = 4;
    google.protobuf.Timestamp seen = 5;
    google.type.Date due = 6;
  }
}
"""
_TAG = 'syntax = "proto3"; package help; enum Kind { none = 0; delivery = 1; }'
_DESCRIPTOR = """
name: "ticket.proto" syntax: "proto3"
message_type { name: "First" }
message_type {
  name: "Ticket"
  field { name: "text" number: 1 type: TYPE_STRING }
  field { name: "labels" number: 2 type: TYPE_STRING label: LABEL_REPEATED }
}
"""


def confluent(registry):
    return SchemaRegistryClient({"url": registry.url})


def test_schemas_that_evolve_are_read_beside_json_and_json_schema(registry):
    newer = DOCUMENT | {"fields": [LABELS, *DOCUMENT["fields"]]}
    old, new = (AvroSerializer(confluent(registry), json.dumps(schema)) for schema in (DOCUMENT, newer))
    documents = Topic(registry).documents(
        old({"id": "a", "text": TEXT}, _VALUE),
        new({"id": "b", "text": "é", "labels": ["x"]}, _VALUE),
        {"id": "c", "text": TEXT},
        registry.add("other", {"type": "object"}, "JSON") + b'{"id": "d", "text": "framed"}',
    )
    assert (documents.ids, documents.rejects) == (tuple("abcd"), [])
    assert list(documents.rows.texts) == [TEXT, "é", TEXT, "framed"]
    assert list(documents.rows.truths) == [None, ["x"], None, None]


def test_avro_references_and_times_that_python_cannot_hold(registry):
    registry.add("word", {"type": "enum", "name": "Word", "symbols": ["late"]})
    body = {"type": "record", "name": "Body", "fields": [{"name": "word", "type": "Word"}]}
    registry.add("body", body, references=[{"name": "Word", "subject": "word", "version": 1}])
    seen = {"name": "seen", "type": {"type": "long", "logicalType": "timestamp-micros"}}
    schema = DOCUMENT | {"fields": [{"name": "body", "type": "Body"}, seen]}
    header = registry.add("documents-value", schema, references=[{"name": "Body", "subject": "body", "version": 1}])
    documents = Topic(registry, text_field=["body.word"]).documents(header + b"\x00\xfe" + 8 * b"\xff" + b"\x01")
    assert documents.values == [{"body": {"word": "late"}, "seen": 2**63 - 1}]


def test_protobuf_source_with_imports_and_a_nested_message(registry):
    registry.add("tags", _TAG, "PROTOBUF")
    references = [{"name": "shared/tag.proto", "subject": "tags", "version": 1}]
    header = registry.add("documents-value", _PROTO, "PROTOBUF", references)
    features = b"\x22\x0c\x0a\x01a\x11" + bytes.fromhex("000000000000e03f")
    body = b"\x08\x07" + b"\x12\x06\x0a\x04late" + b"\x1a\x01\x01" + features + b"\x2a\x02\x08\x3c"
    documents = Topic(registry).documents(header + b"\x04\x02\x00" + body)
    assert documents.values == [
        {"id": 7, "text": "late", "labels": ["delivery"], "features": {"a": 0.5}, "seen": "1970-01-01T00:01:00Z"}
    ]


def test_protobuf_without_labels_is_unlabelled(registry):
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_DESCRIPTOR, descriptor_pb2.FileDescriptorProto()))
    ticket = message_factory.GetMessageClass(pool.FindMessageTypeByName("Ticket"))
    frame = ProtobufSerializer(ticket, confluent(registry))
    values = frame(ticket(text=TEXT, labels=["x"]), _VALUE), frame(ticket(text=TEXT, labels=[]), _VALUE)
    assert list(Topic(registry).documents(*values).rows.truths) == [["x"], None]


def test_a_record_that_cannot_be_decoded_has_its_reason(registry):
    good = registry.avro("documents-value", DOCUMENT)({"text": "secret"})
    broken = registry.add("broken", "message {", "PROTOBUF")
    reasons = Topic(registry).reasons(good[:-1], good + b"!", b"\0\0\0\0\x63secret", broken + b"\0", good)
    assert [reason.split(":")[0].split(" (")[0] for reason in reasons] == [
        "not Avro of its schema 1",
        "not Avro of its schema 1",
        "the schema registry has no schema 99, or lacks one that it refers to",
        "its schema 2 cannot be read as PROTOBUF",
    ]
    assert "secret" not in str(reasons)


def test_damaged_records_are_refused_one_by_one(registry):
    draw, topic = random.Random(0), Topic(registry)
    good = registry.avro("a", DOCUMENT | {"fields": [*DOCUMENT["fields"], LABELS]})({"text": TEXT, "labels": ["x"]})
    starts = [good[:5], registry.add("b", 'syntax = "proto3"; message A { string text = 1; }', "PROTOBUF")]
    values = [
        draw.choice(starts) + good[5 : draw.randrange(30)] + draw.randbytes(draw.randrange(12)) for _ in range(2000)
    ]
    documents = topic.documents(*values, good)
    assert len(documents.rows) + len(documents.rejects) == 2001 and documents.rows.offsets[-1] == 2000


def test_a_missing_schema_is_asked_for_again_only_after_a_while(registry):
    topic, value = Topic(registry), b'\0\0\0\0\x01{"text": "late"}'
    assert topic.reasons(value, value) and topic.reasons(value) and len(registry.requests) == 1
    registry.add("late", {}, "JSON")
    topic.now += 60
    assert not topic.reasons(value)


def test_without_a_registry_the_reason_names_the_framing_and_the_setting():
    for topic in (Topic(), Topic(value_format="text")):
        [reason] = topic.reasons(b'\0\0\0\0\x07{"text": "late"}')
        assert "Schema Registry, with schema id 7" in reason and "--schema-registry-url" in reason


def test_framed_keys_are_ids_and_longs_are_not_taken_for_them(registry):
    key = registry.avro("documents-key", {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]})
    keys = [key({"id": 78}), key({"id": 10_000}), (4242).to_bytes(8)]
    assert Topic(registry).documents(*[{"text": TEXT}] * 3, keys=keys).ids == (78, 10_000, 4242)
    [feedback] = Topic(registry).feedback({"labels": []}, keys=[keys[1]])  # eight bytes, and no schema for its keys
    assert feedback.id == str(int.from_bytes(keys[1]))


def test_text_may_be_a_framed_string(registry):
    values = registry.avro("a", "string")(TEXT), registry.add("b", {}, "JSON") + b'"in JSON"', b"plain"
    assert list(Topic(registry, value_format="text").documents(*values).rows.texts) == [TEXT, "in JSON", "plain"]


def test_predictions_in_avro_are_read_by_confluents_deserializer(registry):
    topic = Topic(registry, output_format="avro")
    message = PREDICTION | {"review": "audit", "model": "m", "explanations": {"delivery": [["late", 1.5]]}}
    [value] = topic.answers(topic.documents({"text": TEXT}), message)
    explanations = {"delivery": [{"name": "late", "weight": 1.5}]}
    assert AvroDeserializer(confluent(registry))(value, None) == message | {"id": "7", "explanations": explanations}
    assert list(registry.subjects) == ["predictions-value"]


@pytest.mark.parametrize("output_format", ["json", "avro"])
def test_an_avro_record_comes_out_with_its_prediction(registry, output_format):
    price = {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}}
    record = {"id": "a", "text": TEXT, "price": Decimal("1.50")}
    value = registry.avro("documents-value", DOCUMENT | {"fields": [*DOCUMENT["fields"], price]})(record)
    topic = Topic(registry, output="record", output_field="tags", output_format=output_format)
    [answer] = topic.answers(topic.documents(value), PREDICTION)
    found = json.loads(answer) if output_format == "json" else AvroDeserializer(confluent(registry))(answer, None)
    assert found.pop("tags")["scores"] == PREDICTION["scores"] and found == record


def test_json_cannot_come_out_as_an_avro_record(registry):
    topic = Topic(registry, output="record", output_format="avro")
    documents = topic.documents({"text": TEXT})
    assert topic.answers(documents, PREDICTION) == []
    assert "needs an Avro record" in documents.rejects[0].reason
