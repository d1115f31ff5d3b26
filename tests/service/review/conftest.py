import json
from contextlib import contextmanager

import pytest

from tests.apache.cluster import free_port
from tests.service.web.conftest import ask


class Reviewing:
    """A group with a review topic, in which the model picks every document."""

    def __init__(self, service):
        self.service = service
        self.topic = service.names["review_topic"] = service.broker.name("review")

    @contextmanager
    def worker(self, **changes):
        settings = {"review_topic": self.topic, "http_port": free_port(), "unsure_rate": 1, "audit_rate": 0} | changes
        with self.service.running(**settings) as status:
            status.until(lambda: ask(status.address, "/review/labels").status != 503)
            yield status

    def send(self, status, documents, **columns):
        """Unlabelled ones, and wait until a worker's queue has them."""
        documents, before = list(documents), waiting(status)
        self.service.send("documents", [{"id": each["id"], "text": each["text"]} for each in documents], **columns)
        status.until(lambda: waiting(status) == before + len(documents))

    def feedback(self):
        sent = [json.loads(value) for _, value, _ in self.service.records("feedback")]
        assert all(each.pop("prediction_source")["offset"] >= 0 for each in sent)
        return sent


def waiting(status):
    return ask(status.address, "/status").json()["review"]["waiting"]


@pytest.fixture
def reviewing(service):
    return Reviewing(service)
