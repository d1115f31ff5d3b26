"""TLS, mutual TLS and SASL over loopback, with the same settings on both clients."""

import logging
import ssl
from contextlib import ExitStack, closing

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from consumers.kafka.connect import connect
from consumers.kafka.port import KafkaError, Unavailable
from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError
from tests.service.brokers import eventually, read_all, send
from tests.service.kafka.front import PASSWORD, USER, Front

AUTHORITY, STRANGER = trustme.CA(), trustme.CA()
slow = pytest.mark.slow  # a client takes its whole timeout to give up


def server_tls(name="127.0.0.1", mutual=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(name).configure_cert(context)
    if mutual:
        context.verify_mode = ssl.CERT_REQUIRED
        AUTHORITY.configure_trust(context)
    return context


def login(mechanism, password=PASSWORD):
    return {"sasl_mechanism": mechanism, "sasl_username": USER, "sasl_password": password}


@pytest.fixture
def trusted(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"tls_ca_file": tmp_path / "ca.pem"}


@pytest.fixture
def identity(tmp_path):
    """The settings of a client certificate whose key is encrypted."""

    def issue(authority):
        leaf = authority.issue_cert("tagger.example")
        leaf.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
        encryption = serialization.BestAvailableEncryption(PASSWORD.encode())
        pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        (tmp_path / "key.pem").write_bytes(pem)
        return {
            "tls_cert_file": tmp_path / "cert.pem",
            "tls_key_file": tmp_path / "key.pem",
            "tls_key_password": PASSWORD,
        }

    return issue


@pytest.fixture
def through(client):
    with ExitStack() as stack:

        def cluster(front, **options):
            stack.enter_context(closing(front))
            settings = KafkaSettings(client=client, bootstrap_servers=front.address, **options)
            return stack.enter_context(closing(connect(settings)))

        yield cluster


def assert_works(cluster):
    """Each kind of client has its own connections."""
    cluster.create("topic", None, {})
    send(cluster, "topic", [b"hello"])
    assert read_all(cluster, "topic")[0].values == [b"hello"]
    with closing(cluster.join("group", "topic")) as member:
        eventually(member.assignment)


def refusal(cluster):
    with pytest.raises(KafkaError) as caught:
        cluster.partitions("topic")
    assert not isinstance(caught.value, Unavailable), "a worker would wait for ever"
    return str(caught.value)


def test_mutual_tls(through, trusted, identity):
    assert_works(through(Front(server_tls(mutual=True)), **trusted, **identity(AUTHORITY)))


def test_a_certificate_and_its_key_in_one_file(through, trusted, tmp_path):
    AUTHORITY.issue_cert("tagger.example").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    cluster = through(Front(server_tls(mutual=True)), **trusted, tls_cert_file=tmp_path / "both.pem")
    assert cluster.partitions("topic") is None


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", pytest.param("SCRAM-SHA-512", marks=slow)])
def test_login_over_tls_logs_no_secret(through, trusted, mechanism, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    assert_works(through(Front(server_tls(), mechanism), **trusted, **login(mechanism)))
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr())


def test_login_in_the_clear_on_request(through):
    assert through(Front(None, "SCRAM-SHA-512"), tls=False, **login("SCRAM-SHA-512")).partitions("topic") is None


@slow
def test_a_password_is_not_sent_in_the_clear_by_default(through):
    with pytest.raises(KafkaError):
        through(Front(None, "PLAIN"), **login("PLAIN")).partitions("topic")


def test_verification_can_be_turned_off(through):
    assert through(Front(server_tls("elsewhere.example")), tls_verify=False).partitions("topic") is None


def test_an_unknown_authority_is_refused(through):
    assert "certificate verify failed" in refusal(through(Front(server_tls()), tls=True))


@slow
def test_a_certificate_for_another_host_is_refused(through, trusted):
    assert "certificate verify failed" in refusal(through(Front(server_tls("elsewhere.example")), **trusted))


@slow
@pytest.mark.parametrize("issuer", [None, STRANGER], ids=["none", "a stranger's"])
def test_a_client_certificate_that_the_broker_refuses(through, trusted, identity, issuer):
    assert "alert" in refusal(through(Front(server_tls(mutual=True)), **trusted, **identity(issuer) if issuer else {}))


@slow
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_wrong_password(through, trusted, mechanism):
    reason = refusal(through(Front(server_tls(), mechanism), **trusted, **login(mechanism, "mistyped")))
    assert "login" in reason and "mistyped" not in reason


@slow
def test_a_mechanism_that_the_broker_lacks(through, trusted):
    assert "login" in refusal(through(Front(server_tls(), "SCRAM-SHA-512"), **trusted, **login("PLAIN")))


def test_bad_files_are_named_before_connecting(client, identity, tmp_path):
    (tmp_path / "notes.txt").write_text("no certificate")
    with pytest.raises(UserError, match=r"--tls-ca-file: .*notes\.txt"):
        connect(KafkaSettings(client=client, tls_ca_file=tmp_path / "notes.txt"))
    for password in (None, "mistyped"):
        with pytest.raises(UserError, match="--tls-key-password"):
            connect(KafkaSettings(client=client, **identity(AUTHORITY) | {"tls_key_password": password}))
