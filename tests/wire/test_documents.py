import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamml.data.batch import Partial
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Document, FeedbackMessage, InvalidRecord, Parser, id_key
from streamml.wire.values import MAX_NESTING

PARSER = Parser()


def encode(**fields):
    return json.dumps(fields).encode()


def nested(depth):
    return b'{"text": "a", "x": ' + b"[" * depth + b"]" * depth + b"}"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (encode(id="a1", text="Wheat", other={"x": float("nan")}), ("a1", "Wheat", None, None)),
        (encode(text="Oil", labels=["crude"], features=None), (None, "Oil", None, ["crude"])),
        (encode(id=None, text="Oil", labels=None), (None, "Oil", None, None)),
        (encode(id=7, features={"pitch": 3}, labels=[]), (7, "", {"pitch": 3.0}, [])),
        (encode(id=2**70, text=None, features=[0, 1.5], labels=[3, "x"]), (2**70, "", [0.0, 1.5], ["3", "x"])),
        (b"\xef\xbb\xbf" + '{"text": "小麦"}\r\n'.encode(), (None, "小麦", None, None)),
        (encode(features={"a": None, "b": 1}), (None, "", {"b": 1.0}, None)),
        (encode(features=[None, 2]), (None, "", [0.0, 2.0], None)),
        (nested(MAX_NESTING - 1), (None, "a", None, None)),
    ],
    ids=range(9),
)
def test_valid_documents(value, expected):
    assert PARSER.document(value) == Document(*expected)


@pytest.mark.parametrize("sent", [7, 7.0, "7"])
def test_an_id_keeps_its_type_and_compares_without_it(sent):
    parsed = PARSER.document(encode(id=sent, text="a")).id
    assert (type(parsed), id_key(parsed)) == (type(sent), "7")


REFUSED = [
    (b"", "not JSON"),
    (b"SECRET words", "not JSON"),
    (b'{"text": "SECRET', "not JSON"),
    ('{"text": "SECRET é"}'.encode("cp1252"), "not UTF-8 at byte 17"),
    (b'["SECRET"]', "not a JSON object"),
    (b"null", "not a JSON object"),
    (encode(text={"a": "SECRET"}), "text must be a string"),
    (encode(text="SECRET", id=True), "id must be a string or a finite number"),
    (encode(text="SECRET", id=float("nan")), "id holds NaN"),
    (encode(text="a", id="SECRET" * 1000), "limit of 4,096 characters"),
    (encode(text="a", labels="['SECRET"), "labels holds a list that is malformed"),
    (encode(text="a", labels={"SECRET": "SECRET"}), "must be marked yes or no"),
    (encode(text="a", labels={"SECRET": 0.5}), "--label-threshold"),
    (encode(text="a", labels=True), "labels must be a list"),
    (encode(text="a", labels=[0, 0]), "--multi-hot"),
    (encode(features=[""] * 900_000), "features must be numbers, by name"),
    (b'{"features": [' + b"0," * 1_000_000 + b"0]}", "limit of 1,000,000"),
    (('{"text": "' + "\ufdfa" * 500_000 + '"}').encode(), "once normalised"),
    (b'\0\0\0\0\7{"text": "SECRET"}', "--schema-registry-url"),
    (encode(text="a", labels=["SECRET" * 100]), "limit of 500 characters"),
    (encode(text="a", labels=list(map(str, range(1001)))), "limit of 1,000"),
    (encode(features={"SECRET": "1"}), "features must be numbers"),
    (encode(features={"SECRET": float("inf")}), "features holds NaN or an infinite"),
    (encode(features=[10**400]), "features holds NaN or an infinite"),
    (encode(features=[None]), "nothing to classify"),
    (encode(body="SECRET"), "nothing to classify"),
    (encode(text=" \n", features={}), "nothing to classify"),
    (encode(text="SECRET" * 2**21), "too large"),
    (nested(10 * MAX_NESTING), "limit of 200 levels"),
]


