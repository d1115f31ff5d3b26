"""Finding labels' own names, and the words of their descriptions, in a row.

A cue ties the key of one word to one label. A name's cues share a weight of one, of which a word gets less the more
labels have it: in `role::program` it is `program` that counts. Cues are made from the names, and never stored.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import direct, kernel, signed
from streamml.stages.contract import Chunk
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.layout import COUNT
from streamml.stages.features import text
from streamml.stages.features.text import END, START, STEM, WORD

COVERAGE, STRENGTH = range(2)  # of a match: the weight of the cues found, and that times their values in the row

_NAME_CHARACTERS, _DESCRIPTION_CHARACTERS = 100, 600
_SLOTS_PER_CUE = 4  # of the room, which is seldom half used: so that nearly every key of a row meets an empty slot
_KEY, _LABEL, _NEXT = range(3)
_LOWER_A, _LOWER_Z, _LOWER_CASE, _NON_ASCII = ord("a"), ord("z"), 0x20, 0x80
_FILLERS = frozenset(
    """a about after all also an and any anything are as at be been but by can do does e.g etc for from has have how i
    if in including into is it its like me my no not of on or other our related so some something such than that the
    their them there these they this to up was we were what when where which who will with you your""".split()  # noqa: SIM905
)
_SEPARATORS = re.compile(r"[\s_,;:/()-]+")
_HUMPS = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_SHORT_WORD = re.compile(r"\b(?!news\b)([a-z]{3,4}?)(s?)\b")


class Cues(NamedTuple):
    heads: np.ndarray  # a hash table of each chain's newest cue; cue 0 ends a chain
    links: np.ndarray  # each cue's key, label and the next in its chain
    weights: np.ndarray
    used: np.ndarray

    @classmethod
    def with_room(cls, size: int) -> Self:
        size = 1 << size.bit_length()
        heads, links = np.zeros(_SLOTS_PER_CUE * size, np.uint32), np.empty((size, 3), np.uint32)
        return cls(heads, links, np.empty(size, np.float32), np.ones(1, np.int64))


class Matches(NamedTuple):
    """What one row matches."""

    found: np.ndarray  # by label, and zero for all others
    labels: np.ndarray

    @classmethod
    def with_room(cls, width: int) -> Self:
        return cls(np.zeros((width, 2), np.float32), np.empty(width, np.int32))


def add_cues(cues: Cues, first: int, names: Sequence[str], descriptions: Sequence[str] | None) -> Cues:
    """Add the labels from this id on. With descriptions they are weighed together, or else each as if it were last."""
    spellings: list[str] = []
    for name, description in zip(names, descriptions or [""] * len(names), strict=True):
        name = name[:_NAME_CHARACTERS]
        parts = _HUMPS.sub(" ", name)  # "CustomerService" is described by its two words
        about = f"{parts if parts != name else ''} {description[:_DESCRIPTION_CHARACTERS]}"
        spellings += _telling_words(name) or " ".join(name.lower().split()), about.strip() and _telling_words(about)
    data, kinds = text.encode(spellings)
    others, _ = text.encode(_SHORT_WORD.sub(_other_number, "\n".join(spellings)).split("\n"))
    needed = cues.used.item(0) + 2 * len(data) // 3
    if needed > len(cues.weights):
        cues, old = Cues.with_room(max(needed, 1023)), cues
        _copy(old, cues)
    tokens, starts = np.empty((2, len(others) + len(data), 4), np.uint32), np.empty(len(spellings) + 1, np.int64)
    _add(cues, data, others, kinds, tokens, starts, first, len(names) if descriptions else 1)
    return cues


def _telling_words(phrase: str) -> str:
    return " ".join([word for word in _SEPARATORS.split(phrase.lower()) if word.rstrip(".") not in _FILLERS]).strip()


def _other_number(word: re.Match[str]) -> str:
    """A longer word shares its stem with its plural."""
    return word[1] if word[2] else f"{word[1]}s"


@direct
@kernel
def _copy(old: Cues, new: Cues) -> None:
    for cue in range(1, old.used[0]):
        _link(new, old.links[cue, _KEY], old.links[cue, _LABEL], old.weights[cue])


@kernel
def _slot(cues: Cues, key: np.uint32) -> np.uint64:
    return np.uint64(key >> np.uint32(1)) & np.uint64(len(cues.heads) - 1)


@kernel
def _link(cues: Cues, key: np.uint32, label: int, weight: float) -> None:
    cue, slot = cues.used[0], _slot(cues, key)
    cues.links[cue, _KEY], cues.links[cue, _LABEL], cues.links[cue, _NEXT] = key, label, cues.heads[slot]
    cues.weights[cue], cues.heads[slot], cues.used[0] = weight, cue, cue + 1


@kernel
def _find(cues: Cues, key: np.uint32, label: int) -> tuple[int, int]:
    """A label's cue for a key, or 0, and how many labels have the key."""
    cue, own, sharing = signed(cues.heads[_slot(cues, key)]), 0, 0
    while cue:
        if cues.links[cue, _KEY] == key:
            own, sharing = cue if cues.links[cue, _LABEL] == label else own, sharing + 1
        cue = signed(cues.links[cue, _NEXT])
    return own, sharing


