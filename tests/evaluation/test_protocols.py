import numpy as np
import pytest

from streamml.data.batch import Batch
from streamml.evaluation import Evaluation, protocols, train
from streamml.model import Model
from streamml.recipe import Recipe
from tests.streams import topical


def rows(count=120, seed=0, numeric=False):
    random = np.random.default_rng(seed)
    truths = [[f"l{label}" for label in random.choice(7, random.integers(1, 3), replace=False)] for _ in range(count)]
    texts = [f"{' '.join(truth)} w{random.integers(30)}" for truth in truths]
    features = [{truth[0]: random.random()} if numeric else None for truth in truths]
    return Batch.of(texts, features, [None if row % 11 == 5 else truth for row, truth in enumerate(truths)])


def cut(batch, size):
    return [batch.take(range(len(batch))[start : start + size]) for start in range(0, len(batch), size)]


def new_model(**settings):
    return Model(Recipe.named(**settings))


def watched(model):
    answers = []
    return Evaluation(model, on_predictions=lambda got: answers.extend(zip(got, got.learned, strict=True))), answers


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(("delay", "size"), [(0, 50), (1, 1), (1, 50), (7, 3), (30, 50), (70, 50), (500, 50)])
def test_a_delay_equals_the_plain_loop(delay, size, numeric):
    data, plain, expected = rows(numeric=numeric), new_model(), []
    for row in range(len(data) + delay):
        if row < len(data):
            expected += [(tags, plain.learned) for tags in plain.run(data.take([row]).unlabelled())]
        if row >= delay:
            plain.learn(data.take([row - delay]))
    model = new_model()
    evaluation, answers = watched(model)
    evaluation.prequential(cut(data, size), delay=delay)
    assert answers == expected
    assert model.fingerprint() == plain.fingerprint()
    results = evaluation.results()
    assert (results["documents"], results["unscored"]) == (109, 11)


def test_the_baseline_waits_for_labels_too():
    evaluation = Evaluation(new_model())
    evaluation.prequential([Batch(["x"] * 10, None, [["a"]] * 10)], delay=3)
    assert evaluation.results()["baseline"]["micro_recall"] == 0.6


def test_a_rows_own_labels_never_reach_its_prediction():
    evaluation = Evaluation(new_model())
    evaluation.prequential([Batch([f"word{row}" for row in range(50)], None, [[f"l{row}"] for row in range(50)])])
    results = evaluation.results()
    for figures in (results, results["baseline"]):
        assert [figures[key] for key in ("micro_f1", "one_error", "ranking_loss", "coverage")] == [0, 1, 1, 50]


def test_cutting_batches_for_many_labels_changes_nothing(monkeypatch):
    def measure():
        evaluation, answers = watched(new_model())
        evaluation.prequential([rows(numeric=True)], delay=4)
        return answers, evaluation.results() | {"seconds": 0, "docs_per_second": 0}

    uncut = measure()
    monkeypatch.setattr(protocols, "_SCORES_AT_ONCE", 50)
    assert measure() == uncut


@pytest.mark.parametrize(("passes", "refit"), [(1, False), (3, True)])
def test_train_then_test_learns_nothing_from_the_test_rows(passes, refit):
    training, testing, plain = cut(rows(), 50), rows(seed=1), new_model()
    for number, batch in enumerate(training * passes):
        plain.learn(batch, again=number >= len(training))
    if refit:
        plain.refit(training)
    model = new_model()
    evaluation, answers = watched(model)
    evaluation.train(training, passes=passes, refit=refit)
    evaluation.test(cut(testing, 50))
    assert [tags for tags, _ in answers] == list(plain.run(testing.unlabelled()))
    assert model.fingerprint() == plain.fingerprint()
    results = evaluation.results()
    assert results["documents"] == 109
    assert results["micro_f1"] > results["baseline"]["micro_f1"] > 0


def test_passes_over_an_iterator_are_refused():
    with pytest.raises(TypeError, match="read the batches again"):
        train(new_model(), iter([rows()]), passes=2)


def test_truths_are_scored_under_the_label_map():
    evaluation = Evaluation(new_model(label_map={"l0": "l1", "l2": None}))
    evaluation.declare(["l0", "l2", "spare"])
    evaluation.prequential([rows()])
    assert {row["label"] for row in evaluation.results()["per_label"]} == {"l1", "l3", "l4", "l5", "l6", "spare"}


def test_sets_that_the_rules_empty_are_counted_once():
    evaluation = Evaluation(new_model(allowed_labels=["earn"]))
    evaluation.prequential([Batch(["x"] * 40, None, [["Earn"], [], ["earn", "Earn"], None] * 10)], delay=3)
    assert evaluation.results()["emptied"] == 10


def test_precision_at_one_is_that_of_the_served_order():
    data, answers = topical(600), []
    data.truths[::3] = data.truths[1::3]  # noise, so that the decision and the ranker disagree
    evaluation = Evaluation(new_model(ranker="mmp,rdt", decision="lorm"), on_predictions=answers.extend)
    evaluation.prequential([data], warm=100)
    served_first = [next(iter(tags.scores), None) in truth for tags, truth in zip(answers, data.truths, strict=True)]
    assert evaluation.results()["precision_at_1"] == pytest.approx(np.mean(served_first[100:]))
