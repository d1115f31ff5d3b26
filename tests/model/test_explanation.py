import random

import pytest

from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe
from tests.model.test_aliases import relabelled

WORDS = {
    "a": ["wheat", "Harvesting", "harvested", "C++", "naïve"],
    "b": ["oil", "barrels", "石油", "$", "x" * 300],
    "c": ["bank", "rates", "Zürich", "\n", "!"],
}


def rows(count, seed):
    draw = random.Random(seed)
    truths = [draw.sample(sorted(WORDS), draw.randint(0, 2)) for _ in range(count)]
    texts = [" ".join(draw.choice(WORDS[label]) for label in truth * draw.randint(0, 4)) for truth in truths]
    features = [
        {f"size_{label}": draw.random() for label in truth} if draw.random() < 0.5 else None for truth in truths
    ]
    return texts, features, truths


def trained(**settings):
    model = Model(Recipe.named(**settings))
    model.run(Batch.of(*rows(400, 0)))
    return model


@pytest.mark.parametrize("label_map", [{}, {"a": "b", "c": None}])
def test_a_batch_is_explained_as_its_rows_are_one_by_one(label_map):
    model = relabelled(trained(), label_map=label_map)
    texts, features, _ = rows(300, 1)
    before = model.fingerprint()
    predictions = model.run(Batch.of(texts, features, [None] * 300), explain=True)
    singly = [model.tag_and_explain_one(*row, b"") for row in zip(texts, features, strict=True)]
    assert list(zip(predictions, predictions.explanations, strict=True)) == singly
    assert all(list(explanation) == tags.labels for tags, explanation in singly)
    assert model.fingerprint() == before


def test_reasons_are_the_rows_own_words_and_numbers_largest_first():
    model, seen = trained(), set()
    for text, features, _ in zip(*rows(200, 2), strict=True):
        for reasons in model.explain(text, features, ["a", "b", "c"]).values():
            terms, amounts = [term for term, _ in reasons], [amount for _, amount in reasons]
            assert amounts == sorted(amounts, reverse=True) and len(terms) <= 5 and all(each > 0 for each in amounts)
            assert all(
                term in (features or ()) or term.lower() in " ".join(text.lower().split())
                for term in terms
                if len(term) < 200
            )
            seen.update(terms)
    assert {"wheat", "Harvesting", "C++", "naïve", "石油", "size_b", "x" * 200} <= seen
    assert any(" " in term for term in seen)


def test_the_reasons_add_up_to_the_score():
    model = Model(Recipe.named(ranker="mmp", decision="zero"))
    model.learn(Batch.of(["oil barrels", "wheat harvesting"] * 3, [None] * 6, [["b"], ["a"]] * 3))
    batch = Batch.of(["wheat harvesting"], [None], [None])
    [scores] = model.run(batch, ranking=True).ranking
    reasons = dict(model.explain("wheat harvesting", None, ["a"])["a"])
    assert {"wheat", "harvesting"} <= set(reasons)
    assert sum(reasons.values()) == pytest.approx(scores[model.labels.index("a")], abs=1e-3)
