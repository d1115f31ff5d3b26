"""The labels that a user declares, with their descriptions, parents and groups."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from streamml.errors import UserError

MOST_DEPTH = 32
MOST_LABELS = 200_000

TaxonomyLike = str | os.PathLike[str] | Iterable[Any] | Mapping[str, Any]
"""A file; a list of names or of rows as dicts; or a dict from names to descriptions or to rows."""


class Label(NamedTuple):
    name: str
    description: str = ""
    parent: str = ""
    one_of: str = ""  # of the labels that share this value, exactly one applies


class Contradiction(UserError):
    """A taxonomy's fault, which shows at this label."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"in the taxonomy, {reason}")
        self.name, self.reason = name, reason


class Taxonomy:
    """Labels that do not contradict each other. Parents come before their children."""

    def __init__(self, labels: Iterable[Label] = ()) -> None:
        self._by_name: dict[str, Label] = {}
        for label in labels:
            if self._by_name.setdefault(label.name, label) != label:
                raise Contradiction(label.name, f"{label.name!r} is listed twice, with different details")
        self.labels = sorted(self._by_name.values(), key=lambda label: len(self.lineage(label.name)))
        self.groups: dict[str, list[str]] = defaultdict(list)
        self._children: dict[str, list[str]] = defaultdict(list)
        for label in self.labels:
            if label.one_of:
                self.groups[label.one_of].append(label.name)
            if label.parent:
                self._children[label.parent].append(label.name)
        self.has_rules = bool(self.groups or self._children)
        self._check_groups()

    def lineage(self, name: str) -> list[str]:
        """A label, its parent, and so on."""
        names = [name]
        while names[-1] in self._by_name and (parent := self._by_name[names[-1]].parent):
            if parent not in self._by_name:
                raise Contradiction(names[-1], f"the parent of {names[-1]!r} is {parent!r}, which is not listed")
            if parent in names:
                circle = " -> ".join(map(repr, [*names[names.index(parent) :], parent]))
                raise Contradiction(names[-1], f"the parents go in a circle: {circle}")
            if len(names) == MOST_DEPTH:
                raise Contradiction(name, f"{name!r} is deeper than the limit of {MOST_DEPTH} levels")
            names.append(parent)
        return names

    def with_ancestors(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(ancestor for name in names for ancestor in self.lineage(name)))

    def ruled_out(self, relevant: Sequence[str], irrelevant: Sequence[str]) -> list[str]:
        """The irrelevant labels, the others in the relevant ones' groups, and all that are below any of them."""
        groups = (self._by_name[name].one_of for name in relevant if name in self._by_name)
        rivals = (rival for group in groups for rival in self.groups.get(group, ()))
        met, names = set(relevant), []
        waiting = [*irrelevant, *rivals]
        for name in waiting:
            if name not in met:
                met.add(name)
                names.append(name)
                waiting += self._children.get(name, ())
        return names

    def renamed(self, final_name: Callable[[str], str | None]) -> "Taxonomy":
        """Under a label map, in the same order, which a trained model's ids depend on.

        A merged label gives way to its target, and a dropped one leaves its children. A group that is left with one
        label ends, or every document would get that label.
        """
        unchanged = {label.name for label in self.labels if final_name(label.name) == label.name}
        labels: dict[str, Label] = {}
        for label in self.labels:
            name = final_name(label.name)
            if name and (name == label.name or name not in unchanged):
                above = map(final_name, self.lineage(label.name))
                parent = next((other for other in above if other and other != name), "")
                labels.setdefault(name, label._replace(name=name, parent=parent))
        sizes = Counter(label.one_of for label in labels.values())
        return Taxonomy(label if sizes[label.one_of] > 1 else label._replace(one_of="") for label in labels.values())

    def _check_groups(self) -> None:
        """Refuse a member of a group that could never be chosen."""
        for group, members in self.groups.items():
            lineages = list(map(self.lineage, members))
            for name, *ancestors in lineages:
                for rival in (other for other in ancestors if self._by_name[other].one_of == group):
                    raise Contradiction(name, f"{name!r} implies {rival!r}, but only one of {group!r} may be chosen")
            for always in sorted(set.intersection(*map(set, lineages))):
                other_group = self._by_name[always].one_of
                for rival in (other for other in self.groups.get(other_group, ()) if other != always):
                    raise Contradiction(
                        members[0],
                        f"one of {group!r} is always chosen and implies {always!r}, "
                        f"so {rival!r} of {other_group!r} never could be",
                    )


def to_labels(given: Any) -> tuple[Label, ...]:
    """The labels of a `TaxonomyLike`."""
    if isinstance(given, str | os.PathLike):
        from streamml.taxonomy.file import read_taxonomy

        return read_taxonomy(given)
    if hasattr(given, "iloc") and hasattr(given, "columns"):  # a DataFrame
        given = given.to_dict("records")
    elif isinstance(given, Mapping):
        given = rows_of(given)
    elif isinstance(given, set | frozenset):
        given = sorted(given)  # the order of the labels is part of a model
    elif not isinstance(given, Iterable):
        raise UserError(f"a taxonomy is a file, a list of names or a dict of descriptions, not {type(given).__name__}")
    labels = tuple(map(to_label, given))
    if not 0 < len(labels) <= MOST_LABELS:
        raise UserError(f"a taxonomy must have from 1 to {MOST_LABELS:,} labels, not {len(labels):,}")
    return labels


def rows_of(by_name: Mapping[str, Any]) -> list[Any]:
    return [{**about, "name": name} if isinstance(about, Mapping) else (name, about) for name, about in by_name.items()]


def to_label(row: Any) -> Label:
    """A label from its name, from a dict of its columns, or from their values in order."""
    if isinstance(row, Mapping):
        row = [row.get(column) for column in Label._fields]
    values = row if isinstance(row, list | tuple) else [row]
    cells = ["" if value is None or value != value else value for value in values]  # pandas has NaN for a blank
    if not 0 < len(cells) <= len(Label._fields) or not all(isinstance(cell, str) for cell in cells):
        raise UserError(f"a label's name, description, parent and one_of must be strings, not {row!r:.80}")
    label = Label(*(str(cell).strip() for cell in cells))
    if not label.name:
        raise UserError("a label of the taxonomy has no name")
    return label
