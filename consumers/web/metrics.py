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
        yield _counter(name, meaning, getattr(status.counters, name))
    states = {state: state == status.state for state in get_args(WorkerState)}
    yield _gauges("state", "1 for the state that the worker is in.", "state", states)
    if status.connected:  # or it is unknown
        yield _gauges("lag_records", "Records not yet read.", "topic", status.lag._asdict())
    yield _latency(status.latency)
    yield _gauge("kafka_connected", "1 if Kafka answered the last question.", status.connected)
    if status.contact_time:
        yield _gauge("kafka_contact_timestamp_seconds", "When Kafka last answered.", status.contact_time)
    yield _gauge("registry_waiting", "1 while waiting for the schema registry.", status.registry_problem is not None)
    yield _gauge("unsent_predictions", "Predictions that the broker has not acknowledged.", status.unsent.predictions)
    yield _gauge("unsent_wait_seconds", "How long the oldest unacknowledged write has waited.", status.unsent.seconds)
    yield _gauge("partitions", "Partitions of documents that the worker is tagging.", len(status.partitions))
    yield _gauge("waiting_documents", "Documents kept for late feedback.", status.waiting_documents)
    silence = time.monotonic() - status.heartbeat
    yield _gauge("heartbeat_timestamp_seconds", "When the worker last began a round.", time.time() - silence)
    yield _gauge("heartbeat_age_seconds", "Time since the worker began a round.", silence)
    if saved_at := status.checkpoint_time:
        yield _gauge("checkpoint_timestamp_seconds", "When the model was last saved.", saved_at)
        yield _gauge("checkpoint_age_seconds", "Time since the model was saved.", time.time() - saved_at)


def _of_model(report: Mapping[str, Any]) -> Iterator[Metric]:
    yield _gauge("learned_examples", "Examples that the model has learned.", report["learned"])
    yield _gauge("labels", "Labels that the model knows.", report["labels"])
    yield _gauge("model_bytes", "The size of the model.", report["model_bytes"])
    yield _gauge("report_timestamp_seconds", "When the model's figures were read.", report["time"])
    yield _counter("emptied_sets", "Label sets that the label rules emptied, left unlearned.", report["emptied_sets"])


def _of_accuracy(report: Mapping[str, Any]) -> Iterator[Metric]:
    samples = report["samples"]
    documents = {name: sample["cumulative"]["documents"] for name, sample in samples.items()}
    yield _counter("scored_documents", "Predictions scored against their labels.", sum(documents.values()))
    yield _counter("drifts", "Falls in accuracy that were too large for chance.", report["drift_count"])
    yield _counter("audit_marks", "Documents marked for the audit.", report["audit"]["marked"])
    yield _counters("sample_documents", "Predictions scored, by sample.", "sample", documents)
    tallies = CounterMetricFamily("streamml_sample_labels", "Labels scored, by sample.", labels=["sample", "outcome"])
    for name, outcome in product(samples, ("right", "wrong", "missed")):
        tallies.add_metric([name, outcome], samples[name]["cumulative"][outcome])
    yield tallies
    if not report["rolling"]["documents"]:
        return  # a zero would set off alerts
    for name, title in _ROLLING.items():
        yield _gauge(f"rolling_{name}", f"{title} of the latest of {report['title']}.", report["rolling"][name])
    yield _gauges(
        "rolling_sample",
        "1 for the sample that the rolling figures are of.",
        "sample",
        {name: name == report["source"] for name in samples},
    )
    rolling = {name: sample["rolling"] for name, sample in samples.items() if sample["rolling"]["documents"]}
    yield _gauges(
        "sample_micro_f1",
        "Rolling micro-F1, by sample.",
        "sample",
        {name: each["micro_f1"] for name, each in rolling.items()},
    )
    for place, end in enumerate(("low", "high")):
        ends = {name: each["interval"][place] for name, each in rolling.items() if each["interval"]}
        yield _gauges(f"sample_micro_f1_{end}", f"The {end} end of its 95% interval.", "sample", ends)
    times = {name: sample["scored_at"] for name, sample in samples.items() if sample["scored_at"]}
    yield _gauges("sample_timestamp_seconds", "When a prediction was last scored.", "sample", times)


def _of_predictions(report: Mapping[str, Any]) -> Iterator[Metric]:
    if served := report["served"]:
        yield _gauge("served_timestamp_seconds", "When the figures of the predictions last changed.", served["time"])
        for name, meaning in _SERVED.items():
            yield _gauge(f"served_{name}", meaning, math.nan if served[name] is None else served[name])


def _of_alerts(report: Mapping[str, Any]) -> Iterator[Metric]:
    kinds, alerts = get_args(Kind), report["alerts"]
    yield _counters("alerts", "Alerts raised.", "kind", {kind: report["alert_counts"].get(kind, 0) for kind in kinds})
    active = {alert["kind"] for alert in alerts if alert["active"]}
    yield _gauges("alert_active", "1 while an alert's cause lasts.", "kind", {kind: kind in active for kind in kinds})
    began = {alert["kind"]: alert["began_seconds"] for alert in reversed(alerts)}
    yield _gauges("alert_began_timestamp_seconds", "When the latest alert's cause began.", "kind", began)


def _latency(latency: Latency) -> Metric:
    bounds = [*map(floatToGoString, LATENCY_BOUNDS), "+Inf"]
    return HistogramMetricFamily(
        "streamml_latency_seconds",
        "Time from a document's timestamp until its prediction is acknowledged.",
        list(zip(bounds, latency.counts.cumsum().tolist(), strict=True)),
        latency.total_seconds,
    )


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"streamml_{name}", meaning, value)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamml_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"streamml_{name}", meaning, labels=[label]), values)


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"streamml_{name}", meaning, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
