"""Whole workers on these formats, over real sockets."""

import json

from tests.service.formats.topic import DOCUMENT, TEXT


def test_a_worker_waits_for_the_registry_and_loses_nothing(service, registry, client, capsys):
    old, new = registry.avro("a", DOCUMENT), registry.avro("b", DOCUMENT | {"name": "Newer"})
    feedback = registry.add("c", {}, "JSON") + b'{"id": "0", "labels": ["delivery"]}'
    options = {"client": client, "schema_registry_url": registry.url}
    with service.running(**options, output_format="avro") as status:
        service.send("documents", [old({"id": "0", "text": TEXT})])
        status.until(lambda: status.counters.predictions == 1)
        registry.failure = 503
        service.send("documents", [old({"id": "1", "text": TEXT}), new({"id": "2", "text": TEXT}), old({"text": ""})])
        service.send("feedback", [feedback])
        status.until(lambda: status.registry_problem and registry.requests[-1] in registry.requests[:-1])
        assert "HTTP 503" in status.registry_problem and status.counters.dead_letters == 0
        registry.failure = None
        status.until(lambda: status.counters.predictions == 3 and status.counters.matched_feedback == 1)
        status.until(lambda: status.counters.dead_letters == 1 and status.registry_problem is None)

    def tail(*arguments, **settings):
        assert service.command("tail", "--no-follow", *arguments, **settings) == 0
        return capsys.readouterr().out.splitlines()

    assert [json.loads(line)["id"] for line in tail(**options)] == ["0", "1", "2"]
    [letter] = map(json.loads, tail("--topic", service.names["dead_letters_topic"], **options))
    assert json.loads(letter["value"]) == {"id": None, "text": ""} and "nothing to classify" in letter["reason"]
    assert all(line.startswith(r"\x00\x00") for line in tail())


def test_keys_of_connect_and_java_join_with_feedback(service):
    service.send("documents", [{"text": TEXT}] * 3, keys=[b'"k77"', b'{"id":78}', (4242).to_bytes(8)])
    service.send("feedback", [{"id": name, "labels": ["delivery"]} for name in ("k77", 78, 4242)])
    with service.running(output="record") as status:
        status.until(lambda: status.served_model.learned == 3)
    assert [(each["text"], each["streamml"]["id"]) for each in service.predictions()] == [
        (TEXT, name) for name in ("k77", 78, 4242)
    ]
