"""Whether the model's picks are worth labelling, and how quick the review queue is."""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from statistics import median
from typing import Any

import numpy as np
import orjson

from benchmarks.bench import Bench
from benchmarks.data import Stream, load_stream
from benchmarks.rig import HOST, new_rig
from benchmarks.scoring import calibration_error, score
from benchmarks.tables import Table, microseconds, verdict
from consumers.review.marking import Marker
from consumers.topics.document_columns import DocumentColumns
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.wire.predictions import prediction_messages

STREAMS = ("reuters", "arxiv", "goemotions", "debtags", "duee_zh", "stackoverflow", "movies")
LABELLED, TESTED, ROUND, RATE, SEEDS = 500, 2000, 400, 0.05, 5
MOST_MICRO_LOSS, LEAST_MACRO_GAIN = 0.01, 0.05
USUAL_QUEUE, TURNS = 2000, 50


def _columns(rows: Stream, *, labelled: bool) -> DocumentColumns:
    zeros, nothing = [0] * len(rows), [None] * len(rows)
    return DocumentColumns([""] * len(rows), zeros, zeros, rows.texts, nothing, rows.truths if labelled else nothing)


def _taught_its_picks(pool: Stream) -> Model:
    model, marker = Model(Recipe.named()), Marker(unsure_rate=RATE)
    for first in count(0, ROUND):
        rows = pool.take([row % len(pool) for row in range(first, first + ROUND)])
        documents = _columns(rows, labelled=False)
        messages = prediction_messages(model.run(documents.batch()), documents.ids)
        marker.mark(documents, messages)
        picked = rows.take([row for row, message in enumerate(messages) if message.review])
        examples = _columns(picked[: LABELLED - model.learned], labelled=True)
        model.learn(examples.batch())
        marker.note_examples(examples, model.rules)
        if model.learned == LABELLED:
            break
    return model


def _taught(rows: Stream) -> Model:
    model = Model(Recipe.named())
    model.learn(rows.batch())
    return model


def _figures(model: Model, test: Stream) -> tuple[float, float, float]:
    """Micro-F1, macro-F1 and the expected calibration error."""
    answers = list(model.run(test.batch().unlabelled()))
    micro, macro, _ = score([tags.labels for tags in answers], test.truths)
    return micro, macro, calibration_error(answers, test.truths)


def picks(_bench: Bench) -> Iterator[Table]:
    """Each stream is shuffled, and 2,000 rows are held out for scoring. The rest come unlabelled, 400 at a time, to an
    empty model that marks them at the default `--unsure-rate`. It learns the true labels of what it marked, until it
    has 500. The other model learns 500 random rows. Figures are means over five shuffles.
    """
    table = Table(
        f"{LABELLED} labels: random documents, then the model's picks",
        ("stream", "micro-F1", "gain", "macro-F1", "gain", "calibration error", ""),
    )

    def add(name: str, at_random: np.ndarray, picked: np.ndarray, met: bool) -> None:
        micro, macro, error = (f"{old:.3f}, {new:.3f}" for old, new in zip(at_random, picked, strict=True))
        gains = [f"{gain:+.3f}" for gain in picked - at_random]
        table.add(name, micro, gains[0], macro, gains[1], error, verdict(met))

    results = []
    for stream in map(load_stream, STREAMS):
        runs = []
        for seed in range(SEEDS):
            shuffled = stream.take(random.Random(seed).sample(range(len(stream)), len(stream)))
            test, pool = shuffled[:TESTED], shuffled[TESTED:]
            runs.append([_figures(model, test) for model in (_taught(pool[:LABELLED]), _taught_its_picks(pool))])
        results.append(figures := np.mean(runs, axis=0))
        add(stream.name, *figures, met=figures[1, 0] >= figures[0, 0] - MOST_MICRO_LOSS)
    figures = np.mean(results, axis=0)
    add("mean", *figures, met=figures[1, 1] >= figures[0, 1] + LEAST_MACRO_GAIN)
    yield table


def _timed(connection: HTTPConnection, path: str, body: dict[str, Any]) -> tuple[Any, float]:
    """The answer, and its milliseconds."""
    started = time.perf_counter()
    connection.request("POST", path, orjson.dumps(body))
    response = connection.getresponse()
    answer = orjson.loads(response.read())
    if response.status != 200:
        raise RuntimeError(f"POST {path} answered {response.status}: {answer}")
    return answer, 1000 * (time.perf_counter() - started)


def queue(_bench: Bench) -> Iterator[Table]:
    """Every goemotions document is marked, half for the audit and half as picks, and the queue keeps the newest 2,000
    of each. A reviewer then takes and answers 50, one at a time. The page asks ahead, so a person waits for neither.
    """
    table = Table(
        "The review queue of one worker, in median milliseconds",
        ("documents marked", "worker's CPU µs for each", "in the queue", "take one", "save an answer", "peak MB"),
    )
    stream = load_stream("goemotions")
    for size in (USUAL_QUEUE, 10 * USUAL_QUEUE):
        with new_rig() as rig:
            [port] = rig.serve("kafka-python", "--review-topic", "review", "--audit-rate", 0.5, "--unsure-rate", 1)
            rig.drain(stream[:LABELLED].messages(first_id=size))
            cost = rig.drain(stream[LABELLED : LABELLED + size].messages(labelled=False))
            takes, saves = [], []
            with closing(HTTPConnection(HOST, port)) as connection:
                for _ in range(TURNS):
                    taken, wait = _timed(connection, "/review/documents", {"reviewer": "bench", "wanted": 1})
                    takes.append(wait)
                    answer = {key: taken["documents"][0][key] for key in ("id", "labels", "expires")}
                    saves.append(_timed(connection, "/review/answers", answer)[1])
            waits = (f"{median(each):.0f}" for each in (takes, saves))
            memory = f"{rig.peak_megabytes():,.0f}"
            table.add(f"{size:,}", microseconds(cost.cpu, size), f"{taken['waiting']:,}", *waits, memory)
    yield table
