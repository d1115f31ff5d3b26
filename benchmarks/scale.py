"""Cost against the number of labels and the length of documents, on generated streams."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.generated import Generator
from benchmarks.ours import BUDGET_MB, batch_job, chosen, evaluate_job
from benchmarks.scoring import score
from benchmarks.tables import Table, microseconds, speed_up, verdict
from benchmarks.timing import Cost, alternate, call_cost
from benchmarks.vowpal import FASTEST, Vowpal
from streamml import Tagger

LABEL_COUNTS, ROWS = (10, 100, 1000, 10_000), 30_000
MOST_LABELS, THEIR_ROWS, THEIR_TARGET = 100_000, 110_000, 3
LENGTHS, WORDS_IN_ALL = (5, 50, 500, 5000, 50_000), 2_000_000
MOST_GROWTH = 12  # for ten times the size, with room for noise
TREE_GRID = tuple(  # 26 bits are the same 1 GB as the default budget
    f"--plt K -b 26 --loss_function logistic -l {rate} --threshold {threshold}"
    for rate in (1.5, 5)
    for threshold in (0.1, 0.2, 0.3, 0.5)
)
GROWTH = ("growth", "at most", "")


def _growth(seconds: list[float], peer_wins: bool = False) -> tuple[str, str, str]:
    """The last cells of a row: the latest time against the one before, at a tenth of the size."""
    if len(seconds) < 2:
        return "", "", verdict(peer_wins=peer_wins)
    growth = seconds[-1] / seconds[-2]
    return f"{growth:.1f}x", f"{MOST_GROWTH}x", verdict(growth <= MOST_GROWTH, peer_wins=peer_wins)


def labels(bench: Bench) -> Iterator[Table]:
    """No public stream has these sizes, so `benchmarks/generated.py` makes them. Words and labels follow Zipf's law,
    labels come in families that share words, and a fifth of a document's words depend on its labels. Its F1 compares
    models with each other, and says nothing about real text. "Growth" is the time against the row above, at a tenth
    of the size.

    The first table has 30,000 documents of 60 words. At 10,000 labels VW gets the best of eight label-tree settings.
    """
    table = Table("The batch call against the number of labels", ("labels", "micro-F1", "CPU µs a document", *GROWTH))
    seconds = []
    for count in LABEL_COUNTS:
        stream = Generator(count).rows(ROWS)
        jobs = {"ours": batch_job(stream)}
        if count == LABEL_COUNTS[-1]:
            peer = Vowpal(bench, stream)
            setting, best = next(iter(peer.search(TREE_GRID).items()))
            jobs["VW"] = peer.job(setting)
        costs = alternate(jobs, bench.runs)
        f1 = score(chosen(stream.batch()), stream.truths).micro_f1
        seconds.append(costs["ours"].cpu)
        table.add(f"{count:,}", f"{f1:.3f}", microseconds(seconds[-1], ROWS), *_growth(seconds))
    yield table
    title = f"{LABEL_COUNTS[-1]:,} labels against VW's `{setting}`"
    yield _against_tree(bench, title, stream, costs, (f1, best.micro_f1))


def most_labels(bench: Bench) -> Iterator[Table]:
    """The same kind of stream with 100,000 labels, each of which occurs in its 110,000 documents. VW gets the better
    of two label-tree settings, and each side is timed once.
    """
    stream = Generator(MOST_LABELS).rows(THEIR_ROWS)
    peer = Vowpal(replace(bench, runs=1), stream)
    setting, best = next(iter(peer.search([each for each in TREE_GRID if each.endswith(" 0.1")]).items()))
    tagger, answers = Tagger(), []
    Tagger().tag_many(stream.texts[:20], stream.truths[:20])
    ours = call_cost(lambda: answers.append(tagger.tag_many(stream.texts, stream.truths)))
    f1 = score([tags.labels for tags in answers[0]], stream.truths).micro_f1, best.micro_f1
    title = f"{MOST_LABELS:,} labels against VW's `{setting}`"
    yield _against_tree(bench, title, stream, {"ours": ours, "VW": peer.job(setting)()}, f1, THEIR_TARGET)


def _against_tree(
    bench: Bench, title: str, stream: Stream, costs: dict[str, Cost], f1: tuple[float, float], ratio: float = 1
) -> Table:
    table = Table(title, ("measure", "streamml", "VW", "target", ""))
    ours, theirs = costs.values()
    times = microseconds(ours.cpu, len(stream)), microseconds(theirs.cpu, len(stream))
    reached, target, outcome = speed_up(theirs.cpu / ours.cpu, ratio)
    table.add("CPU µs a document", *times, f"{target} as fast; it is {reached}", outcome)
    table.add("micro-F1", *(f"{x:.3f}" for x in f1), "no lower", verdict(f1[0] >= f1[1], peer_wins=f1[0] < f1[1]))
    empty, peak = (evaluate_job(bench, rows)().megabytes for rows in (stream[:10], stream))
    met, target = peak - empty <= BUDGET_MB, f"{BUDGET_MB:,} above the {empty:.0f} of a ten-row run"
    table.add(
        "peak MB", f"{peak:,.0f}", f"{theirs.megabytes:,.0f}", target, verdict(met, peer_wins=peak > theirs.megabytes)
    )
    return table


def lengths(bench: Bench) -> Iterator[Table]:
    table = Table(
        "The batch call against the length of documents, in CPU µs a document",
        ("words", "documents", "streamml", "VW at its fastest", *GROWTH),
    )
    seconds = []
    for words in LENGTHS:
        stream = Generator(labels=100, words=words).rows(min(max(WORDS_IN_ALL // words, 100), ROWS))
        jobs = {"ours": batch_job(stream), "VW": Vowpal(bench, stream).job(FASTEST)}
        ours, theirs = alternate(jobs, bench.runs).values()
        seconds.append(ours.cpu / len(stream))
        times = (microseconds(cost.cpu, len(stream)) for cost in (ours, theirs))
        table.add(f"{words:,}", f"{len(stream):,}", *times, *_growth(seconds, ours.cpu > theirs.cpu))
    yield table
