"""Generated rows for the model's tests."""

import numpy as np

from streamml.data.batch import Batch, Partial


def topical(rows, labels=12, seed=0, rare_words=2):
    """Texts in which each label has words of its own, among common and ever-new ones."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, labels + 1)
    texts, truths = [], []
    for _ in range(rows):
        topics = random.choice(labels, random.integers(1, 3), replace=False, p=weights / weights.sum())
        words = [f"t{topic}w{word}" for topic in topics for word in random.integers(30, size=4)]
        words += [f"c{word}" for word in random.zipf(1.5, 8) % 500]
        words += [f"{word:x}" for word in random.integers(1 << 60, size=rare_words)]
        texts.append(" ".join(random.permutation(words)))
        truths.append([f"label{topic}" for topic in topics])
    return Batch(texts, None, truths)


def mixed(rows, seed=0):
    """Every kind of row and of truth, with labels that keep appearing."""
    random = np.random.default_rng(seed)
    source = topical(rows, labels=40, seed=seed)
    texts, features, truths = [], [], []
    for text, labels in zip(source.texts, source.truths, strict=True):
        kind = random.integers(4)
        numbers = {f"x{column}": random.normal(len(labels[0]), 10.0**column) for column in range(5)}
        texts.append("" if kind == 0 else text)
        features.append(numbers if kind < 2 else None)
        truths.append([labels, labels, labels, None, [], Partial(labels[:1], ["label3"])][random.integers(6)])
    return texts, features, truths


def micro_f1(answers, truths):
    pairs = [(set(tags.labels), set(truth)) for tags, truth in zip(answers, truths, strict=True)]
    return 2 * sum(len(ours & theirs) for ours, theirs in pairs) / sum(len(a) + len(b) for a, b in pairs)


def vague(rows, seed=0):
    """Like `topical`, but with so few telling words that a model goes on making mistakes, and goes on improving."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(2, 14)
    texts, truths = [], []
    for size in random.choice([1, 1, 2, 3], rows):
        topics = random.choice(12, size, replace=False, p=weights / weights.sum())
        hinted = [*topics, *topics, *topics, random.integers(12)]
        words = [f"t{topic}w{int(200 ** random.random())}" for topic in hinted if random.random() < 0.8]
        texts.append(" ".join(random.permutation(words + [f"c{word}" for word in random.zipf(1.5, 8) % 500])))
        truths.append([f"label{topic}" for topic in topics])
    return Batch(texts, None, truths)
