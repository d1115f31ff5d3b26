"""What a worker shows of itself. The worker writes it; any thread may read it. It describes this worker alone."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from consumers.replica.served_model import ServedModel
    from consumers.topics.document_columns import DocumentColumns
    from consumers.topics.parsing import Reject
    from streamml.data.batch import Truth

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0)  # seconds
RECENT = 20
PREVIEW_CHARACTERS = 300

State = Literal["starting", "restoring", "ready", "stopping"]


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


class RecentPrediction(NamedTuple):
    time: float  # seconds since the epoch
    text: str  # its beginning
    message: bytes  # the prediction message
    labels: "Truth"  # those that came with the document


class RecentDeadLetter(NamedTuple):
    time: float
    source: str
    reason: str
    value: bytes  # its beginning


class Latency:
    """From a document's timestamp until its prediction is acknowledged."""

    def __init__(self) -> None:
        self.counts = np.zeros(len(LATENCY_BOUNDS) + 1, np.int64)  # up to each bound, not cumulative; then the rest
        self.total_seconds = 0.0
        self._latest: deque[float] = deque(maxlen=2000)

    def add(self, timestamps_ms: Sequence[int], now: float) -> None:
        seconds = np.maximum(now - np.array(timestamps_ms) / 1000, 0)
        self.counts += np.bincount(np.searchsorted(LATENCY_BOUNDS, seconds), minlength=len(self.counts))
        self.total_seconds += float(seconds.sum())
        self._latest.extend(seconds.tolist())

    def recent(self, quantile: float) -> float | None:
        """In seconds, over the latest documents."""
        return float(np.quantile(latest, quantile)) if (latest := list(self._latest)) else None


class Status:
    """Read a deque with `list(...)`, which copies it in one step."""

    def __init__(self) -> None:
        self.state: State = "starting"
        self.heartbeat = time.monotonic()  # of the latest round; it also beats while the worker waits for Kafka
        self.address: str | None = None  # of the dashboard
        self.connected = False  # whether Kafka answered the last question
        self.registry_problem: str | None = None  # why the worker is waiting for the schema registry
        self.partitions: tuple[int, ...] = ()  # of documents, being tagged
        self.counters = Counters()
        self.lag = Lag()
        self.latency = Latency()
        self.waiting_documents = 0
        self.checkpoint_time: float | None = None  # seconds since the epoch; the model is saved only when it changed
        self.recent_predictions: deque[RecentPrediction] = deque(maxlen=RECENT)
        self.recent_dead_letters: deque[RecentDeadLetter] = deque(maxlen=RECENT)
        self.served_model: ServedModel | None = None  # for `try_document` and `report`; None while starting

    def note_acknowledged(self, now: float, timestamps: Sequence[int], dead_letters: int) -> None:
        self.counters.predictions += len(timestamps)
        self.counters.dead_letters += dead_letters
        if timestamps:
            self.latency.add(timestamps, now)

    def note_predictions(self, now: float, rows: "DocumentColumns", messages: Sequence[bytes]) -> None:
        latest = zip(rows.texts[-RECENT:], messages[-RECENT:], rows.truths[-RECENT:], strict=True)
        self.recent_predictions.extend(
            [RecentPrediction(now, text[:PREVIEW_CHARACTERS], message, labels) for text, message, labels in latest]
        )

    def note_dead_letters(self, now: float, rejects: Sequence["Reject"]) -> None:
        self.recent_dead_letters.extend(
            [
                RecentDeadLetter(now, f"{partition}@{offset}", reason, value[:PREVIEW_CHARACTERS])
                for partition, offset, _, value, reason in rejects[-RECENT:]
            ]
        )
