"""What a worker shows of itself. The worker writes it; any thread may read it. It describes this worker alone."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from consumers.worker.recent import Recent

if TYPE_CHECKING:
    from consumers.replica.served_model import ServedModel

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0)  # seconds

WorkerState = Literal["starting", "restoring", "ready", "stopping"]


@dataclass(slots=True)
class Counters:
    """Since the process began."""

    predictions: int = 0  # acknowledged by the broker
    dead_letters: int = 0  # acknowledged, unmatched feedback included
    tombstones: int = 0
    own_tags: int = 0  # changes of a row that only wrote its predicted tags back
    matched_feedback: int = 0
    unmatched_feedback: int = 0
    unscored_feedback: int = 0  # learned, but the prediction that was served is on another disk or lost
    checkpoints: int = 0
    reloads: int = 0  # of the model, after another worker took over a partition with work unconfirmed


class Lag(NamedTuple):
    """Records not yet read, at the last look."""

    documents: int = 0  # of the partitions that this worker owns
    feedback: int = 0
    journal: int = 0


class Unsent(NamedTuple):
    """Writes that the broker has not acknowledged."""

    predictions: int = 0
    seconds: float = 0  # for which the oldest write of any kind has waited


class Latency:
    """From a document's timestamp until its prediction is acknowledged."""

    def __init__(self) -> None:
        self.counts = np.zeros(len(LATENCY_BOUNDS) + 1, np.int64)  # up to each bound, not cumulative; then the rest
        self.total_seconds = 0.0
        self.time = 0.0  # of the latest acknowledgement
        self._latest: deque[float] = deque(maxlen=2000)

    def add(self, timestamps_ms: Sequence[int], now: float) -> None:
        seconds = np.maximum(now - np.array(timestamps_ms) / 1000, 0)
        self.counts += np.bincount(np.searchsorted(LATENCY_BOUNDS, seconds), minlength=len(self.counts))
        self.total_seconds += float(seconds.sum())
        self._latest.extend(seconds.tolist())
        self.time = now

    def recent(self, quantile: float) -> float | None:
        """In seconds, over the latest documents."""
        return float(np.quantile(latest, quantile)) if (latest := list(self._latest)) else None


class Status:
    def __init__(self) -> None:
        self.state: WorkerState = "starting"
        self.heartbeat = time.monotonic()  # of the latest round; it also beats while the worker waits for Kafka
        self.address: str | None = None  # of the dashboard
        self.connected = False  # whether Kafka answered the last question
        self.contact_time: float | None = None  # when it last did, in seconds since the epoch
        self.kafka_problem: str | None = None  # why it did not
        self.unsent = Unsent()
        self.registry_problem: str | None = None  # why the worker is waiting for the schema registry
        self.partitions: tuple[int, ...] = ()  # of documents, being tagged
        self.counters = Counters()
        self.lag = Lag()
        self.latency = Latency()
        self.waiting_documents = 0
        self.checkpoint_time: float | None = None  # seconds since the epoch; the model is saved only when it changed
        self.recent = Recent()
        self.marks: list[tuple[int, str]] = []  # events that the demo names, by the number of documents before them
        self.served_model: ServedModel | None = None  # None while starting

    def note_acknowledged(self, now: float, timestamps: Sequence[int], dead_letters: int) -> None:
        self.counters.predictions += len(timestamps)
        self.counters.dead_letters += dead_letters
        if timestamps:
            self.latency.add(timestamps, now)

    def note_contact(self, now: float) -> None:
        self.connected, self.contact_time, self.kafka_problem = True, now, None

    def note_outage(self, error: Exception) -> None:
        self.connected, self.kafka_problem = False, str(error)
