import pytest

from streamml.data.batch import Partial
from streamml.errors import UserError

HEADER = """% A comment
@RELATION 'shop: -C 2 -split-number 5'
@attribute cheap {0,1}
@attribute 'well made' { yes, no }
@attribute price REAL % in euros
@attribute colour {red,'dark, blue'}
@attribute boxed{0,1}
@attribute note string
@attribute sold date "yyyy-MM-dd"

@DATA
"""
PLAIN = "@relation r\n@attribute x numeric\n@attribute a {0,1}\n@attribute w {0,1}\n@data\n0.5,1,1\n"
XML = '<labels xmlns="http://mulan.sourceforge.net/labels"><label name="a"></label></labels>'


def test_every_kind_of_value(read):
    rows = read("a.arff", HEADER + "1, no, 2.5, 'dark, blue', 1, 'It\\'s 5%\\n', 2020-01-01 % why\n?,no,?,?,0,?,?\n")
    assert rows == [
        (1, "It's 5%\n", {"price": 2.5, "colour=dark, blue": 1, "boxed": 1}, ["cheap"]),
        (2, "", {}, Partial([], ["well made"])),
    ]
    assert read.dataset.declared_labels == ["cheap", "well made"]


def test_what_a_sparse_row_omits_is_the_first_value(read):
    assert read("a.arff", HEADER + "{}\n") == read("a.arff", HEADER + "0,yes,0,red,0,'',?\n")


def test_missing_labels_leave_a_row_unlabelled(read):
    assert read("a.arff", HEADER + "?,?,1,red,0,a,?\n", labelled=False)[0].truth is None


@pytest.mark.parametrize("name", ["my-set.arff", "my-set-train.arff", "my-set_test.arff.gz"])
def test_mulan_labels_are_found_beside_the_file(read, name):
    (read.folder / "my-set.xml").write_text(XML)
    assert read(name, PLAIN) == [(1, "", {"x": 0.5, "w": 1}, ["a"])]


def test_mulan_labels_from_elsewhere(read, tmp_path):
    (tmp_path / "l.xml").write_text(XML)
    assert read("b.arff", PLAIN, labels_xml=tmp_path / "l.xml")[0].truth == ["a"]
    assert read("c.arff", PLAIN, like=read.dataset)[0].truth == ["a"]
    (tmp_path / "l.xml").write_text(XML.replace('"a"', '"z"'))
    with pytest.raises(UserError, match="has no attribute 'z'"):
        read("b.arff", PLAIN, labels_xml=tmp_path / "l.xml")


def test_a_nominal_class(read):
    content = "@relation r\n@attribute x real\n@attribute class {'a, b',c}\n@data\n1,'a, b'\n"
    assert read("a.arff", content)[0].truth == ["a, b"]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("1,no,2", "a value for each of the 7 attributes"),
        ("1,no,,red,0,a,?", "a value is empty"),
        ("1,no,two,red,0,a,?", "'price' holds 'two'"),
        ("1,no,2,pink,0,a,?", "'colour' holds 'pink', not one of 'red'"),
        ("1,no,2,red,0,'a,?", "a quote is not closed"),
        ("{7 1}", "past the last attribute"),
        ("{0 1,0 1}", "repeated"),
        ("{0 1,2 3", "closing brace"),
        ("{0:1}", "pairs such as"),
        ("{0 1}, {5}", "weights are not supported"),
    ],
)
def test_a_bad_row_is_named(read, row, complaint):
    with pytest.raises(UserError, match=f"line 13: .*{complaint}"):
        read("a.arff", f"{HEADER}{{0 1}}\n{row}\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("@relation r\n@attribute bag relational\n", "line 2: .*'relational' are not supported"),
        ("@relation r\n@attribute x real\n", "has no @data line"),
        (PLAIN.replace(" r\n", " 'r: -C 3'\n"), "says -C 3, but has only 3"),
        (PLAIN.replace("numeric", "{0,1}"), "--labels-xml"),
    ],
)
def test_a_bad_header_is_named(read, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read("a.arff", content)


def test_the_xml_file_overrules_a_label_count_that_is_stale(read):
    stale = PLAIN.replace(" r\n", " 'r: -C 1 -weka.filters.unsupervised.attribute.Reorder-R2,1,3'\n")
    with pytest.raises(UserError, match=r"reordered afterwards.*--labels-xml"):
        read("stale.arff", stale)
    (read.folder / "stale.xml").write_text(XML)
    assert read("stale.arff", stale) == [(1, "", {"x": 0.5, "w": 1}, ["a"])]


def test_targets_with_several_classes_are_named_as_such(read):
    content = "@relation 'r: -C 1'\n@attribute grade {A,B,C}\n@attribute age numeric\n@data\nB,30\n"
    with pytest.raises(UserError, match=r"multi-target.*'grade'.*--label-field"):
        read("a.arff", content)
    assert read("a.arff", content, label_field="grade")[0].truth == ["B"]
