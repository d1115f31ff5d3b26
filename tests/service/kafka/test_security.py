"""TLS, mutual TLS and SASL on Apache Kafka, with the same settings on both clients."""

import logging
import time
import uuid
from contextlib import ExitStack, closing

import pytest
import trustme

from consumers.journal.topic import patiently
from consumers.kafka.connect import connect
from consumers.kafka.port import KafkaError, Outgoing, Unavailable
from consumers.kafka.settings import KafkaSettings
from consumers.topics.delivery import Delivery
from streamml.errors import UserError
from tests.apache.security import PASSWORD, private_key
from tests.service.brokers import eventually, read_all, send

STRANGER = trustme.CA()
slow = pytest.mark.slow  # a client takes its whole timeout to give up


@pytest.fixture
def identity(tmp_path):
    """The settings of a client certificate whose key is encrypted."""

    def issue(authority):
        leaf = authority.issue_cert("tagger.example")
        leaf.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
        (tmp_path / "key.pem").write_bytes(private_key(leaf, PASSWORD))
        return {
            "tls_cert_file": tmp_path / "cert.pem",
            "tls_key_file": tmp_path / "key.pem",
            "tls_key_password": PASSWORD,
        }

    return issue


@pytest.fixture
def through(secure_kafka, client):
    """A cluster by way of one of its listeners, trusting the authority that signed its certificate."""
    with ExitStack() as stack:

        def cluster(listener, host="127.0.0.1", **options):
            address = secure_kafka.address_of(listener).replace("127.0.0.1", host)
            options = {"tls_ca_file": secure_kafka.ca_file} | options | {"bootstrap_servers": address}
            return stack.enter_context(closing(connect(KafkaSettings(client=client, **options))))

        yield cluster


def assert_works(cluster):
    """Each kind of client has its own connections."""
    cluster.create(topic := uuid.uuid4().hex, 1, {})
    send(cluster, topic, [b"hello"])
    assert read_all(cluster, topic)[0].values == [b"hello"]
    with closing(cluster.join(topic, topic)) as member:
        eventually(member.assignment)


def refusal(cluster):
    """Asked as a worker does: on a busy machine, one try may end before the broker has said why."""
    with pytest.raises(KafkaError) as caught:
        patiently(lambda: cluster.partitions("topic"))
    assert not isinstance(caught.value, Unavailable), "a worker would wait for ever"
    return str(caught.value)


def test_mutual_tls(secure_kafka, through, identity):
    assert_works(through("MUTUAL", **identity(secure_kafka.authority)))


def test_a_certificate_and_its_key_in_one_file(secure_kafka, through, tmp_path):
    leaf = secure_kafka.authority.issue_cert("tagger.example")
    leaf.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    assert through("MUTUAL", tls_cert_file=tmp_path / "both.pem").partitions("topic") is None


@pytest.mark.parametrize("mechanism", ["PLAIN", pytest.param("SCRAM-SHA-256", marks=slow), "SCRAM-SHA-512"])
def test_login_over_tls_logs_no_secret(secure_kafka, through, mechanism, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    assert_works(through("LOGIN", **secure_kafka.login(mechanism=mechanism)))
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr())


def test_login_in_the_clear_on_request(secure_kafka, through):
    assert through("CLEAR", **secure_kafka.login() | {"tls_ca_file": None}, tls=False).partitions("topic") is None


@slow
def test_a_password_is_not_sent_in_the_clear_by_default(secure_kafka, through):
    with pytest.raises(KafkaError):
        through("CLEAR", **secure_kafka.login() | {"tls_ca_file": None}).partitions("topic")


def test_verification_can_be_turned_off(through):
    assert through("TLS", "localhost", tls_ca_file=None, tls_verify=False).partitions("topic") is None


@slow
def test_an_unknown_authority_is_refused(through):
    assert "certificate verify failed" in refusal(through("TLS", tls_ca_file=None, tls=True))


@slow
def test_a_certificate_for_another_host_is_refused(through):
    assert "certificate verify failed" in refusal(through("TLS", "localhost"))


@slow
@pytest.mark.parametrize("issuer", [None, STRANGER], ids=["none", "a stranger's"])
def test_a_client_certificate_that_the_broker_refuses(through, identity, issuer):
    assert "alert" in refusal(through("MUTUAL", **identity(issuer) if issuer else {}))


@slow
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_wrong_password(secure_kafka, through, mechanism):
    reason = refusal(through("LOGIN", **secure_kafka.login(mechanism=mechanism, password="mistyped")))
    assert "login" in reason and "mistyped" not in reason


@slow
def test_a_login_that_is_refused_for_a_while_is_tried_again(secure_kafka, client):
    """As by a broker that is starting. The writer has logged in once, and must do so again."""
    user = secure_kafka.new_user([("all", "topic", topic := uuid.uuid4().hex)])
    with closing(connect(KafkaSettings(client=client, **secure_kafka.login(user)))) as cluster:
        cluster.create(topic, 1, {})
        with closing(cluster.writer()) as writer:
            eventually(writer.send(Outgoing(topic, 0, [None], [b"before"])).done)
            secure_kafka.set_password(user, "another")
            secure_kafka.nodes[0].stop()
            secure_kafka.mend()
            delivery, until = Delivery(writer, Outgoing(topic, 0, [None], [b"after"])), time.monotonic() + 2
            eventually(lambda: delivery.delivered(time.monotonic()) or time.monotonic() > until)
            secure_kafka.set_password(user, PASSWORD)
            eventually(lambda: delivery.delivered(time.monotonic()), 120)


@slow
def test_a_mechanism_that_the_broker_lacks(secure_kafka, through):
    login = secure_kafka.login(mechanism="PLAIN") | {"tls_ca_file": None}
    assert "login" in refusal(through("CLEAR", **login, tls=False))


def test_bad_files_are_named_before_connecting(client, identity, tmp_path):
    (tmp_path / "notes.txt").write_text("no certificate")
    with pytest.raises(UserError, match=r"--tls-ca-file: .*notes\.txt"):
        connect(KafkaSettings(client=client, tls_ca_file=tmp_path / "notes.txt"))
    for password in (None, "mistyped"):
        with pytest.raises(UserError, match="--tls-key-password"):
            connect(KafkaSettings(client=client, **identity(STRANGER) | {"tls_key_password": password}))
