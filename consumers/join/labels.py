"""What one more piece of feedback teaches, given all that a document has had. The order of arrival never matters."""

from collections.abc import Iterable
from typing import NamedTuple

from consumers.journal.format import Match
from streamml.data.batch import Partial, Truth
from streamml.model.labels import LabelRules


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
    """The truth to learn from a match, less what newer feedback overrules; None if it changes nothing.

    Also returns whether it is the first whole set for the document, whose `own` labels came with it. A change counts
    in the raw labels, which a later label map may tell apart, and in the corrected ones, which people were shown.
    """
    history = []
    for earlier in newest_first:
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
    if not isinstance(match.truth, Partial):
        return sorted(present), not before.whole
    add, remove = match.truth
    return Partial([each for each in add if each in present], [each for each in remove if each not in present]), False
