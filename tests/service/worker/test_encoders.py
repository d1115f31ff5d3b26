import json
import shutil
from collections import Counter
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from streamml.encoders.transformer import TransformerEncoder
from tests.apache.cluster import free_port
from tests.encoders import tiny
from tests.service.commands.test_rebuild import exported
from tests.service.worker.corpus import checkpoint, documents, trained


@pytest.fixture
def encoded(monkeypatch):
    """How often each text was handed to an encoder, whether or not it remembered that text."""
    counts, encode = Counter(), TransformerEncoder.encode
    monkeypatch.setattr(TransformerEncoder, "encode", lambda self, texts: counts.update(texts) or encode(self, texts))
    return counts


def predict(port, document):
    request = Request(
        f"http://127.0.0.1:{port}/predict?explain=true",
        json.dumps(document).encode(),
        {"Content-Type": "application/json"},
    )
    with urlopen(request) as response:
        return json.load(response)


def test_a_document_is_encoded_once_through_feedback_replay_and_rebuild(service, tmp_path, encoded):
    encoder, rows = str(tiny.network(tmp_path / "encoder")), documents(30)
    rows = [row | {"text": f"{row['text']} {row['id']}"} for row in rows]
    late = {"id": "late", "text": "oil opec late"}
    examples = [*rows, late | {"labels": ["crude"]}]
    service.send("documents", [*rows, late])
    with service.running(encoder=encoder, http_port=(port := free_port())) as status:
        status.until(lambda: status.counters.predictions == 31)
        answer = predict(port, {"text": "petroleum fuel"})
    assert answer["labels"] == ["crude"] and answer["explanations"]["crude"][0][0] == "(meaning)"

    service.send("feedback", [{"id": "late", "labels": ["crude"]}])
    moved = str(shutil.move(encoder, tmp_path / "moved"))
    with service.running(encoder=moved) as status:
        status.until(lambda: status.counters.matched_feedback == 1)
    with service.running(state="replica", encoder=moved) as status:
        status.until(lambda: status.served_model.learned == 31)
    assert service.command("rebuild", "--max-labels=1", encoder=moved) == 0
    with service.running(state="rebuilt") as status:
        status.until(lambda: status.served_model.learned == 31)

    assert [encoded[row["text"]] for row in examples] == [1] * 31
    expected = trained(tmp_path, examples, "--encoder", moved).fingerprint()
    assert [checkpoint(tmp_path / state).fingerprint() for state in ("state", "replica")] == [expected] * 2
    other = str(tiny.network(tmp_path / "other", seed=1))
    assert "its encoder is" in service.refusal(encoder=other, journal_topic=f"{service.names['group']}-journal-2")


@pytest.mark.slow
def test_a_rebuild_with_another_encoder_encodes_the_examples_and_waiting_documents_anew(service, tmp_path, encoded):
    first, second = (str(tiny.network(tmp_path / f"encoder{seed}", seed)) for seed in (0, 1))
    rows, late = documents(20), {"id": "late", "text": "oil opec late"}
    service.send("documents", [*rows, late])
    with service.running(encoder=first) as status:
        status.until(lambda: status.counters.predictions == 21)
    assert service.command("rebuild", "--dry-run", encoder=second) == 0
    assert service.command("rebuild", encoder=second) == 0
    service.send("feedback", [{"id": "late", "labels": ["crude"]}])
    with service.running() as status:
        status.until(lambda: status.served_model.learned == 21)
    expected = trained(tmp_path, [*rows, late | {"labels": ["crude"]}], "--encoder", second)
    assert checkpoint(tmp_path / "state").fingerprint() == expected.fingerprint()


def test_a_producers_embeddings_are_learned_and_a_wrong_width_is_a_dead_letter(service, tmp_path, capsys):
    rows = [row | {"vec": tiny.vector(row["text"]).tolist()} for row in documents(40)]
    service.send("documents", rows)
    with service.running(embedding_field="vec") as status:
        status.until(lambda: status.counters.predictions == 40)
    with service.running(http_port=(port := free_port())) as status:  # it takes the group's field
        service.send("documents", [{"id": "a", "vec": [1, 2]}, {"id": "b", "vec": tiny.vector("maize").tolist()}])
        status.until(lambda: status.counters.predictions == 1)
        with pytest.raises(HTTPError) as refusal:
            predict(port, {"vec": [1, 2]})
        assert refusal.value.code == 400 and b"vec has 2 numbers" in refusal.value.read()
    assert service.predictions()[-1]["labels"] == ["grain"]
    assert "vec has 2 numbers, but embeddings here have 16" in str(service.records("dead_letters"))
    again = trained(tmp_path, exported(service, capsys), "--embedding-field=vec")
    assert again.fingerprint() == checkpoint(tmp_path / "state").fingerprint()


def test_a_group_starts_from_a_taxonomy_too_large_for_a_plain_record(service, tmp_path):
    table = tmp_path / "labels.csv"
    filler = "".join(f"topic{n},{'a description that says very little ' * 9}{n},,\n" for n in range(3000))
    table.write_text(f"name,description,parent,one_of\nenergy,,,desk\nfarming,,,desk\noil,,energy,\n{filler}")
    service.send("documents", [{"id": 1, "text": "Oil rose"}, {"id": 2, "text": "Farming"}])
    with service.running(taxonomy=table, top_k=7) as status:
        status.until(lambda: status.counters.predictions == 2)
    first, second = service.predictions()
    assert (first["labels"], second["labels"], len(first["scores"])) == (["energy", "oil"], ["farming"], 7)
