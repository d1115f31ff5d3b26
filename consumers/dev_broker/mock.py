"""librdkafka's mock cluster, a Kafka broker in memory. confluent-kafka does not wrap it, so it is called directly."""

import ctypes
import ctypes.util
import re
from ctypes import c_char_p, c_int, c_int16, c_int32, c_size_t, c_void_p
from functools import cache
from importlib.metadata import files

from streamml.errors import UserError

NODE = 1
PARTITION_BYTES = 5 * 2**20  # past this, or this many batches, it drops a partition's oldest batch
PARTITION_BATCHES = 100_000

_SIGNATURES = {  # from rdkafka.h and rdkafka_mock.h: the result, then the arguments
    "conf_new": (c_void_p,),
    "conf_set": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, c_size_t),
    "new": (c_void_p, c_int, c_void_p, c_char_p, c_size_t),
    "destroy": (None, c_void_p),
    "mock_cluster_new": (c_void_p, c_void_p, c_int),
    "mock_cluster_destroy": (None, c_void_p),
    "mock_cluster_bootstraps": (c_char_p, c_void_p),
    "mock_broker_set_host_port": (None, c_void_p, c_int32, c_char_p, c_int),
    "mock_group_initial_rebalance_delay_ms": (None, c_void_p, c_int32),
    "mock_set_apiversion": (c_int, c_void_p, c_int16, c_int16, c_int16),
    "mock_topic_create": (c_int, c_void_p, c_char_p, c_int, c_int),
}


@cache
def _library() -> ctypes.CDLL:
    """The copy in confluent-kafka's wheel for Linux, macOS or Windows, else the one that it was built against."""
    import confluent_kafka  # noqa: F401  (loads the libraries that librdkafka needs)

    pattern = re.compile(r"librdkafka([-.].*)?\.(so[.\d]*|dylib|dll)")
    bundled = (str(file.locate()) for file in files("confluent-kafka") or () if pattern.fullmatch(file.name))
    if (path := next(bundled, None) or ctypes.util.find_library("rdkafka")) is None:
        raise UserError("the embedded broker cannot find librdkafka: install confluent-kafka from a wheel")
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, f"rd_kafka_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class MockCluster:
    """One broker on a loopback port of its own choice, which tells clients that it is at `advertised`."""

    def __init__(self, advertised: tuple[str, int]) -> None:
        self._library = library = _library()
        error = ctypes.create_string_buffer(512)
        config = library.rd_kafka_conf_new()
        library.rd_kafka_conf_set(config, b"log_level", b"0", error, len(error))
        self._owner = library.rd_kafka_new(0, config, error, len(error))
        self._cluster = self._owner and library.rd_kafka_mock_cluster_new(self._owner, 1)
        if not self._cluster:
            raise UserError(f"the embedded broker cannot start: {error.value.decode() or 'it cannot listen'}")
        self.port = int(library.rd_kafka_mock_cluster_bootstraps(self._cluster).split(b":")[1])
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 0)
        library.rd_kafka_mock_broker_set_host_port(self._cluster, NODE, advertised[0].encode(), advertised[1])

    def limit_version(self, request: int, newest: int) -> None:
        self._library.rd_kafka_mock_set_apiversion(self._cluster, request, 0, newest)

    def create_topic(self, name: str, partitions: int) -> None:
        """Does nothing if it is there."""
        self._library.rd_kafka_mock_topic_create(self._cluster, name.encode(), partitions, 1)

    def close(self) -> None:
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._owner)
