"""The live figures of real workers."""

import json
import time
from contextlib import suppress

import pytest

from tests.apache.cluster import free_port
from tests.service.faults.rig import Worker
from tests.service.web.conftest import ask
from tests.service.worker.corpus import documents, trained
from tests.waiting import eventually


def test_the_audit_scores_the_marked_documents_apart_from_corrections(service, tmp_path):
    trained(tmp_path, documents(200))
    rows = {row["id"]: row for row in documents(400, seed=1)}
    service.send("documents", [{"id": name, "text": row["text"]} for name, row in rows.items()])
    with service.running(initial_model=tmp_path / "trained.model", audit_rate=0.2) as status:
        status.until(lambda: status.counters.predictions == 400)
        audited = [each for each in service.predictions() if each.get("review") == "audit"]
        others = [each for each in service.predictions() if "review" not in each][:50]
        service.send("feedback", [{"id": each["id"], "labels": rows[each["id"]]["labels"]} for each in audited])
        service.send("feedback", [{"id": each["id"], "remove": each["labels"]} for each in others])
        status.until(lambda: status.counters.matched_feedback == len(audited) + 50)
        report = status.served_model.report()
    right = sum(len(set(each["labels"]) & set(rows[each["id"]]["labels"])) for each in audited)
    assert report["audit"] == {"marked": len(audited), "answered": len(audited)}
    assert (report["source"], report["cumulative"]["right"]) == ("audit", right)
    corrected = report["samples"]["feedback"]["cumulative"]
    assert (corrected["documents"], corrected["micro_f1"]) == (50, 0)


def test_an_alerts_flags_leave_out_exactly_the_spell(service, capsys, tmp_path):
    trained(tmp_path, documents(500, seed=1))
    rows, now = documents(700), int(time.time() * 1000)
    for row in rows[30:430]:
        row["labels"] = ["oops"]
    service.send("documents", rows, timestamps=range(now - len(rows), now))
    with service.running(initial_model=tmp_path / "trained.model") as status:
        status.until(lambda: status.counters.predictions == len(rows))
        [alert] = [each for each in status.served_model.report()["alerts"] if each["kind"] == "labels"]
    assert service.command("export", *alert["message"].partition("streamml rebuild ")[2].split()) == 0
    kept = [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()]
    assert kept == [row["id"] for row in rows if row["labels"] != ["oops"]]


@pytest.mark.parametrize("outage", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["killed", "in an outage"])
def test_the_history_survives_a_stop_without_a_checkpoint(service, broker, tmp_path, outage):
    port, rows = free_port(), documents(900)
    worker = Worker(tmp_path / "state", service._options | {"http_port": port, "checkpoint_interval": "1h"})

    def scored(count):
        def figures():
            with suppress(OSError):
                model = ask(f"127.0.0.1:{port}", "/status").json()["model"]
                return model and model["learned"] >= count <= model["cumulative"]["documents"] and model

        return eventually(figures, 120)

    try:
        worker.start()
        service.send("documents", rows[:600])
        before = scored(600)
        if outage:
            broker.faults.go_down()
            worker.terminate()
            broker.faults.come_up()
        else:
            worker.kill()
        worker.start()
        assert scored(600)["history"] == before["history"]
        service.send("documents", rows[600:])
        assert scored(900)["cumulative"]["documents"] == 900
    finally:
        worker.kill()
