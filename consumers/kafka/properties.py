"""The client properties that users pass through, less those that would break a guarantee."""

from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError

_REASONS = {
    "every write must be acknowledged once, in order, by all replicas in sync": (
        "acks request.required.acks enable.idempotence transactional.id delivery.report.only.error"
    ),
    "the journal decides where reading resumes": (
        "enable.auto.commit auto.commit.enable enable.auto.offset.store auto.offset.reset enable.partition.eof"
    ),
    "records that were aborted or damaged must not be learned": "isolation.level check.crcs",
    "records are read and written as they are": "key.serializer value.serializer key.deserializer value.deserializer",
    "a topic made on first use would hide a deleted one": "allow.auto.create.topics",
    "all workers must share out partitions in the same way": (
        "group.protocol group.remote.assignor partition.assignment.strategy"
    ),
    "use --group": "group.id",
    "use --bootstrap-servers": "bootstrap.servers metadata.broker.list",
    "use --session-timeout-ms": "session.timeout.ms",
    "use --max-poll-interval-ms": "max.poll.interval.ms",
    "use --no-tls-verify": (
        "enable.ssl.certificate.verification ssl.endpoint.identification.algorithm ssl.check.hostname"
    ),
    "use --tls-ca-file": "ssl.ca.location ssl.cafile",
    "use --tls-cert-file": "ssl.certificate.location ssl.certfile",
    "use --tls-key-file": "ssl.key.location ssl.keyfile",
    "use --tls-key-password": "ssl.key.password ssl.password",
}
_REFUSED = {name: reason for reason, names in _REASONS.items() for name in names.split()}


def passed_through(settings: KafkaSettings) -> dict[str, str]:
    """The user's properties, with dots between the words of their names."""
    properties = {name.replace("_", "."): value.get_secret_value() for name, value in settings.kafka_property.items()}
    for name in properties:
        if reason := _REFUSED.get(name.removeprefix("topic.")):  # librdkafka takes that prefix too
            raise UserError(f"--kafka-property {name} is refused: {reason}")
    # Kerberos and OAuth have no settings here, so they are chosen by properties, which must not undo TLS.
    protocol = properties.get("security.protocol", settings.security_protocol)
    if settings.uses_tls and not protocol.upper().endswith("SSL"):
        raise UserError("--kafka-property security.protocol is refused: it would turn off TLS")
    return properties
