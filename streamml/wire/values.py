"""Decoded values: JSON's bytes to one, a dotted path into one, and the limits that hold for all."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_core import from_json

from streamml.errors import UserError

MAX_BYTES = 8 * 2**20
MAX_NESTING = 200  # `from_json` enforces it
# The cells that say nothing.
UNKNOWN = frozenset(("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"))

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


class InvalidRecord(UserError):
    """A value is not a valid document or piece of feedback. The caller knows, and adds, where it came from."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put a subject before the reason of an `InvalidRecord`. It costs a microsecond, so it is not for every row."""
    try:
        yield
    except InvalidRecord as error:
        raise InvalidRecord(f"{subject} {error}") from None


def load_json(value: bytes | str) -> Any:
    """Raises `InvalidRecord`. NaN is allowed here, since Python writes it, perhaps in a field that nobody reads."""
    if len(value) > MAX_BYTES:
        raise InvalidRecord(f"too large: {len(value):,} bytes, and the limit is {MAX_BYTES:,}")
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value.removeprefix(BOM_UTF8)
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        # A text that was cut short in JavaScript or Java may end in half an emoji.
        if (mended := _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)) != data:
            return load_json(mended)
        raise InvalidRecord(_why_not_json(data, str(error))) from None


def _why_not_json(data: bytes, detail: str) -> str:
    if detail.startswith("recursion limit"):
        return f"nested deeper than the limit of {MAX_NESTING} levels"
    if data.startswith(b"\0") and len(data) > 5:
        return "not JSON: it begins with a Schema Registry's framing, which needs --schema-registry-url"
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return f"not UTF-8 at byte {error.start}"
    return f"not JSON: {detail.replace('line 1 column', 'column')}"


def find(record: dict[str, Any], paths: Sequence[str]) -> Any:
    """The value at the first of these dotted paths that has one, else None.

    >>> find({"parts": [{"body": "Oil"}]}, ["body", "parts.0.body"])
    'Oil'
    """
    for path in paths:
        value = record.get(path)
        if value is None and "." in path:
            value = follow(record, path.split("."))
        if value is not None:
            return value
    return None


def top_fields(paths: Iterable[str]) -> tuple[str, ...]:
    """The fields of a record in which `find` looks for these paths."""
    return tuple(dict.fromkeys(name for path in paths for name in (path, path.partition(".")[0])))


def follow(value: Any, steps: Sequence[str]) -> Any:
    """In a list, a number picks an element, and a name takes that field of each.

    >>> follow({"tags": [{"name": "oil"}, {"name": "gas"}]}, ["tags", "name"])
    ['oil', 'gas']
    """
    for place, step in enumerate(steps):
        if isinstance(value, str) and value.startswith(("[", "{")):  # a database's JSON column
            with suppress(InvalidRecord):
                value = load_json(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            found = [inner for element in value if (inner := follow(element, steps[place:])) is not None]
            flat = [item for inner in found for item in (inner if isinstance(inner, list) else [inner])]
            return flat if found or not value else None  # a misspelt path must not read as "no label applies"
    return value


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message: quoted, so that nothing in them acts on a terminal, and the ends of a long list."""
    names = list(names)
    if len(names) > most:
        first, last = names[: most - most // 3], names[-(most // 3) :]
        return f"{listing(first, most)}, ... {len(names) - most:,} more ..., {listing(last, most)}"
    return ", ".join(map(quoted, names)) or "none"
