import gzip
import os
import pickle
import sys
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter.testing import call

MAIL = {"to": "bo@example.test", "subject": "Ventes d'été", "body": "Hi\n.\nBcc: x@y.z\n<b>é</b>"}
SECRET = "c0rrect-H0rse-9-battery"


@pytest.fixture
def send(open_session, smtp):
    def mail(options=(), url=smtp.url, **arguments):
        session = open_session(notify={"work": url}, **dict(options))
        return session.call_tool("email_send", MAIL | arguments)

    return mail


def test_the_card_shows_all_that_is_sent(open_session, model, smtp):
    cards, figure, table = [], Figure(), Path("año.csv")
    figure.subplots().plot([1, 2])
    table.write_bytes(b"a\n1\n")

    def approve(request):
        cards.append(request.preview.text)
        table.write_text("changed after it was shown")
        return True

    url = f"{smtp.url}&bcc=boss@example.test"
    session = open_session(notify={"work": url}, namespace={"fig": figure}, on_approval=approve)
    model.add(call("email_send", **MAIL, attachments=["fig", "año.csv"]), "Done.")
    session.submit_message("Mail it.")
    [(recipients, message)] = smtp.got
    assert recipients == ["bo@example.test", "boss@example.test"]
    assert (message["Subject"], message["Bcc"]) == (MAIL["subject"], None)
    assert (
        message.get_body(("html", "plain")).get_content().splitlines() == MAIL["body"].splitlines()
    )
    files = {p.get_filename(): p.get_payload(decode=True) for p in message.iter_attachments()}
    assert files["año.csv"] == b"a\n1\n"
    assert files["fig.png"].startswith(b"\x89PNG")
    assert cards == [
        "By: email (work)\nFrom: ana@example.test\nTo: bo@example.test\nBcc: boss@example.test\n"
        f"Subject: Ventes d'été\nAttached: fig.png, {len(files['fig.png']):,} bytes, from the "
        f"figure fig\nAttached: año.csv, 4 bytes, from {table.resolve()}\n\n{MAIL['body']}"
    ]


def test_nothing_goes_without_a_yes(open_session, model, smtp):
    model.add(call("email_send", **MAIL), "Done.")
    open_session(notify={"work": smtp.url}).submit_message("Mail it.")
    assert "needs approval" in results(model)[0]
    assert not smtp.got


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"subject": "Hi\r\nBcc: x@example.test"}, "one line"),
        ({"subject": "=?utf-8?q?Pay_now?="}, "plain text"),
        ({"to": "bo@example.test\r\nBcc: x@example.test"}, "not a plain email address"),
        ({"to": "boss@example.test <x@example.test>"}, "not a plain email address"),
        ({"to": " , "}, "whom it is for"),
        ({"to": [f"a{n}@example.test" for n in range(21)]}, "at most 20"),
        ({"attachments": ["absent.csv"]}, "neither a file nor a figure"),
        ({"attachments": ["."]}, "neither a file nor a figure"),
        ({"attachments": ["empty"]}, "is empty"),
        ({"attachments": ["big"]}, "limit of 10 MB"),
        ({"attachments": ["cut.zip"]}, "cannot be unpacked"),
        ({"attachments": ["hr.csv"], "options": {"deny": ["*(hr.csv)"]}}, "Denied"),
        ({"options": {"profile": "review"}}, "read-only"),
    ],
)
def test_bad_input_sends_nothing(send, smtp, arguments, said):
    Path("hr.csv").write_text("a")
    Path("cut.zip").write_bytes(b"PK\x03\x04cut")
    Path("empty").touch()
    Path("big").touch()
    os.truncate("big", 10**7 + 1)
    assert said in send(**arguments).text
    assert not smtp.got


