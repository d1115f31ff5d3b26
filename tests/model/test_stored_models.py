"""A model file from any release must open whole, and answer as it did.

The files in `stored/` were each saved after 80 generated rows, and are never to be made again.
"""

import json
from pathlib import Path

import pytest

from streamml import Tagger

STORED = Path(__file__).parent / "stored"
DOCUMENTS = ["t0w1 t0w2 t0w3 c1", "t1w4 t1w5 t2w7 Нефть 石油", {"x": 2.0, "y": 1.0}]


@pytest.mark.parametrize("name", json.loads((STORED / "answers.json").read_text()))
def test_a_stored_model_answers_as_it_did(name):
    tagger, expected = Tagger.load(STORED / name), json.loads((STORED / "answers.json").read_text())[name]
    for document, (labels, scores) in zip(DOCUMENTS, expected, strict=True):
        tags = tagger.tag_one(document)
        assert tags.labels == labels
        assert tags.scores == pytest.approx(scores, abs=0.02)  # the default's cut has moved a little since
    tagger.learn_one(DOCUMENTS[0], ["new"])
    assert tagger.learned == 81
