"""Time per document through the batch call, the single call and the command, and of the papers' pipelines."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

from benchmarks.bench import Bench
from benchmarks.data import Stream, load_stream
from benchmarks.ours import batch_job, command_job
from benchmarks.river_peer import run_river
from benchmarks.tables import RATIO, Table, microseconds, speed_up
from benchmarks.timing import Cost, alternate, call_cost
from benchmarks.vowpal import FASTEST, Vowpal, vowpal_on, workspace
from streamml import Tagger

SINGLE_ROWS = 5000
RIVER_ONE_IN = 100


def _add_mean(table: Table, ratios: list[float], target: float | None) -> None:
    blanks = [""] * (len(table.columns) - len(RATIO) - 1)
    table.add("geometric mean", *blanks, *speed_up(geometric_mean(ratios), target))


def batch(bench: Bench) -> Iterator[Table]:
    """A ratio above 1 means that streamml is faster. streamml starts from raw text and VW from ready-made tokens.

    The batch call is `Tagger().tag_many(texts, labels)` on a whole stream, which answers in arrays; VW reads a file
    and writes its label sets to another. VW parses on a second thread, so its time by the clock is shown too. "At
    its fastest" is `--multilabel_oaa K -b 18 --loss_function hinge`, whose small weight table costs accuracy.
    """
    tuned = Table(
        "The batch call against VW's native driver at its most accurate, in CPU µs a document",
        ("stream", "streamml", "VW", "VW by the clock", *RATIO),
    )
    plain = Table(
        "The batch call against VW at its fastest, in CPU µs a document",
        ("stream", "streamml", "VW", "VW's micro-F1", *RATIO),
    )
    ratios, plain_ratios = [], []
    for stream in bench.streams():
        peer = vowpal_on(bench, stream)
        jobs = {"ours": batch_job(stream), "best": peer.job(peer.best()), "fastest": peer.job(FASTEST)}
        ours, best, fastest = alternate(jobs, bench.runs).values()
        each = partial(microseconds, rows=len(stream))
        ratios.append(best.cpu / ours.cpu)
        plain_ratios.append(fastest.cpu / ours.cpu)
        tuned.add(stream.name, each(ours.cpu), each(best.cpu), each(best.wall), *speed_up(ratios[-1], 2))
        f1 = f"{peer.search([FASTEST])[FASTEST].micro_f1:.3f}"
        plain.add(stream.name, each(ours.cpu), each(fastest.cpu), f1, *speed_up(plain_ratios[-1]))
    _add_mean(tuned, ratios, 4)
    _add_mean(plain, plain_ratios, None)
    yield from (tuned, plain)


def _one_by_one(stream: Stream) -> None:
    tagger = Tagger()
    for text, truth in zip(stream.texts, stream.truths, strict=True):
        tagger.predict_one(text)
        tagger.learn_one(text, truth)


def _binding_cost(peer: Vowpal, setting: str) -> Cost:
    model = workspace(setting, len(peer.stream.labels))

    def loop() -> None:
        for unlabelled, labelled in zip(peer.unlabelled[:SINGLE_ROWS], peer.labelled, strict=False):
            model.predict(unlabelled)
            model.learn(labelled)

    cost = call_cost(loop)
    model.finish()
    return cost


def single(bench: Bench) -> Iterator[Table]:
    """The single calls run on the first 5,000 rows; VW's are `predict` and `learn` on ready-made lines. river is
    timed on every hundredth of those rows.
    """
    title = "`predict_one` then `learn_one` against {}, in CPU µs a document"
    binding = Table(title.format("VW's Python binding"), ("stream", "streamml", "VW", *RATIO))
    river = Table(title.format("river"), ("stream", "streamml", "river", *RATIO))
    for stream in bench.streams():
        peer, rows = vowpal_on(bench, stream), stream[:SINGLE_ROWS]
        _one_by_one(rows[:20])
        ours, theirs = alternate(
            {"ours": partial(call_cost, partial(_one_by_one, rows)), "VW": partial(_binding_cost, peer, peer.best())},
            bench.runs,
        ).values()
        each = partial(microseconds, rows=len(rows))
        binding.add(stream.name, each(ours.cpu), each(theirs.cpu), *speed_up(theirs.cpu / ours.cpu, 2))
        sample = rows[::RIVER_ONE_IN]
        rivers = call_cost(partial(run_river, sample, rows.labels)).cpu * len(rows) / len(sample)
        river.add(stream.name, each(ours.cpu), each(rivers), *speed_up(rivers / ours.cpu, 100))
    yield from (binding, river)


def command(bench: Bench) -> Iterator[Table]:
    """The command's time includes reading plain JSON Lines, every metric and the baseline. Each side runs in a new
    process, whose clock leaves out imports and the loading of kernels, and a run on a few rows is taken off.
    """
    table = Table(
        "`streamml evaluate` against VW's native driver, in CPU µs a document",
        ("stream", "streamml", "VW", *RATIO),
    )
    ratios = []
    for stream in bench.streams():
        peer = vowpal_on(bench, stream)
        jobs = {"ours": command_job(bench, stream, "evaluate", "FILE", "--json"), "VW": peer.job(peer.best())}
        ours, theirs = alternate(jobs, bench.runs).values()
        each = partial(microseconds, rows=len(stream))
        ratios.append(theirs.cpu / ours.cpu)
        table.add(stream.name, each(ours.cpu), each(theirs.cpu), *speed_up(ratios[-1]))
    _add_mean(table, ratios, 3)
    yield table


def papers(bench: Bench) -> Iterator[Table]:
    table = Table(
        "The papers' pipelines on reuters against VW's native driver, in CPU µs a document",
        ("pipeline", "streamml", "VW", *RATIO),
    )
    stream = load_stream("reuters")
    peer = vowpal_on(bench, stream)
    targets = {("mmp", "tcrs"): 2, ("mmp", "lorm"): 2, ("mmp,rdt", "tcrs"): 2, ("mmp,rdt", "lorm"): 2}
    jobs = {
        f"{ranker} with {decision}": batch_job(stream, ranker=ranker, decision=decision) for ranker, decision in targets
    }
    costs = alternate(jobs | {"VW": peer.job(peer.best())}, bench.runs)
    theirs, each = costs.pop("VW"), partial(microseconds, rows=len(stream))
    for (name, ours), target in zip(costs.items(), targets.values(), strict=True):
        table.add(name, each(ours.cpu), each(theirs.cpu), *speed_up(theirs.cpu / ours.cpu, target))
    yield table
