"""What one more piece of feedback teaches, given all that a document has had. The order of arrival never matters."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from consumers.journal.format import Match
from streamml.data.batch import Partial, Truth
from streamml.model.labels import LabelRules

_REMEMBERED = 64  # of a document's newest feedback records, so that each new one takes a bounded time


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


def new_example(own: Truth, newest_first: Iterable[Match], match: Match, rules: LabelRules) -> tuple[Truth, bool]:
    """All that is known of a document's labels once a match is added; None if the match changes nothing.

    Also returns whether it is the first whole set for the document, whose `own` labels came with it. A change counts
    in the raw labels, which a later label map may tell apart, and in the corrected ones, which people were shown.
    """
    history: list[Match] = []
    for earlier in islice(newest_first, _REMEMBERED):
        if not history and earlier.truth == match.truth:
            return None, False  # a repeat, of which a broken producer can send thousands
        history.append(earlier)
        if isinstance(earlier.truth, list):
            break  # a whole set hides all before it
    old = [own, *(earlier.truth for earlier in reversed(history))]
    new = [own, *(each.truth for each in sorted([*history, match], key=lambda each: each[:3]))]
    before, after = settle(old), settle(new)
    corrected = settle(map(rules.apply, new)) if rules.active else after
    if after == before and (not rules.active or corrected == settle(map(rules.apply, old))):
        return None, False
    present = {label for label in after.present if corrected.present.issuperset(rules.apply([label]) or ())}
    if after.whole:
        return sorted(present), not before.whole
    return Partial(sorted(present), sorted(after.absent)), False
