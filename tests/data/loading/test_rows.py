"""Each line of data becomes one row, with its values in their own columns."""

import pytest


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "texts",
    [
        ['"so good', "plain", 'size 12"', "last"],
        ["first", '"', '"', "last"],
        ["first", '"open', "plain", 'shut"'],
        ['"a', 'b"', '"c', 'd"'],
    ],
)
@pytest.mark.parametrize("layout", ["{n}_{text}_5", "{n}_{text}", "{text}_k"])
def test_stray_quotes_swallow_no_row(load, separator, texts, layout):
    lines = [layout.format(n="id", text="text").replace("5", "n")]
    lines += [layout.format(n=n, text=text) for n, text in enumerate(texts)]
    loaded = load("\n".join(lines).replace("_", separator) + "\n")
    assert loaded.values["text"] == texts
    assert "quotes are part of the values" in loaded.notes


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('id\ttext\tn\n1\t"two\nlines"\t5\n2\tb\t6\n', "two\nlines"),
        ('name,text\nAnn,"12 Elm St\nOslo, Norway"\nBo,b\n', "12 Elm St\nOslo, Norway"),
        ('id,text,n\n1,"a,b\nc,d",5\n2,b,6\n', "a,b\nc,d"),
    ],
)
def test_a_value_may_have_several_lines(load, text, value):
    assert load(text).values["text"] == [value, "b"]


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotes_among_short_rows(load, separator):
    text = 'id_text_n\n1_"so good_5\n2_plain\n3_size 12"_7\n'.replace("_", separator)
    assert load(text).values["n"] == [5, None, 7]


def test_stray_quotes_beside_needed_ones_are_named(refusal):
    error = refusal('id,text,n\n1,"a, b",4\n2,"so good,5\n3,plain,6\n4,size 12",7\n')
    assert "Line 3 opens a quote" in error.without_values


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("day;a;b;shut\n13/01/2012;35;38;\n14/01/2012;83;68;\n15/01/2012;135;104\n", [None] * 3),
        ('"id","note","n","ok"\n' + '"A","batch:7;template:9;","1"\n' * 3, [None] * 3),
        ('id,note,n,ok\nA,"x;y;z",1\nB,"x;y;z",2,yes\nC,"x;y;z"\n', [None, "yes", None]),
        ("id;a;b;c\nA;1,5\nB;2,5;3,5\nC;1,5;2,5;4,5\n", [None, None, 4.5]),
        ("id\ta\tb\tc\nA\t1\t2\t3\nNew York\nC\t1\n", [3, None, None]),
        ("id,a,b,c\nA,1,2,3\nB,1\nNew York\n", [3, None, None]),
        ("1,2,3\n4,5,6,7\n8,9,10,11\n", [None, 7, 11]),
        ("Title\n\nid,a,b,c\nA,1\nB,1,2\nC,1,2,3\nTotal,3,4,3\nSource: us\n", [None, None, 3]),
    ],
)
def test_rows_may_leave_off_their_last_fields(load, text, last):
    loaded = load(text)
    assert loaded.frame.shape == (3, 4)
    assert list(loaded.values.values())[-1] == last
    assert "too few fields" in loaded.notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,note,n\n1,a,5\n2,broken\nline,6\n3,c,7\n4,d,8\n", "Line 4"),
        ("name,age,town\nAnn,3,Oslo\nBo,Rome\nCy,5,Lima\n", "Line 3"),
        ("name,town,age\nAnn,Oslo,3\nBo,4\nCy,Lima,5\n", "Line 3"),
        ("a  b  c\n1  2  3\n4     6\n7  8  9\n1  2  3\n4  5  6\n", "Line 3"),
        ("#id,name\n1,Office, Oslo\n2,Navy\n3,Survey, Rome\n4,Post\n", "Line 2"),
        ("1,Navy\n2,Office, Oslo\n3,Survey, Rome\n4,Post\n", "Line 2"),
        ("lat,lon,height,zone\n52.5,13.4,38.0,GMT\n\ntime,temp\n1,1.5\n2,2.5\n", "Line 4"),
        ("name,a,b\nAnn,10,20\nBo,1", "cut short"),
    ],
)
def test_a_row_that_lost_another_field_is_named(refusal, text, cause):
    assert cause in refusal(text).without_values


def test_a_closing_sentence_with_commas_is_no_short_row(load):
    loaded = load("id,a,b\nA,1,2\nB,3,4\nFigures are rounded, and may change\n")
    assert loaded.values == {"id": ["A", "B"], "a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize(
    ("text", "texts"),
    [
        ('id\ttext\r1\t"good\n2\tplain\n3\t12"\r4\tlast\r', ['"good', "plain", '12"', "last"]),
        ('id,text\r1,12"\n2,plain\n3,14"\r4,last\r', ['12"', "plain", '14"', "last"]),
        ('id,text\r1,"two\nlines"\r2,last\r', ["two\nlines", "last"]),
        ("id,text\r" + f"1,{'a' * 3000}\r" * 90 + "2,b\n3,c\n", ["a" * 3000] * 90 + ["b", "c"]),
    ],
    ids=["stray quotes", "inches", "within a value", "appended later"],
)  # fmt: skip
def test_mixed_line_endings_lose_no_row(load, text, texts):
    assert load(text).values["text"] == texts


def test_quotes_are_not_taken_for_text_where_each_name_has_them(refusal):
    text = '"id"\t"text"\t"n"\n"1"\t"so good\t5\n2\tplain\t6\n3\tsize 12"\t"7"\n'
    assert "Line 2 opens a quote" in refusal(text).without_values
