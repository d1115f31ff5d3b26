"""Every figure against scikit-learn or a plain loop, on a scripted model whose scores are full of ties."""

from collections import Counter

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from streamml.data.batch import Batch, Partial
from streamml.data.predictions import Predictions
from streamml.evaluation import Evaluation
from streamml.model.labels import LabelRules

NAMES = [f"label{number}" for number in range(12)]
UNMET = -100.0


class ScriptedModel:
    """Meets labels as a model does. A row's text is its place in a table of scores; scores above 2 are chosen."""

    rules = LabelRules({}, None)
    learned = 0

    def __init__(self, scores):
        self.scores, self.names = scores, []
        self.seen = np.full(scores.shape, UNMET)
        self.reported = []

    def run(self, batch, ranking):
        table = np.full((len(batch), len(NAMES)), 99, np.float32)  # beyond `known` it must be ignored
        starts, labels, probabilities, chosen, known = [0], [], [], [], []
        for place, (row, truth) in enumerate(zip(map(int, batch.texts), batch.truths, strict=True)):
            columns = [NAMES.index(name) for name in self.names]
            scores = self.seen[row, columns] = table[place, : len(columns)] = self.scores[row, columns]
            chosen.append((scores > 2).sum())
            for label in np.argsort(-scores)[: chosen[-1] + 2]:
                labels.append(label)
                probabilities.append(0.01 + 0.24 * scores[label] + row % 3 / 100)
                self.reported.append((row, columns[label], probabilities[-1]))
            starts.append(len(labels))
            known.append(len(columns))
            self.names += sorted(set(truth.add if isinstance(truth, Partial) else truth or ()) - set(self.names))
        ids, counts = np.array(labels, np.int32), np.array(chosen, np.int32)
        learned, met = np.zeros(len(batch), np.int64), np.array(known, np.int32)
        return Predictions(self.names, np.array(starts), ids, np.array(probabilities), counts, learned, met, table)


def stream(seed, rows=150):
    """Labels appear gradually. Some rows have none, one has all, and some are unlabelled, partial or repeat a label."""
    random = np.random.default_rng(seed)
    true = random.random((rows, len(NAMES))) < 0.25 * (np.arange(rows)[:, None] > 8 * np.arange(len(NAMES)))
    true[rows - 30] = True
    truths = [[NAMES[label] for label in np.flatnonzero(row)] * int(random.integers(1, 3)) for row in true]
    for row in random.choice(rows - 40, 15, replace=False):
        truths[row] = None if row % 2 else Partial(add=truths[row])
    return true, truths, random.integers(0, 4, true.shape) + true * random.integers(0, 2, true.shape)


def evaluate(truths, scores, size=37, window=40):
    model = ScriptedModel(scores)
    evaluation = Evaluation(model, window=window)
    rows = Batch([str(row) for row in range(len(truths))], None, truths)
    evaluation.prequential(rows.take(range(len(rows))[start : start + size]) for start in range(0, len(rows), size))
    return model, evaluation


def set_figures(true, chosen):
    return {
        "documents": len(true),
        "micro_f1": metrics.f1_score(true, chosen, average="micro", zero_division=0),
        "micro_precision": metrics.precision_score(true, chosen, average="micro", zero_division=0),
        "micro_recall": metrics.recall_score(true, chosen, average="micro", zero_division=0),
        "example_f1": metrics.f1_score(true, chosen, average="samples", zero_division=1),
        "hamming_loss": metrics.hamming_loss(true, chosen),
        "subset_accuracy": metrics.accuracy_score(true, chosen),
    }


