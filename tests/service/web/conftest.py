import json
import random
import time
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple

import pytest

from consumers.formats.values import ValueReader
from consumers.kafka.port import Partition, Records
from consumers.replica.served_model import ServedModel
from consumers.settings import ServeSettings
from consumers.topics.parsing import RecordDecoder
from consumers.web.server import serving
from consumers.worker.status import Status
from streamml.model import Model
from streamml.wire.documents import Parser
from tests.apache.cluster import free_port

WORDS = {"grain": ["wheat", "harvest", "barley"], "crude": ["oil", "barrel", "pipeline"], "ship": ["port", "tanker"]}


def news(count):
    """Generated documents, each with words of its labels."""
    rng = random.Random(0)
    for number in range(count):
        labels = rng.sample(sorted(WORDS), rng.choice([1, 1, 2]))
        words = [word for label in labels for word in rng.sample(WORDS[label], 2)]
        words += rng.sample(["the", "a", "of", "in"], 2)
        yield {"id": number, "text": " ".join(words), "labels": labels}


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


def ask(address, path, body=None, headers=None):
    """A GET, or with a body a POST."""
    with closing(HTTPConnection(address.removeprefix("http://"), timeout=20)) as connection:
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, dict(response.headers), response.read())


class Site:
    """The real server and model, with the test in the worker's place."""

    def __init__(self, stack, **settings):
        self.settings = ServeSettings(**{"http_port": free_port(), **settings})
        self.status, self._parser = Status(), Parser(self.settings)
        self.served_model = ServedModel(partial(Model, self.settings.recipe()), self._parser, explain=False)
        self.served_model.warm_up()
        stack.enter_context(serving(self.settings, self.status))
        self.ask = partial(ask, self.status.address)

    def ready(self):
        self.status.served_model, self.status.state, self.status.partitions = self.served_model, "ready", (0,)
        self.status.heartbeat = time.monotonic() + 3600  # as if it kept going round
        self.status.note_contact(time.time() + 3600)
        return self

    def take(self, values):
        values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
        partition, count = Partition("documents", 0), len(values)
        records = Records(partition, list(range(count)), [1] * count, [None] * count, values, [()] * count)
        documents = RecordDecoder(ValueReader(self._parser)).documents(records, 1)
        if documents.rows:
            self.status.recent.add_predictions(1.0, documents.rows, self.served_model.tag(partition, documents))
        self.status.recent.add_dead_letters(1.0, documents.rejects)
        return self


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield partial(Site, stack)


@pytest.fixture
def site(start):
    return start().take(news(300)).ready()
