import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import label_ranking_loss

from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.rankers.forest import DenseTrees, RandomDecisionTrees
from streamml.stages.rankers.forest.forks import HIGH_WORDS, LOW, SLOT_WORDS
from streamml.stages.rankers.forest.trees import DEEPEST
from tests.stages.rows import Row, chunk_of, generate, key, rank, start


def path(heap, tree, row):
    """The turns that a row takes in a tree, read off the heap."""
    features = {key(column) % 2**16: value for column, value in row.features.items()}
    link, turns = heap[tree], []
    while link > 0:
        fork, tests = heap[link:], max(heap[link] >> 16, 1)
        link = fork[LOW]
        for word, high in zip(SLOT_WORDS[:tests], HIGH_WORDS, strict=False):
            turns.append(bool(features.get(fork[word] % 2**16, 0) > fork.view(np.float32)[word + 1]))
            if turns[-1]:
                link = fork[high]
                break
    return tuple(turns)


def leaves(heap, tree, rows):
    groups = {}
    for row in rows:
        groups.setdefault(path(heap, tree, row), []).append(row)
    return groups


def probe(state, rows, known):
    return rank(state.rank, chunk_of([Row(row.features, [], NOTHING, row.has_text) for row in rows], known))


def shares(rows, labels):
    return np.mean([np.isin(np.arange(labels), row.labels) for row in rows], axis=0)


def coarse(rows):
    """Many copies of few vectors, with differing labels."""
    return [row._replace(features={column: 1.0 for column in row.features if column < 4}) for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        generate(0, 400, density=1.0),
        generate(1, 400, columns=60, labels=40, density=0.2),
        coarse(generate(2, 400, density=0.2)),
        generate(3, 150, columns=900, density=0.3),
    ],
    ids=["dense", "sparse", "copies", "long"],
)
def test_scores_are_the_label_shares_of_the_examples_in_the_same_leaves(rows):
    state, chunk = start(RandomDecisionTrees(trees=5)), chunk_of(rows)
    rank(state.rank, chunk)
    heap, known = state.arrays()["heap"], chunk.known[-1]
    forest = [leaves(heap, tree, [row for row in rows if row.label_kind == WHOLE_SET]) for tree in range(5)]
    expected = [
        np.mean([shares(forest[tree][path(heap, tree, row)], known) for tree in range(5)], axis=0) for row in rows
    ]
    np.testing.assert_allclose(probe(state, rows, known), expected, atol=1e-6)
    for leaf in (leaf for tree in forest for leaf in tree.values()):
        assert len(leaf) <= 4 or all(row.features == leaf[0].features for row in leaf)


def test_the_trees_depend_on_the_seed_but_not_on_labels_or_the_order_of_features():
    def shape(rows, seed):
        state = start(RandomDecisionTrees(trees=3), seed=seed)
        rank(state.rank, chunk_of(rows))
        return [path(state.arrays()["heap"], tree, row) for tree in range(3) for row in rows]

    rows = generate(0, 200, mixed=False)
    altered = [Row(dict(reversed(row.features.items())), [index % 9]) for index, row in enumerate(rows)]
    assert shape(rows, 0) == shape(altered, 0) != shape(rows, 1)


def test_one_pass_ranks_as_well_as_a_batch_forest():
    rows = generate(0, 4000, columns=6, density=1.0, mixed=False)[2000:]
    x = np.array([list(row.features.values()) for row in rows])
    y = np.array([shares([row], 6) for row in rows])
    batch = ExtraTreesRegressor(max_features=1, min_samples_split=5, random_state=0).fit(x[:1000], y[:1000])
    state = start(RandomDecisionTrees(), budget=1 << 28)
    rank(state.rank, chunk_of(rows[:1000]))
    loss = label_ranking_loss(y[1000:], probe(state, rows[1000:], 6))
    assert loss < label_ranking_loss(y[1000:], batch.predict(x[1000:])) + 0.01


@pytest.mark.parametrize("budget", [5 << 16, 8 << 16])
def test_a_full_forest_replants_and_its_counts_stay_exact(budget):
    rows, state = generate(3, 2000, mixed=False), start(RandomDecisionTrees(trees=4), budget=budget)
    planted, births = np.zeros(4, int), state.arrays()["births"].copy()
    for index, row in enumerate(rows):
        rank(state.rank, chunk_of([row], known=6))
        planted[state.arrays()["births"] != births] = index
        births = state.arrays()["births"].copy()
    assert planted.min() > 0 and len(set(planted)) > 2
    heap = state.arrays()["heap"]
    forest = [leaves(heap, tree, rows[first:]) for tree, first in enumerate(planted)]
    expected = [np.mean([shares(forest[t][path(heap, t, row)], 6) for t in range(4)], axis=0) for row in rows[:100]]
    np.testing.assert_allclose(probe(state, rows[:100], 6), expected, atol=1e-6)


def test_a_feature_that_only_rises_cannot_make_a_tree_deep():
    rows = [Row({0: float(time)}, [0]) for time in range(2000)]
    state = start(RandomDecisionTrees(trees=2))
    assert rank(state.rank, chunk_of(rows))[-1, 0] == pytest.approx(1)
    assert len(path(state.arrays()["heap"], 0, rows[-1])) == DEEPEST


def test_dense_trees_leave_text_alone():
    numbers = generate(0, 100, mixed=False)
    mixed = [copy for row in numbers for copy in (row, row._replace(has_text=True))]
    plain, state = start(DenseTrees()), start(DenseTrees())
    scores = rank(state.rank, chunk_of(mixed))
    np.testing.assert_array_equal(scores[::2], rank(plain.rank, chunk_of(numbers)))
    assert not scores[1::2].any()
    np.testing.assert_equal(dict(state.arrays()), dict(plain.arrays()))


def test_dense_trees_stop_growing_once_a_stream_proves_sparse():
    rows, state = generate(0, 300, columns=200, density=0.05, mixed=False), start(DenseTrees())
    rank(state.rank, chunk_of(rows[:10]))
    heap = state.arrays()["heap"].copy()
    assert not rank(state.rank, chunk_of(rows[10:], known=6)).any()
    np.testing.assert_array_equal(state.arrays()["heap"], heap)


def test_the_forest_clears_planes_that_it_is_given_again():
    rows, state = generate(0, 50, mixed=False), start(DenseTrees())
    numbers, texts = chunk_of(rows), chunk_of([row._replace(has_text=True) for row in rows])
    scores = np.ones((1, len(rows), 6), np.float32)
    for chunk, scored in ((texts, False), (numbers, True), (texts, False), (texts, False)):
        state.rank(chunk, scores)
        assert scores.any() == scored
