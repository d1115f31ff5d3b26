import numpy as np
import pytest

from streamml.data.batch import Batch, Partial
from streamml.evaluation import Evaluation
from tests.evaluation.test_protocols import cut, new_model, rows, watched
from tests.streams import micro_f1


def sent(feedback, served, true):
    missing, wrong = sorted(set(true) - set(served)), sorted(set(served) - set(true))
    return {
        "whole": true,
        "corrections": Partial(missing, wrong) if missing or wrong else None,
        "additions": Partial(missing) if missing else None,
        "removals": Partial([], wrong) if wrong else None,
        "corrections-as-sets": true if missing or wrong else None,
        "additions-as-sets": served + missing if missing else None,
    }[feedback]


@pytest.mark.parametrize(
    ("feedback", "rate", "delay", "size"),
    [
        ("whole", 0.5, 0, 50),
        ("whole", 0.5, 7, 3),
        ("corrections", 1, 0, 50),
        ("corrections", 0.6, 7, 3),
        ("corrections", 0, 0, 50),
        ("additions", 1, 1, 50),
        ("removals", 1, 30, 50),
        ("corrections-as-sets", 1, 500, 7),
        ("additions-as-sets", 1, 0, 1),
    ],
)
def test_feedback_equals_the_plain_loop(feedback, rate, delay, size):
    data, plain, warm = rows(numeric=True), new_model(), 10
    expected, looked_at = list(plain.run(data.take(range(warm)))), np.random.default_rng(0).random(len(data)) < rate
    for row in range(warm, len(data) + delay):
        if row < len(data):
            expected += plain.run(data.take([row]).unlabelled())
        if (due := row - delay) >= warm and data.truths[due] and looked_at[due - warm]:
            example = data.take([due])
            example.truths = [sent(feedback, expected[due].labels, data.truths[due])]
            plain.learn(example)

    model = new_model()
    evaluation, answers = watched(model)
    evaluation.prequential(cut(data, size), delay=delay, feedback=feedback, feedback_rate=rate, warm=warm)
    assert [tags for tags, _ in answers] == expected
    assert model.fingerprint() == plain.fingerprint()
    tags, truths = zip(
        *[pair for pair in zip(expected[warm:], data.truths[warm:], strict=True) if pair[1]], strict=True
    )
    results = evaluation.results()
    assert (results["documents"], results["unscored"]) == (100, 10)
    assert results["micro_f1"] == pytest.approx(micro_f1(tags, truths))
    assert results["tags_per_document"] == pytest.approx(np.mean([len(each.labels) for each in tags]))
    assert results["true_tags_per_document"] == pytest.approx(np.mean(list(map(len, truths))))


def test_rolling_calibration_is_that_of_the_latest_rows():
    whole, latest = Evaluation(new_model(), window=27), Evaluation(new_model())
    whole.prequential([rows()])
    latest.prequential([rows()], warm=90)
    assert latest.results()["documents"] == 27
    assert whole.results()["rolling"]["calibration_error"] == pytest.approx(latest.results()["calibration_error"], 1e-4)


@pytest.mark.parametrize("feedback", ["whole", "corrections", "corrections-as-sets"])
def test_a_set_that_the_rules_empty_teaches_nothing(feedback):
    evaluation = Evaluation(new_model(allowed_labels=["earn"]))
    evaluation.prequential(
        [Batch(["profit"] * 40, None, [["earn"]] * 20 + [["Earn"]] * 20)], feedback=feedback, warm=20
    )
    assert evaluation.results()["learned"] == 20
