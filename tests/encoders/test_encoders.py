import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from streamml import Tagger, UserError, encoders
from streamml.data.vectors import pack
from streamml.encoders import static
from streamml.encoders.files import locate
from tests.encoders import tiny

KINDS = pytest.mark.parametrize("make", [tiny.static, tiny.network])
TAUGHT = [("wheat harvest", ["a"]), ("oil barrel", ["b"]), ("tariff export", ["c"])] * 8


def load(source):
    return encoders.load(str(source), locate(str(source)).digest)


def unit(vector):
    numbers = np.frombuffer(vector, np.int8)
    return numbers / np.linalg.norm(numbers)


def taught(**settings):
    tagger = Tagger(**settings)
    tagger.learn_many(*zip(*TAUGHT, strict=True))
    return tagger


@KINDS
def test_a_vector_is_the_mean_of_the_tokens_whatever_is_beside_it(make, tmp_path):
    encoder, texts = load(make(tmp_path)), ["Wheat said OIL oil", "", "the unheard tariff", " \n", "oats " * 5000]
    vectors = encoder.encode(texts)
    assert vectors == [encoder.encode([text])[0] for text in texts]
    assert vectors[1] == vectors[3] == b""
    for row in (0, 2, 4):
        assert unit(vectors[row]) == pytest.approx(tiny.vector(texts[row]), abs=0.01)
    assert len(encoder.encode(["half \ud83d of an emoji, 石油 and Нефть"])[0]) == tiny.WIDTH


def test_a_static_encoder_answers_alike_after_forgetting_its_words(tmp_path, monkeypatch):
    monkeypatch.setattr(static, "_KEPT_WORDS", 1 << 15)
    encoder = static.StaticEncoder(locate(str(tiny.static(tmp_path))))
    before = encoder.encode(["wheat oil"])
    encoder.encode([" ".join(f"w{row}x{word}" for word in range(150)) for row in range(400)])
    assert encoder.encode(["wheat oil"]) == before


def test_a_network_may_pool_its_first_token(tmp_path):
    mean = locate(str(tiny.network(tmp_path))).digest
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert locate(str(tmp_path)).digest != mean
    assert unit(load(tmp_path).encode(["oil wheat"])[0]) == pytest.approx(tiny.vector("oil"), abs=0.01)


@KINDS
def test_meaning_reaches_words_that_no_example_had(make, tmp_path):
    unseen = ["maize oats", "petroleum fuel", "customs deficit"]
    assert [tags.labels for tags in taught(encoder=make(tmp_path)).tag_many(unseen)] == [["a"], ["b"], ["c"]]
    assert len({str(tags.labels) for tags in taught().tag_many(unseen)}) == 1
    named = Tagger(encoder=tmp_path, taxonomy=list(tiny.SYNONYMS))
    assert [tags.labels for tags in named.tag_many(unseen)] == [["grain"], ["crude"], ["trade"]]


def test_explanations_split_meaning_and_words(tmp_path):
    tagger = taught(encoder=tiny.static(tmp_path))
    by_meaning, by_both = (dict(tagger.explain_one(text, "b")["b"]) for text in ("petroleum fuel", "oil barrel"))
    assert by_meaning["(meaning)"] > 0.9 and by_meaning.keys() == {"(meaning)", "(words)"}
    assert by_both["(words)"] > by_meaning["(words)"] + 0.1 and by_both["oil"] > 0
    assert by_both["(meaning)"] + by_both["(words)"] == pytest.approx(1)


def test_batches_and_a_saved_file_do_not_change_the_model(tmp_path):
    encoder, rows = tiny.static(tmp_path / "encoder"), [*TAUGHT, ("", ["b"]), ("fuel", ["crude", "grain"]), *TAUGHT]
    whole, single = (Tagger(encoder=encoder, taxonomy=["trade", "oats"]) for _ in range(2))
    answers = list(whole.tag_many(*zip(*rows, strict=True)))
    for row, (text, labels) in enumerate(rows):
        if row == 20:
            single.save(tmp_path / "model")
            single = Tagger.load(tmp_path / "model")
        assert single.tag_one(text) == answers[row]
        single.learn_one(text, labels)
    assert single.fingerprint() == whole.fingerprint()


