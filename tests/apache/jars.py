"""Java programs for tests, brought by Maven."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "streamml-tests"
JAVA = (  # these start soonest
    *("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
)
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>streamml</groupId><artifactId>tests</artifactId><version>0</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


def classpath(*artifacts):
    """The class path of artifacts such as `group:name:version`, with all that they need."""
    remembered = CACHE / f"{hashlib.sha256(' '.join(artifacts).encode()).hexdigest()[:16]}.classpath"
    if not (remembered.exists() and all(Path(jar).exists() for jar in remembered.read_text().split(os.pathsep))):
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            pom, found = Path(folder, "pom.xml"), Path(folder, "classpath")
            pom.write_text(_POM.format("".join(_DEPENDENCY.format(*each.split(":")) for each in artifacts)))
            command = ["mvn", "-B", "-q", "-f", pom, "dependency:build-classpath", f"-Dmdep.outputFile={found}"]
            maven = subprocess.run(command, capture_output=True, text=True)
            assert maven.returncode == 0, f"Maven could not bring {', '.join(artifacts)}:\n{maven.stdout[-3000:]}"
            found.replace(remembered)
    return remembered.read_text()


def kafka_jars(version):
    """The broker, its tools and the Java client."""
    return classpath(f"org.apache.kafka:kafka_2.13:{version}", "org.slf4j:slf4j-simple:1.7.36")
