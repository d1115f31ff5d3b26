import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from river import checks, datasets, evaluate, feature_extraction, metrics

from streamml import LORM, MMP, Partial, RandomDecisionTrees, Tagger, UserError
from tests.streams import topical


class OfflineMusic:
    """Stands in for the data set that river's checks would download."""

    def take(self, count):
        numbers = np.random.default_rng(0).normal(size=(count, 8))
        return [
            ({f"x{i}": x for i, x in enumerate(row)}, {"a": row[0] > 0, "b": row[1] > 1}) for row in numbers.tolist()
        ]


@pytest.mark.parametrize(
    "tagger", [Tagger(), Tagger([MMP(), RandomDecisionTrees(trees=5)], LORM())], ids=["default", "papers"]
)
def test_rivers_estimator_checks(tagger, monkeypatch):
    monkeypatch.setattr(datasets, "Music", OfflineMusic)
    checks.check_estimator(tagger)


def test_after_tfidf_in_progressive_validation():
    stream = topical(500, labels=4)
    truths = [{f"label{n}": f"label{n}" in truth for n in range(4)} for truth in stream.truths]
    metric = metrics.multioutput.MicroAverage(metrics.F1())
    evaluate.progressive_val_score(
        zip(stream.texts, truths, strict=True), feature_extraction.TFIDF() | Tagger(), metric
    )
    assert metric.get() > 0.8


def test_a_clone_has_the_settings_but_not_the_learning():
    tagger = Tagger(ranker=[MMP(loss="average-precision")], seed=3)
    tagger.learn_one("wheat", "grain")
    clone = tagger.clone()
    assert (clone.ranker, clone.seed, clone.labels, tagger.labels) == (tagger.ranker, 3, [], ["grain"])


def test_the_three_answers_agree():
    tagger, stream = Tagger(), topical(300)
    tagger.learn_many(stream.texts, stream.truths)
    for text in stream.texts[:30]:
        tags, choices, probabilities = tagger.tag_one(text), tagger.predict_one(text), tagger.predict_proba_one(text)
        assert list(choices) == list(probabilities) == tagger.labels
        assert {label for label, chosen in choices.items() if chosen} == set(tags.labels)
        assert tags.scores == {label: probabilities[label][True] for label in tags.scores}
        assert choices["never met"] is False


def test_every_form_of_a_table_gives_the_same_model():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 6)) * (random.random((80, 6)) < 0.7)
    Y = X[:, :3] > 0
    loop = Tagger()
    for x, y in zip(X, Y, strict=True):
        loop.learn_one(dict(enumerate(x)), {str(label): applies for label, applies in enumerate(y)})
    sets = [set(map(str, np.flatnonzero(y))) for y in Y]
    sparse = scipy.sparse.csc_matrix
    for features, labels in [(X, Y), (X.tolist(), sets), (sparse(X), sparse(Y)), (pd.DataFrame(X), pd.DataFrame(Y))]:
        tagger = Tagger()
        tagger.learn_many(features, labels)
        assert tagger.fingerprint() == loop.fingerprint()
        assert list(tagger.predict_many(features)) == [loop.predict_one(x) for x in X]


def test_minus_one_is_irrelevant_and_nan_is_unknown():
    by_matrix, by_name = Tagger(), Tagger()
    by_matrix.learn_many(["a", "b", "c"], np.array([[1, -1, -1], [-1, 1, 1], [1, np.nan, 0]]))
    by_name.learn_many(["a", "b", "c"], [["0"], ["1", "2"], Partial(["0"], ["2"])])
    assert by_matrix.fingerprint() == by_name.fingerprint()


def test_a_loaded_tagger_has_its_settings(tmp_path):
    tagger = Tagger("mmp", "tcrs", label_map={"a": "b"})
    tagger.learn_one("wheat", ["a"])
    tagger.save(tmp_path / "model")
    loaded = Tagger.load(tmp_path / "model")
    assert (loaded.fingerprint(), loaded.clone().ranker, loaded.label_map) == (
        tagger.fingerprint(),
        [MMP()],
        {"a": "b"},
    )


def test_empty_batches_and_documents():
    tagger = Tagger()
    assert list(tagger.tag_many([])) == []
    tagger.learn_many(["", {}, []], [["a"], [], ["b"]])
    assert tagger.learned == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tagger: tagger.learn_one(b"wheat", ["a"]), "not bytes"),
        (lambda tagger: tagger.learn_one({"x": [1, 2]}, ["a"]), "must be numbers"),
        (lambda tagger: tagger.learn_one({"x": np.inf}, ["a"]), "'x' is not a finite"),
        (lambda tagger: tagger.learn_one("wheat", {0: True}), "must be strings"),
        (lambda tagger: tagger.learn_one("wheat", [["a"]]), "must be strings"),
        (lambda tagger: tagger.learn_many(["a", "b"], [["a"]]), "2 documents, but labels for 1"),
        (lambda tagger: tagger.learn_one("wheat", {"a": "False"}), "True or False"),
        (lambda tagger: tagger.learn_one("wheat", [""]), "must not be empty"),
        (lambda tagger: tagger.tag_many(["wheat", np.nan]), "row 1: .* not float"),
        (lambda tagger: tagger.tag_many("wheat"), "not one"),
        (lambda tagger: Tagger(ranker="mpp"), "unknown ranker 'mpp'"),
        (lambda tagger: Tagger(decision=LORM), "expected a decision"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call(Tagger())


def test_importing_leaves_out_rivers_slow_modules_and_kafka():
    program = "import sys; from streamml import Tagger; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "river.base" in modules
    assert not modules & {"river.metrics", "river.stats", "river.drift", "pandas", "scipy.stats", "kafka", "consumers"}


def test_a_first_compile_is_announced_and_a_cached_one_is_not(tmp_path):
    program = "from streamml.stages.features.text import mix; import numpy; mix(numpy.uint64(1))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True) for _ in range(2)]
    assert [(run.returncode, run.stderr.count(b"Compiling")) for run in runs] == [(0, 1), (0, 0)]


def test_settings_may_be_numpy_numbers():
    given = Tagger(seed=np.int64(3), max_labels=np.int32(2), min_precision=np.float32(0.5))
    assert given.fingerprint() == Tagger(seed=3, max_labels=2, min_precision=0.5).fingerprint()


def test_probabilities_cannot_be_changed_by_accident_but_can_be_copied():
    tagger = Tagger(taxonomy=["grain", "crude"])
    answer = tagger.predict_proba_one("nothing that is named")
    with pytest.raises(TypeError, match="read-only"):
        answer["grain"][True] = 1
    assert type(answer["grain"].copy()) is dict
    assert pickle.loads(pickle.dumps(answer)) == answer == tagger.predict_proba_one("nothing that is named")
    assert answer["grain"][False] == 1 - answer["grain"][True]
