"""Reproduces both papers on the public data sets in STREAMML_DATA. Prints Markdown; exits 1 if a target is missed."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import DATA
from benchmarks.tables import MISSED, Table, verdict
from streamml.data.batch import Batch
from streamml.errors import UserError
from streamml.evaluation import Evaluation
from streamml.model import Model
from streamml.readers import open_dataset
from streamml.recipe import Recipe
from streamml.stages.contract import WHOLE_SET, Chunk, Context
from streamml.stages.rankers.forest import RandomDecisionTrees

SIZES = (3000, 15000)
PASSES = {"mmp": 1, "perceptron": 10, "knn": 1}

# Table II of Glazkova and Petrovskiy (2007), at each of the two sizes.
QUOTED = {  # ranking loss, Hamming loss
    "AdaBoost.MH": ((0.0268, 0.0160), (0.0169, 0.0146)),
    "ML-kNN": ((0.0194, 0.0144), (0.0167, 0.0135)),
}
RANKING_LOSS = {"mmp": (0.0241, 0.0137), "perceptron": (0.0210, 0.0099), "knn": (0.0202, 0.0167)}
HAMMING_LOSS = {
    ("mmp", "zero"): (0.2942, 0.3031),
    ("mmp", "tifs"): (0.0157, 0.0126),
    ("mmp", "tcrs"): (0.0155, 0.0126),
    ("mmp", "lorm"): (0.0149, 0.0129),
    ("perceptron", "zero"): (0.0705, 0.0337),
    ("perceptron", "tifs"): (0.0162, 0.0128),
    ("perceptron", "tcrs"): (0.0158, 0.0127),
    ("perceptron", "lorm"): (0.0146, 0.0130),
    ("knn", "tifs"): (0.0146, 0.0131),
    ("knn", "tcrs"): (0.0141, 0.0130),
    ("knn", "lorm"): (0.0144, 0.0137),
}
RANKING_SLACK, HAMMING_SLACK = 0.001, 0.0007
DEFAULT_HAMMING_TARGET = (0.0130, 0.0105)

# Ranking loss and micro-F1 of scikit-learn's ExtraTreesRegressor(100, max_features=1, min_samples_split=5).
BATCH_FOREST = {"yeast": (0.176, 0.648), "scene": (0.076, 0.739), "enron": (0.087, 0.559), "bibtex": (0.117, 0.337)}
FOREST_SLACK = 0.01
LABEL_COUNTS, MOST_SLOWDOWN = (10, 100, 1000, 10_000), 1.5


class Split(NamedTuple):
    train: list[Batch]
    test: list[Batch]
    labels: Sequence[str]


def beside(value: float, reference: float, digits: int, *, low: float = 0, high: float = 1) -> tuple[str, ...]:
    """Cells for a figure, its reference, and the range that it must lie in, if any, with the verdict."""
    bounds = [f"{sign} {bound:.{digits}f}" for sign, bound in (("≥", low), ("≤", high)) if 0 < bound < 1]
    target = f"{', '.join(bounds)}: {verdict(low <= value <= high)}" if bounds else ""
    return f"{value:.{digits}f}", f"{reference:.{digits}f}" if reference else "", target


def read_split(train_path: Path, test_path: Path) -> Split:
    with open_dataset(train_path) as train, open_dataset(test_path, like=train) as test:
        batches = [[block.batch for block in dataset.blocks()] for dataset in (train, test)]
        return Split(batches[0], batches[1], train.declared_labels or ())


def measure(recipe: Recipe, split: Split, *, passes: int = 1, refit: bool = False) -> dict[str, Any]:
    evaluation = Evaluation(Model(recipe))
    evaluation.declare(split.labels)
    evaluation.train(split.train, passes=passes, refit=refit)
    evaluation.test(split.test)
    return evaluation.results()


def table_two(case: int) -> Table:
    size = SIZES[case]
    split = read_split(DATA / f"rcv1/train_{size}.svm.gz", DATA / f"rcv1/test_{size}.svm.gz")
    columns = "method", "ranking loss", "printed", "target", "Hamming loss", "printed", "target"
    table = Table(f"Table II: {size:,} rows to train, {size:,} to test", columns)
    for method, losses in QUOTED.items():
        table.add(method, *(cell for loss in losses[case] for cell in ("", f"{loss:.4f}", "")))

    rankers_loss: dict[str, float] = {}  # the paper gives the ranker's; LORM reorders labels, and thresholds do not
    for (ranker, decision), hamming_losses in HAMMING_LOSS.items():
        results = measure(Recipe.named(ranker, decision), split, passes=PASSES[ranker], refit=True)
        ranking, hamming = RANKING_LOSS[ranker][case], hamming_losses[case]
        judged = (ranker, decision) == ("mmp", "zero")
        bounds = {"low": ranking - RANKING_SLACK, "high": ranking + RANKING_SLACK} if judged else {}
        table.add(
            f"{ranker} + {decision}",
            *beside(rankers_loss.setdefault(ranker, results["ranking_loss"]), ranking, 4, **bounds),
            *beside(results["hamming_loss"], hamming, 4, high=1 if decision == "zero" else hamming + HAMMING_SLACK),
        )

    results = measure(Recipe.named(objective="hamming"), split)
    hamming_cells = beside(results["hamming_loss"], 0, 4, high=DEFAULT_HAMMING_TARGET[case])
    table.add("the default", *beside(results["ranking_loss"], 0, 4), *hamming_cells)
    return table


def forest_quality() -> Table:
    columns = "data set", "ranking loss", "batch forest", "target", "micro-F1", "batch forest", "target"
    table = Table("ML-RDT: quality in one pass", columns)
    for name, (loss, f1) in BATCH_FOREST.items():
        split = read_split(DATA / f"mulan/{name}-train.arff.gz", DATA / f"mulan/{name}-test.arff.gz")
        results = measure(Recipe.named("rdt", "count"), split)
        loss_cells = beside(results["ranking_loss"], loss, 3, high=loss + FOREST_SLACK)
        table.add(name, *loss_cells, *beside(results["micro_f1"], f1, 3, low=f1 - FOREST_SLACK))
    return table


def generated_chunks(labels: int, count: int = 400, rows: int = 25, columns: int = 50) -> Iterable[Chunk]:
    """The same dense rows for any `labels`, each with three drawn at random: leaves then hold the most labels."""
    features, tags = np.random.default_rng(0), np.random.default_rng(1)
    keys = np.tile(features.integers(1, 2**32, columns, np.uint32), rows)
    bounds, known = np.arange(rows + 1), np.full(rows + 1, labels, np.int32)
    label_kinds, has_text = np.full(rows, WHOLE_SET, np.uint8), np.zeros(rows, bool)
    for _ in range(count):
        values = features.standard_normal(rows * columns, np.float32)
        relevant = np.concatenate([tags.choice(labels, 3, replace=False) for _ in range(rows)]).astype(np.int32)
        yield Chunk(bounds * columns, keys, values, values, label_kinds, bounds * 3, relevant, known, has_text)


def forest_microseconds(labels: int) -> float:
    """The ranker's own processor time to score and learn a row."""
    forest = RandomDecisionTrees().start(Context(budget=1 << 30, seed=0, objective="f1", channels=1))
    seconds, rows = 0.0, 0
    for chunk in generated_chunks(labels):
        scores = np.full((1, len(chunk.label_kinds), labels), 0, np.float32)
        started = process_time()
        forest.rank(chunk, scores)
        seconds += process_time() - started
        rows += len(chunk.label_kinds)
    return seconds / rows * 1e6


def forest_cost() -> Table:
    table = Table("ML-RDT: cost against the number of labels", ("labels", "CPU µs a row", "ratio", "target"))
    times = np.min([[forest_microseconds(labels) for labels in LABEL_COUNTS] for _ in range(3)], axis=0).tolist()
    for labels, time in zip(LABEL_COUNTS, times, strict=True):
        ratio = time / times[0]
        target = f"≤ {MOST_SLOWDOWN}: {verdict(ratio <= MOST_SLOWDOWN)}" if labels == LABEL_COUNTS[-1] else ""
        table.add(f"{labels:,}", f"{time:.1f}", f"{ratio:.2f}", target)
    return table


def main() -> int:
    missed = 0
    for make in (partial(table_two, 0), partial(table_two, 1), forest_quality, forest_cost):
        try:
            table = str(make())
        except UserError as error:
            print(f"{error}. Set STREAMML_DATA to the folder that docs/reference/papers.md describes.", file=sys.stderr)
            return 2
        print(table, end="\n\n", flush=True)
        missed += table.count(MISSED)
    print(f"Targets missed: {missed}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
