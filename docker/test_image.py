"""Builds the real Dockerfile and uses the image, without a Docker engine: `make image-test`.

It needs root, buildah and debootstrap on Debian or Ubuntu. The base image is made from this machine's apt sources,
and pip gets this machine's index and certificates.
"""

import ast
import json
import os
import platform
import shutil
import signal
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import mean
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.apache.cluster import free_port
from tests.service.brokers import eventually

ROOT = Path(__file__).parents[1]
BASE = Path.home() / ".cache" / "streamml" / "image-base"  # kept between runs
STREAMML = [sys.executable, "-m", "streamml"]
DOCUMENTS = 2000
COMPILING = "Compiling the kernels"  # logged when one is not in the cache

# What an engine does for `docker run --read-only --network host -v STATE:/state`, down to being process 1.
ENTER = """
root=$1 state=$2 user=$3 workdir=$4; shift 4
mount --bind -o ro "$root" "$root"
mount --bind "$state" "$root/state"
mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
for device in null urandom; do touch "$root/dev/$device"; mount --bind "/dev/$device" "$root/dev/$device"; done
exec chroot --userspec "$user" "$root" env --chdir "$workdir" "$@"
"""

pytestmark = pytest.mark.timeout(3600)


def output(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def make_base():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {suite}").split()
    assert mirrors, "apt knows no source for this release: run apt-get update"
    draft = BASE.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    output(
        "debootstrap", "--variant=minbase", "--include=python3,python3-venv,ca-certificates", suite, draft, mirrors[0]
    )
    for archive in draft.glob("var/cache/apt/archives/*.deb"):
        archive.unlink()
    draft.rename(BASE)


def pip_secrets(folder):
    """This machine's settings for pip, less those that name its files."""
    lines = (line.partition("=") for line in sorted(output(sys.executable, "-m", "pip", "config", "list").splitlines()))
    found = {name.rpartition(".")[2]: ast.literal_eval(value) for name, _, value in reversed(list(lines))}
    settings = {"cert": "/run/secrets/certificates"}
    for name in ("index-url", "extra-index-url", "trusted-host", "proxy"):
        if remote := [word for word in found.get(name, "").split() if not word.startswith(("file:", "/"))]:
            settings[name] = " ".join(remote)
    (folder / "pip.conf").write_text("[global]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items()))
    sources = {
        "pip.conf": folder / "pip.conf",
        "certificates": found.get("cert") or ssl.get_default_verify_paths().cafile,
    }
    return [f"--secret=id={name},src={source}" for name, source in sources.items()]


class Image:
    def __init__(self, folder):
        def buildah(*arguments):
            store = f"--root={folder}/store", f"--runroot={folder}/run", "--storage-driver=vfs"
            return output("buildah", *store, *arguments, env=os.environ | {"BUILDAH_ISOLATION": "chroot"}).strip()

        base = buildah("from", "scratch")
        buildah("add", base, BASE, "/")
        buildah("commit", "--rm", base, "localhost/base")
        recipe = "--format=docker", "--build-arg=BASE=localhost/base", f"--file={ROOT}/docker/Dockerfile"
        buildah("build", *recipe, *pip_secrets(folder), f"--logfile={folder}/build.log", "--tag=streamml", ROOT)
        self.config = json.loads(buildah("inspect", "--type=image", "streamml"))["Docker"]["config"]
        self.root = Path(buildah("mount", buildah("from", "streamml")))

    def new_volume(self, folder):
        output("cp", "--archive", self.root / "state", folder)
        return folder / "state"

    def command(self, volume, arguments, user=None, **variables):
        environment = [*self.config["Env"], *(f"{name}={value}" for name, value in variables.items())]
        place = [self.root, volume, user or self.config["User"], self.config["WorkingDir"]]
        inside = ["--ignore-environment", "PATH=/usr/local/bin:/usr/bin:/bin", *environment, *arguments]
        return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "enter", *place, *inside]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    assert os.geteuid() == 0 and shutil.which("buildah") and shutil.which("debootstrap"), __doc__
    if not BASE.exists():
        make_base()
    folder = tmp_path_factory.mktemp("image")
    try:
        yield Image(folder)
    except subprocess.CalledProcessError:
        print(*(log.read_text()[-5000:] for log in folder.glob("build.log")))
        raise
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def volume(image, tmp_path):
    return image.new_volume(tmp_path)


@pytest.fixture(scope="module")
def news():
    return output(*STREAMML, "sample", "--count", DOCUMENTS)


@contextmanager
def running(command, **options):
    """Ends the whole group: a container that has changed its user no longer dies with its parent."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ask(port, path, body=None, token=""):
    request = Request(f"http://127.0.0.1:{port}{path}", body, {"Authorization": f"Bearer {token}"})
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=20) as response:
            return response.status, response.read()
    except HTTPError as error:
        return error.code, error.read()
    except OSError:
        return None, b""


def stop(container):
    """SIGTERM to process 1, and Docker's ten seconds."""
    first = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()
    os.kill(int(first), signal.SIGTERM)
    return container.wait(10)


def share_tagged_right(port, stories):
    """Over many, as what the model says of one depends on which partition it learned first."""
    answers = [json.loads(ask(port, "/predict?explain", story.encode(), "sesame")[1]) for story in stories]
    truths = [set(json.loads(story)["labels"]) for story in stories]
    return mean(bool(truth & set(answer["labels"])) for truth, answer in zip(truths, answers, strict=True))


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_it_tags_documents_from_a_broker_and_keeps_its_state(image, volume, news, client, tmp_path):
    broker_port, port = free_port(), free_port()
    servers = f"--bootstrap-servers=127.0.0.1:{broker_port}"
    variables = {"STREAMML_HTTP_PORT": port, "STREAMML_HTTP_TOKEN": "sesame"}
    flags = [servers, f"--client={client}", "--session-timeout-ms=3000"]
    serve = image.command(volume, [*image.config["Entrypoint"], *image.config["Cmd"], *flags], **variables)
    check = image.command(volume, image.config["Healthcheck"]["Test"][1:], **variables)
    with ExitStack() as stack:
        stack.enter_context(running([*STREAMML, "broker", "--port", broker_port, "--partitions", 2]))
        log = stack.enter_context((tmp_path / "serve.log").open("w"))
        for runs in (1, 2):
            with running(serve, stderr=log) as container:
                eventually(lambda: container.poll() is not None or ask(port, "/readyz")[0] == 200, 120)
                assert output(*check) == "ok\n"
                output(*STREAMML, "produce", "-", servers, input=news)
                lines = output(*STREAMML, "tail", "--count", runs * DOCUMENTS, servers, timeout=120).splitlines()
                assert len({json.dumps(json.loads(line)["source"]) for line in lines}) == runs * DOCUMENTS
                stories = news.splitlines()[-200:]
                assert ask(port, "/predict", stories[0].encode())[0] == 401
                assert share_tagged_right(port, stories) > 0.7
                assert stop(container) == 0
            state = json.loads(output(*image.command(volume, ["streamml", "inspect", "/state", "--json"])))
            assert state["learned"] == runs * DOCUMENTS
    assert subprocess.run(check, check=False).returncode == 1
    assert (volume / "checkpoint.model").stat().st_uid == 10001
    logged = (tmp_path / "serve.log").read_text()
    assert "Took over" in logged and COMPILING not in logged


def log_of_evaluate(image, volume, news, flags, **variables):
    command = image.command(volume, [*image.config["Entrypoint"], "evaluate", "-", *flags], "12345:0", **variables)
    return output(*command, input=news, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("processor", ["", "glibc.cpu.hwcaps=-AVX2"], ids=["this", "without AVX2"])
@pytest.mark.parametrize(
    "flags", [[], ["--preset=papers"], ["--encoder=static", "--max-labels=2"]], ids=["default", "papers", "encoder"]
)
def test_its_kernels_are_ready_for_any_processor_and_user(image, volume, news, processor, flags):
    assert COMPILING not in log_of_evaluate(image, volume, news, flags, GLIBC_TUNABLES=processor)


def test_without_its_kernels_it_says_so_and_still_works(image, volume, news):
    assert COMPILING in log_of_evaluate(image, volume, news, [], NUMBA_CACHE_DIR="/nowhere")


def test_its_root_is_read_only_here(image, volume):
    writing = image.command(volume, ["touch", "/tmp/file"])
    assert "Read-only" in subprocess.run(writing, capture_output=True, text=True, check=False).stderr
