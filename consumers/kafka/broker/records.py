"""The requests that write and read records."""

import asyncio
import itertools
import time
from contextlib import suppress
from typing import Any

from kafka.protocol import consumer, producer

from consumers.kafka.broker.codes import Code, Refusal
from consumers.kafka.broker.topics import Topics

LATEST, EARLIEST = -1, -2


class Records:
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._appended = asyncio.Event()
        self._producer_ids = itertools.count(time.time_ns())  # producers may outlive an earlier broker on this port

    async def init_producer(self, request: Any) -> Any:
        if request.transactional_id is not None:
            return producer.InitProducerIdResponse(error_code=Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
        return producer.InitProducerIdResponse(producer_id=next(self._producer_ids), producer_epoch=0)

    async def produce(self, request: Any, injected: int = Code.NONE) -> Any:
        TopicResult = producer.ProduceResponse.TopicProduceResponse

        def append(name: str, part: Any) -> Any:
            result = TopicResult.PartitionProduceResponse(index=part.index, base_offset=-1, record_errors=[])
            try:
                log, batch = self._topics.log(name, part.index), part.records or b""
                if injected:
                    raise Refusal(injected)
                if len(batch) > int(self._topics[name].config["max.message.bytes"]):
                    raise Refusal(Code.MESSAGE_TOO_LARGE)
                result.base_offset, result.log_start_offset = log.append(batch), log.start
            except Refusal as refusal:
                result.error_code = refusal.code
            return result

        results = [
            TopicResult(name=topic.name, partition_responses=[append(topic.name, p) for p in topic.partition_data])
            for topic in request.topic_data
        ]
        self._appended.set()
        self._appended.clear()
        return producer.ProduceResponse(responses=results) if request.acks else None

    async def fetch(self, request: Any) -> Any:
        """Answer as soon as there is a record or an error, else when the wait is over."""
        with suppress(TimeoutError):
            async with asyncio.timeout(request.max_wait_ms / 1000):
                while not self._has_news(request):
                    await self._appended.wait()
        TopicResult = consumer.FetchResponse.FetchableTopicResponse
        room = request.max_bytes

        def read(name: str, part: Any) -> Any:
            nonlocal room
            result = TopicResult.PartitionData(
                partition_index=part.partition, high_watermark=-1, aborted_transactions=[], records=b""
            )
            try:
                log = self._topics.log(name, part.partition)
                result.high_watermark = result.last_stable_offset = log.end
                result.log_start_offset = log.start
                if room > 0:
                    result.records = log.read(part.fetch_offset, min(room, part.partition_max_bytes))
                    room -= len(result.records)
            except Refusal as refusal:
                result.error_code = refusal.code
            return result

        results = [
            TopicResult(topic=topic.topic, partitions=[read(topic.topic, part) for part in topic.partitions])
            for topic in request.topics
        ]
        return consumer.FetchResponse(responses=results)

    async def list_offsets(self, request: Any) -> Any:
        TopicResult = consumer.ListOffsetsResponse.ListOffsetsTopicResponse

        def look_up(name: str, part: Any) -> Any:
            result = TopicResult.ListOffsetsPartitionResponse(partition_index=part.partition_index)
            try:
                log = self._topics.log(name, part.partition_index)
                if part.timestamp in (EARLIEST, LATEST):
                    result.offset = log.start if part.timestamp == EARLIEST else log.end
                else:
                    result.offset, result.timestamp = log.first_at(part.timestamp)
            except Refusal as refusal:
                result.error_code = refusal.code
            result.old_style_offsets = [result.offset]
            return result

        results = [
            TopicResult(name=topic.name, partitions=[look_up(topic.name, part) for part in topic.partitions])
            for topic in request.topics
        ]
        return consumer.ListOffsetsResponse(topics=results)

    def _has_news(self, request: Any) -> bool:
        try:
            return any(
                self._topics.log(topic.topic, part.partition).end != part.fetch_offset
                for topic in request.topics
                for part in topic.partitions
            )
        except Refusal:
            return True
