"""Reads assigned partitions with librdkafka."""

import time
from collections.abc import Sequence
from itertools import groupby
from operator import methodcaller
from typing import Any

from confluent_kafka import Consumer, Message, TopicPartition
from confluent_kafka import KafkaError as Code

from consumers.kafka.adapter import FETCH_WAIT_MS
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.port import TOO_LARGE, Headers, KafkaError, OutOfRange, Partition, Records, Truncated, Unavailable

CONFIG = {
    "group.protocol": "classic",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "check.crcs": True,
    "enable.partition.eof": True,  # tells the position past the last transaction markers
    "fetch.wait.max.ms": FETCH_WAIT_MS,
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 16 * 1024,
    "queued.min.messages": 20_000,
}
# The client may return with an exception set. Python stops checking for that in a direct call that it has optimised.
_HEADERS = methodcaller("headers")


class LibrdkafkaReader:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._consumer = clients.open(Consumer, CONFIG | {"group.id": clients.group})
        self._positions: dict[Partition, int] = {}
        self._errors: dict[Partition, KafkaError] = {}  # raised once the records before them are returned

    def start(self, partition: Partition, offset: int) -> None:
        self.stop(partition)
        self._consumer.incremental_assign([TopicPartition(*partition, offset)])
        self._positions[partition] = offset

    def stop(self, partition: Partition) -> None:
        self._errors.pop(partition, None)
        if self._positions.pop(partition, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(*partition)])

    def poll(self, timeout: float, limit: int) -> list[Records]:
        deadline = time.monotonic() + timeout
        while True:
            if self._errors:
                raise self._errors.pop(next(iter(self._errors)))
            with self._clients.translating("cannot read"):
                # `consume` waits until it has all that it was asked for.
                messages = self._consumer.consume(1, max(deadline - time.monotonic(), 0))
                if messages and limit > 1:
                    messages += self._consumer.consume(limit - 1, 0)
            if found := self._sort(messages):
                return found
            if not messages:
                return []

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close()

    def _sort(self, messages: list[Any]) -> list[Records]:
        """Gather records by partition. They come in runs, between events."""
        shares: dict[Partition, list[Message]] = {}
        are_events = map(bool, map(Message.error, messages))
        places = zip(map(Message.topic, messages), map(Message.partition, messages), are_events, strict=True)
        end, too_large = 0, set()
        for (topic, number, is_event), run in groupby(places):
            partition, start, end = Partition(topic or "", number or 0), end, end + len(list(run))
            if partition in too_large:
                continue
            if not is_event:
                shares.setdefault(partition, []).extend(messages[start:end])
                self._positions[partition] = messages[end - 1].offset() + 1
                continue
            for event in messages[start:end]:
                if event.error().code() == Code._BAD_COMPRESSION:
                    too_large.add(partition)
                    self._positions[partition] = max(self._positions[partition], event.offset())
                    break
                self._note(partition, event.error(), event.offset())
        found = [_by_column(partition, share) for partition, share in shares.items()]
        return found + [self._pass_over(partition) for partition in too_large]

    def _pass_over(self, partition: Partition) -> Records:
        """One record of a batch that the client will not inflate. It does not say where that batch ends."""
        offset = self._positions[partition]
        self.start(partition, offset + 1)
        return Records(partition, [offset], [-1], [None], [TOO_LARGE], [None])

    def _note(self, partition: Partition, error: Code, offset: int) -> None:
        if error.code() == Code._PARTITION_EOF:
            self._positions[partition] = max(self._positions[partition], offset)
        elif error.code() == Code._AUTO_OFFSET_RESET:
            kind = Truncated if "truncation" in error.str() else OutOfRange
            self._errors[partition] = kind(partition, self._positions[partition])
        elif error.code() != Code.GROUP_AUTHORIZATION_FAILED:
            topic = partition.topic
            failure = self._clients.translated(error, f"cannot read {topic}", f"Read on the topic {topic}")
            if not isinstance(failure, Unavailable):
                self._errors[partition] = failure


def _by_column(partition: Partition, messages: Sequence[Any]) -> Records:
    return Records(
        partition,
        [message.offset() for message in messages],
        [message.timestamp()[1] for message in messages],
        [message.key() for message in messages],
        [message.value() for message in messages],
        list(map(_headers, messages)),
    )


def _headers(message: Any) -> Headers:
    try:
        return _HEADERS(message)
    except (UnicodeDecodeError, SystemError):  # a name is not UTF-8, and the client then gives none of them
        return None
