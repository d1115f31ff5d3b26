import pickle
import struct
from dataclasses import dataclass
from itertools import pairwise

import pytest

from streamml.data.batch import Batch, Partial
from streamml.errors import CapacityError, ModelFileError, UserError
from streamml.model import Model
from streamml.model.file import VERSION, Snapshot
from streamml.recipe import Recipe
from tests.streams import micro_f1, mixed, topical

RECIPES = [(None, None), ("mmp,rdt", "lorm"), ("mmp,rdt", "tcrs"), ("perceptron", "tifs"), ("knn", "shared")]
every_recipe = pytest.mark.parametrize("names", RECIPES, ids=str)


def new(names=(None, None), **settings):
    return Model(Recipe.named(*names, **settings))


@every_recipe
def test_where_rows_are_cut_never_matters(names):
    rows = mixed(500)
    whole, pieces, single = new(names), new(names), new(names)
    expected = list(whole.run(Batch.of(*rows)))
    cuts = [0, 1, 2, 9, 200, 201, 500]
    batches = [Batch.of(*(column[start:end] for column in rows)) for start, end in pairwise(cuts)]
    assert [tags for batch in batches for tags in pieces.run(batch)] == expected
    for (text, features, truth), tags in zip(zip(*rows, strict=True), expected, strict=True):
        assert single.tag_one(text, features) == tags  # so a row's own labels cannot have reached its answer
        single.learn_one(text, features, truth)
    assert whole.fingerprint() == pieces.fingerprint() == single.fingerprint()


@every_recipe
def test_predicting_changes_nothing(names):
    model = new(names)
    model.learn(Batch.of(*mixed(200)))
    before = model.fingerprint()
    model.run(Batch.of(*mixed(200, seed=1)).unlabelled())
    model.explain("t1w1 new", {"x1": 5, "other": 1}, ["label1"])
    assert model.fingerprint() == before


@every_recipe
def test_save_load_and_continue_equals_never_stopping(names, tmp_path):
    first, second = Batch.of(*mixed(300)), Batch.of(*mixed(300, seed=1))
    model = new(names)
    model.learn(first)
    model.save(tmp_path / "model")
    snapshot, pickled = model.snapshot(), pickle.dumps(model)
    expected = list(model.run(second))
    for resumed in (Model.load(tmp_path / "model"), Model.restore(snapshot), pickle.loads(pickled)):
        assert list(resumed.run(second)) == expected
        assert resumed.fingerprint() == model.fingerprint()


def test_at_its_budget_a_model_stays_small_accurate_and_resumable():
    stream = topical(6000, rare_words=60)
    model, whole = new(memory_mb=8), new(memory_mb=8)
    model.learn(stream.take(range(5000)))
    resumed = Model.restore(model.snapshot())
    answers = list(resumed.run(stream.take(range(5000, 6000))))
    assert answers == list(whole.run(stream))[5000:]
    assert resumed.fingerprint() == whole.fingerprint()
    assert 3 << 20 < resumed.nbytes < 8 << 20
    assert micro_f1(answers, stream.truths[5000:]) > 0.9


def test_every_damaged_byte_and_every_cut_is_refused_in_one_line(tmp_path):
    path = tmp_path / "model"
    new(memory_mb=8).save(path)
    data = path.read_bytes()
    for place in range(0, len(data), 7):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError, match=r"^[^\n]*model[^\n]*$"):
                Model.load(path)


def test_a_newer_format_is_refused_as_such(tmp_path):
    (tmp_path / "model").write_bytes(b"streamml" + struct.pack("<I", VERSION + 1) + bytes(40))
    with pytest.raises(ModelFileError, match="newer streamml"):
        Model.load(tmp_path / "model")


@dataclass
class Positions:
    section = "positions"
    offsets: list

    def as_dict(self):
        return {"offsets": self.offsets}

    @classmethod
    def from_dict(cls, saved):
        return cls(**saved)


def test_a_section_comes_back_as_its_type(tmp_path):
    new().save(tmp_path / "model", Positions([3, 4]))
    assert Snapshot.read(tmp_path / "model").get(Positions) == Positions([3, 4])
    assert new().snapshot().get(Positions) is None


@pytest.mark.parametrize(
    ("names", "bad", "error", "message"),
    [
        (("mmp", "lorm"), ("b", None, [f"n{n}" for n in range(10_000)]), CapacityError, "--decision shared"),
        ((None, None), ("b", None, [f"n{n}" for n in range(200_000)]), CapacityError, "--allowed-labels"),
        ((None, None), ("b", {"x": float("nan")}, ["new"]), UserError, "'x' is not a finite number"),
        ((None, None), ("b", None, ["new", 5]), UserError, "must be strings"),
    ],
)
def test_a_refused_batch_changes_nothing(names, bad, error, message):
    model = new(names)
    model.learn(topical(20))
    before = model.fingerprint()
    with pytest.raises(error, match=message):
        model.run(Batch.of(*zip(("a", None, ["fresh"]), bad, strict=True)))
    with pytest.raises(error, match=message):
        model.learn_one(*bad)
    assert model.fingerprint() == before


def test_label_rules_equal_correcting_the_data():
    label_map = {"label1": "first", "first": "merged", "label2": "merged", "label3": None}
    ruled = new(label_map=label_map, allowed_labels=["label0", "merged", "label3"])
    stream, final = topical(300), {"label0": "label0", "label1": "merged", "label2": "merged"}
    ruled.learn(stream)
    plain = new()
    plain.learn(Batch(stream.texts, None, [[final[x] for x in truth if x in final] or None for truth in stream.truths]))
    assert ruled.fingerprint() == plain.fingerprint()
    assert ruled.rules.apply(Partial(["label1", "label3"], ["label2", "label0"])) == Partial(["merged"], ["label0"])


def test_a_circular_label_map_is_refused():
    with pytest.raises(UserError, match="'a' -> 'b' -> 'a'"):
        new(label_map={"a": "b", "b": "a"})


def test_recipes_name_their_first_difference():
    recipe = Recipe.named("mmp", "lorm")
    assert recipe.difference(Recipe.from_dict(recipe.as_dict())) is None
    assert recipe.difference(Recipe.named("mmp", "tcrs")) == "decision is lorm, not tcrs"
    assert recipe.difference(Recipe.named("mmp", "lorm", seed=2)) == "seed is 0, not 2"
