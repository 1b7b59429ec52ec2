import gzip
from pathlib import Path

import pandas as pd
import pytest
from support.documents import drawn, pdf, xlsx
from support.website import answer, redirect

from seshat_jupyter.testing import call

ROWS = [["Region", "2023", "2024"], ["North", "1,200.5", "1,310"], ["South", "", "2,345"]]
TABLE = "<table>" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in ROWS) + "</table>"
CSV = 'Region,2023,2024\nNorth,"1,200.5","1,310"\nSouth,,"2,345"\n'
LOADED = {"Region": ["North", "South"], "2023": [1200.5, None], "2024": [1310, 2345]}


def load(session, path, **options):
    return session.call_tool("load_table", {"path": path, "name": "t", **options})


def assert_loaded(frame):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(LOADED), check_dtype=False)


def replay(result):
    exec(result.text.removeprefix("Ran:\n").partition("\ndownloads/")[0], fresh := {"pd": pd})
    return fresh["t"]


@pytest.mark.parametrize(
    "page",
    [
        answer(f"<h1>Sales</h1>{TABLE}"),
        answer(TABLE, "application/vnd.ms-excel"),
        answer(CSV, "application/vnd.ms-excel"),
        answer(gzip.compress(CSV.encode()), "application/gzip"),
        answer(pdf(drawn(ROWS)), "application/octet-stream"),
    ],
    ids=["page", "page as a workbook", "csv", "gzip", "pdf"],
)
def test_a_url_loads_replays_without_a_request_and_is_undone(site, open_session, page):
    site.pages["/get"] = page
    session = open_session(namespace=(variables := {}))
    result = load(session, "http://a.test/get?id=1")
    assert_loaded(variables["t"])
    assert_loaded(replay(result))
    assert len(site.visits) == 1 and "[Changed]" in result.text
    session.undo()
    assert "t" not in variables and not Path("downloads").exists()


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<table><tr><th>k<th>n<tr><th>All<th>3<tr><td>a<td>1<tr><td>b<td>2", {"n": [3, 1, 2]}),
        ("<html lang=de><table><tr><th>k<th>n<tr><td>a<td>1.234", {"n": [1234]}),
        ("<style>.h{display:none}</style><table><tr><th>k<th>n<tr><td>a<td><i class=h>07</i>5",
         {"n": [5]}),
        ("<table><tr><td colspan=3>Title<tr><th>k<th>n<th>m<tr><td>a<td colspan=2>7"
         "<tr><td>b<td>1<td>2", {"n": [7, 1], "m": [0, 2]}),
        ("<table><tr><th><th colspan=2>Sales<tr><th>k<th>2023<th>2024<tr><td>a<td>1<td>2",
         {"Sales 2023": [1], "Sales 2024": [2]}),
        ("<table><tr><td>a<td>1<tr><td>b<td>2", {"column_2": [1, 2]}),
        ("<table><tr><th>k<th>n<tr><td>a<td>1,234", "Pass decimal"),
        (TABLE * 2, "Pass sheet"),
    ],
)  # fmt: skip
def test_a_page_loads_alike_from_a_file_and_by_url(site, open_session, page, expected):
    site.pages["/"] = page
    Path("page.html").write_text(page)
    session = open_session(namespace=(variables := {}))
    said, frames = [], []
    for path in ("page.html", "http://a.test/"):
        said.append(load(session, path).text.split("\n")[0])
        frames.append(variables.pop("t", None))
    if isinstance(expected, str):
        assert said[0] == said[1] and expected in said[0]
    else:
        pd.testing.assert_frame_equal(*frames)
        assert frames[0][list(expected)].fillna(0).to_dict("list") == expected


def test_schema_privacy_keeps_the_titles_of_a_local_page(model, open_session):
    Path("page.html").write_text(f"<h2>Mergers</h2>{TABLE}<h2>Layoffs</h2>{TABLE}")
    model.add(call("load_table", path="page.html", name="t", sheet="mergers"), "Done.")
    [record] = open_session(privacy="schema").submit_message("Load.").calls
    assert record.status == "failed" and "Layoffs" not in str(model.requests[-1].body["messages"])


def test_a_group_in_a_pdf_without_rules_names_each_of_its_columns(open_session):
    rows = [
        ["Land", "Out", "", "In"],
        ["", *["2023", "2024"] * 2],
        ["UK", *"1234"],
        ["US", *"5678"],
    ]
    Path("r.pdf").write_bytes(pdf(drawn(rows, columns=(72, 150, 220, 290, 360))))
    load(open_session(namespace=(variables := {})), "r.pdf")
    assert list(variables["t"]) == ["Land", "Out 2023", "Out 2024", "In 2023", "In 2024"]


def test_a_workbook_and_a_labelled_text_load(site, open_session):
    site.pages["/b"] = answer(xlsx("S", {"A1": "n", "A2": 3, "A3": 4}), "text/plain")
    site.pages["/c"] = answer("a,n\nğ,1\n".encode("cp1254"), "text/csv; charset=iso-8859-9")
    session = open_session(namespace=(variables := {}))
    load(session, "http://a.test/b")
    assert variables["t"].n.tolist() == [3, 4]
    load(session, "http://a.test/c")
    assert variables["t"].a.tolist() == ["ğ"]


