"""Finds the predictions that this worker served, for feedback that a later owner of their partition has joined."""

from collections.abc import Callable, Sequence
from functools import cache

from consumers.join.matching import Outcome
from consumers.join.store import JoinStore, StoredBlock
from consumers.journal.format import Match
from consumers.topics.document_columns import DocumentColumns


def outcomes_of(store: JoinStore, partition: int, examples: DocumentColumns, matches: Sequence[Match]) -> list[Outcome]:
    """The first whole sets in a journal entry, for the documents that were answered from this store."""
    whole = {match.document: match for match in reversed(matches) if isinstance(match.truth, list)}
    if not whole or not store.sizes.get(partition):
        return []
    store.index()
    block, outcomes = cache(store.block), []
    for name, offset, truth in zip(examples.ids, examples.offsets, examples.truths, strict=True):
        if isinstance(truth, list) and (match := whole.pop(offset, None)):
            served = _served(store, partition, name, offset, block)
            if served and not _corrects(store, partition, match):
                outcomes.append(Outcome(served, truth))
    return outcomes


def _served(
    store: JoinStore, partition: int, name: str, offset: int, block: Callable[[int], StoredBlock]
) -> bytes | None:
    """None too for a document that came with labels, which was scored at once."""
    for rows, served in map(block, store.blocks_with(partition, name, offset, 0)):
        if served and offset in rows.offsets:
            row = rows.offsets.index(offset)
            return served[row] if rows.truths[row] is None else None
    return None


def _corrects(store: JoinStore, partition: int, match: Match) -> bool:
    history = store.matches_of(partition, match.document)
    return any(isinstance(other.truth, list) and other[:3] < match[:3] for other in history)
