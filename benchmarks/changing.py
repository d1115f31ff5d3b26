"""A group with a long journal: a rebuild under traffic, and a new worker."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice

import numpy as np

from benchmarks.bench import Bench
from benchmarks.generated import Generator
from benchmarks.rig import Rig, metric, new_rig
from benchmarks.tables import Table, microseconds
from benchmarks.timing import STREAMML
from consumers.journal.first_model import first_manifest
from consumers.journal.format import NO_CLAIM, Entry
from consumers.journal.topic import JournalTopic, patiently
from consumers.kafka.connect import connect
from consumers.settings import ServeSettings
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.setup import prepare_journal
from streamml.model import Model, warm_up
from streamml.recipe import Recipe

LABELS, ENTRY_ROWS, DISTINCT_ENTRIES = 100, 1000, 20
REBUILT_EXAMPLES, PACE, SLICE_SECONDS = 200_000, 500, 4
CLIENTS = "kafka-python", "librdkafka"


def _examples() -> list[DocumentColumns]:
    generator, places = Generator(LABELS), list(range(ENTRY_ROWS))
    batches = (generator.rows(ENTRY_ROWS).batch() for _ in range(DISTINCT_ENTRIES))
    ids, nothing = list(map(str, places)), [None] * ENTRY_ROWS
    return [DocumentColumns(ids, places, places, batch.texts, nothing, batch.truths) for batch in batches]


def _fill_journal(rig: Rig, entries: Sequence[DocumentColumns], count: int) -> None:
    settings = ServeSettings(bootstrap_servers=(rig.address,), client="librdkafka", group=rig.group)
    sequences = [0] * rig.partitions
    with closing(connect(settings)) as cluster, closing(JournalTopic(cluster, settings.journal)) as journal:
        patiently(lambda: prepare_journal(cluster, journal.name, rig.partitions))
        patiently(lambda: journal.manifest() or journal.begin(first_manifest(settings, settings)))
        for number, rows in zip(cycle(range(rig.partitions)), islice(cycle(entries), count // ENTRY_ROWS)):
            frames = list(Entry(None, rows.packed()).frames(NO_CLAIM, sequences[number]))
            sequences[number] += len(frames)
            journal.append([number], frames)


def rebuilding(bench: Bench) -> Iterator[Table]:
    """One worker answers generated, labelled documents at a steady pace while `streamml rebuild` renames a label. The
    broker, the worker, the rebuild and the traffic share the machine's cores. Every document must be answered. The
    figures for the rebuild run from its start until the worker has served the new model for some seconds.
    """
    table = Table(
        f"From document to prediction at {PACE} a second while {REBUILT_EXAMPLES:,} examples are rebuilt, in ms",
        ("client", "median before", "worst before", "median", "99th percentile", "worst", "rebuild, s", "peak MB"),
    )
    entries, documents = _examples(), Generator(LABELS).rows(PACE * SLICE_SECONDS)
    for client in CLIENTS:
        with new_rig() as rig:
            _fill_journal(rig, entries, REBUILT_EXAMPLES)
            rig.serve(client)
            # A document that is answered twice must not pass for the answer to a later one.
            slices = (
                rig.latencies(documents.messages(first_id=first), PACE, first) for first in range(0, 10**9, 10**5)
            )
            before = [*islice(slices, 2)][-1]
            options = "--bootstrap-servers", rig.address, "--client", client, "--group", rig.group
            started, waits = time.perf_counter(), []
            rebuild = rig.spawn(*STREAMML, "rebuild", *options, "--label-map", "label-0=renamed")
            while rebuild.poll() is None:
                waits += next(slices)
            seconds = time.perf_counter() - started
            if rebuild.returncode:
                raise rig.failure("the rebuild failed")
            waits += next(slices)
            figures = 1000 * np.array([*np.percentile(before, (50, 100)), *np.percentile(waits, (50, 99, 100))])
            table.add(client, *(f"{each:,.1f}" for each in figures), f"{seconds:.0f}", f"{rig.peak_megabytes():,.0f}")
    yield table


def _joining(title: str, counts: Sequence[int]) -> Table:
    table = Table(title, ("client and examples", "seconds", "µs an example", "the model's own µs", "peak MB"))
    entries, model = _examples(), Model(Recipe.named())
    warm_up(model.recipe)
    batches, started = 5 * [rows.batch() for rows in entries], time.perf_counter()
    for batch in batches:
        model.learn(batch)
    own = microseconds(time.perf_counter() - started, model.learned)
    for client in CLIENTS:
        for count in counts:
            with new_rig() as rig:
                _fill_journal(rig, entries, count)
                started = time.perf_counter()
                [port] = rig.serve(client, patience=120 + count / 5000)
                seconds = time.perf_counter() - started
                time.sleep(1.5)  # a worker reads its model's figures at most once a second
                if metric(port, "learned_examples") != count:
                    raise rig.failure("the worker has not learned the whole journal")
                peak = f"{rig.peak_megabytes():,.0f}"
                table.add(f"{client}, {count:,}", f"{seconds:.1f}", microseconds(seconds, count), own, peak)
    return table


def joining(bench: Bench) -> Iterator[Table]:
    """A worker with an empty state folder learns the whole journal before it takes partitions. The time runs from the
    start of its process, so it includes a few seconds that do not depend on the journal. The examples are generated,
    with 60 words and 100 labels, and repeat after 20,000. The model's own time is for the same rows in memory.
    """
    yield _joining("From the start of a new worker until it is tagging", (100_000, 1_000_000))


def joining_ten_million(bench: Bench) -> Iterator[Table]:
    """The same as for a new worker on a shorter journal. It needs about 3 GB of disk."""
    yield _joining("A new worker on a journal of ten million examples", (10_000_000,))
