import threading
import time

import pytest
from support.website import answer

from seshat_jupyter.tools.browser import actions

pytestmark = pytest.mark.usefixtures("shared_chromium")

SHEET = """.h {display: none} .b {display: block} .minus::before {content: "-"}
.sr {position: absolute; width: 1px; height: 1px; overflow: hidden} .up {vertical-align: super}"""
STYLED = """<link rel=stylesheet href=/s.css><table><tr><th>Kind<th>Value
<tr><td>key<td><span class=h>0007</span>5,000<tr><td>reader<td><span class=sr>3</span>4
<tr><td>two<td><span>12</span><span class=b>34</span><tr><td>one<td><span class=n>12</span>34
<tr class=h><td>filtered<td>1<tr><td>sign<td class=minus>8<tr><td>power<td>10<span class=up>6</span>
<tr><td>field<td><input value=7><input type=password value=hunter2></table>"""
GRID = """<div role=grid aria-label=Stock aria-rowcount=9>
<div role=row><span role=columnheader>Item</span><span role=columnheader>n</span></div>
<div role=row><span role=gridcell>12</span><span role=gridcell>34</span></div></div>"""
YEARS = """<label>Year <select onchange="fetch('/value').then(r => r.text()).then(show)">
<option>2023<option>2024</select></label><table><tr><th>a<th>b<tr><td>x<td id=v>111</table>
<script>const show = (text) => { v.textContent = text }</script>"""


def small(name):
    return f"<table><tr><th>Place<th>n<tr><td>{name}<td>1.5</table>"


def test_cells_are_read_as_they_are_drawn(site, open_browser):
    site.pages |= {"/": STYLED, "/s.css": answer(SHEET, "text/css")}
    browser = open_browser()
    browser("open", url="http://a.test/")
    wanted = (
        "| key | 5,000 |\n| reader | 4 |\n| two | 12; 34 |\n| one | 1234 |\n| sign | -8 |\n"
        "| power | 10^6 |\n| field | 7 |\n"
    )
    assert wanted in browser("extract", format="tables")
    assert wanted in browser("extract", format="markdown")
    assert "| key | 5,000 |" in browser("extract", format="markdown", selector="tr:nth-child(2)")


def test_tables_in_frames_grids_and_shadow_trees_are_read_and_loaded(site, open_browser):
    shadow = f"<div><template shadowrootmode=open>{small('shadow')}</template></div>"
    frames = "<iframe src=/own></iframe><iframe src=http://b.test/other></iframe>"
    site.pages |= {"/": frames + GRID + shadow, "/own": small("own"), "/other": small("other")}
    browser = open_browser(namespace=(variables := {}))
    browser("open", url="http://a.test/?session=abc")
    text = browser("extract", format="tables")
    rows = [line for line in text.splitlines() if line.endswith(("1.5 |", "34 |"))]
    assert rows == ["| own | 1.5 |", "| other | 1.5 |", "| 12 | 34 |", "| shadow | 1.5 |"]
    assert "Table 3: Stock (7 more rows" in text and "other" in browser("extract")

    def load(sheet):
        arguments = {"path": "browser:p1", "name": "t", "sheet": sheet}
        return browser.session.call_tool("load_table", arguments)

    assert "7 more rows" in load("stock").warnings[-1]
    code = load("2").text.removeprefix("Ran:\n").partition("\ndownloads/")[0]
    browser("close_page")
    exec(code, fresh := {"pd": variables["pd"]})
    assert fresh["t"].to_dict("list") == variables["t"].to_dict("list")
    assert fresh["t"].to_dict("list") == {"Place": ["other"], "n": [1.5]} and "abc" not in code


def test_an_action_waits_for_its_request_or_says_that_it_is_pending(
    site, open_browser, monkeypatch
):
    site.pages |= {"/": YEARS, "/value": lambda visit: time.sleep(1.5) or "222"}
    monkeypatch.setattr(actions, "_SETTLE_SECONDS", 0.5)
    browser = open_browser()
    browser("open", url="http://a.test/")
    assert '"222"' in browser.type("Year", "2024") and "pending" not in browser.outline

    release = threading.Event()
    site.pages["/value"] = lambda visit: release.wait(30) and "333"
    monkeypatch.setattr(actions, "_DOWNLOAD_SECONDS", 0.5)
    assert "Still pending: 1 request" in browser.type("Year", "2023")
    assert "Still pending" in browser("extract", format="tables")
    loaded = browser.session.call_tool("load_table", {"path": "browser:", "name": "t"})
    assert "Still pending" in loaded.warnings[-1]
    threading.Timer(1, release.set).start()
    assert '"333"' in browser("wait") and "pending" not in browser.outline


def test_several_options_are_chosen(site, open_browser):
    options = "<option value=n>N<option>S<option>Bonaire, Saba"
    site.pages["/"] = f"""<select aria-label=Many multiple>{options}</select>
    <select aria-label=One>{options}</select>"""
    browser = open_browser()
    browser("open", url="http://a.test/")

    def chosen(text):
        lines = browser.type("Many", text).partition('"One"')[0].splitlines()
        return [line.split('"')[1] for line in lines if "[selected]" in line]

    assert chosen("N, S") == ["N", "S"]
    assert chosen("Bonaire, Saba") == ["Bonaire, Saba"]
    assert chosen(["n", "Bonaire, Saba"]) == ["N", "Bonaire, Saba"]
    assert chosen([]) == []
    assert "'Bonaire, Saba'" in browser.type("Many", "N, W") and browser.result.is_error
    assert "exactly one" in browser.type("One", ["N", "S"])
