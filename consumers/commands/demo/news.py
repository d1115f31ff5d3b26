"""A generated stream of labelled news briefs. Nothing in it is real.

It is made to be hard in the ways that real streams are. Stories mention topics that they are not about, some are given
away only by the name of a firm, and a few labels are left off. `space` first appears halfway. At three quarters, the
mix of topics shifts and two of them turn to new words.
"""

import random
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from consumers.commands.demo.phrases import ASIDES, FILLERS, NEW_LABEL, PLAIN, SENTENCES, SUBJECTS, SYLLABLES, Subject

NEW_LABEL_AT, SHIFT_AT = 0.5, 0.75  # as parts of the stream
_ANOTHER_LABEL, _ANOTHER_SENTENCE, _ASIDE, _PLAIN_WORDS, _LATER_WORDS, _FORGOTTEN = 0.4, 0.5, 0.35, 0.35, 0.85, 0.05


class Story(NamedTuple):
    id: str
    text: str
    labels: list[str]


def generate(count: int, seed: int = 0) -> Iterator[Story]:
    """The same count and seed give the same stories."""
    maker = _StoryMaker(random.Random(seed))
    for number in range(count):
        text, labels = maker.story(has_new_label=number >= NEW_LABEL_AT * count, shifted=number >= SHIFT_AT * count)
        yield Story(f"generated-{number + 1}", text, labels)


def later_texts() -> Iterator[str]:
    """Stories without end, as they are after the shift. A person could label each: none needs a firm to be known."""
    maker = _StoryMaker(random.Random("later"), plain_words=0)
    while True:
        yield maker.story(has_new_label=True, shifted=True)[0]


class _StoryMaker:
    def __init__(self, rng: random.Random, plain_words: float = _PLAIN_WORDS) -> None:
        self._rng, self._plain_words = rng, plain_words
        names = ["".join(parts) for parts in product(*(choices.split("|") for choices in SYLLABLES))]
        random.Random(0).shuffle(names)  # a firm is in the same business whatever the seed
        self._firms = {label: names[place :: len(SUBJECTS)] for place, label in enumerate(SUBJECTS)}

    def story(self, *, has_new_label: bool, shifted: bool) -> tuple[str, list[str]]:
        rng = self._rng
        known = [label for label in SUBJECTS if has_new_label or label != NEW_LABEL]
        topics = rng.choices(known, [SUBJECTS[each].later_share if shifted else SUBJECTS[each].share for each in known])
        while rng.random() < _ANOTHER_LABEL:
            topics.append(rng.choice(SUBJECTS[topics[-1]].related.split()))
        topics = list(dict.fromkeys(topics))
        about = topics + topics[:1] * (rng.random() < _ANOTHER_SENTENCE)
        sentences = [self._sentence(rng.choice(SENTENCES), label, shifted) for label in about]
        if rng.random() < _ASIDE:
            sentences.append(self._sentence(rng.choice(ASIDES), rng.choice(known), shifted))
        labels = topics[:1] + [label for label in topics[1:] if rng.random() > _FORGOTTEN]
        return " ".join(sentences), sorted(labels)

    def _sentence(self, pattern: str, label: str, shifted: bool) -> str:
        rng, firms = self._rng, self._firms[label]
        subject: Subject = PLAIN if "{firm}" in pattern and rng.random() < self._plain_words else SUBJECTS[label]
        turned = shifted and subject.later_things and rng.random() < _LATER_WORDS
        choices = FILLERS | {
            "things": subject.later_things if turned else subject.things,
            "people": subject.people,
            "deed": subject.deeds,
            "cause": subject.causes,
        }
        words = {name: rng.choice(options.split("|")) for name, options in choices.items()}
        sentence = pattern.format(firm=firms[int(len(firms) * rng.random() ** 2)], **words)
        return sentence[0].upper() + sentence[1:]
