"""A document that a rebuild left out may still be waiting, and later feedback must not bring its text back.

So the new journal marks it as erased, with a special match that sorts after all real feedback.
"""

from consumers.journal.format import Match

_NO_PARTITION, _END_OF_TIME = -1, 2**62


def erasure(document: int) -> Match:
    return Match(_END_OF_TIME, _NO_PARTITION, document, document, None)


def is_erasure(match: Match) -> bool:
    return match.partition == _NO_PARTITION
