"""A table, a topic, a request and a Python call give the model the same features and labels."""

import json
from random import Random

import pandas
import pytest

from streamml import Tagger
from streamml.cli.app import main
from streamml.model import Model
from tests.apache.cluster import free_port
from tests.service.web.conftest import ask
from tests.service.worker.corpus import checkpoint, write

QUEUES = {"pro": "priority", "free": "forum", None: "triage"}


def tickets(count):
    random = Random(0)
    plans = [random.choice(list(QUEUES)) for _ in range(count)]
    return [
        {"text": f"help w{random.randrange(9)}", "zip": random.choice([10, 20]), "plan": plan, "labels": [QUEUES[plan]]}
        for plan in plans
    ]


def train(path, *flags):
    model = path.with_suffix(".model")
    assert main(["train", str(path), "--out", str(model), *flags]) == 0
    return model


def test_categories_teach_the_same_through_every_interface(service, tmp_path):
    rows, fields = tickets(200), ("zip", "plan")
    frame = pandas.DataFrame(rows)
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "b.parquet")
    write(tmp_path / "c.jsonl", rows)
    models = [
        Model.load(train(tmp_path / name, "--category-field=plan,zip")) for name in ("a.csv", "b.parquet", "c.jsonl")
    ]
    models.append(tagger := Tagger(category_field=fields))
    tagger.learn_many(frame.drop(columns="labels"), frame["labels"])
    service.send("documents", rows)
    with service.running(category_field=fields) as status:
        status.until(lambda: status.counters.predictions == len(rows))
    models.append(checkpoint(tmp_path / "state"))
    assert len({model.fingerprint() for model in models}) == 1
    asked = {"text": "help", "plan": "free"}
    assert tagger.tag_one(asked).labels == ["forum"]
    assert Tagger.load(tmp_path / "state" / "checkpoint.model").tag_one(asked) == tagger.tag_one(asked)


@pytest.mark.parametrize("flag", ["--feature-columns=Plan", "--category-field=plan"])
def test_a_model_keeps_its_categories(service, tmp_path, capfd, flag):
    pandas.DataFrame(tickets(200)).rename(columns={"plan": "Plan"}).to_csv(tmp_path / "a.csv")
    model = train(tmp_path / "a.csv", flag)
    asked = [{"text": "help", "plan": plan} for plan in QUEUES]
    assert main(["predict", str(model), write(tmp_path / "new.jsonl", asked)]) == 0
    from_file = [json.loads(line)["scores"] for line in capfd.readouterr().out.splitlines()]
    assert [max(scores, key=scores.get) for scores in from_file] == list(QUEUES.values())

    Tagger.load(model).save(model)
    assert [Tagger.load(model).tag_one(row).scores for row in asked] == from_file
    service.send("documents", asked)
    with service.running(initial_model=model, http_port=free_port()) as status:
        status.until(lambda: status.counters.predictions == len(asked))
        assert [ask(status.address, "/predict", row).json()["scores"] for row in asked] == from_file
    assert [each["scores"] for each in service.predictions()] == from_file


def test_an_export_trains_the_groups_model_corrections_included(service, tmp_path, capfd):
    service.send("documents", [row | {"id": number} for number, row in enumerate(tickets(30))])
    service.send("documents", [{"id": "x", "text": "a refund"}, {"id": "y", "text": "a crash"}])
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 32)
        service.send("feedback", [{"id": "x", "add": ["billing"]}, {"id": "y", "add": ["bug"], "remove": ["forum"]}])
        status.until(lambda: status.served_model.learned == 32)
    capfd.readouterr()
    assert service.command("export") == 0
    (tmp_path / "all.jsonl").write_text(capfd.readouterr().out)
    assert Model.load(train(tmp_path / "all.jsonl")).fingerprint() == checkpoint(tmp_path / "state").fingerprint()
