"""The model never gets worse from the feedback that people really give."""

from functools import cache

import numpy as np
import pytest

from streamml import Partial, Tagger
from streamml.data.batch import Batch
from streamml.evaluation import Evaluation, train
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.stages.feedback import evidence
from tests.streams import micro_f1, vague

STREAM, CLEAN = vague(4000), vague(800, seed=1)
PAPERS = ("mmp,rdt", "lorm")


def trained(*batches, names=(), **settings):
    model = Model(Recipe.named(*names, **settings))
    for batch in batches:
        model.learn(batch)
    return model


def skill(model, rows=CLEAN):
    return micro_f1(model.run(rows.unlabelled()), rows.truths)


def part(start, end):
    return STREAM.take(range(start, end))


@cache
def reviewed(feedback="whole", names=(), rows=3000, warm=300, **protocol):
    evaluation = Evaluation(trained(names=names), window=1000)
    evaluation.prequential([part(0, rows)], feedback=feedback, warm=warm, **protocol)
    return evaluation.results()["rolling"]


def assert_sound(figures, floor):
    assert figures["micro_f1"] > floor
    assert figures["tags_per_document"] == pytest.approx(figures["true_tags_per_document"], rel=0.3)
    assert figures["calibration_error"] < 0.08


@pytest.mark.parametrize("warm", [300, 0])
def test_corrections_teach_nearly_as_much_as_whole_sets(warm):
    assert_sound(reviewed("corrections", warm=warm), reviewed()["micro_f1"] - 0.03)


@pytest.mark.parametrize("feedback", ["additions", "removals", "additions-as-sets"])
def test_one_sided_feedback_beats_none(feedback):
    assert_sound(reviewed(feedback), reviewed(feedback_rate=0)["micro_f1"])


@pytest.mark.parametrize(
    ("feedback", "gain"), [("corrections", 0.05), ("additions", 0.0), ("additions-as-sets", 0.0), ("removals", -0.05)]
)
def test_feedback_may_come_a_thousand_documents_late(feedback, gain):
    assert reviewed(feedback, rows=4000, delay=1000)["micro_f1"] > reviewed(feedback_rate=0)["micro_f1"] + gain


@pytest.mark.parametrize("feedback", ["additions", "additions-as-sets"])
def test_a_model_that_starts_empty_learns_from_additions_alone(feedback):
    figures = reviewed(feedback, warm=0)
    assert figures["micro_f1"] > reviewed(feedback_rate=0)["micro_f1"] - 0.03
    assert figures["tags_per_document"] == pytest.approx(figures["true_tags_per_document"], rel=0.4)


def test_honest_sets_are_not_taken_for_additions_when_every_tag_is_right():
    random = np.random.default_rng(0)
    truths = [random.choice(20, random.choice([1, 1, 2, 3]), replace=False).tolist() for _ in range(3000)]
    texts = [" ".join([f"w{label}" for label in truth if random.random() < 0.8]) for truth in truths]
    model = trained(Batch(texts, None, [[f"label{label}" for label in truth] for truth in truths]))
    assert model.snapshot().arrays["feedback.evidence"][evidence.TRUSTED] == len(texts)


def added(model, rows):
    for text, truth in zip(rows.texts, rows.truths, strict=True):
        model.learn_one(text, None, Partial(add=sorted(set(truth).difference(model.tag_one(text, None).labels))))
    return model


def test_additions_teach_a_label_that_earlier_documents_would_also_have_had():
    def with_parent(rows):
        return rows.with_truths([[*truth, *["parent"] * ("label1" in truth)] for truth in rows.truths])

    answers = added(trained(part(0, 1000)), with_parent(part(1000, 3000))).run(CLEAN.unlabelled())
    found = [("parent" in tags.labels, "label1" in truth) for tags, truth in zip(answers, CLEAN.truths, strict=True)]
    served, true = np.array(found).T
    assert 2 * (served & true).sum() / (served.sum() + true.sum()) > 0.7


def test_additions_follow_a_change_of_meaning():
    def shifted(rows):
        return rows.with_truths([[f"label{(int(label[5:]) + 5) % 12}" for label in truth] for truth in rows.truths])

    assert skill(added(trained(part(0, 1000)), shifted(part(1000, 3000))), shifted(CLEAN)) > 0.4


