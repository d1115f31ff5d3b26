"""The way in: settings to a `Cluster`, importing only the chosen client."""

from pkgutil import resolve_name

from consumers.kafka.port import Cluster
from consumers.kafka.settings import KafkaSettings

_ADAPTERS = {
    "kafka-python": "consumers.kafka.kafka_python.cluster:KafkaPythonCluster",
    "librdkafka": "consumers.kafka.librdkafka.cluster:LibrdkafkaCluster",
}


def connect(settings: KafkaSettings) -> Cluster:
    """Raises `UserError` for a bad property or TLS file. It does not wait for the cluster: the first question does."""
    return resolve_name(_ADAPTERS[settings.client])(settings)
