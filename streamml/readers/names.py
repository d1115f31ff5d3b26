"""The names that people usually give their columns and fields."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from streamml.settings.groups import FileSettings
from streamml.wire.values import listing, quoted

DELIMITERS = ",\t;|"

IDS = ("id", "docid", "documentid", "uid", "uuid")
TEXTS = (
    *("title", "headline", "subject", "abstract", "summary", "description", "text", "body", "content", "contents"),
    *("commenttext", "comment", "sentence", "document", "article", "message", "question", "review", "tweet"),
    *("overview", "synopsis", "plot"),
)
LABELS = (
    *("labels", "tags", "label", "tag", "categories", "topics", "genres", "classes"),
    *("category", "topic", "genre", "class", "targets", "target", "cats", "choices", "annotation"),
)
FEATURES = ("features", "embedding", "vector")


def plain(name: str) -> str:
    """A name without the case, spaces and punctuation in which spellings of it differ."""
    return re.sub(r"[\W_]+", "", name.casefold())


def usual(wanted: Sequence[str], names: Collection[str]) -> list[str]:
    """Those of the names that are among the wanted ones, in the order of the latter.

    >>> usual(TEXTS, ["Body", "author", " Title "])
    [' Title ', 'Body']
    """
    return sorted((name for name in names if plain(name) in wanted), key=lambda name: wanted.index(plain(name)))


def is_known(name: str, settings: FileSettings) -> bool:
    """Whether a cell looks like a column's name: a usual one, or one that the user gave."""
    given = (settings.id_field, settings.label_field, *settings.text_field, *settings.label_columns)
    return name in given or plain(name) in (*IDS, *TEXTS, *LABELS)


def not_found(noun: str, name: str, names: Collection[str]) -> str:
    """The complaint about a name that the file lacks."""
    close = get_close_matches(name, names, 1)
    hint = f" (is it {quoted(close[0])}?)" if close else ""
    return f"has no {noun} {quoted(name)}{hint}; its {noun}s are {listing(names, 30)}"
