import pytest

from seshat_jupyter.documents.markdown import html_as_markdown, html_tables

LINKED = "<link rel=stylesheet href=site.css>"


@pytest.mark.parametrize(
    ("head", "cell", "wanted"),
    [
        ("<style>.h {display: none}</style>", "<span class=h>0007</span>5,000", "5,000"),
        ("<style>td > i {visibility: hidden}</style>", "5,000<i>0007</i>", "5,000"),
        ("<style>.h {display: none}</style>", "<span class=h>5,000</span>", "5,000"),
        ("<style>body {visibility: hidden}</style>", "<span>5</span> kg", "5 kg"),
        ("", "<div hidden>7</div>5", "5"),
        ("", '<b style="font-size:0">7</b>5', "5"),
        (LINKED, "<span class=h>0007</span>5,000", "0007; 5,000"),
        (LINKED, "<span>7</span>500", "7; 500"),
        (LINKED, "<span class=sign>$</span>1<span class=cents>.50</span>", "$1.50"),
        ("", "<b>1</b><span>2</span>", "12"),
        ("", '<span>12</span><span style="display:block">34</span>', "12; 34"),
        ("", '<div style="display:flex"><span>12</span><span>345</span></div>', "12; 345"),
        ("", "12<br>345", "12; 345"),
        ("", "<p>12</p>\n<p>345</p>", "12; 345"),
        ("", "North<br>East", "North East"),
        ("", '10<span style="vertical-align:super">-6</span>', "10^-6"),
        ("", "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "1/2"),
        ("", "<del>9</del>8", "~~9~~8"),
    ],
)
def test_a_cell_reads_as_it_looks(head, cell, wanted):
    page = f"{head}<table><tr><th>a<th>b<tr><td>1<td>{cell}</table>"
    assert html_as_markdown(page).splitlines()[-1] == f"| 1 | {wanted} |"
    assert html_tables(page)[0].texts()[1] == ["1", wanted]


@pytest.mark.parametrize(
    ("html", "wanted"),
    [
        ('<span>12</span><span style="display:block">34</span>', "12; 34"),
        ("<ol start=5><li>a<li>b</ol>", "5. a\n\n6. b"),
        ("<ol><li>a<li value=9><p>b<li>c</ol>", "1. a\n\n9. b\n\n10. c"),
        ("<ol reversed type=I start=4><li>a<li>b</ol>", "IV. a\n\nIII. b"),
        ("<div hidden><p>Second tab</div>", "Second tab"),
        ("<pre><span class=a>1</span><span class=b>2</span></pre>", "```\n12\n```"),
        ("<table><tr><td><h1>Title</h1><td><p>1<p>2</table>", "# Title\n\n1\n\n2"),
    ],
)
def test_text_outside_tables(html, wanted):
    assert html_as_markdown(html) == wanted


def test_merged_cells_name_and_fill_their_columns():
    [table] = html_tables("""<h2>Trade</h2><table>
    <tfoot><tr><td colspan=99>Source: us</tfoot>
    <thead><tr><th rowspan=2>Land<th colspan=2>Exports<tr><th>2023<th>2024</thead>
    <tr><td rowspan=0>UK<td>3<sup><a href=#n>2</a></sup><td>4<sup>[b]</sup>
    <tr><td colspan=2>10<sup>6</sup></table>""")
    assert table.title == "Trade"
    assert table.names() == ["Land", "Exports 2023", "Exports 2024"]
    assert table.delimited().splitlines()[2:] == ["UK\t3\t4", "UK\t10^6\t", "Source: us\t\t"]


def test_a_grid_is_read_by_its_numbers_and_says_what_it_lacks():
    def row(number, *cells, role="gridcell"):
        inner = "".join(f"<span role={role} aria-colindex={x}>{text}</span>" for x, text in cells)
        return f"<div role=row aria-rowindex={number}>{inner}</div>"

    header = row(1, (1, "id"), (2, "a"), (3, "b"), role="columnheader")
    pinned = row(3, (1, "2")) + row(2, (1, "1"))
    rest = row(2, (2, "10"), (3, "20")) + row(3, (3, "30"))
    page = f"<div role=grid aria-rowcount=50>{header}{pinned}{rest}</div>"
    assert html_tables(page)[0].texts() == [["id", "a", "b"], ["1", "10", "20"], ["2", "", "30"]]
    assert "| 2 |  | 30 |\n\n(47 more rows" in html_as_markdown(page)


def test_a_table_inside_a_layout_is_the_only_one():
    inner = "<table><tr><td>a<td>b<tr><td>1<td>2</table>"
    found = html_tables(f"<table><tr><td>Menu<td>{inner}</table>")
    assert [table.texts() for table in found] == [[["a", "b"], ["1", "2"]]]
