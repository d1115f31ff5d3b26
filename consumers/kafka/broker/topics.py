"""The broker's topics, and the requests that describe and change them."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafka.protocol import admin, metadata

from consumers.kafka.broker.codes import Code, Refusal
from consumers.kafka.broker.log import Log

NODE = 1
MOST_PARTITIONS = 10_000
TOPIC_RESOURCE = 2
DEFAULT_CONFIG = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",  # as in Apache Kafka
    "retention.bytes": "-1",
    "retention.ms": "-1",
}


@dataclass
class Topic:
    logs: list[Log]
    config: dict[str, str]


class Topics:
    def __init__(self, file: io.RawIOBase, default_partitions: int, advertised: tuple[str, int]) -> None:
        self._file, self._default_partitions = file, default_partitions
        self._host, self._port = advertised
        self._topics: dict[str, Topic] = {}

    def __getitem__(self, name: str) -> Topic:
        if name not in self._topics:
            raise Refusal(Code.UNKNOWN_TOPIC_OR_PARTITION)
        return self._topics[name]

    def log(self, name: str, partition: int) -> Log:
        logs = self[name].logs
        if not 0 <= partition < len(logs):
            raise Refusal(Code.UNKNOWN_TOPIC_OR_PARTITION)
        return logs[partition]

    async def find_coordinator(self, request: Any) -> Any:
        return metadata.FindCoordinatorResponse(node_id=NODE, host=self._host, port=self._port)

    async def metadata(self, request: Any) -> Any:
        Response = metadata.MetadataResponse
        wants_all = request.topics is None or (request.version == 0 and not request.topics)
        answers = []
        for name in list(self._topics) if wants_all else [topic.name for topic in request.topics]:
            code: int = Code.NONE
            if name not in self._topics:
                may_create = request.allow_auto_topic_creation
                code = _outcome(self._add, name, -1, {}) if may_create else Code.UNKNOWN_TOPIC_OR_PARTITION
            partitions = [
                Response.MetadataResponseTopic.MetadataResponsePartition(
                    partition_index=index, leader_id=NODE, replica_nodes=[NODE], isr_nodes=[NODE]
                )
                for index in range(0 if code else len(self[name].logs))
            ]
            answers.append(Response.MetadataResponseTopic(error_code=code, name=name, partitions=partitions))
        broker = Response.MetadataResponseBroker(node_id=NODE, host=self._host, port=self._port)
        return Response(brokers=[broker], cluster_id="streamml-embedded", controller_id=NODE, topics=answers)

    async def create(self, request: Any) -> Any:
        def create(topic: Any) -> None:
            if topic.replication_factor not in (-1, 1):
                raise Refusal(Code.INVALID_REPLICATION_FACTOR)
            self._add(topic.name, topic.num_partitions, {entry.name: entry.value for entry in topic.configs})
            if request.validate_only:
                del self._topics[topic.name]

        Result = admin.CreateTopicsResponse.CreatableTopicResult
        results = [Result(name=each.name, error_code=_outcome(create, each)) for each in request.topics]
        return admin.CreateTopicsResponse(topics=results)

    async def add_partitions(self, request: Any) -> Any:
        def grow(topic: Any) -> None:
            logs = self[topic.name].logs
            if not len(logs) < topic.count <= MOST_PARTITIONS:
                raise Refusal(Code.INVALID_PARTITIONS)
            if not request.validate_only:
                logs += [Log(self._file) for _ in range(topic.count - len(logs))]

        Result = admin.CreatePartitionsResponse.CreatePartitionsTopicResult
        results = [Result(name=each.name, error_code=_outcome(grow, each)) for each in request.topics]
        return admin.CreatePartitionsResponse(results=results)

    async def delete(self, request: Any) -> Any:
        Result = admin.DeleteTopicsResponse.DeletableTopicResult
        results = [
            Result(name=name, error_code=Code.NONE if self._topics.pop(name, None) else Code.UNKNOWN_TOPIC_OR_PARTITION)
            for name in request.topic_names
        ]
        return admin.DeleteTopicsResponse(responses=results)

    async def delete_records(self, request: Any) -> Any:
        TopicResult = admin.DeleteRecordsResponse.DeleteRecordsTopicResult

        def delete(name: str, part: Any) -> Any:
            result = TopicResult.DeleteRecordsPartitionResult(partition_index=part.partition_index, low_watermark=-1)
            try:
                log = self.log(name, part.partition_index)
                log.delete_before(log.end if part.offset == -1 else part.offset)
                result.low_watermark = log.start
            except Refusal as refusal:
                result.error_code = refusal.code
            return result

        results = [
            TopicResult(name=topic.name, partitions=[delete(topic.name, part) for part in topic.partitions])
            for topic in request.topics
        ]
        return admin.DeleteRecordsResponse(topics=results)

    async def describe_configs(self, request: Any) -> Any:
        Result = admin.DescribeConfigsResponse.DescribeConfigsResult

        def describe(resource: Any) -> Any:
            result = Result(resource_type=resource.resource_type, resource_name=resource.resource_name, configs=[])
            if resource.resource_type != TOPIC_RESOURCE:
                return result
            try:
                result.configs = [
                    Result.DescribeConfigsResourceResult(name=name, value=value, config_source=1, synonyms=[])
                    for name, value in self[resource.resource_name].config.items()
                    if not resource.configuration_keys or name in resource.configuration_keys
                ]
            except Refusal as refusal:
                result.error_code = refusal.code
            return result

        return admin.DescribeConfigsResponse(results=[describe(resource) for resource in request.resources])

    def _add(self, name: str, partitions: int, config: dict[str, str]) -> None:
        partitions = self._default_partitions if partitions == -1 else partitions
        config = DEFAULT_CONFIG | config
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
            raise Refusal(Code.INVALID_TOPIC)
        if name in self._topics:
            raise Refusal(Code.TOPIC_ALREADY_EXISTS)
        if not 0 < partitions <= MOST_PARTITIONS:
            raise Refusal(Code.INVALID_PARTITIONS)
        if not str(config["max.message.bytes"]).isdecimal():
            raise Refusal(Code.INVALID_CONFIG)
        self._topics[name] = Topic([Log(self._file) for _ in range(partitions)], config)


def _outcome(action: Callable[..., None], *arguments: Any) -> int:
    try:
        action(*arguments)
    except Refusal as refusal:
        return refusal.code
    return Code.NONE
