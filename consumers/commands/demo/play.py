"""`streamml demo`: plays documents to the service through the broker, and scores the predictions that come back."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import Any, NamedTuple

import orjson

from consumers.commands.demo import news
from consumers.commands.demo.screen import Screen, say, tags
from consumers.commands.demo.services import Services, open_services
from consumers.commands.encoding import corrections, document_values
from consumers.commands.sender import Sender
from consumers.commands.session import interrupt_on_termination, open_cluster
from consumers.commands.settings import GENERATED_RATE, STORIES, DemoSettings
from consumers.kafka.port import Partition, Reader, Writer
from streamml.data.batch import Batch, Truth
from streamml.readers import Block, open_dataset
from streamml.settings.logs import printable

_UNANSWERED_BYTES = 2**20  # well inside what the broker keeps
_FIRST_TO_REVIEW, _RATE_TO_REVIEW = 200, 4  # unlabelled stories after the stream: at once, then a second
_LATER = b"later-"  # begins their keys
_EVENTS = [
    (int(news.NEW_LABEL_AT * STORIES), "new label", f"a new label appears: {news.NEW_LABEL}"),
    (int(news.SHIFT_AT * STORIES), "shift", "the mix of topics shifts, and two of them turn to new words"),
]


class _Sent(NamedTuple):
    text: str
    truth: Truth
    size: int


def run(settings: DemoSettings) -> None:
    interrupt_on_termination()
    settings.recipe()  # a mistake in it is told before anything starts
    screen = Screen()
    staying = sys.stdout.isatty() if settings.keep_running is None else settings.keep_running
    with ExitStack() as stack:
        if settings.file:
            dataset = stack.enter_context(open_dataset(settings.file, settings, labelled=False))
            blocks, title, rate = dataset.blocks(), f"{settings.file} ({dataset.description})", settings.rate
        else:
            blocks, title, rate = _generated(), f"{STORIES:,} generated news briefs", settings.rate or GENERATED_RATE
        services = stack.enter_context(open_services(settings))
        say(f"Stream:    {printable(title)}\nBroker:    {services.broker.address} (embedded; client {settings.client})")
        while not services.status.partitions:
            services.check()
            time.sleep(0.02)
        if services.status.address:
            say(f"Dashboard: {services.status.address}\nReview:    {services.status.address}/review")
        if not settings.file:
            screen.notes = {place: note for place, _, note in _EVENTS}
            services.status.marks = [(place, name) for place, name, _ in _EVENTS]
        cluster = stack.enter_context(open_cluster(services.settings))
        reader, writer = stack.enter_context(closing(cluster.reader())), stack.enter_context(closing(cluster.writer()))
        player = _Player(services, reader, writer, screen)
        player.play(blocks, rate)
        if trimmed := sorted({partition.topic for partition in services.broker.unread.trimmed}):
            say("The embedded broker keeps 5 MB a topic, so after they were read it dropped the oldest records of")
            say(f"{', '.join(trimmed)}. A real deployment needs Kafka, which keeps the whole journal.")
        if staying:
            with suppress(KeyboardInterrupt):
                player.stay(with_stories=not settings.file)
        elif services.status.address:
            say("The dashboard and the review page close now; --keep-running keeps them up.")


def _generated() -> Iterator[Block]:
    stories = news.generate(STORIES)
    while part := list(islice(stories, 100)):
        ids, texts, labels = zip(*part, strict=True)
        yield Block(Batch(texts, None, labels), ids)


class _Player:
    """A document's key is its row number. Its prediction or dead letter comes back with the same key."""

    def __init__(self, services: Services, reader: Reader, writer: Writer, screen: Screen) -> None:
        self._services, self._topics, self._reader, self._screen = services, services.settings, reader, screen
        self._sender = Sender(writer, idle=self._collect)
        self._unanswered: dict[bytes | None, _Sent] = {}
        for topic in (self._topics.predictions_topic, self._topics.dead_letters_topic):
            reader.start(Partition(topic, 0), 0)

    def play(self, blocks: Iterable[Block], rate: float | None) -> None:
        assert self._services.status.served_model
        rules = self._services.status.served_model.model.rules
        self._screen.begin()
        sent, started = 0, time.monotonic()
        for block in blocks:
            values = document_values(block)
            keys = [b"demo-%d" % row for row in range(sent, sent + len(values))]
            truths = map(rules.apply, block.batch.truths)
            self._unanswered.update(zip(keys, map(_Sent, block.batch.texts, truths, map(len, values)), strict=True))
            sent += len(values)
            self._sender.send(self._topics.documents_topic, keys, values, rate)
            self._sender.send(self._topics.feedback_topic, *corrections(block))
            while sum(each.size for each in self._unanswered.values()) > _UNANSWERED_BYTES:
                self._sender.wait()
                self._collect()
        self._sender.wait()
        while self._unanswered:
            self._collect()
        self._screen.summarise(sent, time.monotonic() - started)

    def stay(self, *, with_stories: bool) -> None:
        address = self._services.status.address
        if with_stories and address:
            say(f"\nNew stories now come without labels. Label some at {address}/review, and the model learns them.")
        say(
            "\nStill running; Ctrl-C stops it. To have a document tagged, in another terminal:\n"
            """  echo '{"text": "Wheat exports fell after a long drought"}' | """
            f"streamml produce - --bootstrap-servers {self._services.broker.address}"
        )
        for number, text in enumerate(news.later_texts() if with_stories and address else (), 1):
            key, value = _LATER + b"%d" % number, orjson.dumps({"text": text})
            rate = _RATE_TO_REVIEW if number > _FIRST_TO_REVIEW else None
            self._sender.send(self._topics.documents_topic, [key], [value], rate)
        while True:
            self._collect()

    def _collect(self) -> None:
        self._services.check()
        for records in self._reader.poll(0.01, 5000):
            answers = [
                (self._unanswered.pop(key, None), value)
                for key, value in zip(records.keys, records.values, strict=True)
                if not (key or b"").startswith(_LATER)
            ]
            if records.partition.topic == self._topics.dead_letters_topic:
                self._screen.dead_letters += sum(sent is not None for sent, _ in answers)
                for headers in records.headers:
                    say(f"A dead letter: {printable((dict(headers or ())['reason'] or b'').decode())}")
            else:
                self._show([(sent, orjson.loads(value or b"")) for sent, value in answers])

    def _show(self, answers: list[tuple[_Sent | None, dict[str, Any]]]) -> None:
        ours = [(sent, prediction) for sent, prediction in answers if sent]
        self._screen.add([each for _, each in ours], [sent.text for sent, _ in ours], [sent.truth for sent, _ in ours])
        for sent, prediction in answers:
            if sent is None:
                say(printable(f"{prediction['id']}: {tags(prediction)}"))
