"""Confluent's framing: a zero byte and a schema's id, followed by the key or value in that schema's format."""

from typing import TYPE_CHECKING

from consumers.clock import Clock
from consumers.formats.settings import RegistrySettings
from streamml.errors import UserError

if TYPE_CHECKING:
    from consumers.formats.schemas import Schemas

HEADER_BYTES = 5
LONG_BYTES = 8


def is_framed(data: bytes) -> bool:
    """JSON in UTF-16 may begin with a zero too, but then its first bracket comes next."""
    return len(data) >= HEADER_BYTES and data[0] == 0 and data[1] != ord("{")


def header(schema_id: int) -> bytes:
    return schema_id.to_bytes(HEADER_BYTES)


def schema_id(data: bytes) -> int:
    return int.from_bytes(data[:HEADER_BYTES])


def without_registry(data: bytes) -> str:
    """The reason for refusing a framed value when no registry is named."""
    return f"in the framing of a Confluent Schema Registry, with schema id {schema_id(data)}: set --schema-registry-url"


def open_schemas(settings: RegistrySettings, clock: Clock) -> "Schemas | None":
    """None if no registry is named."""
    if not settings.schema_registry_url:
        return None
    try:
        from consumers.formats.registry import Registry
        from consumers.formats.schemas import Schemas
    except ImportError as error:
        raise UserError(
            f"--schema-registry-url needs {error.name}: install streamml with its extra `registry`"
        ) from None
    return Schemas(Registry(settings), clock)
