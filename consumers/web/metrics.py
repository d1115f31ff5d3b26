"""A worker's figures for Prometheus. They are open to all, so none holds a document or a label's name."""

import math
import time
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, get_args

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from consumers.monitoring.alerts import Kind
from consumers.worker.status import LATENCY_BOUNDS, Latency, Status, WorkerState

_COUNTERS = {
    "predictions": "Predictions that the broker acknowledged.",
    "dead_letters": "Dead letters that the broker acknowledged, unmatched feedback included.",
    "tombstones": "Records without a value, skipped.",
    "own_tags": "Changes of a row that only wrote its predicted tags back, and taught nothing.",
    "matched_feedback": "Feedback that found its document.",
    "unmatched_feedback": "Feedback that found no document within the join window.",
    "unscored_feedback": "Feedback that was learned, but whose served prediction was not at hand to score.",
    "checkpoints": "Checkpoints written.",
    "reloads": "Reloads of the model, after a partition was taken over with work unconfirmed.",
}
_ROLLING = {
    "micro_f1": "Micro-F1",
    "micro_precision": "Micro-precision",
    "micro_recall": "Micro-recall",
    "hamming_loss": "Hamming loss",
}
_SERVED = {
    "tags_per_document": "Labels chosen for a document, in the latest predictions.",
    "empty_share": "The share of the latest predictions that choose no label.",
    "label_shift": "From 0 when the latest predictions have the usual mix of labels, to 1 for a wholly new one.",
}


class Metrics(Collector):
    """`report` is `ServedModel.report()`, or None while there is no model."""

    def __init__(self, status: Status, report: Mapping[str, Any] | None) -> None:
        self._status, self._report = status, report

    def collect(self) -> Iterator[Metric]:
        yield from _of_worker(self._status)
        if self._report:
            for figures in (_of_model, _of_accuracy, _of_predictions, _of_alerts):
                yield from figures(self._report)
        yield from PROCESS_COLLECTOR.collect()


def _of_worker(status: Status) -> Iterator[Metric]:
    for name, meaning in _COUNTERS.items():
        yield _metric(f"{name}_total", meaning, getattr(status.counters, name))
    states = {state: state == status.state for state in get_args(WorkerState)}
    yield _metric("state", "1 for the state that the worker is in.", states, "state")
    if status.connected:  # or it is unknown
        yield _metric("lag_records", "Records not yet read.", status.lag._asdict(), "topic")
    yield _latency(status.latency)
    yield _metric("kafka_connected", "1 if Kafka answered the last question.", status.connected)
    if status.contact_time:
        yield _metric("kafka_contact_timestamp_seconds", "When Kafka last answered.", status.contact_time)
    yield _metric("registry_waiting", "1 while waiting for the schema registry.", status.registry_problem is not None)
    yield _metric("unsent_predictions", "Predictions that the broker has not acknowledged.", status.unsent.predictions)
    yield _metric("unsent_wait_seconds", "How long the oldest unacknowledged write has waited.", status.unsent.seconds)
    yield _metric("partitions", "Partitions of documents that the worker is tagging.", len(status.partitions))
    yield _metric("waiting_documents", "Documents kept for late feedback.", status.waiting_documents)
    silence = time.monotonic() - status.heartbeat
    yield _metric("heartbeat_timestamp_seconds", "When the worker last began a round.", time.time() - silence)
    yield _metric("heartbeat_age_seconds", "Time since the worker began a round.", silence)
    if saved_at := status.checkpoint_time:
        yield _metric("checkpoint_timestamp_seconds", "When the model was last saved.", saved_at)
        yield _metric("checkpoint_age_seconds", "Time since the model was saved.", time.time() - saved_at)


def _of_model(report: Mapping[str, Any]) -> Iterator[Metric]:
    yield _metric("learned_examples", "Examples that the model has learned.", report["learned"])
    yield _metric("labels", "Labels that the model knows.", report["labels"])
    yield _metric("model_bytes", "The size of the model.", report["model_bytes"])
    yield _metric("report_timestamp_seconds", "When the model's figures were read.", report["time"])
    yield _metric(
        "emptied_sets_total", "Label sets that the label rules emptied, left unlearned.", report["emptied_sets"]
    )


