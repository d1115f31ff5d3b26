import numpy as np
import pytest

from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.rankers.knn import NearestNeighbours
from tests.stages.rows import Row, chunk_of, generate, rank, start


def naive_scores(query, examples, neighbours, labels):
    def unit(row):
        x = np.array([row.features.get(column, 0.0) for column in range(30)])
        return x / (np.linalg.norm(x) or 1)

    scores = np.zeros(labels)
    voters = sorted(((unit(query) @ unit(row), row.labels) for row in examples), reverse=True)
    for cosine, relevant in voters[:neighbours]:
        scores[relevant] += max(cosine, 0)
    return scores


@pytest.mark.parametrize(("window", "density"), [(1000, 0.3), (25, 1.0)])
def test_scores_are_summed_cosines_within_the_window(window, density):
    rows = generate(0, 150, columns=30, density=density)
    scores = rank(start(NearestNeighbours(neighbours=7, window=window)).rank, chunk_of(rows))
    for index, row in enumerate(rows):
        examples = [row for row in rows[:index] if row.label_kind == WHOLE_SET][-window:]
        np.testing.assert_allclose(scores[index], naive_scores(row, examples, 7, scores.shape[1]), atol=1e-5)


@pytest.mark.parametrize("count", [100, 201, 302])
def test_a_tight_budget_keeps_the_latest_rows_that_fit(count):
    rows = generate(1, count, columns=30, density=0.8, mixed=False)
    state = start(NearestNeighbours(neighbours=100), budget=1 << 15)
    rank(state.rank, chunk_of(rows))
    query = Row(rows[0].features, [], NOTHING)
    [scores] = rank(state.rank, chunk_of([query], known=6))
    kept = state.arrays()["progress"][1]
    assert 35 < kept < 50  # of about 24 features each, in a ring of 1,024 postings
    np.testing.assert_allclose(scores, naive_scores(query, rows[-kept:], 100, 6), atol=1e-5)


@pytest.mark.parametrize("passes", [1, 2])
def test_a_row_ranked_again_is_not_its_own_neighbour(passes):
    rows = generate(2, 60, columns=30, mixed=False)
    state, learned = start(NearestNeighbours(neighbours=4)), chunk_of(rows * passes)
    rank(state.rank, learned)
    scores = rank(state.rank_again, chunk_of([Row(row.features, [], NOTHING) for row in rows], learned.known[-1]))
    for index, row in enumerate(rows):
        others = (rows[:index] + rows[index + 1 :]) * passes
        np.testing.assert_allclose(scores[index], naive_scores(row, others, 4, scores.shape[1]), atol=1e-5)
