from contextlib import closing

import pytest

from consumers.errors import Halt
from consumers.journal.manifest import Manifest
from consumers.replica.checkpointer import Checkpoint
from consumers.worker.state_folder import StateFolder
from consumers.worker.status import Status
from streamml.model.file import Snapshot

MANIFEST = Manifest("group", "documents", "feedback", {}, None)


def save(path, *numbers):
    with closing(StateFolder(path, Status())) as folder:
        folder.load()
        for number in numbers:
            folder.save(Snapshot({"learned": number}, {}).put(Checkpoint(MANIFEST, {})))


def loaded(path):
    with closing(StateFolder(path, Status())) as folder:
        return (checkpoint := folder.load()) and checkpoint.description["learned"]


def test_a_damaged_checkpoint_gives_way_to_the_one_before_and_never_replaces_it(tmp_path):
    save(tmp_path, 1, 2)
    assert loaded(tmp_path) == 2
    (tmp_path / "checkpoint.model").write_bytes(b"damaged")
    assert loaded(tmp_path) == 1
    save(tmp_path, 3)
    assert (loaded(tmp_path), Snapshot.read(tmp_path / "previous.model").description["learned"]) == (3, 1)


def test_a_plain_model_is_not_taken_for_a_checkpoint(tmp_path):
    Snapshot({}, {}, {}).write(tmp_path / "checkpoint.model")
    with pytest.raises(Halt, match="--initial-model"):
        loaded(tmp_path)


def test_a_damaged_join_file_is_made_anew_and_another_journals_is_deleted(tmp_path):
    with closing(StateFolder(tmp_path, Status())) as folder:
        folder.open_store(MANIFEST).commit()
    [file] = tmp_path.glob("join*")
    file.write_bytes(b"damaged" * 1000)
    (tmp_path / "join-1-other.sqlite").touch()
    with closing(StateFolder(tmp_path, Status())) as folder:
        assert folder.open_store(MANIFEST).cursors == {}
    assert list(tmp_path.glob("join*")) == [file]


def test_another_journals_join_file_is_not_used(tmp_path):
    with closing(StateFolder(tmp_path, Status())) as folder:
        store = folder.open_store(MANIFEST)
        store.feedback_end[0] = 5
        store.commit()
    for manifest, ends in (MANIFEST, {0: 5}), (Manifest("other", "documents", "feedback", {}, None), {}):
        with closing(StateFolder(tmp_path, Status())) as folder:
            assert folder.open_store(manifest).feedback_end == ends
