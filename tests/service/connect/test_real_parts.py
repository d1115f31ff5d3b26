"""From PostgreSQL, Debezium and Java producers, through Apache Kafka, into a worker."""

import json
import random
from contextlib import closing

import pytest
import urllib3
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from tests.service.connect.programs import apicurio, debezium, postgres, produce_avro
from tests.service.formats.registry import StandInRegistry
from tests.service.formats.topic import DOCUMENT, TEXT, Topic

pytestmark = pytest.mark.kafka

_TABLE = """
CREATE TABLE tickets (id bigint PRIMARY KEY, title text, body text, tags text[] DEFAULT '{}', status text);
INSERT INTO tickets SELECT n, 'parcel', 'the parcel is late', '{delivery}' FROM generate_series(101, 120, 2) n;
INSERT INTO tickets SELECT n, 'invoice', 'refund my invoice', '{billing}' FROM generate_series(102, 120, 2) n;
CLUSTER tickets USING tickets_pkey;
"""
_FLATTENED = {
    "transforms": "row",
    "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": "false",
}


@pytest.fixture(scope="module")
def real_registry(tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


def _in_avro(registry):
    converter = {"": "io.apicurio.registry.utils.converter.AvroConverter"}
    converter |= {f".{name}": value for name, value in registry.serializer.items()}
    return {f"{part}.converter{name}": value for part in ("key", "value") for name, value in converter.items()}


@pytest.mark.parametrize(
    ("form", "client"),
    [
        ("json", "kafka-python"),
        pytest.param("avro", "kafka-python", marks=pytest.mark.slow),
        pytest.param("flattened", "librdkafka", marks=pytest.mark.slow),
        pytest.param("full", "librdkafka", marks=pytest.mark.slow),
    ],
)
def test_rows_come_out_tagged_and_their_corrections_are_learned(service, kafka, tmp_path, request, form, client):
    name = service.broker.name(form).replace("-", "_")
    options = {"envelope": "debezium", "text_field": ["title", "body"], "label_field": "tags", "client": client}
    options["documents_topic"], connector = f"{name}.public.tickets", _FLATTENED if form == "flattened" else {}
    if form == "avro":
        registry = request.getfixturevalue("real_registry")
        options["schema_registry_url"], connector = registry.url, _in_avro(registry)
    long_text = "my password " + random.Random(0).randbytes(4000).hex()  # which PostgreSQL keeps out of line

    with postgres(tmp_path) as database:
        database.sql(_TABLE + ("ALTER TABLE tickets REPLICA IDENTITY FULL;" if form == "full" else ""))
        with debezium(tmp_path, kafka.address, database, {name: connector}, avro=form == "avro"):
            with service.running(**options) as status:
                database.sql("INSERT INTO tickets VALUES (1, 'parcel', 'late'), (2, 'help', :'text')", text=long_text)
                status.until(lambda: status.counters.predictions == 22)
                assert status.served_model.learned == 20
            assert [each["labels"] for each in service.predictions() if each["id"] == 1] == [["delivery"]]

            with service.running(**options, state="empty") as status:
                database.sql("""
                    UPDATE tickets SET tags = '{delivery}' WHERE id = 1;
                    UPDATE tickets SET status = 'open';
                    UPDATE tickets SET tags = '{login}' WHERE id = 2;
                    ALTER TABLE tickets ADD COLUMN owner text;
                    DELETE FROM tickets WHERE id = 101;
                    UPDATE tickets SET title = 'please help' WHERE id = 2;
                """)
                status.until(lambda: status.counters.predictions == 1)
                assert (status.served_model.learned, status.counters.own_tags) == (21, 1)
    [_, again] = [each for each in service.predictions() if each["id"] == 2]
    assert "login" in again["scores"] and not service.records("dead_letters")


@pytest.mark.slow
def test_a_java_producers_avro_is_answered_in_avro(service, kafka, real_registry, client):
    labels = {"name": "labels", "type": ["null", {"type": "array", "items": "string"}], "default": None}
    newer, old = DOCUMENT | {"fields": [*DOCUMENT["fields"], labels]}, {"id": None, "text": TEXT}
    records = [(4242, DOCUMENT, old), (2**24 + 2, newer, old | {"labels": {"array": ["délai"]}})]
    produce_avro(kafka.address, real_registry, service.names["documents_topic"], records)
    service.send("feedback", [{"id": 4242, "labels": ["delivery"]}])
    with service.running(client=client, schema_registry_url=real_registry.url, output_format="avro") as status:
        status.until(lambda: status.counters.predictions == 2 and status.served_model.learned == 2)
    read = AvroDeserializer(SchemaRegistryClient({"url": real_registry.url}))
    assert {read(value, None)["id"] for _, value, _ in service.records("predictions")} == {"4242", "16777218"}


@pytest.mark.slow
def test_protobuf_and_json_schema_of_a_real_registry(real_registry):
    def register(subject, kind, schema, references=()):
        body = {"schemaType": kind, "schema": schema, "references": references}
        return urllib3.request("POST", f"{real_registry.url}/subjects/{subject}/versions", json=body).json()["id"]

    register("body", "PROTOBUF", 'syntax = "proto3"; message Body { string text = 1; }')
    ticket = 'syntax = "proto3"; import "body.proto"; message Ticket { Body body = 1; }'
    in_protobuf = register("ticket", "PROTOBUF", ticket, [{"name": "body.proto", "subject": "body", "version": 1}])
    in_json = register("json", "JSON", '{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}')
    values = in_protobuf.to_bytes(5) + b"\0\x0a\x06\x0a\x04late", in_json.to_bytes(5) + b'{"body": {"text": "late"}}'
    assert Topic(real_registry, text_field=["body.text"]).documents(*values).rows.texts == ("late", "late")


@pytest.mark.slow
def test_the_stand_in_answers_as_a_real_registry_does(real_registry):
    def conversation(url):
        def ask(path, body=None):
            response = urllib3.request("POST" if body else "GET", url + path, json=body)
            answer = response.json()
            return response.status, answer.get("error_code"), json.loads(answer.get("schema", "null")), "id" in answer

        schema = {"schema": json.dumps({"type": "record", "name": "Compared", "fields": []})}
        before = [ask("/schemas/ids/999"), ask("/subjects/new/versions/latest"), ask("/subjects/new", schema)]
        number = urllib3.request("POST", f"{url}/subjects/new/versions", json=schema).json()["id"]
        paths = f"/schemas/ids/{number}", "/subjects/new/versions/1?deleted=true", "/subjects/new/versions/2"
        return [*before, ask("/subjects/new", schema), *map(ask, paths)]

    with closing(StandInRegistry()) as stand_in:
        assert conversation(stand_in.url) == conversation(real_registry.url)
