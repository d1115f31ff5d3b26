"""Opens kafka-python's clients from our settings, and puts their errors in the port's terms."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from consumers.kafka.adapter import COMMON_TUNING, METADATA_AGE_MS, QUESTION_SECONDS
from consumers.kafka.kafka_python.network import network
from consumers.kafka.port import KafkaError, Unavailable
from consumers.kafka.properties import passed_through
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.tls import tls_context, tls_refusal
from streamml.errors import UserError
from streamml.settings.sources import suggestion

logger = logging.getLogger(__name__)

_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_SIZES_WITHOUT_DEFAULT = ("receive_buffer_bytes", "send_buffer_bytes")
# A new producer or another try mends these, though kafka-python does not call them retriable.
_PASSING = (
    errors.RetriableError,
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.UnknownBrokerIdError,
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
    errors.UnknownError,
    errors.IllegalStateError,  # what a closed producer says of its unsent batches
)


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        # It logs every retry as an error. What a user must know is raised, and logged once by whoever catches it.
        logging.getLogger("kafka").setLevel(logging.WARNING if logger.isEnabledFor(logging.DEBUG) else logging.CRITICAL)
        self._servers = ",".join(settings.bootstrap_servers)
        self._refusal: str | None = None
        self._properties = dict(_typed(name, text) for name, text in passed_through(settings).items())
        self._base = COMMON_TUNING | {
            "bootstrap_servers": list(settings.bootstrap_servers),
            "bootstrap_timeout_ms": QUESTION_SECONDS * 1000,
            "metadata_max_age_ms": METADATA_AGE_MS,
            "metrics_enabled": False,
            "allow_auto_create_topics": False,
            "security_protocol": settings.security_protocol,
            "ssl_context": tls_context(settings) if settings.uses_tls else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password and settings.sasl_password.get_secret_value(),
        }

    def open(self, kind: Any, config: Mapping[str, Any]) -> Any:
        """Make a client, which waits for the cluster. The user's properties override `config`."""
        networks = []

        def remembered(**options: Any) -> KafkaNetClient:
            networks.append(network(self._note, **options))
            return networks[-1]

        merged = {name.replace(".", "_"): value for name, value in {**self._base, **config}.items()} | self._properties
        with self.translating():
            try:
                known = {name: value for name, value in merged.items() if name in kind.DEFAULT_CONFIG}
                client = kind(**known | {"kafka_client": remembered})
            except Exception as error:
                for each in networks:  # a constructor that fails leaves its thread and sockets behind
                    each.close()
                if self._properties and isinstance(error, ValueError | TypeError | errors.KafkaConfigurationError):
                    raise KafkaError(f"--kafka-property: {error}") from None
                raise
        self._refusal = None  # another broker has answered
        return client

    @contextmanager
    def translating(self, subject: str = "") -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise self.translated(error, subject) from None

    def translated(self, error: Exception, subject: str = "") -> KafkaError:
        refusal, self._refusal = self._refusal, None
        if refusal:
            return KafkaError(refusal)
        if isinstance(error, errors.KafkaTimeoutError | errors.KafkaConnectionError | errors.NodeNotReadyError):
            return Unavailable(f"no answer from Kafka at {self._servers}")
        kind = Unavailable if isinstance(error, _PASSING) else KafkaError
        # The text of a broker's error may quote the whole request.
        reason = error.message if isinstance(error, errors.BrokerResponseError) else str(error)
        return kind(f"{subject}: {reason}" if subject else reason)

    def _note(self, error: Exception) -> None:
        if isinstance(error, errors.SaslAuthenticationFailedError | errors.UnsupportedSaslMechanismError):
            self._refusal = (
                f"the login at {self._servers} was refused: {error.args[0] if error.args else error.message}"
            )
        elif refusal := tls_refusal(str(error)):
            self._refusal = f"TLS with {self._servers} failed: {refusal}"


def _typed(dotted: str, text: str) -> tuple[str, Any]:
    """A keyword argument for kafka-python, of the type that its default has."""
    name = dotted.replace(".", "_")
    if name not in _DEFAULTS:
        raise UserError(f"--kafka-property: kafka-python has no property {name}{suggestion(name, _DEFAULTS)}")
    default = 0 if name in _SIZES_WITHOUT_DEFAULT else _DEFAULTS[name]
    if name == "compression_type" and text == "none":
        return name, None
    if name == "security_protocol":
        return name, text.upper()
    if name.startswith("ssl_"):  # it would ignore them, as it is given a ready context
        raise UserError(f"--kafka-property {dotted} is refused: for more TLS settings, use --client librdkafka")
    if (default is None or isinstance(default, str)) and name != "sasl_oauth_token_provider":
        return name, text
    if not isinstance(default, int | float):
        raise UserError(f"--kafka-property {dotted} is refused: it takes a Python object")
    is_switch = isinstance(default, bool)
    if not (text.lower() in ("true", "false") if is_switch else text.isascii() and text.isdecimal()):
        raise UserError(f"--kafka-property {dotted}: should be {'true or false' if is_switch else 'a whole number'}")
    return name, text.lower() == "true" if is_switch else int(text)