@pytest.mark.parametrize(("value", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_a_refusal_names_the_cause_and_quotes_nothing(value, reason):
    with pytest.raises(InvalidRecord, match=reason) as refusal:
        PARSER.document(value)
    assert "SECRET" not in str(refusal.value)


def test_fields_are_found_by_dotted_paths():
    fields = FieldSettings(id_field="meta.key", text_field=("title", "parts.1.body", "a.b"), label_field="meta.tags")
    value = encode(meta={"key": 4, "tags": ["x"]}, title="One", parts=[{}, {"body": "two"}], text="no", **{"a.b": "3"})
    parser = Parser(fields)
    assert parser.document(value) == Document(4, "One\ntwo\n3", None, ["x"], b"")
    assert parser.document(encode(meta=None, parts=[{}, {"body": "two"}])) == Document(None, "two", None, None)
    with pytest.raises(InvalidRecord, match=r"meta\.tags must be a list"):
        parser.document(encode(title="One", meta={"tags": 0.5}))
    assert parser.feedback(encode(meta={"key": 4, "tags": ["x"]})) == parser.feedback(encode(id=4, labels=["x"]))


def test_a_separator_splits_labels_that_come_as_one_string():
    parser = Parser(FieldSettings(label_separator=";"))
    assert [parser.document(encode(text="t", labels=cell)).labels for cell in ("a; b;", "", ["a;b"])] == [
        ["a", "b"],
        None,
        ["a;b"],
    ]


@pytest.mark.parametrize("blank", ["", " ", [""], [None]])
def test_a_blank_is_unlabelled_unless_it_is_said_to_mean_none(blank):
    value = encode(text="a", labels=blank)
    assert PARSER.document(value).labels is None
    assert Parser(FieldSettings(empty_labels="none")).document(value).labels == []


def test_fields_may_each_hold_a_number_a_category_or_a_label():
    fields = FieldSettings(
        feature_columns=("size", "kind"), category_field=("user.plan", "zip"), label_columns=("a", "b")
    )
    value = encode(Size="2.5", kind="box", user={"plan": ["pro", "old"]}, zip=75001, features=[3], a=True, b=0)
    features = {"0": 3, "size": 2.5, "kind=box": 1, "zip=75001": 1, "user.plan=pro": 1, "user.plan=old": 1}
    assert Parser(fields).document(value) == (None, "", features, ["a"], b"")


def test_feedback_is_a_whole_set_or_partial():
    assert PARSER.feedback(encode(id="a", labels=[])) == FeedbackMessage("a", [])
    assert PARSER.feedback(encode(id=1, add=["x"], remove=["y"])) == FeedbackMessage(1, Partial(["x"], ["y"]))
    assert PARSER.feedback(encode(remove=["y"], labels=None)) == FeedbackMessage(None, Partial([], ["y"]))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "says nothing"),
        ({"add": [], "remove": []}, "says nothing"),
        ({"labels": ["a"], "add": ["b"]}, "not both"),
        ({"add": ["a"], "remove": ["a"]}, "same label"),
        ({"add": 0.5}, "add must be a list"),
    ],
)
def test_unclear_feedback_is_refused(fields, reason):
    with pytest.raises(InvalidRecord, match=reason):
        PARSER.feedback(encode(id="a", **fields))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
OBJECTS = st.dictionaries(st.sampled_from(["id", "text", "features", "labels", "add", "remove"]), JSON)


@given(st.binary(max_size=30) | OBJECTS.map(lambda fields: encode(**fields)))
def test_any_value_gives_a_record_or_a_one_line_reason(value):
    for parse, kind in ((PARSER.document, Document), (PARSER.feedback, FeedbackMessage)):
        try:
            assert isinstance(parse(value), kind)
        except InvalidRecord as refusal:
            assert str(refusal).isprintable()


@given(OBJECTS)
def test_json_and_its_decoded_value_are_read_alike(fields):
    def outcome(parse, value):
        try:
            return repr(parse(value))
        except InvalidRecord as refusal:
            return str(refusal)

    for record in (fields, fields | {"text": "Oil"}):
        assert outcome(PARSER.document, encode(**record)) == outcome(PARSER.document_of, record)


@pytest.mark.parametrize(
    ("sent", "labels"), [(2, ["2"]), ("['a', 'b']", ["a", "b"]), ("[bug], [ui]", ["[bug]", "[ui]"])]
)
def test_a_separator_admits_a_bare_number_and_labels_in_brackets(sent, labels):
    assert Parser(FieldSettings(label_separator=",")).document(encode(text="a", labels=sent)).labels == labels


def test_a_category_called_labels_is_not_taken_for_the_labels():
    parser = Parser(trained=FieldSettings(label_field="queue", category_field=("labels",)))
    document = parser.document(encode(text="Oil", labels=["bug"], queue=["a"]))
    assert (document.features, document.labels) == ({"labels=bug": 1}, ["a"])
