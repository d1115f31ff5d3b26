"""The few calls that the service makes to a Schema Registry's REST API."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson
import urllib3

from consumers.errors import Halt, RegistryUnavailable
from consumers.formats.settings import RegistrySettings
from consumers.kafka.tls import load_tls, tls_refusal

_TIMEOUT = urllib3.Timeout(connect=2, read=4)
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_NO_SUCH_THING = (40401, 40402, 40403)  # subject, version and schema. Any other 404 is not from a registry.
_REFUSED_SCHEMA = (409, 422)


class NotRegistered(Exception):
    """The registry answered, and has no such schema."""


class RegisteredSchema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: list[dict[str, Any]]  # as the registry lists them
    imports: dict[str, str]  # the texts of all that it needs, by name, each after those that it needs itself


class Registry:
    """Every call raises `RegistryUnavailable` if a later try may work, and `Halt` if the settings must change."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._urls = list(settings.schema_registry_url)
        headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        if password := settings.schema_registry_password:
            login = f"{settings.schema_registry_username}:{password.get_secret_value()}"
            headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
        tls = load_tls(
            "--schema-registry",
            settings.schema_registry_ca_file,
            settings.schema_registry_cert_file,
            settings.schema_registry_key_file,
            settings.schema_registry_key_password,
        )
        self._http = urllib3.PoolManager(headers=headers, ssl_context=tls, timeout=_TIMEOUT, retries=False)

    def schema(self, number: int) -> RegisteredSchema:
        """Raises `NotRegistered`."""
        answer = self._call(f"/schemas/ids/{number}", "schema")
        imports = dict(self._imports(answer, set()))
        return RegisteredSchema(
            answer.get("schemaType") or "AVRO", answer["schema"], answer.get("references") or [], imports
        )

    def has_subject(self, subject: str) -> bool:
        try:
            return bool(self._call(f"{_versions(subject)}/latest", "schema"))
        except NotRegistered:
            return False

    def register(self, subject: str, avro_schema: Any, references: Sequence[Any] = ()) -> int:
        """Gives its id. It is looked up first, so a schema that was registered by hand needs no right to write."""
        body = orjson.dumps({"schema": orjson.dumps(avro_schema).decode(), "references": references})
        try:
            return self._call(_versions(subject).removesuffix("/versions"), "id", body)["id"]
        except NotRegistered:
            return self._call(_versions(subject), "id", body)["id"]

    def close(self) -> None:
        self._http.clear()

    def _imports(self, answer: dict[str, Any], seen: set[str]) -> Iterator[tuple[str, str]]:
        for reference in answer.get("references") or ():
            if reference["name"] not in seen:
                seen.add(reference["name"])
                path = f"{_versions(reference['subject'])}/{reference['version']}?deleted=true"
                referred = self._call(path, "schema")
                yield from self._imports(referred, seen)
                yield reference["name"], referred["schema"]

    def _call(self, path: str, expected: str, body: bytes | None = None) -> dict[str, Any]:
        for _ in self._urls[1:]:
            try:
                return self._ask(self._urls[0], path, expected, body)
            except RegistryUnavailable:
                self._urls.append(self._urls.pop(0))
        return self._ask(self._urls[0], path, expected, body)

    def _ask(self, url: str, path: str, expected: str, body: bytes | None) -> dict[str, Any]:
        try:
            response = self._http.request("POST" if body else "GET", url + path, body=body)
        except urllib3.exceptions.HTTPError as error:
            if refusal := tls_refusal(str(error)):
                raise Halt(
                    f"no TLS with the schema registry {url}: {refusal}. "
                    "Check --schema-registry-ca-file and --schema-registry-cert-file"
                ) from None
            raise RegistryUnavailable(f"{url} does not answer: {error.__cause__ or error}") from None
        status, answer = response.status, _json_object(response.data)
        if status == 200 and expected in answer:
            return answer
        if status == 404 and answer.get("error_code") in _NO_SUCH_THING:
            raise NotRegistered
        if status in (401, 403):
            raise Halt(
                f"the schema registry {url} refused {path} with HTTP {status}. "
                "Check --schema-registry-username, --schema-registry-password and that user's rights"
            )
        if body and status in _REFUSED_SCHEMA:
            reason = " ".join(str(answer.get("message")).split())[:300]
            raise Halt(f"the schema registry {url} refused the schema of the predictions at {path}: {reason}")
        hint = "" if status >= 500 or status in (408, 429) else ", and not as a registry would: check the address"
        raise RegistryUnavailable(f"{url} answered {path} with HTTP {status}{hint}")


def _versions(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='')}/versions"


def _json_object(data: bytes) -> dict[str, Any]:
    """A proxy's error page counts as an empty answer."""
    try:
        answer = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return answer if isinstance(answer, dict) else {}
