import unicodedata

import numpy as np
import pytest

from streamml.stages.features import folding


def expected(texts):
    forms = [text if text.isascii() else unicodedata.normalize("NFKD", text).casefold() for text in texts]
    return b"".join(form.encode("utf-8", "replace") + b"\xff" for form in forms) + folding.PADDING


def test_every_character_is_folded_as_python_folds_it():
    for first in range(0, 0x20100, 16):
        texts = ["Ab cd ef".join(map(chr, range(first, first + 16)))]
        assert folding.join(texts)[0] == expected(texts)


def test_so_are_mixtures_with_marks_in_any_order():
    pieces = [*"aZ .\0éÅßİǅ，Ａ한ﬁﷺ①ạ́̈ͅᾷཱཱི\ud800👍\U0002f800", "A run of more than sixteen plain letters"]
    random = np.random.default_rng(0)
    for _ in range(3000):
        texts = ["".join(pieces[i] for i in random.integers(len(pieces), size=random.integers(6))) for _ in range(2)]
        texts.append("long enough for the kernel " * 4)
        assert folding.join(texts) == (expected(texts), all(map(str.isascii, texts)))


@pytest.mark.parametrize("text", ["L’été à Paris", "Нефть", "石油，小麦", "한국어", "हिन्दी", "Tiếng Việt 👍"])
def test_common_scripts_need_no_normalising_by_python(text, monkeypatch):
    text *= 40
    folding.join([text])
    monkeypatch.delattr(folding, "_fold")
    assert folding.join([text])[0] == expected([text])
