"""Label names: the rules that correct them, and the ids that kernels know them by."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamml.batch import Partial, Truth
from streamml.errors import UserError
from streamml.stage import NOTHING, PARTIAL, WHOLE_SET


class LabelRules:
    """Renames, merges and retires labels, then drops those that are not allowed."""

    def __init__(self, label_map: Mapping[str, str | None], allowed: Iterable[str] | None) -> None:
        self._final = {label: _follow(label_map, label) for label in label_map}
        self._allowed = None if allowed is None else frozenset(allowed)
        self.active = bool(label_map) or allowed is not None

    def apply(self, truth: Truth) -> Truth:
        """What a row teaches under these rules."""
        if truth is None or not self.active:
            return truth
        if not isinstance(truth, Partial):
            return self._correct(truth)
        add = self._correct(truth.add)
        return Partial(add, [label for label in self._correct(truth.remove) if label not in add])

    def _correct(self, labels: Iterable[str]) -> list[str]:
        mapped = dict.fromkeys(self._final.get(label, label) for label in labels)
        return [label for label in mapped if label is not None and (self._allowed is None or label in self._allowed)]


def _follow(label_map: Mapping[str, str | None], label: str) -> str | None:
    """Where a label ends up: one that was renamed can be renamed again, or retired."""
    path = [label]
    while (target := label_map.get(path[-1], path[-1])) not in (None, path[-1]):
        if target in path:
            raise UserError(f"the label map goes in a circle: {' -> '.join(map(repr, [*path, target]))}")
        assert target is not None
        path.append(target)
    return target


class Lessons(NamedTuple):
    """The label columns of a `Chunk`, for a whole batch."""

    kinds: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    known: np.ndarray


class LabelIds:
    """Numbers labels in the order that they are first learned."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self._ids = {name: index for index, name in enumerate(self.names)}

    def get(self, name: str) -> int | None:
        return self._ids.get(name)

    def encode(self, truths: Sequence[Truth], check_room: Callable[[int], None]) -> Lessons:
        """Number a batch's labels. If one is bad or they do not fit, raise and keep none."""
        before = len(self.names)
        try:
            lessons = self._encode(truths)
            if len(self.names) > before:
                check_room(len(self.names))
        except Exception:
            while len(self.names) > before:
                del self._ids[self.names.pop()]
            raise
        return lessons

    def _encode(self, truths: Sequence[Truth]) -> Lessons:
        ids, names = self._ids, self.names
        kinds, starts, known = bytearray(), [0], [len(names)]
        labels: list[int] = []
        for truth in truths:
            if truth is None:
                kinds.append(NOTHING)
            elif isinstance(truth, Partial):
                kinds.append(PARTIAL)
                labels += self._number(truth.add)
                labels += sorted({~ids[name] for name in truth.remove if name in ids and name not in truth.add})
            else:
                kinds.append(WHOLE_SET)
                labels += self._number(truth)
            starts.append(len(labels))
            known.append(len(names))
        return Lessons(
            np.frombuffer(kinds, np.uint8), np.array(starts), np.array(labels, np.int32), np.array(known, np.int32)
        )

    def _number(self, labels: Sequence[str]) -> list[int]:
        """Sorted, and new ones numbered by name, so that the order of a row's labels never matters."""
        ids = self._ids
        try:
            return [ids[labels[0]]] if len(labels) == 1 else sorted({ids[name] for name in labels})
        except KeyError:
            new = set(labels).difference(ids)
            for name in new:
                if not isinstance(name, str):
                    raise UserError(f"labels must be strings, not {type(name).__name__} like {name!r}") from None
            for name in sorted(map(str, new)):
                ids[name] = len(self.names)
                self.names.append(name)
            return self._number(labels)
