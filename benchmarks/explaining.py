"""What explanations and every label's probability cost, beside tagging alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.ours import command_job
from benchmarks.rig import new_rig
from benchmarks.service import BACKLOG, reuters_documents, warm_up
from benchmarks.tables import RATIO, Table, microseconds, verdict
from benchmarks.timing import Cost, alternate, call_cost
from streamml import Tagger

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


def _command_costs(bench: Bench, model: Path, stream: Stream) -> Iterable[Cost]:
    job = partial(command_job, bench, stream, "predict", model, "FILE")
    return alternate({"explained": job("--explain"), "plain": job()}, bench.runs).values()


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
