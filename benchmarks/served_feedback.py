"""The tables of `feedback.py` again, through a running worker."""

import logging
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.bench import Bench
from benchmarks.data import load_stream
from benchmarks.feedback import (
    BURST,
    MOST_CALIBRATION_ERROR,
    MOST_TAGS_OFF,
    REGIMES,
    ROWS,
    SCORED,
    WARM,
    _names,
    _shuffled,
    _split,
)
from benchmarks.scoring import calibration_error, score
from benchmarks.tables import Table, verdict
from consumers.kafka.connect import connect
from consumers.kafka.settings import KafkaSettings
from streamml.data.batch import Batch
from streamml.evaluation.reviewers import REVIEWS
from tests.service.brokers import Broker
from tests.service.in_process import Service
from tests.service.reviewers import Reviewers, reviewed_worker

WORKERS_AT_ONCE = 6  # each mostly waits for its broker
EMPTY_SETS, MOST_LOSS = (200, 2000), 0.03


@contextmanager
def _reviewers() -> Iterator[Reviewers]:
    with (
        TemporaryDirectory() as folder,
        closing(Broker(embedded=True)) as broker,
        closing(connect(KafkaSettings(client="librdkafka", **broker.options()))) as cluster,
        reviewed_worker(Service(broker, cluster, Path(folder))) as reviewers,
    ):
        yield reviewers


def _reviewed(rows: Batch, feedback: str) -> tuple[float, float, float]:
    """The micro-F1, the tags for each true label, and the calibration error."""
    rest = rows.take(range(WARM, len(rows)))
    with _reviewers() as reviewers:
        reviewers.tag(rows.take(range(WARM)))
        answers = reviewers.review(rest, REVIEWS[feedback]) if feedback != "none" else reviewers.tag(rest.unlabelled())
    truths: Any = rest.truths[-SCORED:]
    chosen = [tags.labels for tags in answers[-SCORED:]]
    tags = sum(map(len, chosen)) / sum(map(len, truths))
    return score(chosen, truths).micro_f1, tags, calibration_error(answers[-SCORED:], truths)


def _changes(test: Batch, kind: Batch, *unkind: Batch) -> list[float]:
    """The change in micro-F1 after each batch of unkind feedback."""
    with _reviewers() as reviewers:

        def skill() -> float:
            return score([tags.labels for tags in reviewers.tag(test.unlabelled())], test.truths).micro_f1

        reviewers.tag(kind)
        before, changes = skill(), []
        for rows in unkind:
            reviewers.review(rows, REVIEWS["whole"])
            changes.append(skill() - before)
    return changes


def _unkind_runs(test: Batch, rows: Batch) -> Iterator[tuple[Batch, ...]]:
    truths: Any = rows.truths
    half = len(rows) // 2
    first, third = rows.take(range(half)), Counter(label for truth in truths for label in truth).most_common(3)[-1][0]
    sharing = [row for row in range(half, len(rows)) if third in truths[row]]
    yield test, first, rows.take((sharing * BURST)[:BURST])
    emptied, (few, many) = rows.with_truths([[]] * len(rows)), EMPTY_SETS
    yield test, first, emptied.take(range(half, half + few)), emptied.take(range(half + few, half + many))


def served_feedback(bench: Bench) -> Iterator[Table]:
    """The rows and the targets are those of `corrections` and `unkind`, but each run has a worker of its own, with the
    default settings, on the embedded broker. Documents are sent unlabelled, 100 at a time. Simulated reviewers read the
    predictions from the output topic, and answer on the feedback topic before the next 100 are sent.
    """
    columns = "stream", "feedback", "micro-F1", "against", "tags for each true label", "calibration error", ""
    corrections = Table("Learning from reviewers, through the service", columns)
    unkind = Table("Unkind feedback, through the service", ("data", "burst", "200 empty", "2,000 empty", ""))
    with ProcessPoolExecutor(WORKERS_AT_ONCE, get_context("spawn"), logging.disable) as pool:
        runs = []
        for name in _names(bench):
            stream = load_stream(name).batch()
            rows = _shuffled(stream, ROWS)
            reviewed = {feedback: pool.submit(_reviewed, rows, feedback) for feedback in ("whole", "none", *REGIMES)}
            runs.append((name, reviewed, [pool.submit(_changes, *run) for run in _unkind_runs(*_split(stream))]))
    for name, reviewed, spells in runs:
        for feedback, (against, allowance) in REGIMES.items():
            (f1, tags, error), reference = reviewed[feedback].result(), reviewed[against].result()[0]
            met = f1 > reference - allowance and abs(tags - 1) < MOST_TAGS_OFF and error < MOST_CALIBRATION_ERROR
            cells = f"{f1:.3f}", f"{reference:.3f} ({against})", f"{tags:.2f}", f"{error:.3f}"
            corrections.add(name, feedback, *cells, verdict(met))
        changes = [change for spell in spells for change in spell.result()]
        unkind.add(name, *(f"{change:+.3f}" for change in changes), verdict(min(changes) > -MOST_LOSS))
    yield corrections
    yield unkind
