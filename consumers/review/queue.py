"""The documents that wait for a reviewer, and who holds which. It is made from the review topic's records alone."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

from consumers.review.records import Note, Reason, ReviewDocument

CAPACITY = 2000  # documents for each reason, so that picks never push the random sample out
CAPACITY_CHARACTERS = 16_000_000
HOLD_MS = 120_000
_CLOSED_REMEMBERED = 50_000
_FEATURE_CHARACTERS = 30  # about what one takes in memory


@dataclass(slots=True)
class Item:
    document: ReviewDocument
    expires: int  # when feedback can no longer find it
    holder: str = ""
    held_until: int = 0
    skipped_by: set[str] = field(default_factory=set)

    def held_by(self, now: int) -> str:
        return self.holder if now < self.held_until else ""

    @property
    def size(self) -> int:
        return len(self.document.text) + _FEATURE_CHARACTERS * len(self.document.features or ())


class ReviewQueue:
    """Times are milliseconds since the epoch. When it is full, the oldest document that nobody holds makes way."""

    def __init__(self, window_ms: int, capacity: int = CAPACITY) -> None:
        self._window_ms, self._capacity = window_ms, capacity
        self._time_to_answer = min(window_ms // 10, HOLD_MS)
        self._items: dict[Reason, OrderedDict[str, Item]] = {reason: OrderedDict() for reason in get_args(Reason)}
        self._sizes = dict.fromkeys(self._items, 0)
        self._closed: OrderedDict[str, tuple[str, int]] = OrderedDict()  # why, and when

    def __len__(self) -> int:
        return sum(map(len, self._items.values()))

    def get(self, name: str) -> Item | None:
        return self._items["audit"].get(name) or self._items["unsure"].get(name)

    def why_closed(self, name: str) -> str | None:
        """`answered`, `erased` or `expired`. None for one that waits, that made way for newer ones, or is unknown."""
        return self._closed[name][0] if name in self._closed else None

    def apply(self, time: int, record: ReviewDocument | Note) -> None:
        """Of two reviewers who ask for a document, the one whose note comes first in the topic holds it."""
        item = self.get(record.id)
        if isinstance(record, ReviewDocument):
            if self._is_new(record, item):
                self._add(Item(record, record.timestamp + self._window_ms), time)
        elif record.closes:
            if not item or record.source in (None, item.document.source):  # or else a later text has taken its place
                self._close(record.id, record.action, time)
        elif item:
            if record.action == "skipped":
                item.skipped_by.add(record.reviewer)
            if item.held_by(time) in ("", record.reviewer):
                item.holder, item.held_until = record.reviewer, time + HOLD_MS if record.action == "held" else 0

    def expire(self, now: int) -> None:
        for items in self._items.values():
            for item in [item for item in items.values() if item.expires <= now]:
                self._close(item.document.id, "expired", now)

    def held(self, reviewer: str, now: int) -> list[Item]:
        everything = (item for items in self._items.values() for item in items.values())
        return [item for item in everything if item.holder == reviewer and item.held_by(now)]

    def free(self, reason: Reason, reviewer: str, now: int) -> Iterator[Item]:
        """What a reviewer may take and has time to answer, newest first."""
        for item in reversed(self._items[reason].values()):
            if not item.held_by(now) and reviewer not in item.skipped_by and now + self._time_to_answer < item.expires:
                yield item

    def _is_new(self, document: ReviewDocument, waiting: Item | None) -> bool:
        """After a crash a document may be written twice. But its id may also come again, with another text."""
        if waiting:
            return document.timestamp >= waiting.document.timestamp and document.source != waiting.document.source
        why, when = self._closed.get(document.id, ("expired", 0))
        return why == "expired" or (why == "answered" and document.timestamp > when)

    def _add(self, item: Item, time: int) -> None:
        self._closed.pop(item.document.id, None)
        if earlier := self.get(item.document.id):
            self._remove(earlier)
            item.holder, item.held_until = earlier.holder, earlier.held_until
        reason = item.document.review
        items = self._items[reason]
        items[item.document.id] = item
        self._sizes[reason] += item.size
        while len(items) > self._capacity or self._sizes[reason] > CAPACITY_CHARACTERS:
            self._remove(next((old for old in items.values() if not old.held_by(time)), item))

    def _close(self, name: str, why: str, time: int) -> None:
        if item := self.get(name):
            self._remove(item)
        if self.why_closed(name) != "erased":
            self._closed[name] = why, time
        if len(self._closed) > _CLOSED_REMEMBERED:
            self._closed.popitem(last=False)

    def _remove(self, item: Item) -> None:
        del self._items[item.document.review][item.document.id]
        self._sizes[item.document.review] -= item.size
