"""What explanations and every label's probability cost, beside tagging alone."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.rig import new_rig
from benchmarks.service import BACKLOG, reuters_documents, warm_up
from benchmarks.tables import RATIO, Table, microseconds, verdict
from benchmarks.timing import Cost, alternate, call_cost, less
from streamml import Tagger
from streamml.cli.app import main

MOST_RATIO = 3
SINGLE_ROWS = 2000
_COLUMNS = ("with", "tagging alone", *RATIO)


def _figures(explained: Cost, plain: Cost, rows: int) -> tuple[str, ...]:
    ratio = explained.cpu / plain.cpu
    times = microseconds(explained.cpu, rows), microseconds(plain.cpu, rows)
    return *times, f"{ratio:.2f}x", f"at most {MOST_RATIO}x", verdict(ratio <= MOST_RATIO)


def _call_each(call: Callable[[str], object], texts: Sequence[str]) -> None:
    for text in texts:
        call(text)


def _predict(*arguments: object) -> Cost:
    """In this process, since the noise of a start-up is larger than the whole time of a short stream."""

    def command() -> None:
        if main(["predict", "--log-level", "warning", *map(str, arguments)]):
            raise RuntimeError("streamml predict failed")

    thresholds = gc.get_threshold()  # which the command changes
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        cost = call_cost(command)
    gc.set_threshold(*thresholds)
    return cost


def _command_costs(bench: Bench, model: Path, stream: Stream) -> tuple[Cost, Cost]:
    few, whole = stream[:10].write(bench.scratch / "few.jsonl"), stream.write(bench.scratch / "whole.jsonl")
    _predict(model, few, "--explain")
    jobs = {
        f"{path} {flags}": partial(_predict, model, path, *flags)
        for flags in (["--explain"], [])
        for path in (few, whole)
    }
    explained_few, explained, plain_few, plain = alternate(jobs, bench.runs).values()
    return less(explained, explained_few), less(plain, plain_few)


def explanations(bench: Bench) -> Iterator[Table]:
    """The model has learned all of a stream but its last 2,000 rows. The single calls run on those, against `tag_one`.
    The command runs on the whole stream, less the time of a ten-row run.
    """
    table = Table("Explanations and probabilities, in CPU µs a document", ("stream", "call", *_COLUMNS))
    for stream in bench.streams():
        tagger, texts = Tagger(), stream.texts[-SINGLE_ROWS:]
        tagger.learn_many(stream.texts[:-SINGLE_ROWS], stream.truths[:-SINGLE_ROWS])
        calls = {name: getattr(tagger, name) for name in ("tag_one", "predict_proba_one", "explain_one")}
        for call in calls.values():
            _call_each(call, texts[:20])
        jobs = {name: partial(call_cost, partial(_call_each, call, texts)) for name, call in calls.items()}
        costs = alternate(jobs, bench.runs)
        tagging = costs.pop("tag_one")
        for name, cost in costs.items():
            table.add(stream.name, f"`{name}`", *_figures(cost, tagging, len(texts)))
        tagger.save(model := bench.scratch / "explained.model")
        table.add(stream.name, "`predict --explain`", *_figures(*_command_costs(bench, model, stream), len(stream)))
    yield table


def _service_cost(labelled: bool, *options: str) -> Cost:
    with new_rig() as rig:
        rig.serve("librdkafka", *options)
        warm_up(rig, 5000)
        return rig.drain(reuters_documents(BACKLOG, labelled=labelled))


def explained_stream(bench: Bench) -> Iterator[Table]:
    """A batch that has labelled documents is explained row by row, since each is learned before the next is tagged."""
    table = Table("`serve --explain` on reuters and librdkafka, in CPU µs a document", ("documents", *_COLUMNS))
    for kind, labelled in (("unlabelled", False), ("labelled", True)):
        jobs = {"with": partial(_service_cost, labelled, "--explain"), "alone": partial(_service_cost, labelled)}
        explained, plain = alternate(jobs, min(bench.runs, 2)).values()
        table.add(kind, *_figures(explained, plain, BACKLOG))
    yield table
