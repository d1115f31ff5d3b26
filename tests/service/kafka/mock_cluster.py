"""librdkafka's mock cluster: a broker that others wrote, so that ours is not the only witness.

It keeps about 5 MB a partition, makes topics on first use with four partitions, and has no admin requests. A rebalance
takes about a session timeout. `python -m tests.service.kafka.mock_cluster` prints its address and serves until stdin ends.
"""

import ctypes
import sys
import time
from collections import defaultdict, deque
from importlib.metadata import files

from kafka.protocol.consumer import OffsetCommitRequest, SyncGroupRequest
from kafka.protocol.metadata import ApiVersionsResponse
from kafka.protocol.producer import ProduceRequest, ProduceResponse

from consumers.kafka.broker.codes import Code
from consumers.kafka.broker.server import FAULTY_REQUESTS
from consumers.kafka.broker.topics import DEFAULT_CONFIG
from tests.service.kafka.relay import API_VERSIONS, Relay, decoded, header_of, reply_to

LARGEST_BATCH = int(DEFAULT_CONFIG["max.message.bytes"])
# kafka-python cannot read the mock's newer, flexible answers to the group requests.
NEWEST_VERSIONS = {OffsetCommitRequest.API_KEY: 7, 9: 5, 11: 5, 12: 3, 13: 2, SyncGroupRequest.API_KEY: 3}


def bundled_library():
    """The librdkafka inside confluent-kafka's wheel, if it was installed from one."""
    return next((file.locate() for file in files("confluent-kafka") if file.name.startswith("librdkafka")), None)


class MockCluster(Relay):
    def __init__(self):
        super().__init__()
        self._faults = defaultdict(deque)
        self._library = library = ctypes.CDLL(str(bundled_library()))
        pointer, error = ctypes.c_void_p, ctypes.create_string_buffer(512)
        for function in (library.rd_kafka_conf_new, library.rd_kafka_new, library.rd_kafka_mock_cluster_new):
            function.restype = pointer
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        config = pointer(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(config, b"log_level", b"0", error, len(error))
        self._owner = pointer(library.rd_kafka_new(0, config, error, len(error)))
        self._cluster = cluster = pointer(library.rd_kafka_mock_cluster_new(self._owner, 1))
        self.target = int(library.rd_kafka_mock_cluster_bootstraps(cluster).split(b":")[1])
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0)
        for key, newest in NEWEST_VERSIONS.items():
            library.rd_kafka_mock_set_apiversion(cluster, key, 0, newest)
        library.rd_kafka_mock_broker_set_host_port(cluster, 1, b"127.0.0.1", self.port)

    def close(self):
        super().close()
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._owner)

    def fail(self, request, code, times=1):
        """As `EmbeddedBroker.fail`."""
        key = FAULTY_REQUESTS[request]
        if code is None:
            self._faults[key].extend([code] * times)
        else:
            codes = (ctypes.c_int * times)(*[code] * times)
            self._library.rd_kafka_mock_push_request_errors_array(self._cluster, key, ctypes.c_size_t(times), codes)

    def answerer(self, forward):
        def answer(request):
            key, version, _ = header_of(request)
            if key == API_VERSIONS and version > 2:  # the mock's own refusal is malformed
                known = [ApiVersionsResponse.ApiVersion(api_key=API_VERSIONS, max_version=2)]
                return reply_to(request, ApiVersionsResponse(error_code=Code.UNSUPPORTED_VERSION, api_keys=known), 0)
            if key == SyncGroupRequest.API_KEY and decoded(SyncGroupRequest, request).assignments:
                time.sleep(0.15)  # the mock rejects a follower that comes after the leader
            if key == ProduceRequest.API_KEY and len(request) > LARGEST_BATCH and (refusal := _too_large(request)):
                return refusal
            response = forward(request)
            if self._faults[key]:
                self._faults[key].popleft()
                raise ConnectionAbortedError
            return response

        return answer


def _too_large(request):
    """The mock has no limit of its own."""
    topics = decoded(ProduceRequest, request).topic_data
    if all(len(part.records) <= LARGEST_BATCH for topic in topics for part in topic.partition_data):
        return None
    Topic = ProduceResponse.TopicProduceResponse
    refusal = {"error_code": Code.MESSAGE_TOO_LARGE, "base_offset": -1}
    results = [
        Topic(
            name=topic.name,
            partition_responses=[
                Topic.PartitionProduceResponse(index=p.index, **refusal) for p in topic.partition_data
            ],
        )
        for topic in topics
    ]
    return reply_to(request, ProduceResponse(responses=results))


if __name__ == "__main__":
    print(MockCluster().address, flush=True)
    sys.stdin.read()
