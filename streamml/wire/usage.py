"""What was used of a file. A model keeps it, so that the files and topics that it tags later are read alike."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Self

from streamml.data.batch import Batch
from streamml.settings.groups import FieldSettings
from streamml.wire.values import listing

log = logging.getLogger(__name__)


@dataclass
class Usage:
    section: ClassVar[str] = "usage"

    fields: dict[str, Any] = field(default_factory=dict)  # as `FieldSettings` takes them
    numbers: list[str] = field(default_factory=list)  # a table's feature columns
    categories: list[str] = field(default_factory=list)
    content: list[str] = field(default_factory=list)  # what its rows have held so far, in the words of `content_of`

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"fields": {key: value for key, value in self.fields.items() if value}}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**{part.name: saved[part.name] for part in fields(cls) if part.name in saved})

    def settings(self) -> FieldSettings:
        """The settings under which a record is read as the file's rows were."""
        fields = {key: value for key, value in self.fields.items() if value is not None}
        columns = {"feature_columns": tuple(self.numbers), "category_field": tuple(self.categories)}
        return FieldSettings(**fields).model_copy(update=columns)  # a column's name may be empty, unlike a flag's

    def names(self, setting: str) -> list[str]:
        """The fields or columns that stood for a setting such as `id_field`."""
        value = self.fields.get(setting) or []
        return [value] if isinstance(value, str) else list(value)

    def texts_in(self, file: str, has: Callable[[str], object], usual: Sequence[str]) -> list[str]:
        """Another file's text fields: these, if it has them all, and else its usual ones too."""
        trained = self.names("text_field")
        present = [name for name in trained if has(name)]
        if present and present != trained:
            missing = listing(name for name in trained if name not in present)
            log.warning("%s lacks %s, which the model learned from", file, missing)
        return present if present and present == trained else list(dict.fromkeys([*present, *usual]))


def content_of(batch: Batch) -> list[str]:
    """The kinds of input in a batch. What a model learns from one kind says nothing about another."""
    kinds = ["text"] if any(batch.texts) else []
    if batch.numbers and len(columns := batch.numbers.columns):
        by_position = {batch.numbers.name(column).isdecimal() for column in columns[:: len(columns) // 8 + 1].tolist()}
        kinds += ["numbers by position" if numbered else "numbers by name" for numbered in sorted(by_position)]
    return kinds
