import pytest

from streamml.data.batch import Partial
from streamml.errors import UserError

CLEAN = [("7", "Oil, fell", {}, ["crude", "money fx"]), ("8", "Rain", {}, ["grain"])]


@pytest.mark.parametrize(
    "cell",
    [
        "crude;money fx",
        "crude|money fx",
        '"crude, money fx"',
        "crude; money\N{NO-BREAK SPACE}fx;crude;",
        '"crude\nmoney fx"',
        "\"['crude', 'money fx']\"",
        '"[""crude"", ""money\\u0020fx""]"',
        "['crude' 'money fx']",
        "\"('crude', 'money fx')\"",
        '"{crude,""money fx""}"',
        "\"[np.str_('crude'), np.str_('money fx')]\"",
    ],
)
def test_spellings_of_a_label_cell(read, cell):
    assert read("a.csv", f'id,text,labels\n7,"Oil, fell",{cell}\n8,Rain,grain\n') == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        'ID;Text;Tags\r\n7;Oil, fell;"crude;money fx"\r\n8;Rain;grain\r\n;;\r\n',
        "sep=;\nid;text;labels\n7;Oil, fell;crude|money fx\n8;Rain;grain",
        'Report, May,,\n,,\nid,text,labels,\n7,"Oil, fell",crude;money fx,\n\n8,Rain,grain,\n',
        ',id,body,labels\n0,7,"Oil, fell",crude;money fx\n1,8,Rain,grain\n',
        '"id", "text", "labels"\n"7", "Oil, fell", "crude;money fx"\n 8 , Rain , grain \n',
        "id\ttext\tlabels\n7\tOil, fell\tcrude,money fx\n8\tRain\tgrain\n",
    ],
)
def test_files_as_people_save_them(read, content):
    assert read("a.csv", content) == CLEAN


def test_the_choice_is_shown(read):
    assert read("a.csv", "id,body,year,title,tags\n1,fell,1999,Oil,x;y\n")[0].text == "Oil\nfell"
    expected = "CSV; id: 'id'; text: 'title', 'body'; labels: 'tags'; ignored: 'year'; labels split on ';'"
    assert read.dataset.description == expected


def test_quotes_in_a_tsv_file_that_quotes_nothing(read):
    texts = ['"Hi" she said', '"Open', 'a "b" c', '"One" and "two"', '"Last']
    assert [row.text for row in read("a.tsv", "text\tlabels\n" + "".join(f"{t}\tx\n" for t in texts))] == texts


def test_numbers_categories_and_flags(read):
    rows = read("a.csv", 'size,colour,A,B\n"1,200.5",red,TRUE,x\nNA,blue,FALSE,\n12%,,?,x\n')
    assert [(row.features, row.truth) for row in rows] == [
        ({"size": 1200.5, "colour=red": 1}, ["A", "B"]),
        ({"colour=blue": 1}, []),
        ({"size": 0.12}, Partial(["B"], [])),
    ]
    assert read.dataset.declared_labels == ["A", "B"]


def test_decimal_commas(read):
    assert [row.features["x"] for row in read("a.csv", "x;labels\n0,5;a\n1.234;a\n1,234;a\n")] == [0.5, 1234, 1.234]
    assert read("a.csv", "x;labels\n1,234;a\n", decimal="comma")[0].features == {"x": 1.234}


@pytest.mark.parametrize("columns", [("c?",), ("c1..c2",), ("c1", "C2")])
def test_naming_label_columns(read, columns):
    assert read("a.csv", "w,c1,c2,v\n1,0,1,1\n", label_columns=columns) == [(1, "", {"w": 1, "v": 1}, ["c2"])]


def test_numbered_label_columns(read):
    assert [row.truth for row in read("a.csv", "text,tag1,tag2\nOil,a,b\nGas,a,\nTin,b,b\n")] == [
        ["a", "b"],
        ["a"],
        ["b"],
    ]


def test_a_file_without_a_header(read):
    assert read("a.tsv", "Oil\t3,4\te1\n", header=("text", "labels", "id")) == [("e1", "Oil", {}, ["3", "4"])]


def test_empty_label_cells(read):
    content = "text,labels\nOil,a\nGas,\nTin,[]\nTea,NULL\n"
    assert [row.truth for row in read("a.csv", content)] == [["a"], None, [], None]
    assert [row.truth for row in read("a.csv", content, empty_labels="none")] == [["a"], [], [], None]