def test_sets_that_really_grow_are_not_taken_for_additions():
    def grown(rows):
        truths = [[f"{label}{level}" for label in truth[:1] for level in ("", "a", "b", "c")] for truth in rows.truths]
        return rows.with_truths(truths)

    first = part(0, 2000)
    model = trained(first.with_truths([truth[:1] for truth in first.truths]), grown(part(2000, 4000)))
    assert skill(model, grown(CLEAN)) > skill(trained(grown(part(2000, 4000))), grown(CLEAN)) - 0.03


@pytest.mark.parametrize("feedback", ["corrections", "additions", "removals"])
def test_the_papers_pipeline_does_not_collapse(feedback):
    unaided = reviewed(names=PAPERS, rows=1500, feedback_rate=0)["micro_f1"]
    assert reviewed(feedback, PAPERS, rows=1500)["micro_f1"] > unaided - 0.05


def test_a_burst_of_one_label_loses_little():
    burst = STREAM.take([row for row in range(2000, 4000) if "label2" in STREAM.truths[row]])
    assert skill(trained(part(0, 2000), burst)) > skill(trained(part(0, 2000))) - 0.03


def test_copies_of_a_document_keep_their_labels_among_labels_that_never_came_twice():
    model = trained(Batch([f"word{row}" for row in range(300)], None, [[f"label{row}"] for row in range(300)]))
    for copies in range(200):
        model.learn_one("the same old story", None, ["a", "b", "c", "d"])
        assert copies < 10 or sorted(model.tag_one("the same old story", None).labels[:4]) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_run_of_false_empty_sets_loses_nothing(rows):
    empties = part(2000, 2000 + rows).with_truths([[]] * rows)
    assert skill(trained(part(0, 2000), empties)) > skill(trained(part(0, 2000))) - 0.01


def test_a_run_of_true_empty_sets_is_learned():
    spam = [f"offer{row % 7} prize{row % 11} c1 c2 t0w{row % 3}" for row in range(120)]
    model = trained(part(0, 2000))
    before = sum(bool(model.tag_one(text, None).labels) for text in spam[100:])
    model.learn(Batch(spam[:100], None, [[]] * 100))
    assert sum(bool(model.tag_one(text, None).labels) for text in spam[100:]) == 0 < before


def test_sorted_input_teaches_nearly_as_much_as_shuffled():
    in_order = STREAM.take(sorted(range(len(STREAM)), key=lambda row: sorted(STREAM.truths[row])))
    assert skill(trained(in_order)) > skill(trained(STREAM)) - 0.08


def test_nine_false_empty_sets_in_ten_count_as_unlabelled():
    shown = np.random.default_rng(0).random(len(STREAM)) < 0.1
    empty, unlabelled = (
        STREAM.with_truths([truth if known else blank for truth, known in zip(STREAM.truths, shown, strict=True)])
        for blank in ([], None)
    )
    assert skill(trained(empty)) > skill(trained(unlabelled)) - 0.08


def test_empty_sets_are_believed_where_most_rows_truly_have_no_label():
    rare, clean = (
        rows.with_truths([[label for label in truth if int(label[5:]) > 8] for truth in rows.truths])
        for rows in (STREAM, CLEAN)
    )
    only_labelled = rare.with_truths([truth or None for truth in rare.truths])
    assert skill(trained(rare), clean) > skill(trained(only_labelled), clean) + 0.2


def test_a_set_that_the_label_rules_empty_is_unlabelled():
    tagger = Tagger(allowed_labels=["earn"])
    tagger.learn_one("profits rose", ["earn"])
    before = tagger.fingerprint()
    tagger.learn_one("profits fell", ["Earn"])
    tagger.learn_many(["profits fell"], [["Earn"]])
    assert (tagger.learned, tagger.fingerprint()) == (1, before)


