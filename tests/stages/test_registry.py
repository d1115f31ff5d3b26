"""A user's own stage is named, saved, loaded and migrated as the built-in ones are."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

from streamml import MMP, Ranker, RankerState, Tagger, UserError
from streamml.errors import ModelFileError
from tests.streams import topical


class Counts(RankerState):
    def __init__(self, step):
        self.step, self.counts = step, np.zeros(100)

    def rank(self, chunk, scores):
        for row in range(len(chunk.label_kinds)):
            scores[0, row, : chunk.known[row]] = self.counts[: chunk.known[row]]
            self.counts[chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]] += self.step

    def arrays(self):
        return {"counts": self.counts}


@dataclass(frozen=True)
class Popularity(Ranker):
    name = "popularity"
    step: float = 1.0

    def start(self, context):
        return Counts(self.step)


@pytest.fixture
def saved(tmp_path):
    tagger, stream = Tagger(ranker=[MMP(), Popularity(step=0.5)]), topical(50)
    tagger.learn_many(stream.texts, stream.truths)
    tagger.save(tmp_path / "model")
    return tagger, tmp_path / "model"


def test_a_ranker_of_ones_own_saves_and_loads(saved):
    tagger, path = saved
    loaded = Tagger.load(path)
    assert (loaded.ranker, loaded.fingerprint()) == (tagger.ranker, tagger.fingerprint())


def test_a_stage_is_migrated_from_an_earlier_revision_and_refused_from_a_later_one(saved, monkeypatch):
    tagger, path = saved
    with monkeypatch.context() as patch:
        patch.setattr(Counts, "migrations", [lambda arrays: {"counts": arrays["counts"] * 2}])
        migrated = Tagger.load(path)
        migrated.save(path)
        assert Tagger.load(path).fingerprint() == migrated.fingerprint() != tagger.fingerprint()
    with pytest.raises(ModelFileError, match="ranker1 stage has revision 2"):
        Tagger.load(path)


def test_an_installed_package_adds_a_stage_by_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("import streamml\nclass Mine(streamml.MMP):\n    name = 'mine'\n")
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info" / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info" / "entry_points.txt").write_text("[streamml.stages]\nmine = plugin:Mine\n")
    with pytest.raises(UserError, match="unknown ranker 'mine'"):
        Tagger(ranker="mine")
    monkeypatch.syspath_prepend(tmp_path)
    Tagger(ranker="mine")
    assert sys.modules.pop("plugin")


def test_a_stage_needs_a_name_of_its_own():
    with pytest.raises(UserError, match="a `name` of its own"):
        Tagger(ranker=type("Nameless", (MMP,), {})())
    with pytest.raises(UserError, match="built-in ranker"):
        type("Impostor", (MMP,), {"name": "mmp"})
