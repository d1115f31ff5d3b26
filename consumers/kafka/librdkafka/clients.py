"""Opens librdkafka's clients from our settings, and puts their errors in the port's terms."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException

from consumers.kafka.adapter import COMMON_TUNING, METADATA_AGE_MS
from consumers.kafka.port import Denied, KafkaError, Unavailable
from consumers.kafka.properties import passed_through
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.tls import tls_context, tls_refusal

_SILENCE = {
    Code._ALL_BROKERS_DOWN,
    Code._MSG_TIMED_OUT,
    Code._RESOLVE,
    Code._AUTHENTICATION,  # a refusal is final only where `refusal` is asked
    Code._SSL,
    Code._TIMED_OUT,
    Code._TIMED_OUT_QUEUE,
    Code._TRANSPORT,
    Code._WAIT_CACHE,
    Code._WAIT_COORD,
}
_PASSING = {
    Code._FATAL,  # of an idempotent producer; a new one works
    Code._ASSIGNMENT_LOST,
    Code._DESTROY_BROKER,
    Code._MAX_POLL_EXCEEDED,
    Code._NOENT,  # no leaders are known
    Code._OUTDATED,
    Code._PARTIAL,
    Code._PURGE_INFLIGHT,
    Code._PURGE_QUEUE,
    Code._QUEUE_FULL,
    Code._RETRY,
    Code._UNKNOWN_BROKER,
    Code._UNKNOWN_PARTITION,
    Code._UNKNOWN_TOPIC,
    Code.BROKER_NOT_AVAILABLE,
    Code.COORDINATOR_LOAD_IN_PROGRESS,
    Code.COORDINATOR_NOT_AVAILABLE,
    Code.FENCED_LEADER_EPOCH,
    Code.ILLEGAL_GENERATION,
    Code.INVALID_PRODUCER_EPOCH,
    Code.KAFKA_STORAGE_ERROR,
    Code.LEADER_NOT_AVAILABLE,
    Code.NETWORK_EXCEPTION,
    Code.NOT_CONTROLLER,
    Code.NOT_COORDINATOR,
    Code.NOT_ENOUGH_REPLICAS,
    Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    Code.NOT_LEADER_FOR_PARTITION,
    Code.OFFSET_NOT_AVAILABLE,
    Code.OUT_OF_ORDER_SEQUENCE_NUMBER,
    Code.REBALANCE_IN_PROGRESS,
    Code.REPLICA_NOT_AVAILABLE,
    Code.REQUEST_TIMED_OUT,
    Code.THROTTLING_QUOTA_EXCEEDED,
    Code.UNKNOWN,
    Code.UNKNOWN_LEADER_EPOCH,
    Code.UNKNOWN_MEMBER_ID,
    Code.UNKNOWN_PRODUCER_ID,
    Code.UNKNOWN_TOPIC_ID,
    Code.UNKNOWN_TOPIC_OR_PART,
    Code.UNSTABLE_OFFSET_COMMIT,
}
_DENIED = {Code.CLUSTER_AUTHORIZATION_FAILED, Code.GROUP_AUTHORIZATION_FAILED, Code.TOPIC_AUTHORIZATION_FAILED}
# librdkafka also files a connection that breaks during the login under authentication.
_BROKEN = re.compile(r"transport failure|timed out|disconnected", re.IGNORECASE)


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        tls_context(settings)  # only to check the files
        self._servers = ",".join(settings.bootstrap_servers)
        # A consumer must name a group, and asks for its coordinator until it is allowed to. Only members join it.
        self.group: str = getattr(settings, "group", "streamml")
        self._properties = passed_through(settings)
        base = COMMON_TUNING | {
            "bootstrap.servers": self._servers,
            "topic.metadata.refresh.interval.ms": METADATA_AGE_MS,
            "allow.auto.create.topics": False,
            "socket.nagle.disable": True,
            "log_level": 0,  # it would write to stderr, past our logs
            "error_cb": lambda _: None,  # a connection's errors, which the client mends by itself
            "security.protocol": settings.security_protocol,
            "enable.ssl.certificate.verification": settings.tls_verify,
            "ssl.endpoint.identification.algorithm": "https" if settings.tls_verify else "none",
            "ssl.ca.location": settings.tls_ca_file,
            "ssl.certificate.location": settings.tls_cert_file,
            "ssl.key.location": settings.tls_key_file or settings.tls_cert_file,
            "ssl.key.password": settings.tls_key_password and settings.tls_key_password.get_secret_value(),
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password and settings.sasl_password.get_secret_value(),
        }
        self._base = {name: value for name, value in base.items() if value is not None}

    def open(self, kind: Any, config: Mapping[str, Any]) -> Any:
        """Make a client, which connects in the background. The user's properties override `config`."""
        try:
            return kind({**self._base, **config, **self._properties})
        except KafkaException as error:
            reason = re.sub(r'value "[^"]*"', "value", error.args[0].str())  # it may be a secret
            raise KafkaError(f"--kafka-property: {reason}" if self._properties else reason) from None
        except (TypeError, ValueError) as error:
            raise KafkaError(f"--kafka-property: {error}") from None

    @contextmanager
    def translating(self, subject: str = "", needs: str = "") -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.translated(error.args[0], subject, needs) from None

    def translated(self, error: Code, subject: str = "", needs: str = "") -> KafkaError:
        """`needs` is the permission that the request takes."""
        if error.code() in _SILENCE:
            return Unavailable(f"no answer from Kafka at {self._servers}")
        if needs and (error.code() in _DENIED or "authorization failed" in error.str()):
            return Denied(needs)
        kind = Unavailable if error.code() in _PASSING else KafkaError
        return kind(f"{subject}: {error.str()}" if subject else error.str())

    def refusal(self, error: Code) -> KafkaError | None:
        """The refused certificate or login that an event tells of, if it does."""
        text = error.str()
        if error.code() in (Code._SSL, Code._TRANSPORT) and (refusal := tls_refusal(text)):
            return KafkaError(f"TLS with {self._servers} failed: {refusal}")
        if error.code() == Code._AUTHENTICATION and not _BROKEN.search(text):
            reason = text.partition(": ")[2].partition(" (after ")[0]
            return KafkaError(f"the login at {self._servers} was refused: {reason}")
        return None
