"""Which format a file is in."""

from streamml.readers.json_lines import JsonLines
from streamml.readers.reader import Reader, Request
from streamml.readers.source import Source


def reader_for(source: Source, request: Request) -> Reader:
    return JsonLines(source, request)
