"""What the model learns from the feedback that people really give, and what unkind input costs it."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any

from benchmarks.bench import Bench
from benchmarks.data import STREAMS, load, load_stream
from benchmarks.scoring import score
from benchmarks.tables import Table, verdict
from streamml.data.batch import Batch
from streamml.evaluation import Evaluation
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.settings.groups import ModelSettings

MORE_STREAMS = ("movies", "stackoverflow")
ROWS, WARM, SCORED, LATE = 7000, 500, 1500, 1000
# Each kind of feedback, what it is compared with, and how far it may fall below that.
REGIMES = {
    "corrections": ("whole", 0.03),
    "additions": ("none", 0.0),
    "removals": ("none", 0.0),
    "additions-as-sets": ("none", 0.03),
}
MOST_TAGS_OFF, MOST_CALIBRATION_ERROR = 0.3, 0.08
TEST_ROWS, TRAINING_ROWS, BURST = 2000, 10_000, 500
RARE_SHARE = 0.15


def _names(bench: Bench) -> tuple[str, ...]:
    return (*STREAMS, *MORE_STREAMS) if tuple(bench.stream_names) == STREAMS else tuple(bench.stream_names)


def _shuffled(rows: Batch, most: int) -> Batch:
    return rows.take(Random(0).sample(range(len(rows)), min(most, len(rows))))


def _reviewed(rows: Batch, recipe: Recipe | None = None, warm: int = WARM, **protocol: Any) -> dict[str, float]:
    evaluation = Evaluation(Model(recipe or Recipe.named()), window=SCORED)
    evaluation.prequential([rows], warm=warm, **protocol)
    figures: dict[str, float] = evaluation.results()["rolling"]
    return figures


def corrections(bench: Bench) -> Iterator[Table]:
    """Each stream is shuffled. The model learns 500 rows whole, and then only what reviewers would send about its
    answers. The figures are true ones, over the last 1,500 of 7,000 rows. Corrections must come within 0.03 of whole
    sets. Additions and removals must beat no feedback, and additions sent as whole sets may fall 0.03 below it. In
    each case the tags for a document must be within 30% of the truth, and the calibration error under 0.08."""
    columns = "stream", "feedback", "micro-F1", "against", "tags for each true label", "calibration error", ""
    table = Table("Learning from reviewers", columns)
    for name in _names(bench):
        rows = _shuffled(load_stream(name).batch(), ROWS)
        references = {"whole": _reviewed(rows)["micro_f1"], "none": _reviewed(rows, feedback_rate=0)["micro_f1"]}
        for feedback, (against, allowance) in REGIMES.items():
            figures = _reviewed(rows, feedback=feedback)
            f1, error = figures["micro_f1"], figures["calibration_error"]
            tags = figures["tags_per_document"] / figures["true_tags_per_document"]
            met = f1 > references[against] - allowance and abs(tags - 1) < MOST_TAGS_OFF
            cells = f"{f1:.3f}", f"{references[against]:.3f} ({against})", f"{tags:.2f}", f"{error:.3f}"
            table.add(name, feedback, *cells, verdict(met and error < MOST_CALIBRATION_ERROR))
    yield table


def harder_corrections(bench: Bench) -> Iterator[Table]:
    """The same protocol on three streams: with no warm start, with feedback that comes 1,000 documents late, and with
    `--preset papers`. Each cell is the micro-F1. The column for no feedback is always after the warm start."""
    papers = ModelSettings(preset="papers").recipe()
    settings: dict[str, dict[str, Any]] = {
        "from empty": {"warm": 0},
        "late": {"delay": LATE},
        "papers": {"recipe": papers},
    }
    table = Table("Learning from reviewers, in harder cases", ("stream", "case", "none", "whole", *REGIMES))
    for name in ("reuters", "goemotions", "movies"):
        rows = _shuffled(load_stream(name).batch(), ROWS)
        for case, setting in settings.items():
            unaided = _reviewed(rows, setting.get("recipe"), feedback_rate=0)
            results = [unaided, *(_reviewed(rows, feedback=feedback, **setting) for feedback in ("whole", *REGIMES))]
            table.add(name, case, *(f"{figures['micro_f1']:.3f}" for figures in results))
    yield table


def _skill(test: Batch, *batches: Batch) -> float:
    model = Model(Recipe.named())
    for batch in batches:
        model.learn(batch)
    return score([tags.labels for tags in model.run(test.unlabelled())], test.truths).micro_f1


def _split(rows: Batch) -> tuple[Batch, Batch]:
    rows = _shuffled(rows, TEST_ROWS + TRAINING_ROWS)
    tested = min(TEST_ROWS, len(rows) // 4)
    return rows.take(range(tested)), rows.take(range(tested, len(rows)))


def _sorting_cost(test: Batch, rows: Batch) -> float:
    truths: Any = rows.truths
    return _skill(test, rows.take(sorted(range(len(rows)), key=lambda row: sorted(truths[row])))) - _skill(test, rows)


def _unkind_cases(test: Batch, rows: Batch) -> Iterator[tuple[float, float]]:
    """Each case's change in micro-F1, and how much it may lose."""
    truths: Any = rows.truths
    half = len(rows) // 2
    first, before = rows.take(range(half)), _skill(test, rows.take(range(half)))
    third = Counter(label for truth in truths for label in truth).most_common(3)[-1][0]
    sharing = [row for row in range(half, len(rows)) if third in truths[row]]
    yield _skill(test, first, rows.take((sharing * BURST)[:BURST])) - before, 0.03
    for count in (200, 2000):
        yield _skill(test, first, rows.take(range(half, half + count)).with_truths([[]] * count)) - before, 0.03
    yield _sorting_cost(test, rows), 0.08
    words = " ".join([*rows.texts[:100], *(f"{word:x}" for word in range(120_000))])
    yield _skill(test, first, Batch([words], None, [[f"new{label}" for label in range(1000)]])) - before, 0.01
    empty, unlabelled = ([blank if row % 10 else truths[row] for row in range(len(rows))] for blank in ([], None))
    yield _skill(test, rows.with_truths(empty)) - _skill(test, rows.with_truths(unlabelled)), 0.08


