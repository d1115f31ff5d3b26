"""The HTTP side of a real worker, on a broker."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from consumers.commands.serve import serve
from consumers.kafka.connect import connect
from consumers.settings import ServeSettings
from consumers.worker.status import Status
from tests.apache.cluster import free_port
from tests.service.brokers import eventually, send
from tests.service.web.conftest import ask, news


def test_a_worker_shows_its_work_and_frees_its_port(broker, tmp_path):
    status, stop = Status(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        settings = ServeSettings(**broker.options(), **broker.names(), state_dir=tmp_path, http_port=free_port())
        working = pool.submit(serve, settings, stop, status)
        try:
            eventually(lambda: status.address and ask(status.address, "/readyz").status == 200, 200)
            with closing(connect(settings)) as cluster:
                send(cluster, settings.documents_topic, [json.dumps(row).encode() for row in news(300)] + [b"{"])
            eventually(lambda: b"streamml_dead_letters_total 1.0" in ask(status.address, "/metrics").body)
            assert b"streamml_predictions_total 300.0" in ask(status.address, "/metrics").body
            assert ask(status.address, "/predict", {"text": "oil barrel"}).json()["labels"] == ["crude"]
            assert ask(status.address, "/status").json()["dead_letters"][0]["value"] == "{"
        finally:
            stop.set()
        working.result()
    with pytest.raises(ConnectionRefusedError):
        ask(status.address, "/healthz")