@pytest.mark.parametrize("content", ['text\n"Oil, fell"\nRain\n', 'text,labels\n"Oil, fell",\nRain,\n'])
def test_a_file_without_labels_teaches_nothing(read, content):
    assert read("a.csv", content, labelled=False) == [(1, "Oil, fell", {}, None), (2, "Rain", {}, None)]
    with pytest.raises(UserError, match="has no label"):
        read("a.csv", content)


def test_a_test_file_follows_its_training_file(read):
    read("train.csv", "size,grade,A,B\n0.5,x1,1,0\n2.5,y1,0,1\n")
    rows = read("test.csv", "B,Grade,A,Size\n1,3,0,1\n", like=read.dataset)
    assert rows == [(1, "", {"grade=3": 1, "size": 1}, ["B"])]
    with pytest.raises(UserError, match="has no column 'size'"):
        read("test.csv", "B,grade,A\n1,3,0\n", like=read.dataset)


def test_a_models_labels_tell_flags_from_features(read):
    assert read("a.csv", "x,w,A\n0.5,1,1\n", labelled=False, label_names=["A"])[0].features == {"x": 0.5, "w": 1}
    assert read("a.csv", "x,w\n0.5,1\n", labelled=False, label_names=["A"])[0].features == {"x": 0.5, "w": 1}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('text,labels\n"Two\nlines",a\nOil, fell,a\n', "line 4: the row does not have the header's 2 cells"),
        ("text,labels\nOil,a\nGas\n", "line 3: the row does not have"),
        ('labels,text\na,Oil\na,"Cut sho', "line 3: a quote is not closed"),
        ("text,labels\n ,b\n", "has no rows that can be used"),
        ("age,is_member,sport,music\n31,1,0,1\n45,0,1,0\n", "may be labels or features"),
        ("x1,x2,sport,music\n31,1,0,1\n45,0,1,0\n", "may be labels or features"),
        ("age,smoker,icd1,icd2,icd3\n31,1,0,1,0\n45,0,1,0,1\n", "may be labels or features"),
        ("text,labels\nOil,a\ntext,labels\n", "line 3: the header is repeated"),
        ('text\tlabels\n"Oil\ta\nGas"\tb\n', "line 2: stray quotes join 2 rows"),
        ("x,labels\n1.5,a\n2,a\n#DIV/0!,b\n", "line 4: column 'x' holds '#DIV/0!'"),
        ("x,labels\n1.5,a\n1e999,a\n", "line 3: .* not a finite number"),
        ("text,A,B\nOil,1,0\nGas,0,1\nTin,2,0\nTea,0,0\n", "line 4: label column 'A' holds a number other than 0 or 1"),
        ("x;labels\n1,234;a\n", "pass --decimal"),
        ('x,labels\n"1,234",a\n', "pass --decimal"),
        ('text,labels\nOil,"[0, 1, 0]"\nGas,[2]\nTin,[3]\n', "line 2: .* a 0 or 1 for every label"),
        ("text,labels\nOil,a b\nGas,a\nTin,b\n", "'a b', which may be one or several"),
        ('text,labels\nOil,"a,b"\nGas,a;b\n', "'a,b', which may be one or several"),
        ("story,year,labels\nOil fell again,1987,a\n", "text in 'story': say so with --text-field"),
        ("a,b,c\n1,0,1\n", "may be labels or features"),
        ("0.5,1.5,1\n2.5,3.5,0\n", "has no header"),
        ("text,text,labels\na,b,c\n", "several columns named 'text'"),
        ("text,labels\nOil," + "x" * 501, "line 2: column 'labels' holds a name longer than the limit"),
    ],
)
def test_mistakes_are_named(read, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read("a.csv", content)


def test_a_wrong_name_lists_the_real_ones(read):
    with pytest.raises(UserError, match=r"no column 'stroy' \(is it 'story'\?\); its columns are 'story', 'labels'"):
        read("a.csv", "story,labels\nOil,a\n", text_field=("stroy",))


def test_skipped_rows_are_logged_and_keep_their_numbers(read, caplog):
    rows = read("a.csv", "text,labels\nOil,a\n,b\nx,y,z\nGas,c\n", skip_bad_rows=True)
    assert (rows, read.dataset.skipped) == ([(1, "Oil", {}, ["a"]), (4, "Gas", {}, ["c"])], 2)
    assert "line 3" in caplog.text and "line 4" in caplog.text and "skipped 2 of 4 rows" in caplog.text


def test_columns_called_labels_leave_the_other_flags_to_be_features(read):
    rows = read("a.csv", "age,smoker,label_flu,label_cold\n31,1,0,1\n45,0,1,0\n")
    assert (rows[0].features, rows[0].truth) == ({"age": 31, "smoker": 1}, ["label_cold"])
