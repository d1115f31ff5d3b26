"""A worker's figures for Prometheus. They are open to all, so none holds a document or a label's name."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from consumers.worker.status import LATENCY_BOUNDS, Latency, State, Status

_COUNTERS = {
    "predictions": "Predictions that the broker acknowledged.",
    "dead_letters": "Dead letters that the broker acknowledged, unmatched feedback included.",
    "tombstones": "Records without a value, skipped.",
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


class Metrics(Collector):
    """`report` is `ServedModel.report()`, or None while there is no model."""

    def __init__(self, status: Status, report: Mapping[str, Any] | None) -> None:
        self._status, self._report = status, report

    def collect(self) -> Iterator[Metric]:
        yield from _of_worker(self._status)
        if self._report:
            yield from _of_model(self._report)
        yield from PROCESS_COLLECTOR.collect()


def _of_worker(status: Status) -> Iterator[Metric]:
    for name, meaning in _COUNTERS.items():
        yield _counter(name, meaning, getattr(status.counters, name))
    states = {state: state == status.state for state in get_args(State)}
    yield _gauges("state", "1 for the state that the worker is in.", "state", states)
    yield _gauges("lag_records", "Records not yet read.", "topic", status.lag._asdict())
    yield _latency(status.latency)
    yield _gauge("kafka_connected", "1 if Kafka answered the last question.", status.connected)
    yield _gauge("partitions", "Partitions of documents that the worker is tagging.", len(status.partitions))
    yield _gauge("waiting_documents", "Documents kept for late feedback.", status.waiting_documents)
    yield _gauge("heartbeat_age_seconds", "Time since the worker began a round.", time.monotonic() - status.heartbeat)
    if saved_at := status.checkpoint_time:
        yield _gauge("checkpoint_age_seconds", "Time since the model was saved.", time.time() - saved_at)


def _of_model(report: Mapping[str, Any]) -> Iterator[Metric]:
    yield _gauge("learned_examples", "Examples that the model has learned.", report["learned"])
    yield _gauge("labels", "Labels that the model knows.", report["labels"])
    yield _gauge("model_bytes", "The size of the model.", report["model_bytes"])
    yield _counter("scored_documents", "Predictions scored against their labels.", report["cumulative"]["documents"])
    yield _counter("drifts", "Falls in accuracy that were too large for chance.", report["drift_count"])
    if report["rolling"]["documents"]:  # or a zero would set off alerts
        for name, title in _ROLLING.items():
            yield _gauge(f"rolling_{name}", f"{title} of the latest scored predictions.", report["rolling"][name])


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
    family = GaugeMetricFamily(f"streamml_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
