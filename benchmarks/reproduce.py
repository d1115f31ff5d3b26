"""Reproduces both papers on the public data sets in STREAMML_DATA. Prints Markdown; exits 1 if a target is missed."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from streamml.batch import Batch
from streamml.errors import UserError
from streamml.evaluation import Evaluation
from streamml.model import Model
from streamml.rankers.forest import RandomDecisionTrees
from streamml.readers import open_dataset
from streamml.recipe import Recipe
from streamml.stage import WHOLE_SET, Chunk, Context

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


class Report:
    """Prints tables, and counts the targets in them."""

    def __init__(self) -> None:
        self.met = self.missed = 0
        self._widths: list[int] = []

    def table(self, title: str, *columns: str) -> None:
        print(f"\n## {title}\n")
        self._widths = [max(len(column), 7) for column in columns]
        self._widths[0] = 23
        self.row(*columns)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells: str) -> None:
        padded = (cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {' | '.join(padded)} |", flush=True)

    def judge(self, met: bool) -> str:
        self.met += met
        self.missed += not met
        return "met" if met else "MISSED"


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


def table_two(report: Report, data: Path, case: int) -> None:
    size = SIZES[case]
    split = read_split(data / f"rcv1/train_{size}.svm.gz", data / f"rcv1/test_{size}.svm.gz")
    loss_columns = "printed", "target".ljust(21)
    title = f"Table II: {size:,} rows to train, {size:,} to test"
    report.table(title, "method", "ranking loss", *loss_columns, "Hamming loss", *loss_columns)
    for method, losses in QUOTED.items():
        report.row(method, *(cell for loss in losses[case] for cell in ("", f"{loss:.4f}", "")))

    for (ranker, decision), printed in HAMMING_LOSS.items():
        results = measure(Recipe.named(ranker, decision), split, passes=PASSES[ranker], refit=True)
        ranking, hamming = results["ranking_loss"], results["hamming_loss"]
        printed_ranking, most = RANKING_LOSS[ranker][case], printed[case] + HAMMING_SLACK
        ranking_target = hamming_target = ""
        if (ranker, decision) == ("mmp", "zero"):  # the decision does not change the ranking
            ranking_target = f"within {RANKING_SLACK}: {report.judge(abs(ranking - printed_ranking) <= RANKING_SLACK)}"
        if decision != "zero":
            hamming_target = f"<= {most:.4f}: {report.judge(hamming <= most)}"
        ranking_cells = f"{ranking:.4f}", f"{printed_ranking:.4f}", ranking_target
        report.row(f"{ranker} + {decision}", *ranking_cells, f"{hamming:.4f}", f"{printed[case]:.4f}", hamming_target)

    results, most = measure(Recipe.named(objective="hamming"), split), DEFAULT_HAMMING_TARGET[case]
    ranking, hamming = results["ranking_loss"], results["hamming_loss"]
    target = f"<= {most:.4f}: {report.judge(hamming <= most)}"
    report.row("default, for Hamming", f"{ranking:.4f}", "", "", f"{hamming:.4f}", "", target)


def forest_quality(report: Report, data: Path) -> None:
    beside = "batch forest", "target".ljust(16)
    report.table("ML-RDT: quality in one pass", "data set", "ranking loss", *beside, "micro-F1", *beside)
    for name, (batch_loss, batch_f1) in BATCH_FOREST.items():
        split = read_split(data / f"mulan/{name}-train.arff.gz", data / f"mulan/{name}-test.arff.gz")
        results = measure(Recipe.named("rdt", "count"), split)
        loss, f1 = results["ranking_loss"], results["micro_f1"]
        most, least = batch_loss + FOREST_SLACK, batch_f1 - FOREST_SLACK
        loss_cells = f"{loss:.3f}", f"{batch_loss:.3f}", f"<= {most:.3f}: {report.judge(loss <= most)}"
        report.row(name, *loss_cells, f"{f1:.3f}", f"{batch_f1:.3f}", f">= {least:.3f}: {report.judge(f1 >= least)}")


def generated_chunks(labels: int, count: int = 400, rows: int = 25, columns: int = 50) -> Iterable[Chunk]:
    """The same dense rows for any `labels`, each with three drawn at random: leaves then hold the most labels."""
    features, tags = np.random.default_rng(0), np.random.default_rng(1)
    keys = np.tile(features.integers(1, 2**32, columns, np.uint32), rows)
    bounds, known = np.arange(rows + 1), np.full(rows + 1, labels, np.int32)
    lessons, has_text = np.full(rows, WHOLE_SET, np.uint8), np.zeros(rows, bool)
    for _ in range(count):
        values = features.standard_normal(rows * columns, np.float32)
        relevant = np.concatenate([tags.choice(labels, 3, replace=False) for _ in range(rows)]).astype(np.int32)
        yield Chunk(bounds * columns, keys, values, values, lessons, bounds * 3, relevant, known, has_text)


def forest_microseconds(labels: int) -> float:
    """The ranker's own processor time to score and learn a row."""
    forest = RandomDecisionTrees().start(Context(budget=1 << 30, seed=0, objective="f1", channels=1))
    seconds, rows = 0.0, 0
    for chunk in generated_chunks(labels):
        scores = np.full((1, len(chunk.lessons), labels), 0, np.float32)
        started = process_time()
        forest.rank(chunk, scores)
        seconds += process_time() - started
        rows += len(chunk.lessons)
    return seconds / rows * 1e6


def forest_cost(report: Report) -> None:
    columns = "labels", "microseconds a row", "ratio", "target".ljust(14)
    report.table("ML-RDT: cost against the number of labels", *columns)
    times = np.min([[forest_microseconds(labels) for labels in LABEL_COUNTS] for _ in range(3)], axis=0)
    for labels, time in zip(LABEL_COUNTS, times.tolist(), strict=True):
        ratio = time / float(times[0])
        target = f"<= {MOST_SLOWDOWN}: {report.judge(ratio <= MOST_SLOWDOWN)}" if labels == LABEL_COUNTS[-1] else ""
        report.row(f"{labels:,}", f"{time:.1f}", f"{ratio:.2f}", target)


def main() -> int:
    data, report = Path(os.environ.get("STREAMML_DATA", "../shared/data")), Report()
    try:
        for case in range(len(SIZES)):
            table_two(report, data, case)
        forest_quality(report, data)
    except UserError as error:
        print(f"{error}. Set STREAMML_DATA to the folder of data sets that docs/papers.md describes.", file=sys.stderr)
        return 2
    forest_cost(report)
    print(f"\n{report.met} of {report.met + report.missed} targets met.")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
