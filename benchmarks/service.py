"""The service on reuters, over real sockets: throughput, latency, two workers against one, and HTTP."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.data import load_stream
from benchmarks.generated import Generator
from benchmarks.rig import HOST, Rig, metric, new_rig
from benchmarks.tables import RATIO, Table, microseconds, speed_up, verdict
from benchmarks.timing import Cost, alternate
from benchmarks.vowpal import vowpal_on
from streamml.model import Model
from streamml.recipe import Recipe

TARGETS = {"kafka-python": 1.5, "librdkafka": 4}
BACKLOG = 34_000  # reuters three times over
WARM_UP = 100
PACE, PACED_SECONDS, CHECKPOINT_INTERVAL = 1000, 7, "3s"
ADDED_MS, MOST_TAIL_RATIO = (0, 10), 2
TURNS, SPELLS, SPELL_SECONDS = 2, 4, 2
REQUESTS, ARRAY = 4000, 100
LEAST_HTTP_RATES = {1: 4000, ARRAY: 20_000}  # documents a second


def reuters_documents(count: int, *, labelled: bool = True, first_id: int = 0) -> list[bytes]:
    stream = load_stream("reuters")
    return stream.take([row % len(stream) for row in range(count)]).messages(labelled=labelled, first_id=first_id)


def warm_up(rig: Rig, count: int = WARM_UP) -> None:
    rig.drain(reuters_documents(count, first_id=BACKLOG))


def _service_cost(client: str, workers: int = 1, *, labelled: bool = True) -> Cost:
    with new_rig() as rig:
        rig.serve(client, workers=workers)
        warm_up(rig, WARM_UP if labelled else len(load_stream("reuters")))
        return rig.drain(reuters_documents(BACKLOG, labelled=labelled))


def _start_bare_loop(rig: Rig, client: str, *model: str) -> None:
    rig.start("-m", "benchmarks.bare_loop", client, rig.address, rig.partitions, *model)


def _bare_cost(client: str, *model: str) -> Cost:
    with new_rig() as rig:
        _start_bare_loop(rig, client, *model)
        warm_up(rig)
        return rig.drain(reuters_documents(BACKLOG))


def _figures(first: Cost, second: Cost) -> list[str]:
    costs = first, second
    return [*(f"{BACKLOG / cost.wall:,.0f}" for cost in costs), *(microseconds(cost.cpu, BACKLOG) for cost in costs)]


def throughput(bench: Bench) -> Iterator[Table]:
    """`streamml serve` runs with its defaults, so with the journal, checkpoints and the feedback join on. The broker
    is one Apache Kafka 4.4.0, with eight partitions a topic. It shares the machine's cores with the workers and with
    the process that writes documents and reads predictions.

    For throughput, a warmed-up worker is paused while reuters is written to the topic three times over. The clock
    runs from when it resumes until the last prediction has been read, and each document must be answered exactly
    once. The bare loop (`benchmarks/bare_loop.py`) consumes, tokenises, calls VW once and produces. It has no
    consumer group, commits nothing and saves nothing. The client's ceiling is the same loop without VW.
    """
    table = Table(
        "The service on labelled reuters against a bare loop of the client and VW, in documents a second",
        ("client", "streamml", "bare loop", "streamml's CPU µs", "the loop's CPU µs", "client's ceiling", *RATIO),
    )
    model = vowpal_on(bench, load_stream("reuters")).best(), *load_stream("reuters").labels
    for client, target in TARGETS.items():
        jobs = {
            "ours": partial(_service_cost, client),
            "bare": partial(_bare_cost, client, *model),
            "ceiling": partial(_bare_cost, client),
        }
        ours, bare, ceiling = alternate(jobs, bench.runs).values()
        table.add(
            client, *_figures(ours, bare), f"{BACKLOG / ceiling.wall:,.0f}", *speed_up(bare.wall / ours.wall, target)
        )
    yield table


def workers(bench: Bench) -> Iterator[Table]:
    """Workers share out the tagging, but each one learns every label. So a second worker helps with unlabelled
    documents, and only where it has a core to itself.
    """
    table = Table(
        "Two workers against one, on kafka-python, in documents a second",
        ("documents", "two", "one", "CPU µs of two", "CPU µs of one", "ratio"),
    )
    for kind, labelled in (("unlabelled", False), ("labelled", True)):
        jobs = {str(count): partial(_service_cost, "kafka-python", count, labelled=labelled) for count in (2, 1)}
        two, one = alternate(jobs, min(bench.runs, 2)).values()
        table.add(kind, *_figures(two, one), f"{one.wall / two.wall:.2f}x")
    yield table


def _milliseconds(seconds: Sequence[float]) -> list[float]:
    """The median, the 99th percentile and the worst."""
    return (1000 * np.percentile(seconds, (50, 99, 100))).tolist()


def _full_model(path: Path) -> Path:
    """The default model, taught generated documents with ever-new words until it has to forget."""
    generator, model, size = Generator(labels=100, words=400, new_share=0.9), Model(Recipe.named()), -1
    while size < (size := model.nbytes):
        model.learn(generator.rows(2000).batch())
    model.save(path)
    return path


def _paced(rig: Rig, seconds: int) -> list[float]:
    warm_up(rig)
    rig.latencies(reuters_documents(2 * PACE), PACE)  # until every connection is open and warm
    return rig.latencies(reuters_documents(PACE * seconds), PACE)


def _spells(start: Callable[[Rig], object], added_ms: int) -> list[list[float]]:
    with new_rig(partitions=1, brokers=3, delay=added_ms / 1000) as rig:
        start(rig)
        waits = _paced(rig, SPELLS * SPELL_SECONDS)
    return list(map(_milliseconds, np.array_split(waits, SPELLS)))


def latency(bench: Bench) -> Iterator[Table]:
    """Latency runs from the moment a document is due to be sent until its prediction has been read, so it includes
    two trips through the cluster: three brokers on this machine, with three replicas of one partition. The bare loop
    only passes each id on. Both wait for all replicas. A relay between the brokers and the worker, or the loop, adds
    time to each round trip.

    One pause of a broker can double a run's 99th percentile. So the worker and the loop take two turns each, every turn
    is cut into four spells of two seconds, and a figure is the median over the eight spells. Their range is in
    brackets. A first turn, which is not counted, warms the brokers' Java.
    """
    table = Table(
        f"From document to prediction at {PACE:,} labelled documents a second, in ms",
        ("client and added time", "median", "the loop's", "99th percentile", "the loop's", "ratio", "at most", ""),
    )
    _spells(partial(Rig.serve, client="librdkafka"), 0)
    for added, client in product(ADDED_MS, TARGETS):
        starts = partial(Rig.serve, client=client), partial(_start_bare_loop, client=client)
        turns = [[_spells(start, added) for start in starts] for _ in range(TURNS)]
        medians, tails, _ = np.hstack(turns).transpose(2, 0, 1)  # each has a row for the worker and one for the loop
        ratio = np.median(tails[0]) / np.median(tails[1])
        table.add(
            f"{client}, {added} ms",
            *(f"{np.median(own):.1f}" for own in medians),
            *(f"{np.median(own):.1f} ({own.min():.0f} to {own.max():.0f})" for own in tails),
            *(f"{ratio:.2f}x", f"{MOST_TAIL_RATIO}x", verdict(ratio <= MOST_TAIL_RATIO)),
        )
    yield table


def checkpoints(bench: Bench) -> Iterator[Table]:
    """The same latency on one broker, while a model that fills its memory budget is saved every 3 seconds instead of
    every 30.
    """
    table = Table(
        "From document to prediction while a full model is being saved, in ms",
        ("client", "median", "99th percentile", "worst", "checkpoints", "peak MB"),
    )
    model = _full_model(bench.scratch / "full.model")
    for client in TARGETS:
        with new_rig(partitions=1) as rig:
            [port] = rig.serve(client, "--checkpoint-interval", CHECKPOINT_INTERVAL, "--initial-model", model)
            before = metric(port, "checkpoints_total")
            times = [f"{figure:.1f}" for figure in _milliseconds(_paced(rig, PACED_SECONDS))]
            table.add(client, *times, int(metric(port, "checkpoints_total") - before), f"{rig.peak_megabytes():,.0f}")
    yield table


def _post_each(port: int, documents: Sequence[bytes]) -> list[float]:
    waits = []
    with closing(HTTPConnection(HOST, port)) as connection:
        for document in documents:
            started = time.perf_counter()
            connection.request("POST", "/predict", document, {"Content-Type": "application/json"})
            response = connection.getresponse()
            body = response.read()
            waits.append(time.perf_counter() - started)
            if response.status != 200:
                raise RuntimeError(f"POST /predict answered {response.status}: {body!r}")
    return waits


def http(bench: Bench) -> Iterator[Table]:
    """Each HTTP connection is kept alive and sends its next request when the last is answered. The stream is idle
    meanwhile. The client is Python's `http.client`, on the same machine.
    """
    table = Table(
        "`POST /predict` on a worker that has learned reuters",
        ("a request", "connections", "documents a second", "median ms", "99th percentile ms", "at least", ""),
    )
    documents = reuters_documents(REQUESTS, labelled=False)
    arrays = [b"[%b]" % b",".join(documents[first : first + ARRAY]) for first in range(0, REQUESTS, ARRAY)]
    with new_rig() as rig:
        [port] = rig.serve("kafka-python")
        warm_up(rig, len(load_stream("reuters")))
        for (size, bodies), connections in product(((1, documents), (ARRAY, 5 * arrays)), (1, 8)):
            shares = [bodies[first::connections] for first in range(connections)]
            started = time.perf_counter()
            with ThreadPoolExecutor(connections) as pool:
                waits = [wait for own in pool.map(partial(_post_each, port), shares) for wait in own]
            rate, least = size * len(bodies) / (time.perf_counter() - started), LEAST_HTTP_RATES[size]
            times = (f"{figure:.2f}" for figure in _milliseconds(waits)[:2])
            kind = f"an array of {size}" if size > 1 else "one document"
            table.add(kind, connections, f"{rate:,.0f}", *times, f"{least:,}", verdict(rate >= least))
    yield table
