"""Ten million generated documents with ever-new words: memory, speed and accuracy must stay flat."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from time import process_time

from benchmarks.bench import Bench
from benchmarks.generated import Generator
from benchmarks.ours import BUDGET_MB
from benchmarks.tables import Table, microseconds, verdict
from streamml import Tagger
from streamml.evaluation.accuracy import Accuracy

STRETCHES, STRETCH, BATCH = 10, 1_000_000, 5000
MOST_SLOWDOWN, MOST_F1_LOSS = 1.25, 0.01


def _peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 2**10


def soak(bench: Bench) -> Iterator[Table]:
    """One model learns ten million generated documents with 100 labels. A tenth of their words have never occurred
    before. Memory is the process's peak resident size above where it began.
    """
    course = Table(
        "The soak, a million documents at a time", ("documents", "CPU µs a document", "micro-F1", "MB added")
    )
    generator, tagger = Generator(labels=100, new_share=0.1), Tagger()
    rows = generator.rows(BATCH)
    Tagger().tag_many(rows.texts[:20], rows.truths[:20])
    Accuracy().add(rows.truths[:20], rows.truths[:20])
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = _peak_megabytes()
    times, f1s = [], []
    for stretch in range(1, STRETCHES + 1):
        accuracy, seconds = Accuracy(), 0.0
        for _ in range(STRETCH // BATCH):
            rows = generator.rows(BATCH)
            started = process_time()
            predictions = tagger.tag_many(rows.texts, rows.truths)
            seconds += process_time() - started
            accuracy.add([tags.labels for tags in predictions], rows.truths)
        added = _peak_megabytes() - before
        times.append(seconds)
        f1s.append(accuracy.cumulative()["micro_f1"])
        course.add(f"{stretch * STRETCH:,}", microseconds(seconds, STRETCH), f"{f1s[-1]:.3f}", f"{added:,.0f}")
        print(*course.rows[-1], sep="\t", file=sys.stderr)
    yield course
    slowdown, loss = times[-1] / times[1], max(f1s) - f1s[-1]
    table = Table("The soak's end", ("measure", "streamml", "at most", ""))
    table.add("MB added to the process", f"{added:,.0f}", f"{BUDGET_MB:,}", verdict(added <= BUDGET_MB))
    table.add(
        "time against the second million", f"{slowdown:.2f}x", f"{MOST_SLOWDOWN}x", verdict(slowdown <= MOST_SLOWDOWN)
    )
    table.add("micro-F1 below the best million", f"{loss:.3f}", MOST_F1_LOSS, verdict(loss <= MOST_F1_LOSS))
    yield table
