from contextlib import closing

import pytest

from consumers.errors import Halt
from consumers.journal.format import Entry
from consumers.journal.manifest import Manifest
from consumers.rows.table import Row, RowBlock
from consumers.topics.document_columns import compress
from consumers.worker.state_folder import StateFolder
from consumers.worker.status import Status


def entry_of(*texts):
    return Entry(None, rows=RowBlock([Row(text[:1], text[:1], 0, 0, {"body": text}) for text in texts]).pack())


def test_a_row_that_a_rebuild_erased_leaves_the_disk_while_the_worker_runs(tmp_path):
    with closing(StateFolder(tmp_path, Status())) as folder:
        table = folder.open_rows(Manifest("group", "documents", "feedback", {}, None))
        table.follow(0, entry_of("kept text", "private text"))
        table.commit()
        fork = table.fork("rebuilt")
        fork.follow(0, entry_of("kept text"))
        table.adopt(fork)
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("rows*"))
    assert b"kept text" in stored and b"private text" not in stored


@pytest.mark.parametrize(
    "block", [b'{"new": 1}', b'{"rows": [{"key": "", "id": "", "offset": 0, "timestamp": 0, "new": 1}]}']
)
def test_rows_from_a_newer_release_stop_the_worker(block):
    with pytest.raises(Halt, match="a newer streamml wrote it"):
        RowBlock.unpack(compress(block))
