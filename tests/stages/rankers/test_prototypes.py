"""MMP and the perceptron beside dense NumPy twins."""

import numpy as np
import pytest

from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.rankers.mmp import MMP
from streamml.stages.rankers.perceptron import Perceptron
from tests.stages.rows import chunk_of, generate, start


def mmp_steps(loss, scores, relevant, irrelevant):
    steps = np.zeros(len(scores))
    wrong = [(good, bad) for good in relevant for bad in irrelevant if scores[good] <= scores[bad]]
    if not wrong:
        return steps
    precision = np.mean(
        [
            np.sum(scores[relevant] >= scores[good]) / np.sum(scores[relevant + irrelevant] >= scores[good])
            for good in relevant
        ]
    )
    size = {"is-error": 1, "error-set-size": len(wrong), "average-precision": 1 - precision}[loss]
    for good, bad in wrong:
        steps[good] += size / len(wrong)
        steps[bad] -= size / len(wrong)
    return steps


def perceptron_steps(scores, relevant, irrelevant):
    signs = np.zeros(len(scores))
    signs[relevant], signs[irrelevant] = 1, -1
    return signs * (signs * scores <= 0)


@pytest.mark.parametrize("ranker", [MMP(), MMP("error-set-size"), MMP("average-precision"), Perceptron()], ids=repr)
def test_scores_equal_the_textbook_updates(ranker):
    rows = generate(0, 200, density=1.0)
    rows = [
        row if row.label_kind in (WHOLE_SET, NOTHING) or 0 in row.labels else row._replace(labels=[*row.labels, ~0])
        for row in rows
    ]
    chunk = chunk_of(rows, known=1)
    scores = np.zeros((1, len(rows), 16), np.float32)
    start(ranker).rank(chunk, scores)

    weights = np.zeros((16, 13))
    for row, known, found in zip(rows, chunk.known[1:], scores[0], strict=True):
        x = np.array([*row.features.values(), isinstance(ranker, Perceptron)], float)
        np.testing.assert_allclose(found, weights @ x, atol=1e-3)
        relevant = [label for label in row.labels if label >= 0]
        irrelevant = [~label for label in row.labels if label < 0]
        if row.label_kind == WHOLE_SET:
            irrelevant = [label for label in range(known) if label not in relevant]
        label_kind = weights @ x, relevant, irrelevant
        weights += np.outer(
            mmp_steps(ranker.loss, *label_kind) if isinstance(ranker, MMP) else perceptron_steps(*label_kind), x
        )
