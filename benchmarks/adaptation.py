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


def _hits(stream: Stream, label: str) -> list[bool]:
    """Whether each of the label's first examples is given it, when its early rows are left out."""
    rows: list[int] = []
    examples = []
    for row, truth in enumerate(stream.truths):
        if label not in truth:
            rows.append(row)
        elif len(rows) >= BEFORE_NEW_LABEL:
            examples.append(len(rows))
            rows.append(row)
        if len(examples) == EXAMPLES:
            break
    sets = chosen(stream.take(rows).batch())
    return [label in sets[row] for row in examples]


def _count(number: float) -> str:
    return f"{number:,.0f}" if number < math.inf else "never"


def new_label(bench: Bench) -> Iterator[Table]:
    table = Table(
        f"A label that first appears after {BEFORE_NEW_LABEL:,} documents: examples learned before its first hit",
        ("stream", "five labels", "median", "at most", f"recall on examples {FIRST_FEW + 1} to {EXAMPLES}", ""),
    )
    for stream in bench.streams():
        counts = Counter(label for truth in stream.truths for label in truth)
        hits = [_hits(stream, label) for label, _ in counts.most_common()[HELD_BACK]]
        firsts = [own.index(True) if any(own) else math.inf for own in hits]
        recall = mean(hit for own in hits for hit in own[FIRST_FEW:])
        each = ", ".join(str(first) if first < math.inf else f"{EXAMPLES}+" for first in firsts)
        middle = median(firsts)
        table.add(stream.name, each, _count(middle), FIRST_FEW, f"{recall:.2f}", verdict(middle <= FIRST_FEW))
    yield table


def _permuted(stream: Stream, labels: list[str]) -> Stream:
    """Every label takes another's name."""
    order = random.Random(0).sample(labels, len(labels))
    names = dict(zip(order, order[1:] + order[:1], strict=True))
    return Stream(stream.name, stream.texts, [[names[label] for label in truth] for truth in stream.truths])


def _rows_to_reach(goal: float, model: Model, stream: Stream) -> float:
    accuracy = Accuracy(WINDOW)
    for start in range(0, len(stream), STEP):
        rows = stream[start : start + STEP]
        accuracy.add_predictions(model.run(rows.batch()), rows.truths)
        if accuracy.documents >= WINDOW and accuracy.rolling()["micro_f1"] >= goal:
            return accuracy.documents
    return math.inf


def recovery(bench: Bench) -> Iterator[Table]:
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
        old, fresh = (_rows_to_reach(goal, learner, changed) for learner in (model, Model(Recipe.named())))
        met = old <= fresh and old < math.inf
        table.add(stream.name, f"{steady.micro_f1:.3f}", _count(old), _count(fresh), verdict(met))
    yield table
