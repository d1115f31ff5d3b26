"""How records are written on the topics. `--help` imports this module."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, FilePath, SecretStr, model_validator

from consumers.kafka.settings import COMMA_SEPARATED
from streamml.settings.groups import Name, Settings


def _web_address(url: str) -> str:
    if "@" in url:  # addresses are logged
        raise ValueError("must hold no login: use --schema-registry-username and --schema-registry-password")
    if (parts := urlsplit(url.strip())).scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("should begin with http:// or https://")
    return url.strip().rstrip("/")


class RegistrySettings(Settings):
    model_config = ConfigDict(title="Schema Registry")

    schema_registry_url: Annotated[tuple[Annotated[Name, AfterValidator(_web_address)], ...], COMMA_SEPARATED] = Field(
        (),
        description="The registry that explains keys and values in Avro, Protobuf or JSON Schema. Several addresses "
        "of one registry are tried in turn.",
    )
    schema_registry_username: Name | None = Field(None, description="The name, or the API key, to log in with.")
    schema_registry_password: SecretStr | None = Field(
        None, description="The password. Give it as a variable or in the file: other users can see flags."
    )
    schema_registry_ca_file: FilePath | None = Field(
        None, description="The authorities that sign the registry's certificate, as PEM. Unset, the system's."
    )
    schema_registry_cert_file: FilePath | None = Field(
        None, description="The client's certificate for mutual TLS, as PEM."
    )
    schema_registry_key_file: FilePath | None = Field(
        None, description="That certificate's private key, as PEM. Unset, it is in the certificate's file."
    )
    schema_registry_key_password: SecretStr | None = Field(
        None, description="The password of an encrypted private key."
    )

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("--schema-registry-username and --schema-registry-password go together")
        if (self.schema_registry_key_file or self.schema_registry_key_password) and not self.schema_registry_cert_file:
            raise ValueError("a private key needs its certificate in --schema-registry-cert-file")
        return self


class FormatSettings(RegistrySettings):
    model_config = ConfigDict(title="Records")

    value_format: Literal["json", "text"] = Field(
        "json", description="With `text`, a document's whole value is its text. Feedback is never plain text."
    )
    write_back: bool = Field(
        True,
        description="With `--envelope debezium`, predicted tags may be written back to the label column, so a change "
        "to exactly those tags is not learned. Turn it off if only people edit that column.",
    )
    output: Literal["prediction", "record"] = Field(
        "prediction", description="What to write: the prediction, or the original record with the prediction added."
    )
    output_field: Name = Field("streamml", description="The field of the record that holds the prediction.")
    output_format: Literal["json", "avro"] = Field(
        "json", description="With `avro`, the schema is registered under the subject `PREDICTIONS_TOPIC-value`."
    )

    @model_validator(mode="after")
    def _avro_needs_a_registry(self) -> Self:
        if self.output_format == "avro" and not self.schema_registry_url:
            raise ValueError("--output-format avro needs --schema-registry-url")
        return self
