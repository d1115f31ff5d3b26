"""The manifests, against a real API server."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme

from consumers.settings import ServeSettings
from tests.apache.cluster import free_ports
from tests.service.brokers import eventually
from tests.service.deploy.programs import needing, start

pytestmark = needing("etcd", "kube-apiserver", "kubectl")

MANIFESTS = Path(__file__).parents[3] / "docker" / "kubernetes"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Works in a namespace that enforces the strictest of the Pod Security Standards."""
    folder = tmp_path_factory.mktemp("kubernetes")
    store, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "tokens.csv").write_text("sesame,admin,1,system:masters\n")
    (folder / "config").touch()
    etcd = dict.fromkeys(["listen-client-urls", "advertise-client-urls"], f"http://{store}")
    server = dict.fromkeys(["tls-cert-file", "tls-private-key-file"], "server.pem") | {
        "etcd-servers": f"http://{store}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": api.partition(":")[2],
        "endpoint-reconciler-type": "none",
        "token-auth-file": "tokens.csv",
        "service-account-issuer": f"https://{api}",
        "service-account-key-file": "server.pem",
        "service-account-signing-key-file": "server.pem",
    }
    login = "--kubeconfig=config", f"--server=https://{api}", "--certificate-authority=ca.pem", "--token=sesame"

    def run(*arguments, given=None, check=True):
        command = ["kubectl", *login, "--cache-dir=cache", "--namespace=tagging", *arguments]
        done = subprocess.run(command, cwd=folder, input=given and json.dumps(given), capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    with ExitStack() as stack:
        start(stack, folder, "etcd", etcd | {"listen-peer-urls": f"http://{peers}"})
        start(stack, folder, "kube-apiserver", server)
        eventually(lambda: not run("get", "--raw=/readyz", check=False).returncode, 120, "the API server", every=1)
        run("create", "namespace", "tagging")
        run("create", "serviceaccount", "default")
        run("label", "namespace", "tagging", "pod-security.kubernetes.io/enforce=restricted")
        run("apply", "--validate=strict", "--warnings-as-errors", "--kustomize", MANIFESTS)
        yield run


def objects(kubectl, kinds):
    return json.loads(kubectl("get", kinds, "--output=json").stdout)["items"]


@pytest.fixture
def pod(kubectl):
    """What the StatefulSet's controller would make."""
    [workers] = objects(kubectl, "statefulsets")
    template = workers["spec"]["template"]
    for claim in workers["spec"]["volumeClaimTemplates"]:
        name = claim["metadata"]["name"]
        template["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    template["metadata"]["name"] = "streamml-0"
    return template | {"apiVersion": "v1", "kind": "Pod"}


def test_a_worker_is_admitted_where_a_less_guarded_pod_is_not(kubectl, pod):
    kubectl("create", "--dry-run=server", "--filename=-", given=pod)
    del pod["spec"]["securityContext"]
    assert "violates PodSecurity" in kubectl("create", "--filename=-", given=pod, check=False).stderr


def test_the_services_and_the_budget_select_the_workers(kubectl, pod):
    selectors = [service["spec"]["selector"] for service in objects(kubectl, "services")]
    selectors += [budget["spec"]["selector"]["matchLabels"] for budget in objects(kubectl, "poddisruptionbudgets")]
    assert selectors == [pod["metadata"]["labels"]] * 3


def test_a_worker_gets_the_settings(kubectl, pod):
    [config] = objects(kubectl, "configmaps")
    assert {"configMapRef": {"name": config["metadata"]["name"]}} in pod["spec"]["containers"][0]["envFrom"]
    given = {name.removeprefix("STREAMML_").lower(): value for name, value in config["data"].items()}
    assert ServeSettings(**given).log_format == "json"
