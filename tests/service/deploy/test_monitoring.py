"""The alert rules and the Grafana dashboard, against promtool and a real Prometheus that scrapes a real worker."""

import json
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from consumers.commands.demo.news import generate
from tests.apache.cluster import free_ports
from tests.service.brokers import eventually
from tests.service.deploy.programs import needing, start

pytestmark = needing("promtool", "prometheus")

FOLDER = Path(__file__).parents[3] / "docker" / "monitoring"
GROUPS = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}
PANELS = json.loads((FOLDER / "grafana-dashboard.json").read_text())["panels"]

# Two hours, a minute apart, in promtool's notation.
HEALTHY = {
    "up": "1x120",
    'streamml_state{state="ready"}': "1x120",
    "streamml_heartbeat_timestamp_seconds": "0+60x120",
    "streamml_kafka_connected": "1x120",
    "streamml_unsent_wait_seconds": "0.01x120",
    "streamml_registry_waiting": "0x120",
    'streamml_lag_records{topic="documents"}': "200x120",
    "streamml_predictions_total": "0+1000x120",
    "streamml_dead_letters_total": "0+1x120",
    'streamml_alerts_total{kind="accuracy"}': "3x120",
    'streamml_alert_active{kind="labels"}': "0x120",
    'streamml_alert_active{kind="predictions"}': "0x120",
    "streamml_labels": "50+1x120",
    "streamml_emptied_sets_total": "0+1x120",
}
FAULTS = {
    "StreammlWorkerDown": ("up", "0x120"),
    "StreammlNoWorkerReady": ('streamml_state{state="ready"}', "0x120"),
    "StreammlWorkerStuck": ("streamml_heartbeat_timestamp_seconds", "0x120"),
    "StreammlKafkaUnreachable": ("streamml_kafka_connected", "0x120"),
    "StreammlWritesBlocked": ("streamml_unsent_wait_seconds", "0+60x120"),
    "StreammlRegistryUnreachable": ("streamml_registry_waiting", "1x120"),
    "StreammlFallingBehind": ('streamml_lag_records{topic="documents"}', "0+1000x120"),
    "StreammlDeadLetters": ("streamml_dead_letters_total", "0+50x120"),
    "StreammlAccuracyFell": ('streamml_alerts_total{kind="accuracy"}', "3x100 4x19"),
    "StreammlUnusualLabels": ('streamml_alert_active{kind="labels"}', "1x120"),
    "StreammlPredictionsChanged": ('streamml_alert_active{kind="predictions"}', "1x120"),
    "StreammlStrayLabels": ("streamml_labels", "50+100x120"),
    "StreammlLabelsRefused": ("streamml_emptied_sets_total", "0+10x120"),
}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def of_a_worker(series):
    name, _, labels = series.partition("{")
    return f'{name}{{job="streamml",instance="worker:8080",{labels or "}"}'


def test_promtool_accepts_the_settings_and_the_rules():
    promtool("check", "config", FOLDER / "prometheus.yaml")


@pytest.mark.parametrize("alert", [None, *RULES])
def test_each_fault_fires_its_own_alert_and_no_other(alert, tmp_path):
    series = HEALTHY | dict([FAULTS[alert]] if alert else [])
    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    question = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "2h", "exp_samples": firing}
    inputs = [{"series": of_a_worker(name), "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [question]}
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(FOLDER / "alerts.yaml")], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_a_worker_has_every_metric_that_is_named_and_fills_every_panel(service, tmp_path):
    worker, prometheus = free_ports(2)
    job = {"job_name": "streamml", "scrape_interval": "200ms", "static_configs": [{"targets": [f"127.0.0.1:{worker}"]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    charts = [target["expr"] for panel in PANELS for target in panel["targets"]]
    named = [found for rule in RULES.values() for found in re.findall(r"streamml_\w+(?:\{.*?\})?", rule)]
    unanswered = {query.replace("$job", "streamml").replace("$__rate_interval", "1m") for query in charts + named}

    def answer_some():
        for query in list(unanswered):
            address = f"http://127.0.0.1:{prometheus}/api/v1/query?{urlencode({'query': query})}"
            with suppress(OSError), urlopen(address) as answer:
                if json.load(answer)["data"]["result"]:
                    unanswered.remove(query)
        return not unanswered

    with ExitStack() as stack:
        flags = {"config.file": "prometheus.yml", "storage.tsdb.path": "data"}
        start(stack, tmp_path, "prometheus", flags | {"web.listen-address": f"127.0.0.1:{prometheus}"})
        stack.enter_context(service.running(http_port=worker, audit_rate=0.5))
        stories = list(generate(1500))
        service.send("documents", [story._asdict() for story in stories[:500]])
        service.send("documents", [{"id": story.id, "text": story.text} for story in stories[500:]])
        service.send("feedback", [{"id": story.id, "labels": story.labels} for story in stories[500:]])
        with suppress(AssertionError):
            eventually(answer_some, 60, every=0.5)
    assert not unanswered
