"""Which format a file is in. A reader is imported only when it is needed, since most of them import Numba."""

import re
from pkgutil import resolve_name

from streamml.readers.names import DELIMITERS, is_known
from streamml.readers.reader import FormatReader, ReadOptions
from streamml.readers.source import Source
from streamml.wire.labels import FASTTEXT_PREFIX

_READERS = {
    "jsonl": "json_lines:JsonLines",
    "json": "json_array:JsonArray",
    "csv": "delimited:Delimited",
    "tsv": "delimited:TabDelimited",
    "arff": "arff:Arff",
    "libsvm": "libsvm:Libsvm",
    "fasttext": "fasttext:FastText",
    "parquet": "parquet:Parquet",
    "excel": "excel:Excel",
}
_EXTRAS = {"parquet": "a Parquet file", "excel": "an Excel workbook or a zip archive"}
_SUFFIXES = {
    **{name: name for name in ("csv", "tsv", "arff", "libsvm")},
    **dict.fromkeys(("json", "jsonl", "ndjson"), "jsonl"),
    **dict.fromkeys(("svm", "svmlight"), "libsvm"),
    "tab": "tsv",
}
_JSON = re.compile(r"""\s*(?:\[\s*(?:[{\]]|\Z)|\{\s*(?:["'}]|\Z))""")
_JSON_OVER_LINES = re.compile(r"\s*(?:\[|[^\n]*[{\[,][ \t]*\n)")
_ARFF = re.compile(rb"(?i)(?:\s|%.*)*+@(?:relation|attribute)\s")
_LIBSVM = re.compile(
    r"(?:[^\s:]+(?:,\s*[^\s:]+)*+\s+)?(?:qid:\S+\s+)?\d+:\S+(?:\s+\d+:\S*)*+\s*(?:#.*)?|\d+\s+\d+\s+\d+"
)
_VOWPAL_WABBIT = re.compile(r"(?:-?\d[\d,:. -]* (?:'\S*)?\|.*\n){2}")
# A whole line that is not a comment, a good part of one, or the start of a JSON array, which may have no line breaks.
_TELLING = rb"^[ \t]*(?:[^%#\s](?:.*\n|.{4096})|\[[ \t]*\{)"
_LOOKED_AT = 2**16  # bytes


def reader_for(source: Source, options: ReadOptions) -> FormatReader:
    """A binary format is always known by its first bytes. Its library is an extra, named like it."""
    name = source.binary_format or options.settings.format or _detect(source, options)
    try:
        reader: type[FormatReader] = resolve_name(f"streamml.readers.{_READERS[name]}")
    except ImportError:
        if name not in _EXTRAS:
            raise
        raise source.error(f"is {_EXTRAS[name]}: to read {name.title()}, run pip install 'streamml[{name}]'") from None
    return reader(source, options)


def _detect(source: Source, options: ReadOptions) -> str:
    source.look_for(_TELLING)
    head = source.pending.lstrip()[:_LOOKED_AT].decode(errors="replace")
    if not head:
        return "jsonl"  # any reader finds no rows in it
    name = re.sub(r"\.(gz|bz2|xz)$", "", source.path.name.lower()) if source.path else ""
    by_name = _SUFFIXES.get(name.rpartition(".")[2] if "." in name else "")
    if _JSON.match(head):
        return "json" if _JSON_OVER_LINES.match(head) else "jsonl"
    if head.startswith(FASTTEXT_PREFIX):
        return "fasttext"
    if head.startswith("<?xml"):
        raise source.error("is XML, which is not read: export it as CSV or JSON")
    if not by_name and _VOWPAL_WABBIT.match(head) and not options.settings.header:
        raise source.error(
            "seems to be in Vowpal Wabbit's format, which is not read; "
            "if each line is labels, one bar and a text, pass --delimiter '|' --header labels,text"
        )
    if by_name:
        return by_name
    if _ARFF.match(source.pending):
        return "arff"
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    lines, rows = lines[:20], [line for line in lines if not line.startswith("#")][:20]
    if any(_LIBSVM.fullmatch(row) for row in rows) and not re.search(r"[^\W\d_]\s+[^\W\d_]{3}(?!:)", "".join(rows)):
        return "libsvm"
    if _has_header(lines, options):
        return "csv"
    if FASTTEXT_PREFIX in head:
        return "fasttext"
    return "csv" if options.labelled or _is_regular(lines) else "fasttext"


def _has_header(lines: list[str], options: ReadOptions) -> bool:
    settings = options.settings
    if settings.header or settings.delimiter:
        return True
    names = re.split(f"[{DELIMITERS}]", lines[0]) if lines else []
    return any(is_known(name.strip('" '), settings) for name in names) or (len(names) > 2 and " " not in lines[0])


def _is_regular(lines: list[str]) -> bool:
    """Whether the lines are more like a table than like sentences: all have as many of some delimiter."""
    counts = [{re.sub('"[^"]*"', "", line).count(mark) for line in lines[:-1]} for mark in DELIMITERS]
    return len(lines) > 3 and any(len(count) == 1 and count != {0} for count in counts)
