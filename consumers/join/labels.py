"""What one more piece of feedback teaches, given all that a document has had. The order of arrival never matters."""

from collections.abc import Iterable
from typing import NamedTuple

from consumers.journal.format import Match
from streamml.batch import Partial, Truth


class Known(NamedTuple):
    """A document's labels as they stand."""

    whole: bool
    present: frozenset[str]
    absent: frozenset[str]  # empty once the whole set is known


def settle(truths: Iterable[Truth]) -> Known:
    """Apply truths, oldest first."""
    known = Known(False, frozenset(), frozenset())
    for truth in truths:
        if isinstance(truth, Partial):
            absent = known.absent if known.whole else known.absent.difference(truth.add).union(truth.remove)
            known = Known(known.whole, known.present.difference(truth.remove).union(truth.add), absent)
        elif truth is not None:
            known = Known(True, frozenset(truth), frozenset())
    return known


def lesson(own: Truth, newest_first: Iterable[Match], match: Match) -> tuple[Truth, bool]:
    """The truth to learn from a match, less what newer feedback overrules; None if it changes nothing.

    Also returns whether it is the first whole set for the document, whose `own` labels came with it.
    """
    history = []
    for earlier in newest_first:
        history.append(earlier)
        if isinstance(earlier.truth, list):
            break  # a whole set hides all before it
    before = settle([own, *(earlier.truth for earlier in reversed(history))])
    after = settle([own, *(each.truth for each in sorted([*history, match], key=lambda each: each[:3]))])
    if after == before:
        return None, False
    if not isinstance(match.truth, Partial):
        return sorted(after.present), not before.whole
    add = [label for label in match.truth.add if label in after.present]
    return Partial(add, [label for label in match.truth.remove if label not in after.present]), False
