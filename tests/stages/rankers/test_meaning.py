import numpy as np
import pytest

from streamml.data.vectors import pack
from streamml.errors import CapacityError
from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.rankers import meaning
from streamml.stages.rankers.meaning import MeaningRanker
from tests.stages.rows import Row, chunk_of

WIDTH, LABELS = 17, 5


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def packed(rows):
    return np.array([np.frombuffer(pack(row), np.int8) for row in rows])


def named_ranker(names):
    ranker = MeaningRanker(1 << 20)
    ranker.set_width(WIDTH)
    ranker.name_labels([name.tobytes() for name in names])
    return ranker


def run(ranker, vectors, truths):
    rows = [Row({}, truth or [], NOTHING if truth is None else WHOLE_SET) for truth in truths]
    scores = np.zeros((meaning.CHANNELS, len(rows), LABELS), np.float32)
    ranker.rank(chunk_of(rows, LABELS)._replace(vectors=vectors), scores)
    return scores


def test_the_channels_are_those_of_batch_ridge_regression_from_the_names():
    random, rows = np.random.default_rng(0), 4 * meaning.FADE_EVERY
    names, vectors = packed(random.normal(1, 1, (LABELS, WIDTH))), packed(random.normal(0.5, 1, (rows + 9, WIDTH)))
    marks = np.column_stack([vectors[:rows, : LABELS - 1] > 30, np.zeros(rows)])  # the last label has no example
    scores = run(named_ranker(names), vectors, [np.flatnonzero(row).tolist() for row in marks] + [None] * 9)

    x, tested = unit(vectors[:rows].astype(float)), unit(vectors[rows:].astype(float))
    names = unit(unit(names) - unit(names).sum(axis=0) / (LABELS + meaning.MEAN_PRIOR))
    sums, mean = marks.T @ x + meaning.NAME_WEIGHT * names, x.sum(axis=0) / (rows + meaning.MEAN_PRIOR)
    weights = np.linalg.solve(x.T @ x + meaning.RIDGE * np.eye(WIDTH), sums.T)
    prototypes = unit(sums - np.outer(marks.sum(axis=0), mean))
    expected = [tested @ weights, (tested - mean) @ prototypes.T, tested @ names.T]
    assert scores[:, rows:] == pytest.approx(np.array(expected), abs=0.01)  # the examples have faded a little


def accuracy(scores, truths):
    return np.mean(scores[meaning.ESTIMATE].argmax(axis=1) == truths)


def test_it_stays_sound_over_many_memories_and_follows_a_change_of_meaning():
    random, rows = np.random.default_rng(0), 12 * int(meaning.MEMORY)
    topics = random.integers(LABELS, size=rows + 1000)
    centres = random.normal(size=(LABELS, WIDTH)) * (np.arange(WIDTH) < 8)  # nothing ever excites the last inputs
    numbers = centres[topics] * random.uniform(0.8, 1.2, (len(topics), WIDTH))
    truths = np.where(np.arange(len(topics)) < rows, topics, (topics + 1) % LABELS)
    ranker = named_ranker(packed(centres))
    scores = run(ranker, np.rint(numbers * 30).astype(np.int8), truths[:, None].tolist())
    assert accuracy(scores[:, rows - 1000 : rows], truths[rows - 1000 : rows]) == 1
    assert accuracy(scores[:, -500:], truths[-500:]) == 1
    assert np.abs(ranker.arrays()["covariance"]).max() < np.e / meaning.RIDGE


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(CapacityError, match="raise --memory-mb"):
        named_ranker(packed(np.eye(WIDTH)[:LABELS])).check_room(20_000)
