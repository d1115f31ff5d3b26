"""Fills Numba's cache, by using every stage and every file format once."""

import contextlib
import os
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from consumers.replica.served_model import ServedModel
from streamml.cli.app import main
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.stages.registry import BUILT_IN
from streamml.wire.documents import Parser

SAMPLES = {
    "lines.jsonl": '{"text": "wheat rose", "labels": ["a"]}\n{"features": {"x": 1}, "labels": ["b"]}\n',
    "array.json": '[\n{"text": "wheat rose", "labels": ["a"]},\n{"features": [1], "labels": ["b"]}\n]\n',
    "texts.csv": "text,labels\nwheat rose,a;b\noil fell,b\n",
    "numbers.csv": "x,y,labels\n0.5,2,a;b\n1.5,3,b\n",
    "rows.libsvm": "0,1 1:0.5 2:1\n1 2:3\n",
    "rows.arff": "@relation 'rows: -C 1'\n@attribute a {0,1}\n@attribute x numeric\n@data\n1,0.5\n{1 2}\n",
}


def run(*arguments: str) -> None:
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        if main([*arguments, "--log-level", "error"]):
            raise SystemExit(f"streamml {' '.join(arguments)} failed")


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for name, content in SAMPLES.items():
        Path(name).write_text(content)
        run("evaluate", name)
    for stage in [
        *({"ranker": name} for name in BUILT_IN["ranker"]),
        *({"ranker": "rdt", "decision": name} for name in BUILT_IN["decision"]),
    ]:
        ServedModel(partial(Model, Recipe.named(**stage)), Parser(), explain=False).warm_up()
        flags = [f"--{kind}={name}" for kind, name in stage.items()]
        run("evaluate", "lines.jsonl", "--test", "lines.jsonl", "--refit", *flags)
    run("train", "lines.jsonl", "--out", "model")
    run("predict", "model", "lines.jsonl", "--explain")
    Path("labels.csv").write_text("name,one_of\na,topic\nb,topic\n")
    meaning = "--encoder=static" if find_spec("wordllama") else "--embedding-field=vector"
    Path("embedded.jsonl").write_text('{"text": "wheat rose", "vector": [1, 2], "labels": ["a"]}\n')
    run("train", "embedded.jsonl", "--out", "model", "--taxonomy=labels.csv", "--min-precision=0.9", meaning)
    run("predict", "model", "embedded.jsonl", "--explain")