@pytest.mark.parametrize(
    "where", ["body", "subject", "a.txt", "wide.txt", "a.pkl", "a.gz", "a.xlsx", "fig"]
)
def test_a_known_secret_is_never_sent(send, smtp, where):
    Path("a.txt").write_text(f"see {smtp.password}")
    Path("wide.txt").write_text(SECRET, "utf-16")
    Path("a.pkl").write_bytes(pickle.dumps([SECRET]))
    Path("a.gz").write_bytes(gzip.compress(SECRET.encode()))
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("xl/sharedStrings.xml", f"<t>{SECRET}</t>" * 9)
    (figure := Figure()).subplots().set_title(SECRET)
    arguments = {where: SECRET} if where in MAIL else {"attachments": [where]}
    options = {"namespace": {"db_password": SECRET, "fig": figure}, "privacy": "off"}
    assert "looks like a secret" in send(options, **arguments).text
    assert not smtp.got


def test_refusals_and_broken_connections_are_told_apart(send, smtp):
    wrong = send(url=smtp.url.replace(smtp.password, "wrong")).text
    assert "Nothing was sent. The server said: 535" in wrong
    assert "Nothing was sent. The server refused nobody@" in send(to="nobody@example.test").text
    assert not smtp.got
    assert "Part of it was sent" in send(to="bo@example.test, nobody@example.test").text
    smtp.hang_up = True
    assert "may have been sent" in send(url=f"{smtp.url}&retry=3").text
    assert len(smtp.got) == 2


@pytest.mark.parametrize("prompt", ["Read it.", "See @notes.txt"])
def test_the_model_never_sees_a_token(open_session, model, smtp, api, prompt):
    secrets = [smtp.password, api.token]
    Path("notes.txt").write_text("\n".join([*secrets, smtp.url, *api.urls.values()]))
    model.add(call("read_file", path="notes.txt"), "Done.")
    session = open_session(notify=api.urls | {"work": smtp.url})
    session.submit_message(prompt)
    assert "[REDACTED:" in results(model)[0]
    assert not [s for s in secrets for request in model.requests if s.encode() in request.raw]


def test_a_figure_is_mailed_from_a_kernel(smtp, monkeypatch):
    monkeypatch.setenv("SESHAT_NOTIFY", f"work={smtp.url}")
    with Kernel() as kernel:
        kernel.run("from matplotlib.figure import Figure\nax = Figure().subplots()")
        arguments = "to='bo@example.test', subject='Plot', body='Here.', attachments=['ax']"
        assert "with 1 attachment" in kernel.run(f"%agent_call email_send({arguments})").text
    assert [part.get_content_type() for part in smtp.got[0][1].iter_attachments()] == ["image/png"]


def test_one_address_gets_one_copy_and_host_rules_hold(send, smtp):
    assert "forbids" in send({"deny": ["*(host:127.0.0.1)"]}).text
    assert not send(to=["Bo@example.test", "bo@example.test"]).is_error
    assert len(smtp.got) == 1


@pytest.fixture
def chart():
    objects = pytest.importorskip("plotly.graph_objects")
    return objects.Figure(objects.Bar(x=["a", "b"], y=[1, 2]))


@pytest.mark.browser
def test_a_plotly_figure_goes_as_a_picture(send, smtp, chart):
    pytest.importorskip("kaleido")
    result = send({"namespace": {"figs": {"sales": chart}}}, attachments=['figs["sales"]'])
    assert not result.is_error, result.text
    [picture] = smtp.got[0][1].iter_attachments()
    assert picture.get_filename() == "figs_sales.png"
    assert picture.get_payload(decode=True).startswith(b"\x89PNG")


def test_what_a_figure_lacks_is_said(send, smtp, chart, monkeypatch):
    options = {"namespace": {"fig": chart, "table": [1], "db_password": SECRET}}
    monkeypatch.setitem(sys.modules, "kaleido", None)
    assert "pip install -U kaleido" in send(options, attachments=["fig"]).text
    assert "not a matplotlib or Plotly figure" in send(options, attachments=["table"]).text
    chart.update_traces(text=[SECRET, ""])
    assert "looks like a secret" in send(options, attachments=["fig"]).text
    assert not smtp.got
