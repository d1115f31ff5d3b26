"""Lists and objects that a program has printed into one string.

One grammar covers JSON, Python, NumPy, R, Java and PostgreSQL, which differ little. Python's own parser would not do:
it reads NumPy's `['a' 'b']` as `['ab']`.
"""

import ast
import re
from typing import Any

from streamml.wire.values import InvalidRecord, load_json

MAX_DEPTH = 20
MAX_ITEMS = 200_000  # of one list or object, which may have a 0 or 1 for every label
TOO_LONG = f"holds a list or object longer than the limit of {MAX_ITEMS:,}"

STRING_LITERAL = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING = re.compile(rf"u?({STRING_LITERAL})", re.DOTALL)
_OPENING = re.compile(r"""[\[{]|(?:np\.\w+|array|tensor|list|set|frozenset)\(|c?\((?=u?['"]|\d+,|\))""")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_BARE = {closer: re.compile(rf"[^,;\{closer}]+") for closer in _CLOSERS.values()}
_KEY = re.compile(rf"(?:u?({STRING_LITERAL})\s*:|(\d+): )\s*")
_GAP = re.compile(r"[\s,;]*")
_FRACTION = re.compile(r"-?(?:[01]\.\d*(?:e[-+]\d+)?|\d{1,18}\.0*|\d\.\d+e-\d+)")  # but 2.10 is a name
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "nan": None}


def parse_literal(text: str) -> list[Any] | dict[str, Any] | None:
    """The list or object that a string spells, or None if it is plain text. Raises `InvalidRecord` if it is broken.

    >>> parse_literal("['oil' 'gas']"), parse_literal('{oil,"natural gas"}'), parse_literal("{'oil': 1}")
    (['oil', 'gas'], ['oil', 'natural gas'], {'oil': 1})
    >>> parse_literal("[bug] in login") is None
    True
    """
    if not _OPENING.match(text):
        return None
    try:
        value, end = _container(text, 0, 1)
        if end == len(text):
            return value
    except InvalidRecord:
        if re.match(r"""[\[{]+\s*['"{]|\[[\d\s.,]*\.\.\.""", text):
            raise
    if re.match(r"""[\[{]+\s*['"]""", text):
        raise InvalidRecord("holds a list that something follows")
    return None


def _container(text: str, at: int, depth: int) -> tuple[list[Any] | dict[str, Any], int]:
    if depth > MAX_DEPTH:
        raise InvalidRecord(f"holds lists nested deeper than the limit of {MAX_DEPTH} levels")
    at = _end_of(_OPENING, text, at)
    closer = _CLOSERS[text[at - 1]]
    items: list[Any] = []
    members: dict[str, Any] = {}
    while not text.startswith(closer, at := _end_of(_GAP, text, at)):
        key = _KEY.match(text, at) if closer == "}" else None
        values, at = _values(text, key.end() if key else at, closer, depth)
        if key:
            members[key[2] or _unquoted(key[1])] = values[0] if len(values) == 1 else values
        else:
            items += values
        if len(items) + len(members) > MAX_ITEMS:
            raise InvalidRecord(TOO_LONG)
    if items and members:
        raise InvalidRecord("holds a malformed object")
    return members or items, at + 1


def _values(text: str, at: int, closer: str, depth: int) -> tuple[list[Any], int]:
    """The value that begins here, or several where NumPy has put only spaces between numbers, and their end."""
    if string := _STRING.match(text, at):
        return [_unquoted(string[1])], string.end()
    if opening := _OPENING.match(text, at):
        inner, end = _container(text, at, depth + 1)
        return list(inner) if opening[0].startswith("np.") else [inner], end
    if text.startswith(("'", '"'), at) or not (bare := _BARE[closer].match(text, at)):
        raise InvalidRecord("holds a list that is malformed or not closed")
    if bare[0].startswith("dtype="):
        return [], bare.end()
    if "..." in bare[0].split():
        raise InvalidRecord("holds a list that was shortened with ... when it was printed")
    scalars = list(map(_scalar, bare[0].split()))
    return [bare[0].strip()] if any(isinstance(scalar, str) for scalar in scalars) else scalars, bare.end()


def _scalar(word: str) -> Any:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word):
        return int(word)
    if word == "none":  # a common label, which no language prints for a null
        return word
    return float(word) if _FRACTION.fullmatch(word) else _CONSTANTS.get(word.lower(), word)


def _unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    try:
        name: str = load_json(literal) if literal[0] == '"' else _python_string(literal)
        name.encode()
    except (ValueError, SyntaxError):
        raise InvalidRecord("holds a malformed escape") from None
    return name


def _python_string(literal: str) -> Any:
    if not re.fullmatch(r"""(?:[^\\]|\\[\\'"nrtxuU])*+""", literal):
        raise ValueError  # Python would only warn
    return ast.literal_eval(literal)


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
