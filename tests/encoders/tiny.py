"""Generated encoders that know three topics, and a few words that mean the same in each."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

SYNONYMS = {
    "grain": "grain wheat barley harvest maize oats",
    "crude": "crude oil barrel opec petroleum fuel",
    "trade": "trade tariff export deficit customs import",
}
VOCABULARY = ["[UNK]", "said", "the", *" ".join(SYNONYMS.values()).split()]
WIDTH = 16


def table(seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(0, 0.1, (len(VOCABULARY), WIDTH))
    rows[3:] += np.repeat(np.linalg.qr(random.normal(size=(WIDTH, 3)))[0].T, 6, axis=0) * 2
    return rows.astype(np.float32)


def _with_tokenizer(folder):
    folder.mkdir(parents=True, exist_ok=True)
    model = {"type": "WordLevel", "vocab": {word: id for id, word in enumerate(VOCABULARY)}, "unk_token": "[UNK]"}
    parts = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "added_tokens": [], **parts}))
    return folder


def static(folder, seed=0):
    save_file({"embeddings": table(seed)}, _with_tokenizer(folder) / "model.safetensors")
    return folder


def network(folder, seed=0):
    """An ONNX model with a transformer's inputs and output, which only looks its tokens up."""
    names = ("input_ids", "attention_mask")
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in names],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["texts", "tokens", WIDTH])],
        [numpy_helper.from_array(table(seed), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, _with_tokenizer(folder) / "model.onnx")
    return folder


def vector(text):
    """What either encoder should make of a text, at unit length."""
    total = table()[[VOCABULARY.index(word) if word in VOCABULARY else 0 for word in text.lower().split()]].sum(axis=0)
    return total / np.linalg.norm(total)
