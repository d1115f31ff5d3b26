"""The embedded broker, made to look more like Apache Kafka by answering some requests in the relay."""

from kafka import errors
from kafka.protocol import admin, metadata, producer

from consumers.dev_broker.mock import NODE
from consumers.dev_broker.server import EmbeddedBroker

LARGEST_BATCH = 1_048_588
ROOM_TO_GROW = 16  # the mock cannot add partitions, so a created topic has this many and shows fewer
DEFAULT_CONFIG = {"cleanup.policy": "delete", "retention.bytes": "-1", "retention.ms": "604800000"}


class LimitedBroker(EmbeddedBroker):
    """Refuses a batch past Kafka's usual limit."""

    def _produce(self, request, forward):
        topics = request.read(producer.ProduceRequest).topic_data if len(request.frame) > LARGEST_BATCH else []
        if all(len(part.records) <= LARGEST_BATCH for topic in topics for part in topic.partition_data):
            return super()._produce(request, forward)
        Topic = producer.ProduceResponse.TopicProduceResponse
        refusal = {"error_code": errors.MessageSizeTooLargeError.errno, "base_offset": -1}
        results = [
            Topic(
                name=topic.name,
                partition_responses=[
                    Topic.PartitionProduceResponse(index=p.index, **refusal) for p in topic.partition_data
                ],
            )
            for topic in topics
        ]
        return request.answer(producer.ProduceResponse(responses=results))


class ManagedBroker(LimitedBroker):
    """Also creates topics, adds partitions and tells a topic's settings."""

    def __init__(self):
        super().__init__()
        self._shown, self._configs = {}, {}
        self._admin = {
            admin.CreateTopicsRequest: (4, self._create_topics),
            admin.CreatePartitionsRequest: (1, self._create_partitions),
            admin.DescribeConfigsRequest: (2, self._describe_configs),
        }

    def _answer(self, request, forward):
        for kind, (_, handle) in self._admin.items():
            if request.key == kind.API_KEY:
                return request.answer(handle(request.read(kind)))
        return super()._answer(request, forward)

    def _versions(self, request, forward):
        return with_versions(request, super()._versions(request, forward), {k: v for k, (v, _) in self._admin.items()})

    def _metadata(self, request, forward):
        response = request.read_answer(metadata.MetadataResponse, super()._metadata(request, forward))
        response.controller_id = NODE
        for topic in response.topics:
            topic.partitions = topic.partitions[: self._shown.get(topic.name)]
        return request.answer(response)

    def _create_topics(self, request):
        def create(topic):
            if topic.name in self._shown:
                return errors.TopicAlreadyExistsError.errno
            self._shown[topic.name] = self._partitions if topic.num_partitions == -1 else topic.num_partitions
            self._configs[topic.name] = {entry.name: entry.value for entry in topic.configs}
            self.mock.create_topic(topic.name, max(ROOM_TO_GROW, topic.num_partitions))
            return 0

        Result = admin.CreateTopicsResponse.CreatableTopicResult
        return admin.CreateTopicsResponse(topics=[Result(name=t.name, error_code=create(t)) for t in request.topics])

    def _create_partitions(self, request):
        def grow(topic):
            if not self._shown.get(topic.name, ROOM_TO_GROW) < topic.count <= ROOM_TO_GROW:
                return errors.InvalidPartitionsError.errno
            self._shown[topic.name] = topic.count
            return 0

        Result = admin.CreatePartitionsResponse.CreatePartitionsTopicResult
        return admin.CreatePartitionsResponse(results=[Result(name=t.name, error_code=grow(t)) for t in request.topics])

    def _describe_configs(self, request):
        Result = admin.DescribeConfigsResponse.DescribeConfigsResult

        def describe(resource):
            config = DEFAULT_CONFIG | self._configs.get(resource.resource_name, {})
            entries = [
                Result.DescribeConfigsResourceResult(name=n, value=v, config_source=1) for n, v in config.items()
            ]
            return Result(resource_type=resource.resource_type, resource_name=resource.resource_name, configs=entries)

        return admin.DescribeConfigsResponse(results=[describe(resource) for resource in request.resources])


def with_versions(request, answer, newest):
    """An answer to ApiVersions that also offers these kinds of request, each up to its newest version."""
    Response = metadata.ApiVersionsResponse
    response = request.read_answer(Response, answer)
    if response.error_code:
        return answer
    added = {kind.API_KEY: Response.ApiVersion(api_key=kind.API_KEY, max_version=n) for kind, n in newest.items()}
    response.api_keys = list(({entry.api_key: entry for entry in response.api_keys} | added).values())
    return request.answer(response)
