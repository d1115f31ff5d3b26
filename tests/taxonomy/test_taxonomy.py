import json

import pandas as pd
import pytest

from streamml import Partial, Tagger, UserError
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.model.labels import LabelRules
from streamml.recipe import Recipe
from streamml.taxonomy import Label, to_labels

TABLE = """name,description,parent,one_of
refund,"Money back, charged twice",billing,
billing,Invoices and payments,,queue
délivery,Late parcels,,queue
"""
LABELS = (
    Label("refund", "Money back, charged twice", "billing"),
    Label("billing", "Invoices and payments", "", "queue"),
    Label("délivery", "Late parcels", "", "queue"),
)
ROWS = [label._asdict() for label in LABELS]


def read(tmp_path, content, name="labels.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return to_labels(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n") + ",,,\r\n",
        "Our labels\n\n" + TABLE.replace("name,description,parent,one_of", "Label , Description,Parent,One of"),
        pd.DataFrame(ROWS).to_csv(sep=";"),
        pd.DataFrame(ROWS).to_csv(sep="\t", index=False),
        TABLE + TABLE.splitlines()[1],
        json.dumps(ROWS, indent=2),
        "\n".join(map(json.dumps, ROWS)),
        json.dumps({row["name"]: row for row in ROWS}),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, content):
    assert tuple(dict.fromkeys(read(tmp_path, content))) == LABELS


def test_a_workbook_is_read_as_its_table(tmp_path):
    pd.DataFrame(ROWS).to_excel(tmp_path / "labels.xlsx", index=False)
    assert to_labels(tmp_path / "labels.xlsx") == LABELS


def test_a_list_needs_no_header(tmp_path):
    assert read(tmp_path, "Food, drink\n\n Travel \nname\n", "labels.txt") == to_labels(
        ["Food, drink", "Travel", "name"]
    )


