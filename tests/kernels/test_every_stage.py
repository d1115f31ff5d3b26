"""Every kernel of every stage, on awkward rows.

`make test-kernels` runs this file with Numba's bounds checks, and again as plain Python, where coverage tools and
debuggers see inside the kernels.
"""

import os

import numpy as np
import pytest

from streamml.data.batch import Batch, Partial
from streamml.model import Model
from streamml.recipe import Recipe
from tests.streams import micro_f1, mixed, topical

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT") == "1"
RECIPES = [(None, None), ("mmp,dense-rdt", "lorm"), ("perceptron", "tifs"), ("knn", "tcrs")]

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # hashes wrap around on purpose


@pytest.mark.parametrize("names", RECIPES, ids=str)
def test_a_pipeline_learns_and_survives_awkward_rows(names):
    model, stream = Model(Recipe.named(*names, memory_mb=8)), topical(150 if INTERPRETED else 3000, 3, rare_words=12)
    answers = list(model.run(stream))
    assert micro_f1(answers[100:], stream.truths[100:]) > 0.6
    model.learn(Batch.of(*mixed(40 if INTERPRETED else 1000)))
    texts = ["", " ", "C++ Нефть 石油 👍🏽 " + "x" * 40, "a b " * 300, *["again"] * 45]
    model.learn(
        Batch(texts, None, [[], Partial(), [f"n{n}" for n in range(70)], Partial([], ["label0"]), *[["n1"]] * 45])
    )
    resumed = Model.restore(model.snapshot())
    assert resumed.tag_one(texts[2], {"x1": 1e300}) == model.tag_one(texts[2], {"x1": 1e300})
    assert np.isfinite(resumed.probabilities(texts[3], None)).all()
    assert list(resumed.explain(texts[2], None, ["n1"])) == ["n1"]
