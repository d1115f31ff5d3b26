"""How soon the model takes up a new label, and how soon it recovers when every label changes its meaning."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from statistics import mean, median

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.generated import Generator
from benchmarks.ours import chosen
from benchmarks.scoring import score
from benchmarks.tables import Table, verdict
from streamml.evaluation.accuracy import Accuracy
from streamml.model import Model
from streamml.recipe import Recipe

BEFORE_NEW_LABEL = 10_000
HELD_BACK = slice(10, 15)  # by rank of frequency: common enough to occur in what is left of every stream
EXAMPLES, FIRST_FEW = 20, 5

BEFORE_CHANGE = 100_000
RECOVERED, WINDOW, STEP = 0.9, 500, 50
STEADY_ROWS = 5000


def _hits(stream: Stream, label: str) -> dict[int, bool]:
    """Whether each of the label's first examples, by row, is given it when its early rows are left out."""
    rows: list[int] = []
    for row, truth in enumerate(stream.truths):
        if label not in truth or len(rows) >= BEFORE_NEW_LABEL:
            rows.append(row)
    places = [place for place, row in enumerate(rows) if label in stream.truths[row]][:EXAMPLES]
    sets = chosen(stream.take(rows[: places[-1] + 1]).batch())
    return {rows[place]: label in sets[place] for place in places}


def _examples(count: float) -> str:
    return f"{count:g}" if count < EXAMPLES else f"{EXAMPLES}+"


def new_label(bench: Bench) -> Iterator[Table]:
    """Each of a stream's 11th to 15th commonest labels is held back in turn: its rows are left out until 10,000
    others have been learned, and then arrive at their natural rate. A hit is one of its own documents being given
    the label. Early recall is over its 6th to 20th examples. Beside it stands the recall on those same documents of
    a model that has had the label all along.
    """
    table = Table(
        f"A label that first appears after {BEFORE_NEW_LABEL:,} documents: examples learned before its first hit",
        ("stream", "five labels", "median", "at most", "early recall", "recall if never held back", ""),
    )
    for stream in bench.streams():
        counts = Counter(label for truth in stream.truths for label in truth)
        hits = {label: _hits(stream, label) for label, _ in counts.most_common()[HELD_BACK]}
        firsts = [next((place for place, hit in enumerate(own.values()) if hit), EXAMPLES) for own in hits.values()]
        early = [(label, row) for label, own in hits.items() for row in list(own)[FIRST_FEW:]]
        usual = chosen(stream[: max(row for _, row in early) + 1].batch())
        recalls = mean(hits[label][row] for label, row in early), mean(label in usual[row] for label, row in early)
        each, middle = ", ".join(map(_examples, firsts)), median(firsts)
        figures = (f"{recall:.2f}" for recall in recalls)
        table.add(stream.name, each, _examples(middle), FIRST_FEW, *figures, verdict(middle <= FIRST_FEW))
    yield table


def _count(number: float) -> str:
    return f"{number:,.0f}" if number < math.inf else "never"


def _permuted(stream: Stream, labels: list[str]) -> Stream:
    """Every label takes another's name."""
    order = random.Random(0).sample(labels, len(labels))
    names = dict(zip(order, order[1:] + order[:1], strict=True))
    return Stream(stream.name, stream.texts, [[names[label] for label in truth] for truth in stream.truths])


def _rows_to_reach(goal: float, model: Model, stream: Stream) -> float:
    accuracy = Accuracy(WINDOW)
    for start in range(0, len(stream), STEP):
        rows = stream[start : start + STEP]
        accuracy.add([tags.labels for tags in model.run(rows.batch())], rows.truths)
        if accuracy.documents >= WINDOW and accuracy.rolling()["micro_f1"] >= goal:
            return accuracy.documents
    return math.inf


def recovery(bench: Bench) -> Iterator[Table]:
    """A model learns 100,000 documents, and then every label takes another's name. No real stream is that long, so
    the model learns a stream's first quarter over and over, and the change comes with the unseen rest. The generated
    stream repeats nothing. "The F1" is what the same model scores on the next 5,000 documents with no change. The
    count stops when micro-F1 over the latest 500 documents reaches 90% of it. The target is to need no more
    documents than a fresh model.
    """
    table = Table(
        f"Labels permuted after {BEFORE_CHANGE:,} documents: documents until {RECOVERED:.0%} of the F1 is back",
        ("stream", "F1 with no change", "the changed model", "a fresh model", ""),
    )
    generated = Generator(labels=100).rows(2 * BEFORE_CHANGE)
    for stream, split in (*((stream, len(stream) // 4) for stream in bench.streams()), (generated, BEFORE_CHANGE)):
        before, after = stream.take([row % split for row in range(BEFORE_CHANGE)]), stream[split:]
        model = Model(Recipe.named())
        model.learn(before.batch())
        sample = after[:STEADY_ROWS]
        steady = score([tags.labels for tags in Model.restore(model.snapshot()).run(sample.batch())], sample.truths)
        changed, goal = _permuted(after, stream.labels), RECOVERED * steady.micro_f1
        old, fresh = (_rows_to_reach(goal, served_model, changed) for served_model in (model, Model(Recipe.named())))
        met = old <= fresh and old < math.inf
        table.add(stream.name, f"{steady.micro_f1:.3f}", _count(old), _count(fresh), verdict(met))
    yield table
