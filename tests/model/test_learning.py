"""What the default model can learn."""

import numpy as np
import pytest

from streamml import Partial, Tagger
from tests.streams import micro_f1, topical


def trained(rows=2000, **settings):
    tagger, stream = Tagger(**settings), topical(rows)
    tagger.learn_many(stream.texts, stream.truths)
    return tagger


def test_a_late_label_is_predicted_within_its_first_examples():
    tagger, stream = trained(), topical(600, seed=1)
    found = []
    for example in range(6):
        text = f"c1 c2 c{example + 3} " + " ".join(f"late{(example + word) % 6}" for word in range(4))
        found.append("late" in tagger.tag_one(text).labels)
        tagger.learn_one(text, ["late"])
        tagger.learn_many(stream.texts[example::6], stream.truths[example::6])
    assert found[3:] == [True] * 3


def test_after_a_change_of_meaning_it_recovers_as_fast_as_a_fresh_model():
    stream = topical(1500, seed=1)
    permuted = [[f"label{(int(label[5:]) + 5) % 12}" for label in truth] for truth in stream.truths]
    old, fresh = (list(tagger.tag_many(stream.texts, permuted)) for tagger in (trained(20_000), Tagger()))
    for span in (slice(100, 400), slice(400, None)):
        assert micro_f1(old[span], permuted[span]) > micro_f1(fresh[span], permuted[span]) - 0.03


def test_a_burst_of_odd_rows_loses_nothing():
    tagger, after = trained(5000), topical(300, seed=2)
    tagger.learn_many([f"spam{n % 40} offer{n % 7}" for n in range(600)], [[f"junk{n * n % 11}"] for n in range(600)])
    assert micro_f1(list(tagger.tag_many(after.texts, after.truths))[50:], after.truths[50:]) > 0.95


@pytest.mark.parametrize("truth", [["late"], Partial(add=["late"])], ids=str)
@pytest.mark.parametrize("examples", [5, 40])
def test_a_label_introduced_by_examples_in_a_row_does_not_claim_everything(truth, examples):
    tagger, others = trained(), topical(500, seed=1)
    texts = [f"c1 c2 c3 c4 c{n + 5} " + " ".join(f"late{(n + word) % 6}" for word in range(4)) for n in range(41)]
    tagger.learn_many(texts[:examples], [truth] * examples)
    assert "late" in tagger.tag_one(texts[-1]).labels
    assert sum("late" in tags.labels for tags in tagger.tag_many(others.texts)) < 25


def test_input_sorted_by_label_does_not_leave_it_answering_the_last_label():
    stream, after = topical(3000), topical(300, seed=2)
    rows = stream.take(
        sorted((row for row in range(3000) if len(stream.truths[row]) == 1), key=stream.truths.__getitem__)
    )
    tagger = Tagger()
    tagger.learn_many(rows.texts, rows.truths)
    assert micro_f1(tagger.tag_many(after.texts), after.truths) > 0.7


def test_partial_feedback_says_nothing_about_other_labels():
    tagger, text = trained(), "t0w1 t0w2 t0w3 t1w1 t1w2 t1w3"
    for _ in range(10):
        tagger.learn_one(text, Partial(add=["label5"], remove=["label1"]))
    assert sorted(tagger.tag_one(text).labels) == ["label0", "label5"]


def test_it_learns_from_partial_feedback_alone():
    tagger, stream = Tagger(), topical(2500, labels=4)
    for text, truth in zip(stream.texts[:2000], stream.truths, strict=False):
        served = tagger.tag_one(text).labels
        tagger.learn_one(text, Partial(set(truth) - set(served), set(served) - set(truth)))
    assert micro_f1(tagger.tag_many(stream.texts[2000:]), stream.truths[2000:]) > 0.85


def test_a_label_set_may_be_far_larger_than_usual():
    tagger, many = trained(), {f"many{n}" for n in range(60)}
    for _ in range(15):
        tagger.learn_one("an index of everything", many)
    assert set(tagger.tag_one("an index of everything").labels) == many


@pytest.mark.parametrize("scales", [(1, 1, 1), (1e-9, 1e12, 3), (1e-200, 1e200, 1e300)])
def test_numbers_work_at_any_scale_and_offset(scales):
    numbers = np.random.default_rng(0).normal(size=(1500, 3))
    truths = [["high"] * bool(a > 0) + ["over"] * bool(a + b > 1) for a, b, _ in numbers]
    answers = list(Tagger().tag_many((numbers + np.array([1000, 0, -5])) * scales, truths))
    assert micro_f1(answers[500:], truths[500:]) > 0.93


def test_numbers_work_beside_text():
    stream, prices = topical(2000), np.random.default_rng(0).uniform(100, 900, 2000)
    truths = [truth + ["dear"] * bool(price > 500) for truth, price in zip(stream.truths, prices, strict=True)]
    documents = [{"text": text, "price": price} for text, price in zip(stream.texts, prices, strict=True)]
    assert micro_f1(list(Tagger().tag_many(documents, truths))[1000:], truths[1000:]) > 0.93


@pytest.mark.parametrize("names", [{}, {"ranker": "mmp", "decision": "tcrs"}], ids=str)
def test_scores_are_probabilities(names):
    stream, random = topical(6000), np.random.default_rng(0)
    noisy = [[label for label in truth if random.random() < 0.7] for truth in stream.truths]
    answers = Tagger(**names).tag_many(stream.texts, noisy)
    pairs = [
        (p, label in truth) for tags, truth in zip(answers, noisy, strict=True) for label, p in tags.scores.items()
    ]
    scores, hits = np.array(pairs).T
    assert np.abs(np.bincount((scores * 10).astype(int), scores - hits)).sum() / len(scores) < 0.03


def test_all_labels_probabilities_add_up_to_about_the_size_of_a_set():
    stream, random = topical(4000, labels=300), np.random.default_rng(0)
    noisy = [truth + [f"label{random.integers(20)}"] * (random.random() < 0.5) for truth in stream.truths]
    tagger = Tagger()
    tagger.learn_many(stream.texts[:3800], noisy[:3800])
    totals = [sum(p[True] for p in tagger.predict_proba_one(text).values()) for text in stream.texts[3800:]]
    assert np.mean(totals) == pytest.approx(np.mean([len(set(truth)) for truth in noisy]), rel=0.4)


def test_the_hamming_objective_chooses_fewer_doubtful_labels():
    stream, random = topical(3000), np.random.default_rng(0)
    noisy = [[label for label in truth if random.random() < 0.4] for truth in stream.truths]
    f1, hamming = (list(Tagger(objective=aim).tag_many(stream.texts, noisy)) for aim in ("f1", "hamming"))

    def errors(answers):
        return sum(len(set(tags.labels) ^ set(truth)) for tags, truth in zip(answers, noisy, strict=True))

    assert errors(hamming) < errors(f1)
    assert micro_f1(f1, noisy) > micro_f1(hamming, noisy)


def test_explanations_name_the_words_and_features_that_count():
    tagger = Tagger()
    for number in range(200):
        tagger.learn_one({"text": f"Today wheat and {number}", "rain": number % 3}, ["grain"])
        tagger.learn_one({"text": f"Today 石油 and {number}", "barrels": 5}, ["crude"])
    reasons = tagger.explain_one({"text": "Today Wheat", "barrels": 5}, ["grain", "crude", "unmet"])
    assert "Wheat" in reasons["grain"][0][0]
    assert [term for term, _ in reasons["crude"]][:1] == ["barrels"]
    assert reasons["unmet"] == []
