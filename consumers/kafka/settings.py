"""How to reach a cluster, said the same way for both clients. `--help` imports this, so it imports no client."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, FilePath, SecretStr, model_validator

from streamml.settings.groups import Name, Settings

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[\w:.%]+\])(:(?P<port>[0-9]{1,5}))?")


def _with_port(server: str) -> str:
    address = _ADDRESS.fullmatch(server.strip())
    if not address or not 0 < (port := int(address["port"] or 9092)) < 2**16:
        raise ValueError("should be HOST:PORT, with no scheme such as SSL://")
    return f"{address['host']}:{port}"


def _flattened(table: object, prefix: str = "") -> Any:
    """TOML reads `linger.ms = 5` as a table in a table, and its value as a number."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = str(value).lower() if isinstance(value, int | float) else value
    return flat


COMMA_SEPARATED = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
_IN_CAPITALS = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


class ClientSettings(Settings):
    model_config = ConfigDict(title="Kafka client")

    client: Literal["kafka-python", "librdkafka"] = Field("kafka-python", description="Which Kafka client to use.")


class KafkaSettings(ClientSettings):
    model_config = ConfigDict(title="Kafka")

    bootstrap_servers: Annotated[tuple[Annotated[str, AfterValidator(_with_port)], ...], COMMA_SEPARATED] = Field(
        ("127.0.0.1:9092",), min_length=1, description="Some of the cluster's brokers, as `HOST:PORT`."
    )
    session_timeout_ms: int = Field(
        10_000,
        ge=500,
        le=3_600_000,
        description="How long a worker may be silent before it loses its partitions. Most brokers need 6000 or more.",
    )
    max_poll_interval_ms: int = Field(
        300_000, ge=500, le=86_400_000, description="How long a live worker may be stuck before it leaves the group."
    )
    tls: bool | None = Field(None, description="Encrypt connections. Unset, on when a TLS or SASL setting is given.")
    tls_ca_file: FilePath | None = Field(
        None, description="The authorities that sign the brokers' certificates, as PEM. Unset, the system's."
    )
    tls_cert_file: FilePath | None = Field(None, description="The client's certificate for mutual TLS, as PEM.")
    tls_key_file: FilePath | None = Field(
        None, description="That certificate's private key, as PEM. Unset, it is in the certificate's file."
    )
    tls_key_password: SecretStr | None = Field(None, description="The password of an encrypted private key.")
    tls_verify: bool = Field(True, description="Check the brokers' certificates and host names.")
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None, _IN_CAPITALS] = Field(
        None, description="How to log in."
    )
    sasl_username: Name | None = Field(None, description="The name to log in with.")
    sasl_password: SecretStr | None = Field(
        None, description="The password. Give it as a variable or in the file: other users can see flags."
    )
    kafka_property: Annotated[dict[Name, SecretStr], BeforeValidator(_flattened)] = Field(
        {}, description="Another property of the chosen client, as `NAME=VALUE`. Repeat it for more."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        login = self.sasl_mechanism, self.sasl_username, self.sasl_password
        if any(login) and not all(login):
            raise ValueError("--sasl-mechanism, --sasl-username and --sasl-password go together")
        if (self.tls_key_file or self.tls_key_password) and not self.tls_cert_file:
            raise ValueError("a private key needs its certificate in --tls-cert-file")
        if self.tls is False and (self.tls_ca_file or self.tls_cert_file):
            raise ValueError("--no-tls cannot go with --tls-ca-file or --tls-cert-file")
        if self.max_poll_interval_ms < self.session_timeout_ms:
            raise ValueError("--max-poll-interval-ms cannot be shorter than --session-timeout-ms")
        return self

    @property
    def uses_tls(self) -> bool:
        """A login implies TLS, so that a password crosses the network in the clear only on request."""
        implied = bool(self.tls_ca_file or self.tls_cert_file or self.sasl_mechanism or not self.tls_verify)
        return implied if self.tls is None else self.tls

    @property
    def security_protocol(self) -> str:
        return ("SASL_" if self.sasl_mechanism else "") + ("SSL" if self.uses_tls else "PLAINTEXT")
