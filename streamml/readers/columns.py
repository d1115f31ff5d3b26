"""Which column of a table, or which field of a record, plays which role."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple

from streamml.readers import names as usual_names
from streamml.readers.label_check import find_label_style
from streamml.readers.names import not_found, plain
from streamml.readers.reader import FormatReader
from streamml.settings.groups import FieldSettings
from streamml.wire import numerals
from streamml.wire.labels import MAX_LABEL_LENGTH, clean_name
from streamml.wire.usage import Usage
from streamml.wire.values import InvalidRecord, listing, quoted

log = logging.getLogger(__name__)


class Kind(Enum):
    """What a column holds, as declared or as seen in the first rows."""

    PROSE = auto()
    CATEGORY = auto()
    CODE = auto()  # dates, addresses and other words that seldom repeat
    NUMBER = auto()
    SCORE = auto()  # numbers from 0 to 1, and perhaps -1
    BINARY = auto()
    NESTED = auto()  # lists or objects
    EMPTY = auto()


class Role(StrEnum):
    ID = "id"
    TEXT = "text"
    FEATURES = "features"  # the field holds many numbers
    EMBEDDING = "embedding"
    NUMBER = "numbers"
    CATEGORY = "categories"
    LABELS = "labels"  # the cell names labels
    FLAG = "0/1 labels"  # the column is one label
    CORRECTIONS = "corrections"  # labels to add, and labels to remove
    IGNORED = "ignored"


LABEL_ROLES = (Role.LABELS, Role.FLAG, Role.CORRECTIONS)
DISTINCT_CELLS = 20  # of each column, which tell its kind

_PROSE = re.compile(r"[^\W\d_]\W*\s[^\W\d_]|[^\x00-\u2e7f]{6}")  # two words, or a script that has no spaces
_NUMERIC = (Kind.NUMBER, Kind.SCORE, Kind.BINARY)
_WORDS = (Kind.PROSE, Kind.CATEGORY, Kind.CODE, Kind.EMPTY)
_NUMBERED_LABEL = re.compile(rf"({'|'.join(usual_names.LABELS)})\d+")
_NOT_A_FEATURE = re.compile(r"(?i)|unnamed: \d+|index|.*[_ ]id|labels?[_ ].*")
_LABEL_STEMS = frozenset((*usual_names.LABELS, "y"))
_PREDICATES = frozenset(("is", "has"))


class Schema(NamedTuple):
    """What a file shows of itself before it is read."""

    names: Sequence[str]
    kinds: Sequence[Kind]
    typed: bool = False  # whether it declares the kinds
    labels: Sequence[int] = ()  # the columns that it declares to be labels
    records: bool = False  # whether the names are only those seen so far, and are dotted paths


@dataclass(frozen=True)
class ColumnRoles:
    names: Sequence[str]
    roles: Sequence[Role]
    texts: Sequence[int]  # the text columns, in the order in which they are joined

    def having(self, *roles: Role) -> list[int]:
        return sorted(chain.from_iterable(self._columns[role] for role in roles))

    def names_of(self, *roles: Role) -> list[str]:
        return [self.names[column] for column in self.having(*roles)]

    @cached_property
    def _columns(self) -> dict[Role, list[int]]:
        columns: dict[Role, list[int]] = {role: [] for role in Role}
        for column, role in enumerate(self.roles):
            columns[role].append(column)
        return columns

    def usage(self) -> Usage:
        ids, labels, features = map(self.names_of, (Role.ID, Role.LABELS, Role.FEATURES))
        fields = {
            "id_field": next(iter(ids), None),
            "text_field": [self.names[column] for column in self.texts],
            "label_field": labels[0] if len(set(labels)) == 1 else None,
            "features_field": next(iter(features), None),
            "embedding_field": next(iter(self.names_of(Role.EMBEDDING)), None),
        }
        return Usage(fields, self.names_of(Role.NUMBER), self.names_of(Role.CATEGORY))

    def describe(self, *omitted: Role) -> str:
        parts = []
        for role in Role:
            columns = self.texts if role is Role.TEXT else self.having(role)
            if columns and role not in omitted:
                parts.append(f"{role.value}: {listing((self.names[column] for column in columns), 6)}")
        return "; ".join(parts if self.having(*LABEL_ROLES) else [*parts, "no labels"])


class TableReader(FormatReader):
    """A reader of a format that has named columns."""

    columns: ColumnRoles
    has_records = False

    def choose_roles(self, schema: Schema) -> None:
        chooser, like = _Chooser(self, schema), self.options.like
        if isinstance(like, TableReader) and not (schema.records or like.has_records):
            self.use_roles(chooser.follow(like.columns))
        else:
            self.use_roles(chooser.choose(schema.labels))

    def use_roles(self, columns: ColumnRoles) -> None:
        self.columns, self.usage = columns, columns.usage()
        if not columns.having(Role.LABELS):
            self.declared_labels = list(map(clean_name, columns.names_of(Role.FLAG))) or None

    def find_label_style(self, values: Sequence[Any]) -> FieldSettings:
        """Note how the first rows write their labels, and refuse a file whose labels would be junk."""
        settings, trained = self.settings, self.options.trained.settings()
        unshown = {} if self.options.like else {"label_separator": None, "multi_hot": None}  # another file has its own
        try:
            style = find_label_style(values, settings, trained.model_copy(update=unshown))
        except InvalidRecord as error:
            if self.options.labelled or not self.options.label_names:  # else the labels are not used
                raise self.source.error(str(error)) from None
            style = find_label_style((), settings, trained)
        self.usage.fields |= style
        self.labels_are_cells = bool(values) and not any(isinstance(value, list | dict) for value in values)
        return FieldSettings(**style)

    def label_notes(self) -> list[str]:
        separator, multi_hot = self.usage.fields.get("label_separator"), self.usage.fields.get("multi_hot")
        return ["labels by position"] if multi_hot else [f"labels split on {separator!r}"] if separator else []


def _is_binary_but_for_slips(cells: Sequence[str]) -> bool:
    """One mistyped cell must be named as a bad row, and not quietly stop its column from being a label."""
    ones = cells.count("1")
    slips = len(cells) - ones - cells.count("0") - cells.count("")
    return ones > 0 and slips <= (len(cells) > 3) + len(cells) // 200


def kind_of(cells: Sequence[str], unquote: Callable[[str], str] = str) -> Kind:
    """What a column holds, by its first cells."""
    distinct = [unquote(cell).strip() for cell in list(dict.fromkeys(cells))[:DISTINCT_CELLS]]
    words = [word for word in distinct if word.casefold() not in numerals.MISSING]
    if not words:
        return Kind.EMPTY
    if all(map(numerals.is_yes_or_no, words)) or _is_binary_but_for_slips(cells):
        return Kind.BINARY
    if all(re.fullmatch(r"-1(?:[.,]0*)?|1(?:[.,]0*)?|0(?:[.,]\d*)?", word) for word in words):
        return Kind.SCORE
    if 2 * sum(map(numerals.is_number, words)) >= len(words):
        return Kind.NUMBER
    if 2 * len(set(cells)) <= len(cells):
        return Kind.CATEGORY
    if 2 * sum(bool(_PROSE.search(word)) for word in words) >= len(words):
        return Kind.PROSE
    return Kind.CODE if len(cells) >= DISTINCT_CELLS else Kind.CATEGORY


def _stem(name: str) -> str:
    """A name's first word: `x` for `x12`, and `is` for `is_new` or `isNew`."""
    word = re.match(r"[A-Z]?[a-z]+|[^\W\d_]*", name)
    return word[0].casefold() if word else ""


