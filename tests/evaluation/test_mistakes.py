from collections import Counter
from itertools import product

from streamml.evaluation import Evaluation, Mistakes
from tests.evaluation.test_protocols import cut, new_model
from tests.streams import topical


def test_rows_given_a_wrong_label_head_the_list():
    rows, spoiled = topical(1500), set(range(500, 1500, 50))
    for row in spoiled:
        rows.truths[row] = [next(f"label{n}" for n in range(3) if f"label{n}" not in rows.truths[row])]
    evaluation = Evaluation(new_model(), mistakes=Mistakes())
    evaluation.prequential(cut(rows, 400), delay=7)
    first = evaluation.results()["suspects"][: len(spoiled)]
    assert len(spoiled & {suspect["row"] - 1 for suspect in first}) >= 18
    assert all(suspect["labels"] == rows.truths[suspect["row"] - 1] for suspect in first)


def test_two_names_for_one_thing_are_the_most_confused():
    rows, answers = topical(1000), []
    for truth in rows.truths[::2]:
        truth[:] = ["twin" if label == "label0" else label for label in truth]
    evaluation = Evaluation(new_model(), mistakes=Mistakes(), on_predictions=answers.extend)
    evaluation.prequential(cut(rows, 400))
    pairs = [(set(truth), set(tags.labels)) for truth, tags in zip(rows.truths, answers, strict=True)]
    expected = Counter(pair for true, chosen in pairs for pair in product(true - chosen, chosen - true))
    confusions = evaluation.results()["confusions"]
    assert {confusions[0]["true"], confusions[0]["chosen"]} == {"twin", "label0"}
    assert all(pair["count"] == expected[pair["true"], pair["chosen"]] for pair in confusions)