def _rare_labels_only(test: Batch, rows: Batch) -> float:
    truths: Any = rows.truths
    kept, total = set(), 0
    for label, count in reversed(Counter(label for truth in truths for label in truth).most_common()):
        if total <= RARE_SHARE * len(rows):
            kept.add(label)
            total += count
    return _skill(
        *(each.with_truths([sorted(kept.intersection(truth or ())) for truth in each.truths]) for each in (test, rows))
    )


def unkind(bench: Bench) -> Iterator[Table]:
    """The model learns up to 10,000 shuffled rows in an unkind form, and then tags 2,000 clean ones. A cell is the
    change in micro-F1 against the kind form. After half the rows come 500 that share the third commonest label, or
    false empty sets (each may lose 0.03), or one record of 120,000 words and 1,000 new labels (0.01). Sorted rows are
    compared with shuffled ones, and nine false empty sets in ten with the same rows unlabelled (0.08). The last
    figure is the micro-F1 itself when only the rarest labels are kept, so that about six rows in seven truly have
    none."""
    cases = "burst", "200 empty", "2,000 empty", "sorted", "huge record", "nine in ten empty"
    table = Table("Unkind input", ("data", *cases, "mostly without labels", ""))
    for name in _names(bench):
        test, rows = _split(load_stream(name).batch())
        results = list(_unkind_cases(test, rows))
        met = all(change > -allowance for change, allowance in results)
        changes = (f"{change:+.3f}" for change, _ in results)
        table.add(name, *changes, f"{_rare_labels_only(test, rows):.3f}", verdict(met))
    change = _sorting_cost(*_split(Batch.join([load(f"mulan/scene-{part}.arff.gz") for part in ("train", "test")])))
    table.add("scene", "", "", "", f"{change:+.3f}", "", "", "", verdict(change > -0.08))
    yield table
