"""Picks the documents most worth labelling.

Doubt alone picks oddities, and teaches less than random picks do. So a document's worth is the product of two things:
how much the model doubts its labels, the rare ones above all, and how many of its words are common in the stream but
missing from the labelled documents. The second works on an empty model too, and keeps the picks varied.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from itertools import islice

from streamml.data.batch import Features

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_]{2,100}")  # Chinese and Japanese have no spaces
_CHARACTERS_READ, _FEATURES_READ, _NAME_CHARACTERS = 2000, 500, 100
_MOST_WORDS = 100_000  # in a table of counts
_LENGTH_POWER = 0.75  # a long text teaches more than a short one, but not in proportion
_RARITY_POWER = 1.25
_COMPARED = 200  # a document is picked if it is among the best of so many before it
_SLACK = 5  # picks by which it may run ahead of its rate
_PENDING = 20  # the latest picks count as labelled, so that the next ones differ from them


class Picker:
    """Picks the share `rate` of the documents that it is offered. Its counts only guide it, and are never saved."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._offered = 0.0
        self._in_stream: Counter[str] = Counter()  # documents with each word
        self._in_labelled: Counter[str] = Counter()
        self._examples: Counter[str] = Counter()  # of each label
        self._pending: deque[set[str]] = deque()
        self._in_pending: Counter[str] = Counter()
        self._worths: deque[float] = deque(maxlen=_COMPARED)
        self._picks_due = 0.0

    def offer(self, words: set[str], scores: Mapping[str, float]) -> bool:
        """Whether to pick the stream's next document. The bar sinks while picks are overdue, and rises after each."""
        self._in_stream.update(words)
        self._offered += 1
        if len(self._in_stream) > _MOST_WORDS:
            self._in_stream, self._offered = _halved(self._in_stream), self._offered / 2
        worth = self.worth(words, scores)
        better = sum(other > worth for other in self._worths)
        self._worths.append(worth)
        self._picks_due += self._rate
        if better >= (1 + self._picks_due / _SLACK) * self._rate * len(self._worths):
            return False
        self._picks_due -= 1
        self._pending.append(words)
        self._in_pending.update(words)
        if len(self._pending) > _PENDING:
            self._in_pending -= Counter(self._pending.popleft())
        return True

    def note_labelled(self, words: set[str], labels: Iterable[str]) -> None:
        self._examples.update(labels)
        self._in_labelled.update(words)
        if len(self._in_labelled) > _MOST_WORDS:
            self._in_labelled = _halved(self._in_labelled)

    def worth(self, words: set[str], scores: Mapping[str, float]) -> float:
        """For comparing documents with one another; it has no unit."""
        in_stream, in_labelled, in_pending = self._in_stream.get, self._in_labelled.get, self._in_pending.get
        gain = sum((in_stream(word, 1) - 1) / (1 + in_labelled(word, 0) + in_pending(word, 0)) ** 2 for word in words)
        novelty = (1 + gain) / (1 + self._offered) / (1 + len(words)) ** _LENGTH_POWER if words else 1.0
        doubt = sum(p * (1 - p) / (1 + self._examples[label]) ** _RARITY_POWER for label, p in scores.items())
        no_label_fits = 1 - max(scores.values(), default=0)
        return novelty * (doubt + 1e-4) * (no_label_fits + 1e-3)


def words_of(text: str, features: Features | None = None) -> set[str]:
    """Named features count as words, since they are often counts of words, or categories."""
    words = set(_WORD.findall(text[:_CHARACTERS_READ].lower()))
    if isinstance(features, dict):
        words.update(name[:_NAME_CHARACTERS] for name, value in islice(features.items(), _FEATURES_READ) if value)
    return words


def _halved(counts: Counter[str]) -> Counter[str]:
    """This drops the words that came once, and lets old counts fade."""
    return Counter({word: count // 2 for word, count in counts.items() if count > 1})
