"""The programs that write people's topics: PostgreSQL, Kafka Connect with Debezium, a registry, a Java producer."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

from tests.apache.cluster import PATIENCE, VERSIONS, free_ports
from tests.apache.jars import CACHE, JAVA, classpath
from tests.waiting import eventually

DEBEZIUM, APICURIO = "3.7.1.Final", "2.3.1.Final"  # the newest Apicurio whose server is on Maven Central
_SERIALIZERS = "utils-converter serdes-avro-serde serde-common schema-resolver client common"


def _fetch(artifact, name):
    """One file, without its dependencies: Apicurio's name other repositories than Maven Central."""
    if not (path := CACHE / "apicurio" / name).exists():
        command = ["mvn", "-B", "-q", "dependency:get", "-Dtransitive=false", f"-Dartifact={artifact}"]
        maven = subprocess.run([*command, f"-Ddest={path}"], capture_output=True, text=True, cwd=CACHE)
        assert maven.returncode == 0, f"Maven could not bring {artifact}:\n{maven.stdout[-3000:]}"
    return path


def _registry_folder():
    if not (folder := CACHE / "apicurio" / APICURIO).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        archive = _fetch(f"io.apicurio:apicurio-registry-app:{APICURIO}:tar.gz:all", f"{APICURIO}.tar.gz")
        with tarfile.open(archive) as files:
            files.extractall(draft := folder.with_name("draft"), filter="data")
        draft.rename(folder)
    return folder


def _connect_jars():
    connect = [f"org.apache.kafka:connect-{part}:{VERSIONS[0]}" for part in ("runtime", "json", "transforms")]
    return classpath(*connect, f"io.debezium:debezium-connector-postgres:{DEBEZIUM}", "org.slf4j:slf4j-simple:1.7.36")


def _avro_jars():
    library = _registry_folder() / "lib"
    jars = [*library.glob("*apicurio-common-rest-client*"), *library.glob("org.apache.avro.*")]
    for name in _SERIALIZERS.split():
        jars.append(_fetch(f"io.apicurio:apicurio-registry-{name}:{APICURIO}", f"{name}-{APICURIO}.jar"))
    return os.pathsep.join(map(str, jars))


@contextmanager
def _running(command, log, ready, **options):
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:

        def started():
            assert process.poll() is None, log.read_text()[-3000:]
            return ready()

        try:
            eventually(started, PATIENCE, f"the start of the program that writes {log}", every=0.3)
            yield process
        finally:
            process.kill()


def _get(url):
    with suppress(urllib3.exceptions.HTTPError):
        response = urllib3.request("GET", url, retries=False, timeout=5)
        return response.json() if response.status == 200 else None


class Apicurio:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"  # Confluent's API
        self.serializer = {
            "apicurio.registry.url": f"http://127.0.0.1:{port}/apis/registry/v2",
            "apicurio.registry.auto-register": "true",
            "apicurio.registry.as-confluent": "true",
            "apicurio.registry.use-id": "contentId",
            "apicurio.registry.headers.enabled": "false",
        }


@contextmanager
def apicurio(folder):
    [port] = free_ports(1)
    registry, jar = Apicurio(port), _registry_folder() / f"apicurio-registry-app-{APICURIO}-runner.jar"
    command = [*JAVA, "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", jar]
    with _running(command, folder / "registry.log", lambda: _get(f"{registry.url}/subjects") is not None):
        yield registry


class Postgres:
    def __init__(self, programs, port):
        self.port, self._psql = port, [programs / "psql", "-XAtq", "-h127.0.0.1", f"-p{port}", "-Upostgres"]

    def sql(self, statements, **variables):
        """Gives what it prints. `:'name'` in a statement is that variable, quoted."""
        options = [f"-v{name}={value}" for name, value in ({"ON_ERROR_STOP": 1} | variables).items()]
        done = subprocess.run([*self._psql, *options], input=statements, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def answers(self):
        return subprocess.run([*self._psql, "-cSELECT"], capture_output=True).returncode == 0


@contextmanager
def postgres(folder):
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "these tests need PostgreSQL's server: apt-get install postgresql"
    programs, [port] = Path(initdb).resolve().parent, free_ports(1)
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        options = {"user": user, "cwd": data}
        setup = [initdb, "-D", data, "-Upostgres", "-Atrust", "-EUTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        server = [
            programs / "postgres",
            "-D",
            data,
            "-k",
            data,
            "-h127.0.0.1",
            f"-p{port}",
            "-F",
            "-cwal_level=logical",
        ]
        database = Postgres(programs, port)
        with _running(server, folder / "postgres.log", database.answers, **options) as process:
            try:
                yield database
            finally:
                process.send_signal(signal.SIGQUIT)  # which ends its children too
                process.wait()


@contextmanager
def debezium(folder, kafka_address, database, connectors, *, avro=False):
    """Kafka Connect, with a PostgreSQL connector for each name. The name is the prefix of its topics."""

    def properties(name, values):
        (path := folder / f"{name}.properties").write_text("".join(f"{key}={values[key]}\n" for key in values))
        return path

    [port] = free_ports(1)
    worker = {
        "bootstrap.servers": kafka_address,
        "listeners": f"http://127.0.0.1:{port}",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": folder / "offsets",
        "plugin.discovery": "service_load",
    }
    common = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": "127.0.0.1",
        "database.port": database.port,
        "database.user": "postgres",
        "database.dbname": "postgres",
        "poll.interval.ms": 50,
    }
    files = [properties("worker", worker)]
    for name, own in connectors.items():
        names = dict.fromkeys(["name", "topic.prefix", "slot.name", "publication.name"], name)
        files.append(properties(name, common | names | own))
    jars = os.pathsep.join([_connect_jars(), _avro_jars()]) if avro else _connect_jars()
    command = [*JAVA, "-cp", jars, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
    streaming = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
    with _running(command, folder / "connect.log", lambda: int(database.sql(streaming)) == len(connectors)) as process:
        yield process


def produce_avro(kafka_address, registry, topic, records):
    """Send (key, schema, value) from Java, with long keys. A value is in Avro's own JSON."""
    lines = "".join(f"{key}\t{json.dumps(schema)}\t{json.dumps(value)}\n" for key, schema, value in records)
    settings = [
        f"{name}={value}" for name, value in (registry.serializer | {"bootstrap.servers": kafka_address}).items()
    ]
    source = Path(__file__).with_name("AvroProducer.java")
    command = [*JAVA, "-cp", os.pathsep.join([_connect_jars(), _avro_jars()]), source, topic, *settings]
    done = subprocess.run(command, input=lines, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
