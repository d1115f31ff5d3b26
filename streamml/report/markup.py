"""Pieces of HTML. A plain string is always text; only what is made here is markup."""

from collections.abc import Iterable, Sequence
from html import escape

from streamml.settings.logs import printable


class Markup(str):
    __slots__ = ()


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(printable(part)) for part in parts))


def tag(name: str, *children: str, kind: str = "", **attributes: str) -> Markup:
    """`kind` is the element's class."""
    pairs = ({"class": kind} if kind else {}) | attributes
    opening = "".join(f' {key}="{escape(value)}"' for key, value in pairs.items())
    return Markup(f"<{name}{opening}>{joined(children)}</{name}>")


def isolated(text: str) -> Markup:
    """Users' text, which may run from right to left."""
    return tag("bdi", text)


def card(title: str, note: str, *children: str, kind: str = "") -> Markup:
    explanation = [tag("p", note, kind="note")] if note else []
    return tag("section", tag("h2", title), *explanation, *children, kind=f"card {kind}".strip())


def table(titles: Sequence[str], kinds: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> Markup:
    """`kinds` holds each column's class."""

    def line(name: str, cells: Sequence[str]) -> Markup:
        return tag("tr", *(tag(name, cell, kind=kind) for cell, kind in zip(cells, kinds, strict=True)))

    head, body = tag("thead", line("th", titles)), tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", head, body, kind=kind), kind="wide")


def definitions(pairs: Iterable[tuple[str, str]]) -> Markup:
    return tag("dl", *(joined([tag("dt", name), tag("dd", value)]) for name, value in pairs))
