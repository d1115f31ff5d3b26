"""Blank cells as pandas reads them."""

import io

import pandas
import pytest

from streamml import Tagger
from streamml.errors import UserError

CSV = "headline,story,remarks,tag\nOil,fell,,crude\n,wheat rose,,grain\nGas,,,\n"


def learned(documents, labels):
    tagger = Tagger()
    tagger.learn_many(documents, labels)
    return tagger.fingerprint()


@pytest.mark.parametrize("options", [{}, {"dtype": object}, {"dtype": "string"}])
def test_a_blank_cell_is_no_text_and_a_blank_label_is_unknown(options):
    frame, labels = pandas.read_csv(io.StringIO(CSV), **options), ["crude", "grain", None]
    assert learned(frame.drop(columns="tag"), frame["tag"]) == learned(["Oil\nfell", "wheat rose", "Gas"], labels)
    assert learned(frame["story"], frame["tag"]) == learned(["fell", "wheat rose", ""], labels)


def test_one_row_of_a_frame_may_have_a_blank_text():
    tagger = Tagger()
    tagger.learn_one({"title": "Oil", "body": float("nan")}, "crude")
    assert tagger.fingerprint() == learned(["Oil"], ["crude"])


def test_nan_among_numbers_is_still_refused():
    with pytest.raises(UserError, match="finite"):
        learned(pandas.DataFrame({"size": [1, float("nan")]}), ["a", "b"])
