"""The embedded broker, with faults on demand."""

import socket
from collections import Counter
from ctypes import c_int, c_int16, c_int64, c_size_t, c_void_p

from kafka.protocol import consumer, producer

from consumers.dev_broker.relay import HOST
from consumers.dev_broker.server import EmbeddedBroker

_REQUESTS = {
    "produce": producer.ProduceRequest.API_KEY,
    "producer id": producer.InitProducerIdRequest.API_KEY,
    "fetch": consumer.FetchRequest.API_KEY,
    "commit": consumer.OffsetCommitRequest.API_KEY,
}


class FaultyBroker(EmbeddedBroker):
    def __init__(self):
        self._answers_to_lose = Counter()
        super().__init__()
        self._library, self._cluster = self.mock._library, c_void_p(self.mock._cluster)

    def come_up(self):
        self._listener = socket.create_server((HOST, self.port))
        self._down.clear()
        self.start(self.mock.port)

    def fail(self, request, code, times=1):
        """Refuse the next requests of a kind with an error code. With None, carry them out and then hang up."""
        if code is None:
            self._answers_to_lose[_REQUESTS[request]] += times
        else:
            errors = c_int16(_REQUESTS[request]), c_size_t(times), (c_int * times)(*[code] * times)
            self._library.rd_kafka_mock_push_request_errors_array(self._cluster, *errors)

    def delete_records(self, topic, partition, before):
        place = topic.encode(), partition, c_int64(before)
        assert not self._library.rd_kafka_mock_partition_delete_records(self._cluster, *place)

    def _answer(self, request, forward):
        answer = super()._answer(request, forward)
        if self._answers_to_lose[request.key] > 0:
            self._answers_to_lose[request.key] -= 1
            raise ConnectionAbortedError
        return answer