def test_python_gives_the_same_labels():
    assert to_labels(ROWS) == to_labels(pd.DataFrame(ROWS).replace("", None)) == LABELS
    assert to_labels({"a": "about a", "b": None}) == (Label("a", "about a"), Label("b"))


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("a,,\nb,c,\nc,b,", "line 4: the parents go in a circle: 'b' -> 'c' -> 'b'"),
        ("a,a,", "line 2: the parents go in a circle"),
        ("a,,\nb,A,", "line 3: the parent of 'b' is 'A', which is not listed"),
        ("a,,\nb,,\nb,a,", "line 4: 'b' is listed twice"),
        ("a,,g\nm,a,\nb,m,g", "line 4: 'b' implies 'a', but only one of 'g'"),
        ("a,,g\nb,,g\nx,a,h\ny,a,h", "line 4: one of 'h' is always chosen and implies 'a', so 'b' of 'g' never"),
        ("a,,g\nb,,g\nc,,g\nd,,g\nw,a,h\nx,b,h\ny,c,i\nz,d,i", "line 8: no label of 'i' fits"),
        ("a,,g\nb,,g\nc,,g.", "line 4: 'c' is alone in the group"),
        ("a,,g\nb,,g\nc,,G\nd,,G", "line 4: the group 'G' is also spelt 'g'"),
        ("a,,\n,a,", "line 3: a label of the taxonomy has no name"),
        ("a,,,more", "line 2: the row has more cells than the header"),
        ('a,,\n"bill,,\nc,,', "line 3: a quote is not closed"),
        ("", "lists no labels"),
    ],
)
def test_a_fault_is_refused_with_its_line(tmp_path, rows, complaint):
    with pytest.raises(UserError, match=f"labels.csv,? {complaint}"):
        read(tmp_path, f"name,parent,one_of\n{rows}\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("name,parents\na,\n", "line 1: there is a column 'parents': is 'parent' meant"),
        ("a,about a\nb,about b\n", "line 1: a table needs a header"),
        (TABLE.encode("cp1252"), "line 4: not UTF-8: save it as UTF-8"),
        (TABLE.encode("utf-16"), "is UTF-16, not UTF-8: save it as UTF-8"),
        ('[\n{"name": "a"},\n{"name": "b", "parent": "c"}\n]', "line 3: the parent of 'b'"),
        ('["a",\n"b",]', "line 2: not JSON"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(tmp_path, content)


def test_bounds_that_the_taxonomy_cannot_meet_are_refused():
    with pytest.raises(UserError, match="only 2 labels"):
        Tagger(taxonomy=["a", "b"], min_labels=3)
    with pytest.raises(UserError, match="leave no set"):
        Tagger(taxonomy=[("a", "", "", "g"), ("b", "", "", "h")], max_labels=1)
    with pytest.raises(UserError, match="--allowed-labels has 2"):
        Tagger(allowed_labels=["a", "b"], min_labels=3)


def test_labels_that_were_learned_beyond_the_taxonomy_count_towards_a_bound(tmp_path):
    tagger = Tagger(taxonomy=["a", "b"])
    tagger.learn_one("oil", ["c"])
    tagger.save(tmp_path / "model")
    assert sorted(Tagger.load(tmp_path / "model", min_labels=3).tag_one("oil").labels) == ["a", "b", "c"]
    with pytest.raises(UserError, match="only 3 labels"):
        Tagger.load(tmp_path / "model", min_labels=4)


def test_examples_imply_what_the_taxonomy_says():
    rules = LabelRules({}, None, LABELS)
    assert rules.apply(["refund", "other"]) == ["refund", "billing", "other"]
    assert rules.apply(Partial(["refund"])) == Partial(["refund", "billing"], ["délivery"])
    assert rules.apply(Partial([], ["billing"])) == Partial([], ["billing", "refund"])


def test_a_label_map_renames_the_taxonomy_too():
    assert LabelRules({"billing": "money"}, None, LABELS).apply(["refund"]) == ["refund", "money"]
    assert sorted(Tagger(taxonomy=LABELS, label_map={"billing": None}).labels) == ["délivery", "refund"]


@pytest.mark.parametrize("old", [label.name for label in LABELS])
def test_any_label_of_a_trained_models_taxonomy_can_be_renamed(old):
    trained = Model(Recipe.named(memory_mb=16, taxonomy=LABELS))
    rows = Batch.of(["Money back", "Late parcels"], [None, None], [None, None])
    snapshot = trained.snapshot()
    snapshot.description["recipe"]["label_map"] = {old: "new"}
    expected = [["new" if label == old else label for label in tags.labels] for tags in trained.run(rows)]
    assert [tags.labels for tags in Model.restore(snapshot).run(rows)] == expected


@pytest.mark.parametrize("dropped", [{"label_map": {"délivery": None}}, {"allowed_labels": ["billing", "refund"]}])
def test_the_last_label_of_a_group_is_not_forced_on_every_document(dropped):
    assert Tagger(taxonomy=LABELS, **dropped).tag_one("Late parcels").labels == []


def test_names_and_descriptions_tag_before_any_example():
    tagger = Tagger(taxonomy={"bugs": "The app crashes", "CustomerService": "", "role::admin": "", "role::guest": ""})
    texts = ["I found a bug", "it crashed twice", "rude customer service", "an admin left"]
    expected = [["bugs"], ["bugs"], ["CustomerService"], ["role::admin"]]
    assert [tags.labels for tags in tagger.tag_many(texts)] == expected
    assert tagger.tag_one("nothing of the kind").labels == []
    assert [word for word, _ in tagger.explain_one("I found a bug")["bugs"]] == ["bug"]


def test_the_commands_start_from_a_taxonomy_alone(streamml, tmp_path, news):
    (tmp_path / "labels.csv").write_text(TABLE)
    (tmp_path / "new.txt").write_text("I want my money back\n")
    assert streamml("train", "--taxonomy", "labels.csv", "--out", "model").status == 0
    assert streamml("predict", "model", "new.txt").json()["labels"] == ["billing", "refund"]
    assert streamml("predict", "model", "new.txt", "--max-labels", "1").json()["labels"] == ["billing"]
    assert "3 labels" in streamml("inspect", "model").out
    assert "FILE is required" in streamml("train", "--out", "model").refusal()
    (tmp_path / "topics.txt").write_text("grain\ncrude\ntrade\nunused\n")
    assert streamml("evaluate", news, "--taxonomy", "topics.txt", "--json").json()["micro_f1"] > 0.9
