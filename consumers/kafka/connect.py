"""The way in: settings to a `Cluster`, importing only the chosen client."""

import gc
from pkgutil import resolve_name

from consumers.kafka.port import Cluster
from consumers.kafka.settings import KafkaSettings

_ADAPTERS = {
    "kafka-python": "consumers.kafka.kafka_python.cluster:KafkaPythonCluster",
    "librdkafka": "consumers.kafka.librdkafka.cluster:LibrdkafkaCluster",
}
# Objects between collections of garbage. kafka-python leaves cycles, which take 2 ms a thousand to free. librdkafka
# leaves none, and a whole batch comes and goes below its number.
_COLLECT_AFTER = {"kafka-python": 2000, "librdkafka": 10_000}


def connect(settings: KafkaSettings) -> Cluster:
    """Raises `UserError` for a bad property or TLS file. It does not wait for the cluster: the first question does."""
    gc.set_threshold(_COLLECT_AFTER[settings.client])
    return resolve_name(_ADAPTERS[settings.client])(settings)
