import subprocess
import sys

import pytest

from consumers.commands.session import open_cluster
from consumers.kafka.connect import connect
from consumers.kafka.properties import passed_through
from consumers.kafka.settings import KafkaSettings
from streamml.cli.app import Command, read_settings
from streamml.errors import UserError

LOGIN = ["--sasl-mechanism=plain", "--sasl-username=me", "--sasl-password=hunter2"]


def read(*arguments):
    return read_settings(Command("try", "", KafkaSettings, ""), arguments)


def test_servers_get_the_usual_port():
    servers = read("--bootstrap-servers", "a.example, b:19092,[::1]").bootstrap_servers
    assert servers == ("a.example:9092", "b:19092", "[::1]:9092")


@pytest.mark.parametrize(
    ("arguments", "protocol"),
    [([], "PLAINTEXT"), (["--tls"], "SSL"), (LOGIN, "SASL_SSL"), ([*LOGIN, "--no-tls"], "SASL_PLAINTEXT")],
)
def test_security_protocol(arguments, protocol):
    assert read(*arguments).security_protocol == protocol


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--bootstrap-servers=SSL://a:1"], "HOST:PORT"),
        (["--bootstrap-servers=a:70000"], "HOST:PORT"),
        (LOGIN[1:], "go together"),
        (["--tls-ca-file=absent.pem"], "--tls-ca-file"),
        ([f"--tls-key-file={__file__}"], "--tls-cert-file"),
        ([f"--tls-ca-file={__file__}", "--no-tls"], "--no-tls"),
        (["--session-timeout-ms=400000"], "--max-poll-interval-ms"),
    ],
)
def test_mistakes(arguments, complaint):
    with pytest.raises(UserError, match=complaint):
        read(*arguments)


def test_secrets_are_not_shown():
    settings = read(*LOGIN, "--kafka-property", "sasl.oauthbearer.client.secret=hunter2")
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_properties_from_a_file(tmp_path):
    (tmp_path / "s.toml").write_text('[kafka_property]\nlinger.ms = 5\n"client.id" = "Me"\nmetrics_enabled = true\n')
    found = passed_through(read("--config", str(tmp_path / "s.toml")))
    assert found == {"linger.ms": "5", "client.id": "Me", "metrics.enabled": "true"}


@pytest.mark.parametrize(
    "assignment",
    [
        "acks=1",
        "topic.request.required.acks=0",
        "enable_idempotence=false",
        "enable.auto.commit=true",
        "auto_offset_reset=latest",
        "isolation.level=read_uncommitted",
        "ssl_check_hostname=false",
        "security.protocol=plaintext",
    ],
)
def test_properties_that_would_break_a_guarantee(client, assignment):
    with pytest.raises(UserError, match="is refused"):
        connect(read("--client", client, "--tls", "--kafka-property", assignment))


@pytest.mark.parametrize(("assignment", "named"), [("lingr.ms=5", "lingr"), ("batch.size=hunter2", "batch.size")])
def test_a_wrong_property_is_named_without_its_value(broker, client, assignment, named):
    settings = read("--client", client, "--bootstrap-servers", broker.address, "--kafka-property", assignment)
    with pytest.raises(UserError, match=named) as caught, open_cluster(settings):
        pass
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("assignment", ["ssl_crlfile=revoked.pem", "partitioner=mine", "sasl_oauth_token_provider=x"])
def test_properties_that_kafka_python_could_not_use(assignment):
    with pytest.raises(UserError, match="is refused"):
        connect(read("--kafka-property", assignment))


def test_help_imports_nothing_heavy():
    script = "import sys, consumers.commands; print({'kafka', 'confluent_kafka', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
