"""What every one of the papers' stages promises."""

import numpy as np
import pytest

from streamml.errors import UserError
from streamml.stages.contract import NOTHING, PARTIAL, Ranker
from streamml.stages.decisions.count import Count
from streamml.stages.decisions.lorm import LORM
from streamml.stages.decisions.tcrs import TCRS
from streamml.stages.decisions.tifs import TIFS
from streamml.stages.decisions.zero import Zero
from streamml.stages.rankers.forest import DenseTrees, RandomDecisionTrees
from streamml.stages.rankers.knn import NearestNeighbours
from tests.stages.rows import Row, chunk_of, copy_of, decide, generate, noisy_scores, part, rank, start

STAGES = [
    Zero(),
    Count(),
    TIFS(),
    TCRS(memory=50),
    LORM(memory=50),
    RandomDecisionTrees(trees=10),
    DenseTrees(),
    NearestNeighbours(neighbours=5, window=100),
]
BUDGET = 1 << 19  # so small that the rankers' rings go round


def run(stage, state, chunk, scores):
    if isinstance(stage, Ranker):
        ranked = rank(state.rank, chunk)
        return np.pad(ranked, [(0, 0), (0, scores.shape[2] - ranked.shape[1])])
    return decide(state, chunk, scores)


@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_cutting_saving_and_restoring_change_nothing(stage):
    chunk = chunk_of(generate(0, 1500))
    scores = noisy_scores(0, chunk, channels=2)
    whole = start(stage, budget=BUDGET, channels=2)
    expected = run(stage, whole, chunk, scores)

    state, first, pieces = start(stage, budget=BUDGET, channels=2), 0, []
    for last in [1, 2, 3, 50, 51, 400, 1111, 1500]:
        pieces.append(run(stage, state, part(chunk, first, last), scores[:, first:last]))
        saved, state, first = copy_of(state), start(stage, budget=BUDGET, channels=2), last
        state.restore(saved)
    np.testing.assert_array_equal(np.concatenate(pieces), expected)
    np.testing.assert_equal(copy_of(state), copy_of(whole))
    assert sum(array.nbytes for array in saved.values()) <= BUDGET


@pytest.mark.parametrize("label_kind", [NOTHING, PARTIAL])
@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_only_whole_sets_teach(stage, label_kind):
    state, chunk = start(stage), chunk_of(generate(1, 200))
    run(stage, state, chunk, noisy_scores(0, chunk))
    before = copy_of(state)
    labels = [7, ~0] if label_kind == PARTIAL else []
    chunk = chunk_of([Row(row.features, labels, label_kind) for row in generate(2, 50)], known=chunk.known[-1])
    run(stage, state, chunk, noisy_scores(0, chunk))
    np.testing.assert_equal(copy_of(state), before)


@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_a_rows_labels_do_not_reach_its_own_output(stage):
    rows = generate(3, 100, mixed=False)
    scores = np.pad(noisy_scores(0, chunk_of(rows)), [(0, 0), (0, 0), (0, 40)])
    chunks = [chunk_of([*rows[:-1], rows[-1]._replace(labels=labels)]) for labels in ([], [0, 1], [2, 45])]
    outputs = [run(stage, start(stage), chunk, scores)[-1] for chunk in chunks]
    np.testing.assert_array_equal(outputs[1:], [outputs[0]] * 2)


@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_rows_may_be_empty_or_extreme(stage):
    rows = [Row({}, []), Row({0: 1}, []), Row({}, [0]), Row({0: 3e38, 1: -3e38}, [0, 1]), Row({0: -3e38}, [])] * 20
    chunk = chunk_of(rows)
    chunk = chunk._replace(values=np.sign(chunk.values))
    assert np.isfinite(run(stage, start(stage), chunk, noisy_scores(0, chunk))).all()


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        (TIFS, {"step": 2}),
        (TCRS, {"memory": 0}),
        (LORM, {"ridge": 0}),
        (LORM, {"ridge": float("nan")}),
        (RandomDecisionTrees, {"trees": 0}),
        (RandomDecisionTrees, {"trees": 2.5}),
        (DenseTrees, {"memory_mb": 9000}),
        (NearestNeighbours, {"neighbours": 0}),
        (NearestNeighbours, {"window": "many"}),
    ],
)
def test_bad_settings_are_refused_by_name(stage, settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        stage(**settings)