@pytest.mark.parametrize("examples", [10, 100])
def test_a_label_taught_by_additions_is_precise_and_leaves_the_others(examples):
    def marked(rows):
        return Batch(
            [f"{text} late{row % 4} late{row % 3 + 4}" for row, text in enumerate(rows.texts)], None, rows.truths
        )

    model, taught, later = trained(part(0, 2000)), marked(part(2000, 2000 + examples)), marked(CLEAN)
    before = skill(model, later)
    model.learn(taught.with_truths([Partial(add=["late"])] * examples))
    answers = list(model.run(later.unlabelled()))
    assert np.mean(["late" in tags.labels for tags in answers]) > 0.7
    assert np.mean(["late" in tags.labels for tags in model.run(CLEAN.unlabelled())]) < 0.05
    others = [tags._replace(labels=[label for label in tags.labels if label != "late"]) for tags in answers]
    assert micro_f1(others, later.truths) > before - 0.04


@pytest.mark.parametrize("protocol", [{}, {"passes": 2}, {"refit": True}], ids=str)
def test_scores_stay_modest_when_rows_are_seen_again(protocol):
    model = trained()
    train(model, [part(0, 500)], **protocol)
    answers = zip(model.run(CLEAN.unlabelled()), CLEAN.truths, strict=True)
    scores, hits = np.array([(p, label in truth) for tags, truth in answers for label, p in tags.scores.items()]).T
    assert hits[scores > 0.7].mean() > scores[scores > 0.7].mean() - 0.1


def test_every_kind_of_feedback_gives_one_model_however_the_rows_are_cut():
    burst = STREAM.take([row for row in range(2000) if "label3" in STREAM.truths[row]][:80])
    corrections = [Partial(truth[:1], ["label0"] * ("label0" not in truth)) for truth in STREAM.truths[:60]]
    swollen = [[*truth, "label0", "label1", "label2", "label4"] for truth in STREAM.truths[:200]]
    mostly_empty = [truth if row % 5 == 0 else [] for row, truth in enumerate(STREAM.truths[:700])]
    parts = [part(0, len(truths)).with_truths(truths) for truths in (corrections, swollen, mostly_empty)]
    stream = Batch.join([part(3000, 3400), burst, *parts])
    whole, single, resumed = trained(), trained(), trained()
    expected = list(whole.run(stream))
    for text, truth, tags in zip(stream.texts, stream.truths, expected, strict=True):
        assert single.tag_one(text, None) == tags
        single.learn_one(text, None, truth)
    for start in range(0, len(stream), 157):
        resumed = Model.restore(resumed.snapshot())
        resumed.learn(stream.take(range(start, min(start + 157, len(stream)))))
    assert whole.fingerprint() == single.fingerprint() == resumed.fingerprint()


def test_the_sample_is_bounded_and_keeps_no_order_of_words():
    model = trained(STREAM, memory_mb=8)
    arrays = model.snapshot().arrays
    assert sum(array.nbytes for name, array in arrays.items() if name.startswith("feedback.")) <= (8 << 20) // 32 + 8192
    features = arrays["feedback.sample_words"][0]
    assert features > 5 and (np.diff(arrays["feedback.sample_words"][4 : 4 + features].astype(int)) > 0).all()


def test_the_first_revision_of_the_stage_opens_with_its_sample():
    model = trained(part(0, 500))
    snapshot = model.snapshot()
    arrays, now = snapshot.arrays, snapshot.arrays["feedback.evidence"]
    snapshot.description["revisions"]["feedback"] = 1
    arrays["feedback.evidence"] = np.r_[now[:3], now[[13, 10, 9]], now[3:8], now[14:]]
    for name in ("feedback.sample_places", "feedback.held_out_places"):
        arrays[name] = np.delete(arrays[name], 3)
    opened, burst = Model.restore(snapshot), part(500, 600).with_truths([["label3"]] * 100)
    for each in (model, opened):
        each.learn(burst)
    assert list(opened.run(CLEAN.unlabelled())) == list(model.run(CLEAN.unlabelled()))


def test_a_model_from_before_the_stage_keeps_its_decision_when_additions_come_as_sets():
    snapshot = trained(part(0, 2000)).snapshot()
    del snapshot.description["revisions"]["feedback"]
    model = Model.restore(snapshot)
    for text, truth in zip(STREAM.texts[2000:2200], STREAM.truths[2000:2200], strict=True):
        model.learn_one(text, None, sorted({*truth, *model.tag_one(text, None).labels}))
    assert model.snapshot().arrays["calibrator.examples"][0] >= 2000
