from collections import Counter
from itertools import chain, combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from streamml import Tagger, UserError
from streamml.data.batch import Partial
from streamml.stages import rules
from streamml.stages.calibration import Calibrator, Listing
from streamml.stages.contract import NOTHING
from streamml.stages.rules import Choice, Rules, list_by_rules
from streamml.taxonomy import Label, Taxonomy
from tests.stages.rows import Row, chunk_of
from tests.streams import topical


@st.composite
def taxonomies(draw):
    labels = []
    for number in range(draw(st.integers(1, 8))):
        parent = draw(st.sampled_from(["", "", *(label.name for label in labels)]))
        labels.append(Label(f"label{number}", "", parent, draw(st.sampled_from(["", "", "g", "h", "i"]))))
    least = draw(st.integers(0, 3))
    return labels, least, draw(st.none() | st.integers(max(least, 1), 5))


def obeys(chosen, labels, least, most):
    groups = Counter(label.one_of for label in labels if label.name in chosen)
    return (
        least <= len(chosen) == len(set(chosen)) <= (most or len(chosen))
        and all(label.parent in chosen for label in labels if label.parent and label.name in chosen)
        and all(groups[label.one_of] == 1 for label in labels if label.one_of)
    )


def listed(taxonomy, margins, **bounds):
    """The chosen labels for one row of margins."""
    own, margins = Rules.of(taxonomy, **bounds), np.array([margins], np.float32)
    chunk, listing = chunk_of([Row({}, [], NOTHING)], margins.shape[1]), Listing.with_room(*margins.shape)
    list_by_rules(Calibrator().learned, own, Choice.with_room(own, margins.shape[1]), chunk, margins, listing)
    return [taxonomy.labels[label].name for label in listing.labels[: listing.chosen[0]]]


@settings(max_examples=400)
@given(taxonomies(), st.lists(st.integers(-3, 3), min_size=8, max_size=8))
def test_rules_are_obeyed_and_refused_only_if_no_set_obeys_them(case, margins):
    labels, least, most = case
    try:
        taxonomy = Taxonomy(labels)
    except UserError:
        assume(False)
    names = [label.name for label in labels]
    sets = chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))
    if any(obeys(chosen, *case) for chosen in sets):
        assert obeys(listed(taxonomy, margins[: len(labels)], least=least, most=most), *case)
    else:
        with pytest.raises(UserError):
            Tagger(taxonomy=labels, min_labels=least, max_labels=most)


@settings(max_examples=40)
@given(taxonomies(), st.sampled_from([("arow", "shared"), ("arow", "zero")]), st.sampled_from([None, 0.9]))
def test_no_prediction_breaks_a_rule_whatever_the_examples_say(case, stages, precision):
    labels, least, most = case
    try:
        tagger = Tagger(*stages, taxonomy=labels, min_labels=least, max_labels=most, top_k=6, min_precision=precision)
    except UserError:
        assume(False)
    rows = topical(120)
    truths = [Partial(truth, ["label0"]) if row % 5 == 0 else truth for row, truth in enumerate(rows.truths)]
    for tags in [*tagger.tag_many(rows.texts, truths), tagger.tag_one("")]:
        assert obeys(tags.labels, *case)
        assert list(tags.scores)[: len(tags.labels)] == tags.labels and len(tags.scores) >= min(6, len(labels))
        assert all(0 <= score <= 1 for score in tags.scores.values())
    chosen, odds = tagger.predict_one(rows.texts[0]), tagger.predict_proba_one(rows.texts[0])
    assert obeys([label for label in chosen if chosen[label]], *case)
    assert all(odds[label.parent][True] >= odds[label.name][True] for label in labels if label.parent)
    assert all(odds[label][True] == score for label, score in tagger.tag_one(rows.texts[0]).scores.items())