def test_a_model_knows_its_encoder_wherever_it_is_moved(tmp_path, streamml):
    tagger = taught(encoder=tiny.static(tmp_path / "here"))
    tagger.save("model")
    shutil.move(tmp_path / "here", tmp_path / "there")
    (tmp_path / "new.jsonl").write_text('{"text": "petroleum"}\n')
    assert "here is not `static`, a folder" in streamml("predict", "model", "new.jsonl").refusal()
    assert streamml("inspect", "model", "--json").json()["settings"]["encoder"] == str(tmp_path / "here")
    assert streamml("predict", "model", "new.jsonl", "--encoder", "there").json()["labels"] == ["b"]
    assert Tagger.load("model", encoder="there").tag_one("fuel") == tagger.tag_one("fuel")
    with pytest.raises(UserError, match="is not the one that the model learned with"):
        Tagger.load("model", encoder=tiny.static(tmp_path / "other", seed=1))


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", "{", "cannot use the encoder"),
        ("model.onnx", None, "has neither model.onnx nor a static table"),
        ("model.onnx", "not a network", "cannot use the encoder"),
        ("config.json", "7", "config.json of the encoder .* is not a JSON object"),
    ],
)
def test_a_broken_folder_is_named(tmp_path, file, content, complaint):
    path = tiny.network(tmp_path) / file
    path.write_text(content) if content else path.unlink()
    with pytest.raises(UserError, match=complaint):
        Tagger(encoder=tmp_path)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    folder = tiny.network(tmp_path)
    monkeypatch.delitem(sys.modules, "streamml.encoders.transformer", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UserError, match=r"onnxruntime: pip install 'streamml\[encoders\]'"):
        Tagger(encoder=folder)


def test_embeddings_give_one_model_from_python_and_from_any_table(tmp_path, streamml):
    frame = pd.DataFrame([{"text": text, "vec": tiny.vector(text), "labels": labels} for text, labels in TAUGHT])
    frame.loc[5, "vec"] = None
    tagger = Tagger(embedding_field="vec")
    tagger.learn_many(frame[["text", "vec"]], frame["labels"])
    assert tagger.tag_one({"vec": tiny.vector("fuel")}).labels == tagger.tag_one("oil barrel").labels == ["b"]
    frame.to_json("rows.jsonl", orient="records", lines=True)
    frame.to_parquet("rows.parquet")
    frame.to_csv("rows.csv", index=False)  # as NumPy prints them
    for name in ("rows.jsonl", "rows.parquet", "rows.csv"):
        assert streamml("train", name, "--embedding-field", "vec", "--out", "model").status == 0
        assert Tagger.load("model").fingerprint() == tagger.fingerprint()
    rows = [{"vec": tiny.vector("oats").tolist()}, {"vec": [1, 2]}]
    (tmp_path / "new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    outcome = streamml("predict", "model", "new.jsonl")
    assert json.loads(outcome.out)["labels"] == ["a"]
    assert "new.jsonl, line 2: vec has 2 numbers, but embeddings here have 16" in outcome.err


def test_a_wrong_width_changes_nothing():
    tagger = Tagger(embedding_field="vec")
    tagger.tag_one({"vec": [1, 2]})  # only an example sets the width
    tagger.learn_one({"vec": [1, 2, 3]}, ["a"])
    before = tagger.fingerprint()
    with pytest.raises(UserError, match="has 2 numbers, but the model's have 3"):
        tagger.learn_many([{"vec": [3, 2, 1]}, {"vec": [1, 2]}], [["new"], ["a"]])
    assert (tagger.fingerprint(), tagger.labels) == (before, ["a"])


@pytest.mark.parametrize("numbers", ["12", [1, "2"], [[1, 2]], [[1], [1, 2]], [1, np.nan], [1, None], [1] * 5000, 3])
def test_only_a_list_of_finite_numbers_is_an_embedding(numbers):
    with pytest.raises(UserError, match="an embedding"):
        pack(numbers)


@pytest.mark.parametrize("encoder", ["static", pytest.param("Xenova/all-MiniLM-L6-v2", marks=pytest.mark.slow)])
def test_a_real_encoder_tags_before_any_example(encoder):
    tagger = Tagger(encoder=encoder, taxonomy=["sports", "cooking", "astronomy", "finance"], max_labels=1)
    texts = ["The striker scored a goal in the match", "Fry the onions in butter", "A telescope found a new galaxy"]
    assert [tags.labels for tags in tagger.tag_many(texts)] == [["sports"], ["cooking"], ["astronomy"]]
