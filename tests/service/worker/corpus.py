"""Generated documents, and what the file commands make of them."""

import json
from random import Random

from streamml.cli.app import main
from streamml.model import Model

WORDS = {"grain": "wheat barley harvest", "crude": "oil barrel opec", "trade": "tariff export deficit"}


def documents(count, seed=0):
    random, rows = Random(seed), []
    for number in range(count):
        labels = random.sample(sorted(WORDS), random.randint(1, 2))
        words = " ".join(WORDS[label] for label in labels).split()
        rows.append({"id": f"d{number}", "text": " ".join([*random.sample(words, 2), "said"]), "labels": labels})
    return rows


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def trained(folder, rows, *flags, name="trained.model"):
    assert main(["train", write(folder / "rows.jsonl", rows), "--out", str(folder / name), *flags]) == 0
    return Model.load(folder / name)


def checkpoint(folder):
    return Model.load(folder / "checkpoint.model")
