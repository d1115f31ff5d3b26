"""No single record costs the model its skill, or takes memory out of proportion to its size."""

from functools import cache

import numpy as np
import pytest

from streamml import Partial, Tagger
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe
from tests.streams import micro_f1, vague

STREAM, CLEAN = vague(3000), vague(1500, seed=1)
KNOWN = [f"label{number}" for number in range(12)]
NEW = [f"new{number}" for number in range(1000)]
TEXTS = {
    "distinct words": lambda random: " ".join(f"{word:x}" for word in random.integers(1 << 24, size=120_000)),
    "one word": lambda random: "c1 " * 200_000,
    "every word": lambda random: " ".join(STREAM.texts),
    "common words": lambda random: "c1 c2 c3 c4",
    "usual": lambda random: STREAM.texts[random.integers(len(STREAM))],
    "none": lambda random: "",
}
TRUTHS = {
    "empty": [],
    "one new": NEW[:1],
    "all known": KNOWN,
    "1,000 new": NEW,
    "all removed": Partial([], KNOWN),
    "1,000 added": Partial(NEW),
}


def skill(model, rows=CLEAN):
    return micro_f1(model.run(rows.unlabelled()), rows.truths)


@cache
def before(memory_mb):
    model = Model(Recipe.named(memory_mb=memory_mb))
    model.learn(STREAM)
    return model.snapshot(), skill(model)


@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize("text", TEXTS)
def test_no_record_costs_the_model_its_skill(text, truth):
    snapshot, expected = before(16 if text == "distinct words" else 1024)
    model = Model.restore(snapshot)
    size = model.nbytes
    model.learn_one(TEXTS[text](np.random.default_rng(0)), None, TRUTHS[truth])
    assert skill(model) > expected - 0.01
    assert model.nbytes - size < 32 << 20


def test_one_example_of_a_new_label_claims_few_documents_of_a_small_vocabulary():
    random = np.random.default_rng(0)
    topics = random.integers(4, size=1500)
    texts = [
        " ".join([f"t{topic}w{random.integers(3)}", *(f"c{word}" for word in random.integers(8, size=6))])
        for topic in topics
    ]
    tagger = Tagger()
    tagger.learn_many(texts[:1000], [[f"label{topic}"] for topic in topics[:1000]])
    tagger.learn_one(f"{texts[0]} novelty", ["new"])
    assert np.mean(["new" in tags.labels for tags in tagger.tag_many(texts[1000:])]) < 0.05


def numeric(rows, unit=False):
    numbers = np.random.default_rng(0).normal(size=(rows, 10))
    truths = [["high"] * bool(a > 0) + ["over"] * bool(a + b > 1) for a, b, *_ in numbers]
    return (numbers / np.linalg.norm(numbers, axis=1, keepdims=True) if unit else numbers + 3).tolist(), truths


def skill_with(rows, truths, place, odd_row):
    tagger = Tagger(ranker="arow")
    tagger.learn_many(
        [*rows[:place], odd_row, *rows[place:1500]], [*truths[:place], truths[place], *truths[place:1500]]
    )
    return micro_f1(tagger.tag_many(rows[1500:]), truths[1500:])


@pytest.mark.parametrize("place", [0, 1, 5, 1000])
@pytest.mark.parametrize("outlier", [2147483647, -1e300])
def test_an_outlier_does_not_skew_the_scaling_of_numbers(place, outlier):
    rows, truths = numeric(3000)
    odd_row = [outlier, outlier, *rows[place][2:]]
    assert skill_with(rows, truths, place, odd_row) > skill_with(rows, truths, place, rows[place]) - 0.01


def test_one_row_without_unit_length_leaves_a_prepared_stream_as_it_is():
    rows, truths = numeric(600, unit=True)
    rows[300] = [1.01 * value for value in rows[300]]
    model = Model(Recipe.named("arow"))
    model.learn(Batch.of([""] * len(rows), rows, truths))
    chunk = model._load_one("", rows[0], b"")
    assert sorted(chunk.values[:10]) == pytest.approx(sorted(rows[0]), abs=1e-3)