def _of_accuracy(report: Mapping[str, Any]) -> Iterator[Metric]:
    samples = report["samples"]
    documents = {name: sample["cumulative"]["documents"] for name, sample in samples.items()}
    yield _metric("scored_documents_total", "Predictions scored against their labels.", sum(documents.values()))
    yield _metric("drifts_total", "Falls in accuracy that were too large for chance.", report["drift_count"])
    yield _metric("audit_marks_total", "Documents marked for the audit.", report["audit"]["marked"])
    yield _metric("sample_documents_total", "Predictions scored, by sample.", documents, "sample")
    tallies = CounterMetricFamily("streamml_sample_labels", "Labels scored, by sample.", labels=["sample", "outcome"])
    for name, outcome in product(samples, ("right", "wrong", "missed")):
        tallies.add_metric([name, outcome], samples[name]["cumulative"][outcome])
    yield tallies
    if not report["rolling"]["documents"]:
        return  # a zero would set off alerts
    for name, title in _ROLLING.items():
        yield _metric(f"rolling_{name}", f"{title} of the latest of {report['title']}.", report["rolling"][name])
    headline = {name: name == report["source"] for name in samples}
    yield _metric("rolling_sample", "1 for the sample that the rolling figures are of.", headline, "sample")
    rolling = {name: sample["rolling"] for name, sample in samples.items() if sample["rolling"]["documents"]}
    f1 = {name: each["micro_f1"] for name, each in rolling.items()}
    yield _metric("sample_micro_f1", "Rolling micro-F1, by sample.", f1, "sample")
    for place, end in enumerate(("low", "high")):
        ends = {name: each["interval"][place] for name, each in rolling.items() if each["interval"]}
        yield _metric(f"sample_micro_f1_{end}", f"The {end} end of its 95% interval.", ends, "sample")
    times = {name: sample["scored_at"] for name, sample in samples.items() if sample["scored_at"]}
    yield _metric("sample_timestamp_seconds", "When a prediction was last scored.", times, "sample")


def _of_predictions(report: Mapping[str, Any]) -> Iterator[Metric]:
    if served := report["served"]:
        yield _metric("served_timestamp_seconds", "When the figures of the predictions last changed.", served["time"])
        for name, meaning in _SERVED.items():
            yield _metric(f"served_{name}", meaning, math.nan if served[name] is None else served[name])


def _of_alerts(report: Mapping[str, Any]) -> Iterator[Metric]:
    kinds, alerts = get_args(Kind), report["alerts"]
    yield _metric("alerts_total", "Alerts raised.", dict.fromkeys(kinds, 0) | report["alert_counts"], "kind")
    active = {alert["kind"] for alert in alerts if alert["active"]}
    yield _metric("alert_active", "1 while an alert's cause lasts.", {kind: kind in active for kind in kinds}, "kind")
    began = {alert["kind"]: alert["began_seconds"] for alert in reversed(alerts)}
    yield _metric("alert_began_timestamp_seconds", "When the latest alert's cause began.", began, "kind")


def _latency(latency: Latency) -> Metric:
    bounds = [*map(floatToGoString, LATENCY_BOUNDS), "+Inf"]
    return HistogramMetricFamily(
        "streamml_latency_seconds",
        "Time from a document's timestamp until its prediction is acknowledged.",
        list(zip(bounds, latency.counts.cumsum().tolist(), strict=True)),
        latency.total_seconds,
    )


def _metric(name: str, meaning: str, value: Any, label: str | None = None) -> Metric:
    """A counter if its name ends in `_total`, else a gauge. With a label, the value is a mapping by that label."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"streamml_{name}", meaning, labels=[label] if label else [])
    for key, each in value.items() if label else [("", value)]:
        family.add_metric([key], float(each))
    return family
