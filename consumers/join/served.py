"""Finds the predictions that this worker served, for feedback that a later owner of their partition has joined."""

from collections import defaultdict
from collections.abc import Sequence

from consumers.join.matching import Outcome
from consumers.join.store import JoinStore
from consumers.journal.format import Match
from consumers.topics.document_columns import DocumentColumns


def outcomes_of(store: JoinStore, partition: int, examples: DocumentColumns, matches: Sequence[Match]) -> list[Outcome]:
    """The feedback in a journal entry, for the documents that were answered from this store."""
    if not matches or not store.sizes.get(partition):
        return []
    unused: defaultdict[tuple[int, int], list[Match]] = defaultdict(list)
    for match in reversed(matches):
        unused[match.document, match.timestamp].append(match)
    store.index()
    outcomes = []
    rows = zip(examples.ids, examples.offsets, examples.timestamps, examples.truths, strict=True)
    for name, offset, timestamp, truth in rows:
        if unused[offset, timestamp] and (served := _served(store, partition, name, offset)):
            match = unused[offset, timestamp].pop()
            outcomes.append(Outcome(served, truth, timestamp, _is_first(store, partition, match), partition, match))
    return outcomes


def _served(store: JoinStore, partition: int, name: str, offset: int) -> bytes | None:
    """None too for a document that came with a whole set, which was scored at once."""
    for rows, served in map(store.block, store.blocks_with(partition, name, offset, 0)):
        if served and offset in rows.offsets:
            row = rows.offsets.index(offset)
            return None if isinstance(rows.truths[row], list) else served[row]
    return None


def _is_first(store: JoinStore, partition: int, match: Match) -> bool:
    """Whether no feedback came before it, or no whole set before this one."""
    earlier = (other for other in store.matches_of(partition, match.document) if other[:3] < match[:3])
    return not any(isinstance(other.truth, list) or not isinstance(match.truth, list) for other in earlier)
