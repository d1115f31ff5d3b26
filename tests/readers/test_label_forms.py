"""The same twelve tickets, as many programs write them, give the same labels or a message with the cause and a flag."""

import csv
import io
import json
import re

import numpy as np
import pandas
import pytest

from streamml.data.batch import Partial
from streamml.errors import UserError

NAMES = ["billing", "login", "parcel"]
SETS = [["login", "parcel"], ["parcel"], ["billing"], ["billing", "login"]] * 3
TICKETS = [(number, f"ticket {number} is about {labels[0]}", labels) for number, labels in enumerate(SETS, 1)]
BY_POSITION = [[str(NAMES.index(name)) for name in labels] for labels in SETS]


def table(header, rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([header, *rows] if header else rows)
    return out.getvalue()


def cells(write):
    return table(["id", "text", "labels"], [(number, text, write(labels)) for number, text, labels in TICKETS])


def lines(write):
    return "".join(json.dumps(write(*ticket)) + "\n" for ticket in TICKETS)


def fields(write):
    return lines(lambda number, text, labels: {"id": number, "text": text, "labels": write(labels)})


def marks(labels, yes=1, no=0):
    return [yes if name in labels else no for name in NAMES]


def flags(yes=1, no=0):
    return table(["text", *NAMES], [(text, *marks(labels, yes, no)) for _, text, labels in TICKETS])


def truths(rows):
    return [row.truth for row in rows]


STRINGS = {
    **{f"joined by {mark!r}": mark.join for mark in (";", " | ", ", ", "；", "，", "、", "\n")},
    "JSON": json.dumps,
    "Python": repr,
    "Python 2": lambda labels: f"[{', '.join(f'u{name!r}' for name in labels)}]",
    "tuple": lambda labels: repr(tuple(labels)),
    "NumPy": lambda labels: str(np.array(labels)),
    "NumPy's repr": lambda labels: repr(np.array(labels, dtype=object)),
    "NumPy's scalars": lambda labels: repr(list(np.array(labels))),
    "Java": lambda labels: f"[{', '.join(labels)}]",
    "R": lambda labels: f"c({json.dumps(labels)[1:-1]})",
    "quoted": lambda labels: repr(labels)[1:-1],
    "PostgreSQL": lambda labels: "{" + ",".join(labels) + "}",
    "PostgreSQL, quoted, with a null": lambda labels: "{" + ",".join([*map(json.dumps, labels), "NULL"]) + "}",
    "Stack Exchange": lambda labels: f"<{'><'.join(labels)}>",
    "Stack Exchange since 2024": lambda labels: f"|{'|'.join(labels)}|",
    "Stack Exchange, escaped": lambda labels: f"&lt;{'&gt;&lt;'.join(labels)}&gt;",
    "each in brackets": lambda labels: f"[{']['.join(labels)}]",
    "fastText": lambda labels: " ".join(f"__label__{name}" for name in labels),
}
VALUES = {
    "padded": lambda labels: [f" {name}\N{NO-BREAK SPACE}" for name in labels],
    "GitHub": lambda labels: [{"id": 7, "name": name, "default": False, "description": None} for name in labels],
    "GitHub's GraphQL": lambda labels: {"totalCount": 1, "nodes": [{"name": name} for name in labels]},
    "edges": lambda labels: {"edges": [{"node": {"name": name}} for name in labels]},
    "Jira's options": lambda labels: [{"self": "x", "value": name, "id": "1"} for name in labels],
    "spaCy": lambda labels: dict(zip(NAMES, marks(labels, 1.0, 0.0), strict=True)),
    "booleans": lambda labels: dict(zip(NAMES, marks(labels, True, False), strict=True)),
    "scored": lambda labels: [{"label": name, "score": int(name in labels)} for name in NAMES],
    "Label Studio": lambda labels: {"choices": labels} if len(labels) > 1 else labels[0],
    "Argilla 1": lambda labels: [{"user_id": "u", "value": labels, "status": "submitted"}],
}


@pytest.mark.parametrize("form", STRINGS)
def test_a_string_is_read_alike_in_a_cell_and_in_a_field(read, form):
    assert truths(read("a.csv", cells(STRINGS[form]))) == truths(read("a.jsonl", fields(STRINGS[form]))) == SETS


@pytest.mark.parametrize("form", VALUES)
@pytest.mark.parametrize("printer", [None, json.dumps, repr])
def test_a_value_is_read_alike_as_it_is_and_printed(read, form, printer):
    write = VALUES[form]
    found = read("a.csv", cells(lambda labels: printer(write(labels)))) if printer else read("a.jsonl", fields(write))
    assert truths(found) == SETS


@pytest.mark.parametrize(
    "content",
    [
        fields(marks),
        fields(lambda labels: marks(labels, 1.0, 0.0)),
        fields(lambda labels: marks(labels, True, False)),
        *(cells(lambda labels, mark=mark: mark.join(map(str, marks(labels)))) for mark in (",", " ", "|", "")),
        cells(lambda labels: str(np.array(marks(labels), float))),
        cells(lambda labels: repr(np.array(marks(labels), np.int8))),
    ],
    ids=range(9),
)
def test_a_0_or_1_for_each_label_gives_labels_by_position(read, content):
    assert truths(read("rows", content)) == BY_POSITION


def test_pairs_of_0_and_1_are_positions_only_if_all_rows_are_such(read):
    assert truths(read("a.jsonl", fields(lambda labels: marks(labels)[:2])))[:4] == [["1"], [], ["0"], ["0", "1"]]
    assert truths(read("a.jsonl", fields(lambda labels: list(map(NAMES.index, labels))))) == BY_POSITION


def test_numbers_with_spaces_between_are_several_labels(read):
    assert (
        truths(read("a.csv", cells(lambda labels: " ".join(str(NAMES.index(name)) for name in labels)))) == BY_POSITION
    )


def test_brackets_beside_a_separator_belong_to_the_names(read):
    found = read("a.csv", cells(lambda labels: ";".join(f"[{name}]" for name in labels)))
    assert truths(found) == [[f"[{name}]" for name in labels] for labels in SETS]


@pytest.mark.parametrize(
    "names",
    [
        ["toxic", "severe_toxic", "identity_hate"],
        ["card_arrival", "card_linking", "pin_arrival", "pin_linking"],
        ["very good", "good", "bad", "very bad"],
        ["toxic", "non-toxic", "hate", "non-hate"],
        ["c#", "c++", "c", "f#"],
        ["Science Fiction", "TV Movie", "Drama"],
        ["role::program", "role::data"],
        ["2.10", "2.1", "10", "none"],
    ],
)
@pytest.mark.parametrize("write", [";".join, lambda labels: "{" + ",".join(labels) + "}"])
@pytest.mark.parametrize("several", [0, 1])
def test_names_with_marks_in_them_stay_whole(read, names, write, several):
    sets = [[name] for name in names] * 4 + [names[:2]] * several
    assert (
        truths(read("a.csv", table(["text", "labels"], [("Oil", write(labels)) for labels in sets]), long_form=False))
        == sets
    )


def studio_task(number, text, labels):
    result = [{"from_name": "topic", "type": "choices", "value": {"choices": labels}}]
    annotations = [{"id": 1, "result": result, "was_cancelled": False}, {"id": 2, "result": [], "was_cancelled": True}]
    return {"id": number, "annotations": annotations, "predictions": [], "data": {"text": text}}


def jira_issue(number, text, labels):
    issue = {"summary": text, "description": None, "labels": labels, "status": {"name": "Open", "description": "New"}}
    return {"id": number, "key": f"T-{number}", "fields": issue}


FRAME = pandas.DataFrame(TICKETS, columns=["id", "text", "labels"])
EXPORTS = {
    "Label Studio": json.dumps([studio_task(*ticket) for ticket in TICKETS], indent=1),
    "doccano": lines(lambda number, text, labels: {"id": number, "text": text, "label": labels, "Comments": []}),
    "spaCy": lines(lambda _, text, labels: {"text": text, "cats": VALUES["spaCy"](labels)}),
    "Prodigy": lines(
        lambda _, text, labels: {"text": text, "options": [{"id": "login"}], "accept": labels, "answer": "accept"}
    ),
    "Argilla": lines(lambda _, text, labels: {"fields": {"text": text}, "responses": {"queue": [{"value": labels}]}}),
    "Argilla, flat": lines(
        lambda _, text, labels: {
            "text": text,
            "queue.responses": [labels, ["draft"]],
            "queue.responses.status": ["submitted", "discarded"],
            "queue.suggestion": ["wrong"],
        }
    ),
    "a field for each label": lines(lambda _, text, labels: {"text": text, **VALUES["booleans"](labels)}),
    "tokens": lines(lambda _, text, labels: {"text": text.split(), "labels": labels}),
    "Jira": json.dumps({"startAt": 0, "total": 12, "issues": [jira_issue(*ticket) for ticket in TICKETS]}),
    "Jira's CSV": table(["Summary", "Labels", "Labels"], [(text, *labels, "")[:3] for _, text, labels in TICKETS]),
    "Zendesk": json.dumps(
        {"tickets": [{"subject": text, "tags": labels} for _, text, labels in TICKETS], "next_page": None}, indent=2
    ),
    **{
        f"pandas, {orient}": FRAME.to_json(orient=orient)
        for orient in ("columns", "index", "split", "table", "records")
    },
    "pandas, CSV": FRAME.to_csv(),
    "ticks": flags("x", ""),
    "ones and blanks": flags(1, ""),
    "a row of totals": flags() + "Total,6,6,6\n",
    "fastText with commas": "".join(f"__label__{', __label__'.join(labels)} {text}\n" for _, text, labels in TICKETS),
    "fastText as CSV": "".join(f"__label__{' __label__'.join(labels)},{text}\n" for _, text, labels in TICKETS),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_needs_no_flag(read, tool):
    assert [(row.text, row.truth) for row in read("rows", EXPORTS[tool])] == [ticket[1:] for ticket in TICKETS]


def test_a_task_that_nobody_annotated_is_unlabelled(read):
    tasks = [studio_task(*TICKETS[0]), studio_task(*TICKETS[1]) | {"annotations": []}]
    assert truths(read("a.json", json.dumps(tasks))) == [SETS[0], None]


def test_prodigys_answers_are_about_one_label(read):
    content = "".join(
        f'{{"text": "Oil", "label": "a", "answer": "{word}"}}\n' for word in ("accept", "reject", "ignore")
    )
    expected = [Partial(["a"], []), Partial([], ["a"]), None]
    assert truths(read("a.jsonl", content)) == truths(read("a.jsonl", content, label_field="label")) == expected


def test_a_path_leads_through_lists_in_fields_and_in_cells(read):
    def write(labels):
        return [{"code": name, "name": "Not this"} for name in labels]

    assert truths(read("a.jsonl", fields(write), label_field="labels.code")) == SETS
    assert truths(read("a.csv", cells(write), label_field="labels.code")) == SETS
    with pytest.raises(UserError, match=r"no field 'labels.cod' \(is it 'labels.code'"):
        read("a.jsonl", fields(write), label_field="labels.cod")


LONG = [(number, text, name) for number, text, labels in TICKETS for name in labels]
IN_DOUBT = {
    **{
        f"joined by {mark!r}": (cells(mark.join), re.escape(f"--label-separator '{mark}'"), {"label_separator": mark})
        for mark in ("#", " ", "_", "/", "-", "+", "::", "^")
    },
    "fastText": (
        "".join(f"__label__{'|'.join(labels)} {text}\n" for _, text, labels in TICKETS),
        "--label-separator",
        {"label_separator": "|"},
    ),
    "long": (table(["id", "text", "tag"], LONG), "--long-form", {"long_form": True}),
    "long, without ids": (table(["text", "tag"], [row[1:] for row in LONG]), "--long-form", {"long_form": True}),
    "melted": (table(["id", "text", "tag"], sorted(LONG, key=lambda row: row[2])), "--long-form", {"long_form": True}),
    "fractions": (flags(0.8, 0.2), "a fraction.*--label-threshold", {"label_threshold": 0.5}),
    "fractions in JSON": (
        fields(lambda labels: dict(zip(NAMES, marks(labels, 0.9, 0.1), strict=True))),
        "a fraction",
        {"label_threshold": 0.5},
    ),
    "minus one for no": (flags(1, -1), "holds -1.*--label-threshold", {"label_threshold": 0.5}),
    "no header": (
        table(None, [(text, ",".join(labels)) for _, text, labels in TICKETS], "\t"),
        "no header.*--header",
        {"header": ("text", "labels")},
    ),
}


@pytest.mark.parametrize("form", IN_DOUBT)
def test_a_file_in_doubt_is_refused_with_the_flag_that_reads_it(read, form):
    content, complaint, settings = IN_DOUBT[form]
    with pytest.raises(UserError, match=complaint):
        read("rows", content)
    assert {row.text: row.truth for row in read("rows", content, **settings)} == {
        text: labels for _, text, labels in TICKETS
    }


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (table(["title", "tags"], [("Oil", f"{NAMES[n % 3]} rare{n}") for n in range(30)]), "--label-separator ' '"),
        (cells(lambda labels: int("".join(map(str, marks(labels))))), "leading zeros were lost"),
        (cells(lambda labels: len(labels) / 4), "fractions"),
        (cells(lambda labels: f"{labels[0]} (new, old)"), "may cut in pieces"),
        (cells(lambda labels: "Loans, leases, or credit" if len(labels) > 1 else "Cards"), "may cut in pieces"),
        (fields(lambda labels: [[0, 4, name] for name in labels]), "spans"),
        (fields(lambda labels: [{"code": name} for name in labels]), "--label-field tags.code"),
        (fields(lambda labels: [",".join(labels)]), "lists of one string"),
        (cells(lambda labels: np.array(marks(labels) * 400)), "shortened with ..."),
        (fields(lambda labels: []), "each row that is labelled has an empty set"),
        ("text,label,answer\nOil,a,accept\nGas,a,reject\n", "rejects labels"),
        ("2,1 | oil fell\n2 | gas rose\n", "Vowpal Wabbit"),
        ("text,vip,dept_a,dept_b,dept_c\nOil,1,0,1,0\nGas,0,1,0,1\n", "only some names begin with 'dept'"),
    ],
    ids=lambda value: value[:24],
)
def test_labels_that_cannot_be_meant_are_refused(read, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read("rows", content)


@pytest.mark.parametrize("mark", " _")
@pytest.mark.parametrize("sets", [["oil gas", "tin ore"], ["oil tea", "gas rice", "oil corn", "tin ore"]])
def test_a_few_joined_labels_among_single_ones_are_refused(read, mark, sets):
    content = table(["text", "labels"], enumerate(name.replace(" ", mark) for name in ["oil", "gas"] * 4 + sets))
    with pytest.raises(UserError, match=f"--label-separator '{mark}'"):
        read("a.csv", content, text_field=("text",))


def test_a_value_may_be_named_that_means_unknown(read):
    content = flags() + "unscored,-1,-1,-1\nhalf,1,-1,0\n"
    assert truths(read("a.csv", content, unknown_label="-1")) == [*SETS, None, Partial(["billing"], ["parcel"])]
    assert truths(read("a.jsonl", '{"text": "a", "label": -1}\n{"text": "b", "label": 0}', unknown_label="-1")) == [
        None,
        ["0"],
    ]


def test_a_blank_among_zeros_and_ones_is_unknown(read):
    content = "text,a,b\nOil,1,0\nGas,0,1\nTin,1,\nTea,,\n"
    assert truths(read("a.csv", content))[2:] == [Partial(["a"], []), None]
    assert truths(read("a.csv", content, empty_labels="none"))[2:] == [["a"], []]


def test_a_row_without_a_tick_is_unlabelled(read):
    content = "text,a,b\nOil,x,\nGas,,x\nTea,,\n"
    assert truths(read("a.csv", content)) == [["a"], ["b"], None]
    assert truths(read("a.csv", content, empty_labels="none"))[2] == []
    assert truths(read("a.csv", content, empty_labels="unknown"))[0] == Partial(["a"], [])


@pytest.mark.parametrize(
    "content",
    [
        "text,labels,add,remove\nOil,a,,\nGas,,b;c,a\nTin,,,b\n",
        '{"text": "Oil", "labels": ["a"]}\n'
        '{"text": "Gas", "add": ["b", "c"], "remove": ["a"]}\n{"text": "Tin", "remove": ["b"]}',
    ],
)
def test_corrections_are_rows_too(read, content):
    assert truths(read("rows", content)) == [["a"], Partial(["b", "c"], ["a"]), Partial([], ["b"])]


def test_spellings_are_merged_and_case_is_warned_of(read, caplog):
    spellings = ["caf\N{LATIN SMALL LETTER E WITH ACUTE}", " cafe\N{COMBINING ACUTE ACCENT}", "Oil", "oil "]
    content = "".join(json.dumps({"text": "a", "labels": [name]}) + "\n" for name in spellings)
    assert truths(read("a.jsonl", content)) == [["café"], ["café"], ["Oil"], ["oil"]]
    assert caplog.text.count("differ only in case") == 1
