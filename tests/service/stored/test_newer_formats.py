"""What a later release may write stops this one with a clear message."""

import pytest

from consumers.errors import Halt
from consumers.journal.format import Entry, Frame, Kind, Progress
from consumers.journal.manifest import Manifest
from consumers.topics.document_columns import DocumentColumns, compress

MANIFEST = Manifest("group", "documents", "feedback", {}, None)


@pytest.mark.parametrize(("place", "evidence"), [(4, "format 99"), (5, "unknown kind 99")])
def test_a_newer_record(place, evidence):
    value = bytearray(Frame(Kind.CLAIM, b"").encode())
    value[place] = 99
    with pytest.raises(Halt, match=f"{evidence}, so a newer streamml wrote it"):
        Frame.decode(bytes(value))


@pytest.mark.parametrize("addition", [{"format": 99}, {"colour": "red"}])
def test_a_newer_manifest(addition):
    assert Manifest.from_dict(MANIFEST.as_dict()) == MANIFEST
    with pytest.raises(Halt, match=r"a stored manifest has .* upgrade this one"):
        Manifest.from_dict(MANIFEST.as_dict() | addition)


def test_an_unknown_column():
    with pytest.raises(Halt, match="unknown key 'colours'"):
        DocumentColumns.unpack([compress(b'{"format": 2, "ids": ["a"], "colours": ["red"]}')])


def test_an_unknown_key_of_the_progress():
    [frame] = Entry(Progress(3, floor=1)).frames(0, 0)
    assert Entry.decode(frame.body).progress == Progress(3, floor=1)
    with pytest.raises(Halt, match="unknown key 'roofs'"):
        Entry.decode(frame.body.replace(b"floor", b"roofs"))
