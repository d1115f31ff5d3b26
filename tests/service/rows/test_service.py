"""Change events through whole workers, over real sockets."""

from tests.service.rows.test_changes import FIELDS, UNCHANGED, event, row

OPTIONS = FIELDS | {"envelope": "debezium"}


def test_rows_are_remembered_by_a_new_worker_and_erased_by_a_rebuild(service, client):
    with service.running(**OPTIONS, client=client) as status:
        kinds = [("a late parcel", ["delivery"]), ("my invoice", ["billing"])]
        service.send("documents", [event("r", row(*kinds[n % 2], id=n)) for n in range(10, 30)])
        service.send("documents", [event("c", row("a late parcel", id=n)) for n in (1, 2, 3)])
        status.until(lambda: status.counters.predictions == 23)
    own = service.predictions()[20]["labels"]
    assert own == ["delivery"]

    with service.running(**OPTIONS, client=client, state="other") as status:
        service.send("documents", [event("u", row(UNCHANGED, own)), event("u", row(UNCHANGED, ["login"], id=2))])
        service.send("feedback", [{"id": 3, "labels": ["billing"]}])
        status.until(lambda: status.served_model.learned == 22)
        assert (status.counters.own_tags, status.counters.predictions, status.counters.dead_letters) == (1, 0, 0)

    journal = service.broker.name("rebuilt")
    assert service.command("rebuild", "--new-journal-topic", journal, "--without-ids", "1") == 0
    with service.running(**OPTIONS, client=client, journal_topic=journal) as status:
        service.send("documents", [event("u", row(UNCHANGED, ["billing"], id=n)) for n in (1, 2)])
        status.until(lambda: status.served_model.learned == 23 and status.counters.dead_letters == 1)
