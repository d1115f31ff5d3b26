"""`broker`, `produce` and `tail`."""

import json
import signal
import subprocess
import sys
import time

import pytest

from streamml.cli.app import main
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser
from tests.service.brokers import read_all, send

pytestmark = pytest.mark.parametrize("client", ["kafka-python"])  # they use only the port, which has its own tests


@pytest.fixture
def run(broker, client, capsys):
    """Run a command on this test's topics, and give its exit status, output and log."""

    def run(*arguments, **changes):
        names = [f"--{name.replace('_', '-')}={value}" for name, value in (broker.names() | changes).items() if value]
        status = main([*map(str, arguments), *names, "--bootstrap-servers", broker.address, "--client", client])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def held(broker, cluster):
    def held(topic):
        found = read_all(cluster, broker.name(topic))
        return sorted(pair for records in found for pair in zip(records.keys, records.values, strict=True))

    return held


def test_a_table_becomes_documents_that_tail_prints(broker, run, file):
    table = file("rows.csv", "id,title,tags\na,Wheat rose,grain;wheat\nb,Oil fell,crude\n")
    assert run("produce", table)[0] == 0
    status, output, _ = run("tail", "--topic", broker.name("documents"), "--no-follow")
    assert status == 0
    assert sorted(map(json.loads, output.splitlines()), key=str) == [
        {"id": "a", "text": "Wheat rose", "labels": ["grain", "wheat"]},
        {"id": "b", "text": "Oil fell", "labels": ["crude"]},
    ]
    assert len(run("tail", "--topic", broker.name("documents"), "--count", 1)[1].splitlines()) == 1
    assert run("tail", "--topic", broker.name("documents"), "--no-follow", "--no-from-start")[1] == ""


def test_named_fields_reach_a_service_with_or_without_those_settings(run, file, held):
    row = {"ticket": 10**30, "subject": "Refund", "mail": {"body": "Please"}, "queues": ["billing"]}
    fields = {"id_field": "ticket", "text_field": ("subject", "mail.body"), "label_field": "queues"}
    flags = ["--id-field=ticket", "--text-field=subject,mail.body", "--label-field=queues"]
    assert run("produce", file("rows.jsonl", json.dumps(row)), *flags)[0] == 0
    [(_, value)] = held("documents")
    expected = Parser(FieldSettings(**fields)).document(json.dumps(row))
    assert Parser().document(value) == Parser(FieldSettings(**fields)).document(value) == expected


def test_numbers_and_partly_known_labels(run, file, held):
    header = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x numeric\n@data\n"
    assert run("produce", file("rows.arff", header + "1,0,0.5\n1,?,0\n"))[0] == 0
    first, second = (Parser().document(value) for _, value in held("documents"))
    assert (first.features, first.labels) == ({"x": 0.5}, ["a"])
    assert not any(second.features.values()) and second.labels is None
    [(key, correction)] = held("feedback")
    assert (key, json.loads(correction)) == (b"2", {"id": second.id, "add": ["a"], "remove": []})


def test_without_labels_and_at_a_rate(run, file, held):
    rows = file("rows.jsonl", '{"text": "Oil", "labels": ["crude"]}\n' * 21)
    started = time.monotonic()
    assert run("produce", rows, "--no-labels", "--rate", 20)[0] == 0
    assert time.monotonic() - started > 0.85
    assert [json.loads(value).keys() for _, value in held("documents")] == [{"id", "text"}] * 21


def test_feedback_is_checked_and_what_came_before_a_mistake_is_sent(broker, run, file, held):
    lines = file("late.jsonl", '{"id": 7, "add": ["trade"]}\n\n{"labels": ["grain"]}\n')
    status, _, log = run("produce", lines, "--topic", broker.name("feedback"))
    assert status == 2 and "line 3: feedback needs the id" in log and "after 1 row" in log
    assert held("feedback") == [(b"7", b'{"id": 7, "add": ["trade"]}')]


def test_raw_lines_are_not_checked(run, file, held):
    assert run("produce", file("any.txt", "{cut\r\n"), "--raw")[0] == 0
    assert held("documents") == [(None, b"{cut")]


@pytest.mark.kafka
def test_a_row_that_the_broker_refuses(run, file):
    status, _, log = run("produce", file("rows.jsonl", json.dumps({"text": "word " * 400_000})))
    assert status == 2 and "MESSAGE_TOO_LARGE" in log.replace("SIZE_", "")


def test_dead_letters_are_shown_with_their_reason(broker, cluster, run):
    cluster.create(topic := broker.name("dead_letters"), None, {})
    send(cluster, topic, [b"\xff\n"], headers=[[("reason", b"not UTF-8"), ("source", b'{"offset": 3}')]])
    letter = json.loads(run("tail", "--topic", topic, "--no-follow")[1])
    assert letter == {"reason": "not UTF-8", "source": {"offset": 3}, "key": None, "value": "\\xff\n"}


def test_a_tail_goes_on_when_its_records_are_deleted(broker, cluster, run, monkeypatch):
    cluster.create(topic := broker.name("notes"), None, {})
    for value in b"old", b"new":
        send(cluster, topic, [value])
    bounds = type(cluster).bounds

    def then_delete(*arguments, **options):
        monkeypatch.setattr(type(cluster), "bounds", bounds)
        found = bounds(*arguments, **options)
        broker.delete_records(topic, 0, 1)
        return found

    monkeypatch.setattr(type(cluster), "bounds", then_delete)
    status, output, log = run("tail", "--topic", topic, "--no-follow")
    assert (status, output) == (0, "new\n") and "Going on from offset 1" in log


def test_a_missing_topic(run):
    status, _, log = run("tail", "--no-follow")
    assert status == 2 and "there is no topic" in log


def test_the_broker_command_and_a_tail_that_waits_for_its_topic(client, file):
    streamml = [sys.executable, "-m", "streamml"]
    with subprocess.Popen([*streamml, "broker", "--port=0"], stdout=subprocess.PIPE, text=True) as broker:
        try:
            place = ["--bootstrap-servers", broker.stdout.readline().strip(), "--topic=notes"]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            with subprocess.Popen([*streamml, "tail", *place, "--count=1"], **pipes) as tail:
                try:
                    assert "Waiting for the topic" in tail.stderr.readline()
                    assert main(["produce", str(file("one.txt", "hello")), "--raw", *place]) == 0
                    assert tail.communicate(timeout=60)[0] == "hello\n"
                finally:
                    tail.kill()
        finally:
            broker.send_signal(signal.SIGTERM)
    assert broker.returncode == 0


def test_a_group_that_cannot_name_its_journal(run):
    status, _, log = run("tail", "--no-follow", group="my group", journal_topic=None)
    assert status == 2 and "--group cannot be part of a topic's name" in log