def _odd_family(names: Sequence[str], of_features: Collection[str]) -> str | None:
    """A first word in the names of a row of 0/1 columns which suggests that some are features, and others labels."""
    families = [(stem, len(list(members))) for stem, members in groupby(map(_stem, names))]
    parents = {name.casefold() for name in names}  # as Bill is of Bill_card and Bill_late
    for stem, size in (families[0], families[-1]) if len(families) > 1 else ():
        is_large = size > max(len(names) / 2, 2) and stem not in parents
        if stem in _PREDICATES or (stem and stem in of_features) or is_large:
            return stem
    return None


class _Chooser:
    def __init__(self, reader: FormatReader, schema: Schema) -> None:
        self._source, self._options, self._settings = reader.source, reader.options, reader.settings
        self._names, self._kinds = list(schema.names), schema.kinds
        self._typed, self._records = schema.typed, schema.records
        self._noun = "field" if schema.records else "column"
        self._places: dict[str, list[int]] = {}
        for column, name in enumerate(schema.names):
            self._places.setdefault(name, []).append(column)
        self._roles: dict[int, Role] = {}

    def follow(self, training: ColumnRoles) -> ColumnRoles:
        """Give columns the roles and names that they have in the training file, in whatever order they come."""
        rest = training.having(Role.ID, Role.EMBEDDING, Role.NUMBER, Role.CATEGORY, *LABEL_ROLES)
        for name, role in ((training.names[column], training.roles[column]) for column in (*training.texts, *rest)):
            optional = role is Role.ID or (role in LABEL_ROLES and not self._options.labelled)
            for column in self._named([name], optional=optional):
                self._roles[column] = role
                self._names[column] = name
        return self._result()

    def choose(self, declared_labels: Sequence[int]) -> ColumnRoles:
        """What the user named comes first, then what the file declares, what the model learned, and what is usual."""
        settings, trained = self._settings, self._options.trained
        self._assign(Role.ID, self._named([settings.id_field] if settings.id_field else []))
        self._assign(Role.TEXT, self._named(settings.text_field))
        self._assign(Role.EMBEDDING, self._embedding())
        self._assign_categories()
        predicting = bool(self._options.label_names)  # so the settings may name labels that this file lacks
        self._assign(Role.LABELS, self._named([settings.label_field] if settings.label_field else [], predicting))
        self._assign_labels(self._named(settings.label_columns, predicting))
        labels_are_named = bool(settings.label_field or settings.label_columns)
        self._assign(Role.IGNORED if labels_are_named else Role.FLAG, declared_labels)
        if not settings.id_field:
            self._assign(Role.ID, self._named(trained.names("id_field"), optional=True) or self._usual_id())
        if not (labels_are_named or declared_labels):
            self._assign(Role.LABELS, self._named(trained.names("label_field"), optional=True) or self._usual_labels())
            known = frozenset(self._options.label_names)
            self._assign(Role.FLAG, [c for c in self._free(Kind.BINARY, Kind.EMPTY) if self._names[c] in known])
        self._assign(Role.CORRECTIONS, self._corrections())
        self._assign(Role.CATEGORY, self._learned_from(trained.categories, Role.CATEGORY))
        self._assign_features(self._named(settings.feature_columns))
        if not settings.feature_columns:
            self._assign(Role.NUMBER, self._learned_from(trained.numbers, Role.NUMBER))
        if not settings.text_field:
            self._assign(Role.TEXT, self._likely_texts())
        if self._records:
            self._assign(Role.FEATURES, self._likely_features())
        if not (self._has(*LABEL_ROLES) or predicting):
            self._assign(Role.FLAG, self._likely_flags())
        features_are_known = settings.feature_columns or trained.numbers or trained.categories
        if not features_are_known and (self._typed or not self._has(Role.TEXT, Role.FEATURES, Role.EMBEDDING)):
            self._assign_features(self._left_over())
        return self._result()

    def _assign(self, role: Role, columns: Iterable[int]) -> None:
        for column in columns:
            self._roles.setdefault(column, role)

    def _assign_labels(self, columns: Sequence[int]) -> None:
        flagged = any(self._kinds[column] in _NUMERIC for column in columns)
        for column in columns:
            is_flag = self._kinds[column] in _NUMERIC or (flagged and self._kinds[column] is Kind.EMPTY)
            self._assign(Role.FLAG if is_flag else Role.LABELS, [column])

    def _assign_features(self, columns: Sequence[int]) -> None:
        self._assign(Role.NUMBER, [column for column in columns if self._kinds[column] in (*_NUMERIC, Kind.EMPTY)])
        self._assign(Role.CATEGORY, columns)

    def _assign_categories(self) -> None:
        """A category's features are named as it was given, or as the model learned it, whatever the file's case."""
        given = self._settings.category_field
        spellings = {name.casefold(): name for name in (*given, *self._options.trained.categories)}
        for column in self._named(given):
            self._assign(Role.CATEGORY, [column])
            self._names[column] = spellings.get(self._names[column].casefold(), self._names[column])

    def _has(self, *roles: Role) -> bool:
        return any(role in self._roles.values() for role in roles)

    def _free(self, *kinds: Kind) -> list[int]:
        return [column for column, kind in enumerate(self._kinds) if kind in kinds and column not in self._roles]

    def _outermost(self, columns: Sequence[int]) -> list[int]:
        """Nothing is guessed of the fields inside a record's objects."""
        return [column for column in columns if not self._records or "." not in self._names[column]]

    def _corrections(self) -> list[int]:
        found = [column for column in self._free(*_WORDS, Kind.NESTED) if self._names[column] in ("add", "remove")]
        return found if self._records or len(found) == 2 else []

    def _usual(self, wanted: Sequence[str], columns: Sequence[int]) -> list[int]:
        return [
            self._places[name][0] for name in usual_names.usual(wanted, [self._names[column] for column in columns])
        ]

    def _usual_id(self) -> list[int]:
        # In a bag of words, "id" is a word like any other.
        free = self._free(*set(Kind) - {Kind.NESTED})
        if self._typed:
            free = [column for column in free[:1] if self._kinds[column] is Kind.NUMBER] + self._free(Kind.PROSE)
        return self._usual(usual_names.IDS, free)[:1]

    def _usual_labels(self) -> list[int]:
        free = self._free(Kind.PROSE, Kind.CATEGORY) if self._typed else self._free(*Kind)
        numbered = [column for column in free if _NUMBERED_LABEL.fullmatch(plain(self._names[column]))]
        if self._records or any(self._kinds[column] is Kind.BINARY for column in numbered):
            numbered = []
        first = [self._names[column] for column in self._usual(usual_names.LABELS, free)[:1]]
        return [column for column in free if self._names[column] in first] or numbered  # Jira repeats its column

    def _learned_from(self, features: Sequence[str], role: Role) -> list[int]:
        if not features:
            return []
        places = {name.casefold(): own for name, own in reversed(self._places.items())}
        missing = [name for name in features if name.casefold() not in places]
        names_others = self._settings.feature_columns or (self._settings.category_field and role is Role.CATEGORY)
        if names_others or (self._records and not places.keys().isdisjoint(usual_names.FEATURES)):
            features = [name for name in features if name not in missing]
        elif missing:
            raise self._complaint(
                f"lacks {listing(missing, 6)}, which the model learned from: "
                "rename columns, or name those to use with --feature-columns"
            )
        columns = [self._places.get(name, places[name.casefold()])[0] for name in features]
        for column, name in zip(columns, features, strict=True):
            self._names[column] = name  # a feature is known by its exact name
        return columns

    def _likely_texts(self) -> list[int]:
        usual = self._free(Kind.PROSE) if self._typed else self._usual(usual_names.TEXTS, self._free(*_WORDS))
        names = self._options.trained.texts_in(self._source.name, self._matching, [self._names[c] for c in usual])
        return self._named(names)

    def _embedding(self) -> list[int]:
        if given := self._settings.embedding_field:
            return self._named([given])[:1]
        learned = self._options.trained.names("embedding_field")
        found = self._named(learned, optional=True)[:1]
        if learned and not found:
            log.warning("%s lacks %s, which the model learned from", self._source.name, listing(learned))
        return found

    def _likely_features(self) -> list[int]:
        if given := self._settings.features_field:
            return self._named([given])
        wanted = usual_names.FEATURES[:1] if self._has(Role.TEXT) else usual_names.FEATURES
        trained = self._named(self._options.trained.names("features_field"), optional=True)
        return trained or self._usual(wanted, self._free(Kind.NESTED))[:1]

    def _likely_flags(self) -> list[int]:
        """The 0/1 columns that are named as labels, else all, if they stand together and apart from the features."""
        free = [column for column in self._outermost(self._free(*_NUMERIC, Kind.EMPTY)) if self._names[column]]
        binary, scores = ([c for c in free if self._kinds[c] is kind] for kind in (Kind.BINARY, Kind.SCORE))
        says_how = self._settings.label_threshold or self._settings.unknown_label
        if self._has(Role.TEXT) and (says_how or (self._options.labelled and len(scores) > len(binary))):
            binary += scores  # a row that holds a fraction or -1 is then refused, with the flag that reads it
        if not binary or (self._records and (len(binary) < 2 or not self._options.labelled)):
            return []
        marked = {*binary, *(() if self._records else self._free(Kind.EMPTY))}
        flags = [column for column in free if column in marked]
        stems = {column: _stem(self._names[column]) for column in free}
        called = [column for column in flags if stems[column] in _LABEL_STEMS]
        if len(called) > 1 and called in (flags[: len(called)], flags[-len(called) :]) and not self._typed:
            return called
        first, last = free.index(flags[0]), free.index(flags[-1])
        has_content = self._has(Role.TEXT, Role.FEATURES, Role.NUMBER, Role.CATEGORY) or self._free(Kind.PROSE)
        together = last - first + 1 == len(flags) and (has_content or (first == 0) != (last == len(free) - 1))
        names = [self._names[column] for column in flags]
        odd = _odd_family(names, {stem for column, stem in stems.items() if column not in marked})
        if together and odd is None:
            return flags
        cause = "they do not stand together at one end" if odd is None else f"only some names begin with {quoted(odd)}"
        options = "--labels-xml or --label-columns" if self._typed else "--label-columns"
        raise self._source.error(
            f"has 0/1 {self._noun}s that may be labels or features, since {cause}: name the labels with {options}, "
            f"or the features with --feature-columns; they are {listing(names)}"
        )

    def _left_over(self) -> list[int]:
        free = self._outermost(self._free(*_NUMERIC, Kind.CATEGORY, Kind.EMPTY))
        if self._typed:
            return free
        if self._records and (self._free(Kind.PROSE) or not self._outermost(self._free(Kind.NUMBER, Kind.SCORE))):
            return []  # its text may come further down
        if prose := self._free(Kind.PROSE):
            raise self._complaint(f"seems to have text in {quoted(self._names[prose[0]])}: say so with --text-field")
        # A second spelling of the labels would give the answer away.
        words = self._usual(usual_names.LABELS, self._free(Kind.CATEGORY)) if self._has(Role.LABELS) else []
        return [column for column in free if column not in words and not _NOT_A_FEATURE.fullmatch(self._names[column])]

    def _named(self, wanted: Iterable[str], optional: bool = False) -> list[int]:
        found = []
        for name in wanted:
            found += (matches := self._matching(name))
            if not matches and not optional:
                raise self._source.error(not_found(self._noun, name, self._names))
        return found

    def _matching(self, wanted: str) -> list[int]:
        """The columns that a name, a range `first..last` or a pattern stands for."""
        if wanted in self._places:
            return self._places[wanted]
        first, _, last = wanted.partition("..")
        if first in self._places and last in self._places:
            return list(range(self._places[first][0], self._places[last][0] + 1))
        pattern = wanted.casefold()
        return [column for column, name in enumerate(self._names) if fnmatchcase(name.casefold(), pattern)]

    def _result(self) -> ColumnRoles:
        if not (self._records or self._has(Role.TEXT, Role.NUMBER, Role.CATEGORY, Role.EMBEDDING)):
            raise self._complaint("has nothing to classify: name a column with --text-field or --feature-columns")
        if self._options.labelled and not (self._records or self._has(*LABEL_ROLES)):
            raise self._complaint("has no labels: name their column with --label-field, or --label-columns for 0/1")
        uses = Counter(self._names)
        for column, role in self._roles.items():
            if role not in (Role.IGNORED, Role.LABELS) and uses[self._names[column]] > 1:
                raise self._source.error(f"has several columns named {quoted(self._names[column])}: rename them")
            if role is Role.FLAG and len(self._names[column]) > MAX_LABEL_LENGTH:
                raise self._source.error(
                    f"has a label column whose name passes the limit of {MAX_LABEL_LENGTH} characters"
                )
        roles = [self._roles.get(column, Role.IGNORED) for column in range(len(self._names))]
        return ColumnRoles(self._names, roles, [column for column, role in self._roles.items() if role is Role.TEXT])

    def _complaint(self, reason: str) -> Exception:
        return self._source.error(f"{reason}; its {self._noun}s are {listing(self._names, 30)}")