def test_a_copy_is_shared_while_it_is_the_same_and_never_replaced(site, open_session):
    site.pages["/"] = TABLE
    session = open_session()
    first = load(session, "http://a.test/")
    load(session, "http://a.test/")
    [copy] = Path("downloads").iterdir()
    site.pages["/"] = TABLE.replace("North", "East")
    assert replay(load(session, "http://a.test/")).Region[0] == "East"
    assert_loaded(replay(first))
    copy.write_text("edited")
    site.pages["/"] = TABLE
    assert_loaded(replay(load(session, "http://a.test/")))
    assert copy.read_text() == "edited"


def test_a_local_document_is_read_and_loaded_until_it_changes(open_session):
    Path("r.pdf").write_bytes(pdf(drawn(ROWS)))
    session = open_session()
    read = session.call_tool("read_file", {"path": "r.pdf"})
    assert "| South |  | 2,345 |" in read.text and "South" not in read.without_values
    assert_loaded(replay(result := load(session, "r.pdf")))
    Path("r.pdf").write_bytes(pdf(drawn(ROWS[:2])))
    with pytest.raises(ValueError, match="has changed"):
        replay(result)


def test_what_is_unclear_is_asked_and_saves_nothing(site, open_session):
    dotted = "<table><caption>Preise</caption><tr><th>Ort<th>n<tr><td>Ulm<td>1.234</table>"
    site.pages |= {"/": f"<h2>Sales</h2>{TABLE}{dotted}", "/login": "<p>Sign in"}
    session = open_session(namespace=(variables := {}))
    asked = load(session, "http://a.test/")
    assert "2: Preise, 2 × 2: Ort | n" in asked.text and "Preise" not in asked.without_values
    assert "decimal" in load(session, "http://a.test/", sheet="2").text
    assert "browser_open" in load(session, "http://a.test/login").text
    assert "HTTP 404" in load(session, "http://a.test/gone").text
    assert "t" not in variables and not Path("downloads").exists()
    load(session, "http://a.test/", sheet="preise", decimal=",")
    assert variables["t"].n.tolist() == [1234]


def test_it_asks_once_per_host_and_fetches_nothing_before(site, model, open_session):
    site.pages |= {"/": TABLE, "/away": redirect("http://c.test/")}
    Path("a.csv").write_text(CSV)
    asked = []

    def decide(request):
        asked.append(request.arguments["path"])
        return "c.test" not in asked[-1] and "b.test" not in asked[-1]

    paths = ["a.csv", "http://b.test/", "http://a.test/", "http://a.test/", "http://a.test/away"]
    model.add(*(call("load_table", path=path, name="t") for path in paths), "Done.")
    calls = open_session(on_approval=decide, namespace={"t": 1}).submit_message("Load.").calls
    assert asked == ["a.csv", "http://b.test/", "http://a.test/", "http://c.test/"]
    assert [record.status for record in calls] == ["done", "denied", "done", "done", "failed"]
    assert site.hosts() == {"a.test"}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"deny": ["*(host:a.test)"]}, "forbids"),
        ({"deny": ["web_fetch(a.test)"]}, "forbids"),
        ({"deny": ["web_fetch(host:*)"]}, "forbids"),
        ({"deny": ["web_fetch"]}, "web_fetch is available"),
        ({"ask": ["web_fetch(a.test)"]}, "asks before"),
    ],
)
def test_what_restrains_a_fetch_restrains_a_load(site, model, open_session, rules, cause):
    model.add(call("load_table", path="http://a.test/", name="t"), "No.")
    [record] = open_session(allow=["load_table(a.test)"], **rules).submit_message("Load.").calls
    assert cause in record.result.text and not site.visits


def test_a_rule_that_allows_files_allows_no_url(site, model, open_session):
    Path("a.csv").write_text(CSV)
    model.add(*(call("load_table", path=p, name="t") for p in ("a.csv", "http://a.test/")), "No.")
    calls = open_session(allow=["load_table"], namespace={"t": 1}).submit_message("Load.").calls
    assert [record.status for record in calls] == ["done", "denied"] and not site.visits


def test_addresses_secrets_and_paths_are_guarded(site, open_session, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret := "x7Kq92mZp41Lw")
    site.pages["/"] = TABLE
    assert "private_hosts" in load(open_session(), f"http://{site.host}/").text
    assert "holds a secret" in load(open_session(), f"http://a.test/?q={secret}").text
    assert not site.visits
    assert "forbids" in load(open_session(deny=["write_file(downloads/*)"]), "http://a.test/").text
    assert not Path("downloads").exists()


def test_schema_privacy_shows_the_columns_and_no_value(site, model, open_session):
    site.pages["/"] = f"<h2>Mergers</h2>{TABLE}"
    loads = [call("load_table", path="http://a.test/", name="t", sheet=s) for s in ("mergers", "1")]
    model.add(*loads, call("inspect_variable", name="t"), "Done.")
    calls = (
        open_session(privacy="schema", allow=["load_table(a.test)"]).submit_message("Load.").calls
    )
    assert [record.status for record in calls] == ["failed", "done", "done"]
    sent = str(model.requests[-1].body["messages"])
    assert "Region" in sent and not any(word in sent for word in ("North", "2,345", "Mergers"))


@pytest.mark.slow
def test_a_subagent_fetches_under_the_rules_of_the_session(site, model, open_session):
    site.pages["/"] = TABLE
    session = open_session(private_hosts=[site.host], permission_mode="bypass")
    model.add(call("load_table", path=f"http://{site.host}/", name="t"))
    model.add(call("run_python", code="print('sum', t['2024'].sum())"), "Done.")
    session.call_tool("agent", {"type": "general", "task": "Work"})
    assert "sum 3655" in str(model.requests[-1].body["messages"])
