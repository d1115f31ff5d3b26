"""A label map, given to a model that was trained without it."""

import numpy as np
import pytest

from streamml.model import Model
from streamml.recipe import Recipe
from tests.streams import micro_f1, topical

LABEL_MAP = {"label0": "first", "label1": "label2", "label3": None, "label4": "pair", "label5": "pair"}


def relabelled(model, **changes):
    snapshot = model.snapshot()
    snapshot.description["recipe"] |= changes
    return Model.restore(snapshot)


@pytest.fixture(scope="module")
def trained():
    model = Model(Recipe.named(memory_mb=16))
    model.learn(topical(600))
    return model


def test_its_answers_are_the_old_ones_under_the_map(trained):
    model, rows = relabelled(trained, label_map=LABEL_MAP), topical(200, seed=1).unlabelled()
    assert sorted(model.labels) == sorted(model.rules.apply(trained.labels))
    for text, old, new in zip(rows.texts, trained.run(rows), model.run(rows), strict=True):
        assert new.labels == model.rules.apply(old.labels)
        assert list(new.scores) == model.rules.apply(list(old.scores))
        assert new == model.tag_one(text, None)
        assert new.labels == [model.labels[label] for label in model.choose_one(text, None)]
    old, new = (dict(zip(each.labels, each.probabilities(text, None), strict=True)) for each in (trained, model))
    assert new["pair"] == max(old["label4"], old["label5"])


def test_it_learns_on_as_well_as_one_that_always_had_the_map_and_survives_saving(trained, tmp_path):
    model, always = relabelled(trained, label_map=LABEL_MAP), Model(Recipe.named(memory_mb=16, label_map=LABEL_MAP))
    always.learn(topical(600))
    later = topical(600, labels=15, seed=2)
    truths = list(map(model.rules.apply, later.truths))
    predictions = model.run(later, ranking=True)
    assert micro_f1(predictions, truths) > micro_f1(always.run(later), truths) - 0.02
    assert sorted(model.labels) == sorted(always.labels)
    assert (
        np.mean(
            [
                model.labels[row.argmax()] in truth
                for row, truth in zip(predictions.ranking[-50:], truths[-50:], strict=True)
                if truth
            ]
        )
        > 0.9
    )
    model.save(tmp_path / "model")
    assert list(Model.load(tmp_path / "model").run(later.unlabelled())) == list(model.run(later.unlabelled()))


def test_labels_that_are_not_allowed_are_retired(trained):
    model = relabelled(trained, allowed_labels=["label1"])
    assert model.labels == ["label1"]
    assert {label for tags in model.run(topical(50).unlabelled()) for label in tags.scores} == {"label1"}
