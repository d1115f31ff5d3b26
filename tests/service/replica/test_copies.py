import weakref

import numpy as np

from consumers.replica.served_model import ServedModel
from consumers.replica.snapshot_buffer import SnapshotBuffer
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.wire.documents import Parser


def test_a_buffer_copies_any_array_even_past_its_size():
    arrays = [np.arange(3, dtype=np.uint8), np.arange(12.0).reshape(3, 4)[:, :2], np.empty((2, 0)), np.arange(500)]
    buffer = SnapshotBuffer(100)
    buffer.touch()
    for array, copy in [(array, buffer.copy(array)) for array in arrays]:
        np.testing.assert_array_equal(copy, array, strict=True)
        assert copy.flags.aligned and not np.shares_memory(copy, array)


def test_a_restore_frees_the_old_model_before_it_fills_the_new(monkeypatch):
    served_model = ServedModel(lambda: Model(Recipe.named()), Parser(), explain=False)
    served_model.model.learn(Batch.of(["wheat"], [None], [["grain"]]))
    fingerprint, checkpoint = (
        served_model.model.fingerprint(),
        served_model.snapshot(SnapshotBuffer(served_model.nbytes)),
    )
    old, restore, alive = weakref.ref(served_model.model._pipeline.rankers[0]), Model.restore, []
    monkeypatch.setattr(Model, "restore", lambda snapshot, **changes: alive.append(old()) or restore(snapshot))
    served_model.restore(checkpoint)
    assert alive == [None] and served_model.model.fingerprint() == fingerprint
