"""Floors under the default model's accuracy on public text, a little below what it reaches."""

import gzip
import json
from itertools import islice

import pytest

from streamml import Tagger
from tests.streams import micro_f1

FLOORS = {"reuters": 0.877, "stackoverflow": 0.588, "goemotions": 0.504, "debtags": 0.585, "duee_zh": 0.865}


@pytest.mark.parametrize("name", FLOORS)
def test_prequential_micro_f1_on_the_first_five_thousand_rows(name, data_dir):
    with gzip.open(data_dir / "streams" / f"{name}.jsonl.gz") as lines:
        rows = list(map(json.loads, islice(lines, 5000)))
    texts, truths = [row["text"] for row in rows], [row["labels"] for row in rows]
    assert micro_f1(Tagger().tag_many(texts, truths), truths) > FLOORS[name]
