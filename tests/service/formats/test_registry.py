import ssl
from contextlib import closing

import pytest
import trustme
from pydantic import ValidationError

from consumers.errors import Halt, RegistryUnavailable
from consumers.formats.settings import RegistrySettings
from tests.service.formats.registry import StandInRegistry
from tests.service.formats.topic import DOCUMENT, TEXT, Topic

LOGIN = {"schema_registry_username": "me", "schema_registry_password": "sécret:1"}


@pytest.fixture
def secure(tmp_path):
    """A registry that wants a certificate and a login, with the settings that satisfy it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    with closing(StandInRegistry(context, "me:sécret:1")) as registry:
        yield registry, LOGIN | {"schema_registry_ca_file": ca, "schema_registry_cert_file": own}


def test_tls_and_login(secure):
    registry, settings = secure
    assert Topic(registry, **settings).documents(registry.avro("a", DOCUMENT)({"text": TEXT})).rows.texts == (TEXT,)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"schema_registry_password": "sécret:2"}, "HTTP 401. Check --schema-registry-username"),
        ({"schema_registry_ca_file": None}, "certificate verify failed"),
    ],
)
def test_a_refusal_stops_the_worker_and_shows_no_secret(secure, mistake, advice, caplog):
    registry, settings = secure
    caplog.set_level("DEBUG")
    with pytest.raises(Halt, match=advice) as caught:
        Topic(registry, **settings | mistake).documents(registry.avro("a", DOCUMENT)({"text": TEXT}))
    assert "cret" not in str(caught.value) + caplog.text


@pytest.mark.parametrize("failure", [500, 503, 429, 404, 302, 200, "hang up"])
def test_only_the_registrys_own_word_makes_a_dead_letter(registry, failure):
    topic, value = Topic(registry), registry.avro("a", DOCUMENT)({"text": TEXT})
    registry.failure = failure
    with pytest.raises(RegistryUnavailable):
        topic.documents(value)
    with pytest.raises(RegistryUnavailable):
        topic.formats.prepare([])  # so that the status does not clear between two tries
    registry.failure = None
    assert topic.documents(value).rows.texts == (TEXT,)


def test_another_address_of_the_registry_is_tried(registry):
    with closing(StandInRegistry()) as failing:
        failing.failure = 503
        topic = Topic(schema_registry_url=f"{failing.url},{registry.url}/")
        assert not topic.reasons(registry.avro("a", DOCUMENT)({"text": TEXT}))


def test_a_schema_that_the_registry_refuses_stops_the_worker(registry):
    registry.failure = 409
    with pytest.raises(Halt, match="refused the schema of the predictions"):
        Topic(registry, output_format="avro").formats.prepare([])


@pytest.mark.parametrize("url", ["https://me:secret@registry", "registry:8081", "me:secret@registry"])
def test_an_address_holds_a_scheme_and_no_login(url):
    with pytest.raises(ValidationError) as caught:
        RegistrySettings(schema_registry_url=url)
    assert "secret" not in str(caught.value)
