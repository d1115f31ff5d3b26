import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamml import Tagger
from streamml.stages.features.text import END, START, STEM, WORD, encode, tokenise


def tokens(text):
    data, kinds = encode([text])
    found = np.empty((len(data), 4), np.uint32)
    return data, found[: tokenise(data, kinds, 0, found)[0]]


def words(text):
    data, found = tokens(text)
    return [data[token[START] : token[END]].decode() for token in found]


def keys(text, column=WORD):
    return tokens(text)[1][:, column].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++ or C#, not C.", ["C++", "or", "C#", ",", "not", "C", "."]),
        ("Нефть дорожает", ["нефть", "дорожает"]),
        ("गेहूं का निर्यात", ["गेहूं", "का", "निर्यात"]),
        ("小麦の輸出3倍", ["小", "麦", "の", "輸", "出", "3", "倍"]),
        ("great👍👍", ["great", "👍", "👍"]),
        (" \n\t\x00", []),
    ],
)
def test_splits(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("WHEAT", "wheat"),
        ("Straße", "STRASSE"),
        ("café", "cafe\u0301"),
        ("ＷＨＥＡＴ ﬁeld", "wheat field"),
        ("ex\u00adport", "export"),
        ("ΟΔΟΣ", "οδος"),
    ],
)
def test_spellings_of_one_word_share_a_key(one, other):
    assert keys(one) == keys(other)


def test_similar_words_have_their_own_keys():
    similar = [
        "c",
        "c+",
        "c++",
        "c#",
        "ab",
        "ba",
        "abcdefgh",
        "abcdefghi",
        "abcdefgi",
        "ijklmnopabcdefgh",
        "abcdefghijklmnop",
        "да",
        "ад",
    ]
    assert len({key for word in similar for key in keys(word)}) == len(similar)


def test_inflections_share_a_stem():
    assert len(set(keys("exports exporting exportabilityratings expor", STEM))) == 1
    assert len(set(keys("пшеница пшеницы", STEM))) == 1


@given(st.text("abcXYZ019 \n.,_", max_size=60))
def test_ascii_is_split_as_a_pattern_would(text):
    assert words(text) == re.findall(r"[a-zA-Z0-9]+|\S", text)


@given(st.text("abcXYZ019", min_size=1, max_size=20))
def test_a_word_has_one_key_whatever_follows_it(word):
    for column in (WORD, STEM):
        assert keys(f"{word} .", column)[0] == keys(word, column)[0] == keys(f"{word}’", column)[0]


@given(st.lists(st.text(st.characters(), max_size=30), min_size=1, max_size=4))
def test_any_texts_are_tokenised_together_as_they_are_alone(texts):
    data, kinds = encode(texts)
    found, at = np.empty((len(data), 4), np.uint32), 0
    for text in texts:
        count, at = tokenise(data, kinds, at, found)
        assert found[:count, WORD].tolist() == keys(text)


def test_a_model_is_the_same_in_another_process():
    program = """if True:
        from streamml import Tagger
        tagger = Tagger()
        tagger.learn_one({"t": "Нефть oil", "x": 2}, set("abc"))
        print(tagger.fingerprint())"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"})
    tagger = Tagger()
    tagger.learn_one({"x": 2, "t": "Нефть oil"}, ["c", "a", "b", "a"])
    assert printed.decode().strip() == tagger.fingerprint()