def all_figures(true, chosen, scores):
    worst_order = [sorted(zip(-row, hits, strict=True)) for row, hits in zip(scores, true, strict=True)]
    found = np.array([[hit and -score > UNMET for score, hit in row] for row in worst_order])
    return set_figures(true, chosen) | {
        "macro_f1": metrics.f1_score(true, chosen, average="macro", zero_division=0),
        "ranking_loss": metrics.label_ranking_loss(true, scores),
        "coverage": metrics.coverage_error(true, scores),
        "average_precision": metrics.label_ranking_average_precision_score(true, scores),
        "one_error": 1 - found[:, 0].mean(),
        **{f"precision_at_{k}": found[:, :k].mean() for k in (1, 3, 5)},
    }


def assert_figures(actual, expected):
    assert {key: actual[key] for key in expected} == pytest.approx(expected)


def whole(truths):
    return np.array([isinstance(truth, list) for truth in truths])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [1, 37, 1000])
def test_figures_equal_scikit_learns(seed, size):
    true, truths, scores = stream(seed)
    model, evaluation = evaluate(truths, scores, size)
    true, seen = true[whole(truths)], model.seen[whole(truths)]
    results = evaluation.results()
    assert_figures(results, all_figures(true, seen > 2, seen) | {"labels": 12, "unscored": 15})
    assert_figures(results["rolling"], set_figures(true[-40:], seen[-40:] > 2))


def test_declared_labels_count_although_no_row_has_them():
    true, truths, scores = stream(0)
    model, evaluation = evaluate(truths, scores)
    evaluation.declare([*NAMES, "never", "nor this"])
    true = np.pad(true[whole(truths)], ((0, 0), (0, 2)))
    seen = np.pad(model.seen[whole(truths)], ((0, 0), (0, 2)), constant_values=UNMET)
    assert_figures(evaluation.results(), all_figures(true, seen > 2, seen) | {"labels": 14})


def test_per_label_figures():
    true, truths, scores = stream(1)
    model, evaluation = evaluate(truths, scores)
    chosen = model.seen[whole(truths)] > 2
    expected = metrics.precision_recall_fscore_support(true[whole(truths)], chosen, zero_division=0)
    rows = evaluation.results()["per_label"]
    assert [row["support"] for row in rows] == sorted(expected[3], reverse=True)
    for row in rows:
        label = NAMES.index(row["label"])
        assert [row[key] for key in ("precision", "recall", "f1", "support")] == pytest.approx(
            np.array(expected)[:, label]
        )
        assert row["predicted"] == chosen[:, label].sum()


def test_calibration_covers_the_reported_scores_of_scored_rows():
    true, truths, scores = stream(2)
    model, evaluation = evaluate(truths, scores)
    scored = whole(truths)
    hits, reported = np.array([(true[row, label], p) for row, label, p in model.reported if scored[row]]).T
    share_true, mean_score = calibration_curve(hits, reported + 1e-9, n_bins=10)  # its bins are closed on the right
    counts = np.unique((reported * 10).astype(int), return_counts=True)[1]
    results = evaluation.results()
    assert [place["share_true"] for place in results["calibration"]] == pytest.approx(share_true)
    assert [place["mean_score"] for place in results["calibration"]] == pytest.approx(mean_score)
    assert results["calibration_error"] == pytest.approx(np.average(abs(share_true - mean_score), weights=counts))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [1, 37])
def test_the_baseline_answers_with_the_commonest_labels_so_far(seed, size):
    true, truths, scores = stream(seed)
    counts, reached, chosen, ranked = Counter(), {}, [], []
    for row, truth in enumerate(truth for truth in truths if isinstance(truth, list)):
        commonest = sorted(counts, key=lambda name: (-counts[name], reached[name]))
        chosen.append(np.isin(NAMES, commonest[: int(counts.total() / max(row, 1) + 0.5)]))
        ranked.append([counts[name] or UNMET for name in NAMES])
        for name in dict.fromkeys(truth):
            counts[name] += 1
            reached[name] = counts.total()
    baseline = evaluate(truths, scores, size)[1].results()["baseline"]
    assert_figures(baseline, all_figures(true[whole(truths)], np.array(chosen), np.array(ranked)))
