import bz2
import gzip
import lzma
import os
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from streamml.errors import UserError
from streamml.readers import open_dataset
from tests.readers.conftest import rows_in

# A header, and a row that can be repeated.
STREAMS = {
    "JSON Lines": ("", '{"text": "Café", "labels": ["a"]}\n'),
    "JSON": ("[", '{"text": "Café", "labels": ["a"]},'),
    "CSV": ("text,labels\n", "Café,a\n"),
    "TSV": ("plot\ta\n", "Café\t1\n"),
    "MEKA ARFF": ("% note\n@relation 'r: -C 1'\n@attribute a {0,1}\n@attribute t string\n@data\n", "1,Café\n"),
    "LIBSVM": ("", "a 1:0.5\n"),
    "fastText": ("", "__label__a Café\n"),
}


@contextmanager
def stdin_pipe(monkeypatch):
    out, into = os.pipe()
    with os.fdopen(out, "rb") as reading, os.fdopen(into, "wb", buffering=0) as writing:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=reading))
        yield writing


@pytest.mark.timeout(30)
@pytest.mark.parametrize("title", STREAMS)
def test_a_pipe_is_recognised_and_each_row_comes_without_waiting_for_the_next(monkeypatch, title):
    header, row = STREAMS[title]
    with stdin_pipe(monkeypatch) as pipe:
        pipe.write((header + row).encode())
        with open_dataset("-") as dataset:
            assert (dataset.description.split(";")[0], dataset.size) == (title, None)
            blocks = dataset.blocks()
            for number in (1, 2, 3):
                batch, ids = next(blocks)
                assert (list(batch.truths), ids) == ([["a"]], [number])
                pipe.write(row.encode())


def test_a_compressed_pipe(monkeypatch):
    with stdin_pipe(monkeypatch) as pipe:
        pipe.write(gzip.compress(b"text,labels\nOil,a\n"))
        pipe.close()
        with open_dataset("-") as dataset:
            assert rows_in(dataset) == [(1, "Oil", {}, ["a"])]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_from_the_content_and_a_cut_archive_is_refused(read, module):
    packed = module.compress(b"text,labels\nOil,a\n") + module.compress(b"Gas,b\n" * 50)
    assert len(read("rows", packed)) == 51
    assert read.dataset.position == read.dataset.size == len(packed)
    with pytest.raises(UserError, match="damaged or cut short"):
        read("rows", packed[:-9])


@pytest.mark.parametrize("title", STREAMS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, title, encoding):
    content = "".join(STREAMS[title]) + "]" * (title == "JSON")
    named = {} if encoding == "utf-8-sig" else {"encoding": encoding}
    assert read("rows", content.encode(encoding), **named) == read("rows", content)
    if named and "é" in content:
        with pytest.raises(UserError, match="not UTF-8"):
            read("rows", content.encode(encoding))


@pytest.mark.parametrize(
    ("content", "settings", "complaint"),
    [
        (b"PK\x03\x04rest", {}, "if it is a zip archive, unpack it"),
        (b"", {}, "has no rows"),
        (b"a", {"encoding": "base64"}, "not a known text encoding"),
        (b"text,labels\nOil,a\n\x81,b\n", {"encoding": "cp1252"}, "line 3: not cp1252"),
        (b"__label__a fine\n__label__a " + b"x" * 9_000_000, {}, "line 2: the row is longer than the limit"),
    ],
    ids=range(5),
)
def test_refusals(read, content, settings, complaint):
    with pytest.raises(UserError, match=complaint):
        read("rows", content, **settings)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*absent: No such file"), open_dataset(tmp_path / "absent"):
        pass


@pytest.mark.parametrize("title", STREAMS)
def test_memory_does_not_grow_with_the_file(tmp_path, title):
    header, row = STREAMS[title]
    row = row.replace("Café", "Café" * 200).replace("0.5", "0.5" + "0" * 1000)
    peaks = []
    for rows in (1, 1000, 10_000):  # the first loads the kernels
        (tmp_path / "rows").write_text(header + row * rows + "]" * (title == "JSON"), encoding="utf-8")
        tracemalloc.start()
        with open_dataset(tmp_path / "rows") as dataset:
            assert sum(len(block.batch) for block in dataset.blocks()) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_importing_the_readers_does_not_import_numba():
    code = "import sys, streamml.readers; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
