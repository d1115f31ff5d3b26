"""Fixtures that run the `streamml` command in this process."""

import json
import logging
import random
from typing import NamedTuple

import pytest

from streamml.cli.app import main

WORDS = {
    "grain": ["wheat", "corn", "barley"],
    "crude": ["oil", "barrel", "opec"],
    "trade": ["tariff", "export", "quota"],
}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        """The one line that names a user's mistake; only logs may come before it."""
        *logs, reason = self.err.splitlines()
        assert (self.status, self.out) == (2, "")
        assert all(" INFO " in line for line in logs)
        return reason


@pytest.fixture(autouse=True)
def logging_as_it_was():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield
    logging.captureWarnings(False)
    root.handlers[:], root.level = handlers, level
    for name in ("streamml", "consumers"):
        logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.fixture
def streamml(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return Outcome(main(list(map(str, arguments))), *capfd.readouterr())

    return run


@pytest.fixture
def news(tmp_path):
    """300 generated documents; every tenth is unlabelled."""
    generator = random.Random(0)
    path = tmp_path / "news.jsonl"
    with path.open("w") as file:
        for row in range(300):
            labels = generator.sample(sorted(WORDS), generator.choice([1, 1, 2]))
            words = [generator.choice(WORDS[label]) for label in labels] + [f"w{generator.randrange(40)}"]
            document = {"id": row if row % 2 else f"n{row}", "text": " ".join(words)}
            print(json.dumps(document if row % 10 == 9 else document | {"labels": labels}), file=file)
    return path