def test_the_best_labels_that_fit_are_chosen():
    taxonomy = Taxonomy([Label("a", one_of="g"), Label("b", one_of="g"), Label("c"), Label("a1", parent="a")])
    assert listed(taxonomy, [-1, 2, 1, 3]) == ["a", "a1", "c"]  # a child speaks for its parent
    assert listed(taxonomy, [-1, 4, -1, 3]) == ["b"]
    assert listed(taxonomy, [-1, 2, 1, 3], most=2) == ["a", "a1"]
    assert listed(taxonomy, [-3, -2, -4, -5], least=3) == ["a", "c", "a1"]


def test_a_search_that_gives_up_still_obeys():
    size = rules._STEPS + 50
    labels = [Label("top"), Label("flat", one_of="g"), *(Label(f"deep{n}", "", "top", "g") for n in range(size))]
    assert listed(Taxonomy(labels), [0, -1, *[1] * size], most=1) == ["flat"]


def test_rules_that_do_not_bind_change_nothing_but_the_length_of_the_list():
    rows = topical(300)
    plain, longer = Tagger(), Tagger(top_k=9, max_labels=50)
    for short, long in zip(*(tagger.tag_many(rows.texts, rows.truths) for tagger in (plain, longer)), strict=True):
        assert short.labels == long.labels and short.scores.items() <= long.scores.items()
    assert len(long.scores) == 9 and plain.fingerprint() == longer.fingerprint()


def noisy(rows, wrong):
    """Rows with so few words that many are in doubt. Some have another row's labels."""
    stream, random = topical(rows), np.random.default_rng(0)
    truths = [stream.truths[row - (random.random() < wrong)] for row in range(rows)]
    return [" ".join(text.split()[:3]) for text in stream.texts], truths


def precision_and_hits(answers, truths):
    hits = sum(len(set(tags.labels) & set(truth)) for tags, truth in zip(answers, truths, strict=True))
    return hits / max(sum(len(tags.labels) for tags in answers), 1), hits


def test_a_precision_is_kept_by_a_model_that_was_trained_without_it(tmp_path):
    (texts, truths), tagger = noisy(5000, wrong=0), Tagger()
    tagger.learn_many(texts[:3000], truths[:3000])
    tagger.save(tmp_path / "model")
    usual, usual_hits = precision_and_hits(tagger.tag_many(texts[3000:]), truths[3000:])
    careful = Tagger.load(tmp_path / "model", min_precision=0.95)
    precision, hits = precision_and_hits(careful.tag_many(texts[3000:]), truths[3000:])
    assert usual < 0.9 and precision > 0.93 and hits > usual_hits / 2


@pytest.mark.parametrize(
    ("hits", "misses", "kept"), [(59, 0, False), (61, 0, True), (96, 4, True), (94, 6, False), (951, 49, True)]
)
def test_a_precision_needs_enough_labels_and_no_more_than_its_share_of_hits(hits, misses, kept):
    calibrator = Calibrator()
    calibrator.learned.levels[:, 100] = hits, hits + misses
    assert calibrator.can_keep(0.95) == kept


@pytest.mark.parametrize("rule", [{"min_precision": 0.9}, {"max_labels": 3}])
def test_labels_that_a_rule_holds_back_do_not_make_whole_sets_look_like_additions(rule):
    """Labels that come together are all right more often than the product of their probabilities says."""
    texts, topics = noisy(3000, wrong=0)
    truths = [[f"{topic}{part}" for topic in own for part in "abcd"] for own in topics]
    plain, ruled = Tagger(), Tagger(**rule)
    for tagger in (plain, ruled):
        tagger.learn_many(texts, truths)
    assert all(plain.predict_proba_one(text) == ruled.predict_proba_one(text) for text in texts[:20])


def test_a_precision_out_of_reach_chooses_nothing_and_says_so_once(caplog):
    (texts, truths), tagger = noisy(1200, wrong=0.5), Tagger(min_precision=0.99)
    assert not any(tags.labels for tags in [*tagger.tag_many(texts, truths), tagger.tag_one(texts[0])])
    assert caplog.text.count("cannot keep a precision of 0.99") == 1