@direct
@kernel
def _add(
    cues: Cues,
    data: bytes,
    others: bytes,
    kinds: np.ndarray,
    tokens: np.ndarray,
    starts: np.ndarray,
    first: int,
    together: int,
) -> None:
    """`data` holds each label's name and then its description; `others` holds them with singular and plural swapped."""
    words, twins, at, other_at = tokens[0], tokens[1], signed(0), signed(0)
    starts[0] = end = 0
    for part in range(len(starts) - 1):
        length, at = text.tokenise(data, kinds, at, words[end:])
        _, other_at = text.tokenise(others, kinds, other_at, twins[end:])
        for place in range(end, end + length):
            if _is_letter(data[words[place, START]]) or _is_letter(data[words[place, END] - 1]):
                words[end, WORD], words[end, STEM], twins[end, WORD] = (
                    words[place, WORD],
                    words[place, STEM],
                    twins[place, WORD],
                )
                end += 1
        starts[part + 1] = end
    for block in range(0, len(starts) - 1, 2 * together):
        for weigh in range(2):  # a word's weight depends on all the block's labels
            for part in range(block, block + 2 * together):
                span = slice(starts[part], starts[part + 1])
                _add_words(cues, words[span], twins[span], first + part // 2, part % 2 == 0, weigh == 1)


@kernel
def _is_letter(byte: int) -> bool:
    return byte >= _NON_ASCII or _LOWER_A <= byte | _LOWER_CASE <= _LOWER_Z


@kernel
def _add_words(cues: Cues, words: np.ndarray, twins: np.ndarray, label: int, is_name: bool, weigh: bool) -> None:
    total = 0.0
    for word in words:
        total += 1 / max(_find(cues, word[STEM], label)[1], 1)
    for place, word in enumerate(words):
        weight = 1 / max(_find(cues, word[STEM], label)[1], 1)
        weight *= (
            1 / total if is_name else tuning.DESCRIPTION_WEIGHT / math.sqrt(max(total / tuning.DESCRIPTION_WORDS, 1))
        )
        is_short = word[WORD] == word[STEM]
        _offer(cues, word[STEM], label, weigh * weight * (1 if is_short else tuning.STEM_SHARE))
        if not is_short:
            _offer(cues, word[WORD], label, weigh * weight * (1 - tuning.STEM_SHARE))
        elif twins[place, WORD] != word[WORD]:
            _offer(cues, twins[place, WORD], label, weigh * weight * tuning.PLURAL_SHARE)


@kernel
def _offer(cues: Cues, key: np.uint32, label: int, weight: float) -> None:
    """Add to a cue's weight. One of no weight yet is made, unless too many labels have its key."""
    cue, sharing = _find(cues, key, label)
    if cue:
        cues.weights[cue] = min(cues.weights[cue] + weight, 1.0)
    elif sharing < tuning.MOST_SHARING and cues.used[0] < len(cues.weights):
        _link(cues, key, label, weight)


@kernel
def match(cues: Cues, keys: np.ndarray, values: np.ndarray, known: int, matches: Matches) -> int:
    """Fill clear `matches` for a row and the first so many labels, and return how many it has."""
    count, found = 0, matches.found
    for entry in range(len(keys)):
        cue = cues.heads[_slot(cues, keys[entry])]
        while cue:
            label = cues.links[cue, _LABEL]
            if cues.links[cue, _KEY] == keys[entry] and label < known:
                if found[label, COVERAGE] == 0:
                    matches.labels[count] = label
                    count += 1
                found[label, COVERAGE] = min(found[label, COVERAGE] + cues.weights[cue], np.float32(1))
                found[label, STRENGTH] += cues.weights[cue] * abs(values[entry])
            cue = cues.links[cue, _NEXT]
    return count


@direct
@kernel
def add_weights(cues: Cues, histories: np.ndarray, chunk: Chunk, labels: np.ndarray, weights: np.ndarray) -> None:
    """As in `State.add_weights`. A name counts for less as its label gets examples."""
    for row in range(len(labels)):
        for entry in range(chunk.starts[row], chunk.starts[row + 1]):
            for slot in range(labels.shape[1] if cues.heads[_slot(cues, chunk.keys[entry])] else 0):
                cue = _find(cues, chunk.keys[entry], labels[row, slot])[0]
                if cue:
                    weights[slot, entry] += cues.weights[cue] / math.sqrt(histories[labels[row, slot], COUNT] + 1)
