"""Opens kafka-python's clients from our settings, and puts their errors in the port's terms."""

import logging
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from consumers.kafka.adapter import COMMON_TUNING, METADATA_AGE_MS, QUESTION_SECONDS
from consumers.kafka.kafka_python import repairs
from consumers.kafka.port import Denied, KafkaError, Unavailable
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
_SILENCE = errors.KafkaTimeoutError, errors.KafkaConnectionError, errors.NodeNotReadyError
_LOGIN = errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError
_NO_PRODUCER_ID = re.compile("transactional request|InitProducerId")  # these errors have no class of their own


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        # It logs every retry as an error. What a user must know is raised, and logged once by whoever catches it.
        logging.getLogger("kafka").setLevel(logging.WARNING if logger.isEnabledFor(logging.DEBUG) else logging.CRITICAL)
        self._servers = ",".join(settings.bootstrap_servers)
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
        """Make a client, which waits for the cluster. The user's properties override `config`.

        Only here is a refused login or certificate final, after every try has failed. A broker that is starting may
        refuse a good login, so a client that is refused later is replaced.
        """
        merged = {name.replace(".", "_"): value for name, value in {**self._base, **config}.items()} | self._properties
        known = {name: value for name, value in merged.items() if name in kind.DEFAULT_CONFIG}
        refusals: deque[str] = deque(maxlen=1)
        try:
            return repairs.open_client(kind, known, lambda error: refusals.extend(self._refusal(error)))
        except (ValueError, TypeError, errors.KafkaConfigurationError) as error:
            if not self._properties:
                raise
            raise KafkaError(f"--kafka-property: {error}") from None
        except errors.KafkaError as error:
            raise KafkaError(refusals[0]) if refusals else self.translated(error) from None

    @contextmanager
    def translating(self, subject: str = "", needs: str = "") -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise self.translated(error, subject, needs) from None

    def translated(self, error: Exception, subject: str = "", needs: str = "") -> KafkaError:
        """`needs` is the permission that the request takes."""
        if isinstance(error, _SILENCE + _LOGIN):
            return Unavailable(f"no answer from Kafka at {self._servers}")
        reason = _reason(error)
        if needs and (isinstance(error, errors.AuthorizationError) or "AuthorizationFailed" in reason):
            return Denied(needs)
        kind = Unavailable if isinstance(error, _PASSING) or _NO_PRODUCER_ID.search(reason) else KafkaError
        return kind(f"{subject}: {reason}" if subject else reason)

    def _refusal(self, error: Exception) -> Iterator[str]:
        if isinstance(error, _LOGIN):
            yield f"the login at {self._servers} was refused: {error.args[0] if error.args else error.message}"
        elif refusal := tls_refusal(str(error)):
            yield f"TLS with {self._servers} failed: {refusal}"


def _reason(error: Exception) -> str:
    """A broker's error has a name, and may have the broker's own words."""
    if not isinstance(error, errors.BrokerResponseError):
        return str(error)
    words = [" ".join(each.split()) for each in error.args if isinstance(each, str)]
    return ": ".join([error.message, *words])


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
