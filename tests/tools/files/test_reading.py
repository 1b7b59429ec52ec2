import codecs
import os
import re
import tracemalloc
from hashlib import sha256
from pathlib import Path

import pytest
from PIL import Image
from support.requests import results

from seshat_jupyter import tool
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.files import readers

TEXT = "city,price\nZürich,5 €\nSão Paulo,7"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_and_edits_however_it_was_saved(files, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    files.put({"a.csv": saved(TEXT)})
    said = files.ok("read_file", path="a.csv")
    assert said.endswith("\n1\tcity,price\n2\tZürich,5 €\n3\tSão Paulo,7")
    assert "3 lines" in said
    assert files.ok("grep", pattern="^Zürich.*€$") == "a.csv:2:Zürich,5 €"
    files.ok("edit_file", path="a.csv", old_text="€\nSão", new_text="€\nKöln,1\nSão")
    assert Path("a.csv").read_bytes() == saved(TEXT.replace("São", "Köln,1\nSão"))
    files.ok("write_file", path="a.csv", content="a,é\nb,c\n")
    assert Path("a.csv").read_bytes() == saved("a,é\nb,c\n")


def test_another_encoding_can_be_named(files):
    files.put({"ru.txt": "Москва\n".encode("cp1251")})
    assert "pass encoding" in files.ok("read_file", path="ru.txt")
    assert files.ok("read_file", path="ru.txt", encoding="cp1251").endswith("1\tМосква")
    assert "pass encoding" in files.refused("edit_file", path="ru.txt", old_text="М", new_text="")
    files.ok("edit_file", path="ru.txt", old_text="Москва", new_text="Тула", encoding="cp1251")
    assert Path("ru.txt").read_text("cp1251") == "Тула\n"
    assert "not a text encoding" in files.refused("read_file", path="ru.txt", encoding="zip")


def test_pages_add_up_to_the_file_and_the_hash_covers_all_of_it(files):
    lines = [f"row {n} " + "x" * 700 for n in range(200)]
    files.put({"a.txt": (content := "\n".join(lines).encode())})
    seen, offset = [], [1]
    while offset:
        said = files.ok("read_file", path="a.txt", offset=int(offset[0]))
        assert sha256(content).hexdigest() in said
        seen += re.findall(r"(?m)^\d+\t(.*)", said)
        offset = re.findall(r"offset=(\d+)", said)
    assert seen == lines
    assert "it has 200 lines" in files.refused("read_file", path="a.txt", offset=201)


def test_a_sparse_10_gb_table_and_an_endless_line_take_little_memory(files, monkeypatch):
    files.put({"big.csv": "a,b\n1,2\n", "line.json": "x" * 40_000_000})
    os.truncate("big.csv", 10**10)
    tracemalloc.start()
    table, line = files.ok("read_file", path="big.csv"), files.ok("read_file", path="line.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.startswith("big.csv (10.0 GB, too large for a sha256)\n1\ta,b\n2\t1,2\n")
    assert "column=2001" in line
    assert peak < 35_000_000
    monkeypatch.setattr(readers, "SEEK_SECONDS", 0.05)
    assert "Only line 3 was reached" in files.refused("read_file", path="big.csv", offset=9)
    assert "past the limit" in files.refused("edit_file", path="big.csv", old_text="a", new_text="")
    assert "past the limit" in files.refused("write_file", path="big.csv", content="")
    assert "past the limit" in files.refused("copy_file", source="big.csv", destination="b")
    assert "over 256 MB" in files.refused("grep", pattern="a", path="big.csv")


def test_the_model_reads_the_rest_of_a_cut_result_without_asking(model, start):
    files = start(on_approval=lambda request: pytest.fail("it asked"))

    @tool(read_only=True)
    def long() -> str:
        return "a " * 7_500 + "MIDDLE" + " z" * 7_500

    files.session.register_tool(long)
    model.add(call("long"), "Done.")
    files.session.submit_message("go")
    cut = results(model)[-1]
    assert "MIDDLE" not in cut
    model.add(call("read_file", path=re.search(r"file (.+)\]", cut)[1], column=10_001), "Done.")
    files.session.submit_message("more")
    assert "MIDDLE" in results(model)[-1]


def test_secrets_are_hidden_despite_line_numbers_and_cuts(files):
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 3
    key += "-----END PRIVATE KEY-----"
    files.put({"a.ini": f"x\npassword=hunter2abc\n{key}\nlast\n{' ' * 1980}{TOKEN}\n"})
    said = files.ok("read_file", path="a.ini")
    said += files.ok("read_file", path="a.ini", offset=9, column=1990)
    said += files.ok("read_file", path="a.ini", offset=5, limit=1)
    said += files.ok("grep", pattern="password|ghp_")
    said += files.ok("diff", text="", other_path="a.ini")
    assert [part for part in ("hunter2abc", "MIIEvQ", "c3D4e5") if part in said] == []
    assert "\n8\tlast" in said


def test_a_stray_nul_does_not_make_a_text_binary(files):
    files.put({"log": "a line of an export\0 goes on\n"})
    assert files.ok("read_file", path="log").endswith("1\ta line of an export␀ goes on")


def test_a_long_insertion_shows_as_just_that(files):
    old, more = ([f"{name}{n}\n\n" for n in range(300)] for name in "ab")
    said = files.ok("diff", text="".join(old), other_text="".join([*old[:9], *more, *old[9:], "z"]))
    assert said.startswith("They differ: 601 lines added, 0 removed.")


def test_an_image_is_shown(files):
    Image.new("RGB", (3000, 20), "red").save("plot.png")
    assert files.session.call_tool("read_file", {"path": "plot.png"}).images[0].data


def test_bad_reads_name_their_cause(files):
    files.put({"sales.csv": "", "d/x.parquet": b"PAR1\0\0\1", "bad.png": b"\x89PNG\0\1"})
    assert "empty" in files.ok("read_file", path="sales.csv")
    for path, cause in [
        ("sale.csv", "Did you mean sales.csv"),
        ("d", "list_directory"),
        ("d/x.parquet", "load_table"),
        ("bad.png", "damaged"),
        ("sales.csv/x", "is a file"),
        ("x" * 300, "too long"),
    ]:
        assert cause in files.refused("read_file", path=path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs Unix")
def test_no_tool_waits_on_a_pipe(files):
    os.mkfifo("pipe")
    for name, more in [
        ("read_file", {}),
        ("write_file", {"content": ""}),
        ("grep", {"pattern": "a"}),
        ("diff", {"other_text": ""}),
        ("remove_file", {}),
    ]:
        assert "pipe, socket or device" in files.refused(name, path="pipe", **more)
    assert files.ok("grep", pattern="a") == "No match."
    assert "type: pipe" in files.ok("get_file_metadata", path="pipe")


def test_metadata_and_diff(files):
    files.put({"a.csv": "a\nb\n", "b.csv": codecs.BOM_UTF8 + b"a\r\nc"})
    assert "size: 4 B (4 bytes)\nmedia type: text/csv" in files.ok(
        "get_file_metadata", path="a.csv"
    )
    assert files.ok("diff", path="a.csv", other_path="b.csv").split("\n")[3:] == [
        *("@@ saved as utf-8, LF; then as BOM, CRLF @@", "@@ -1,2 +1,2 @@"),
        *(" a", "-b", "+c", "\\ No newline at end of file"),
    ]
    assert files.ok("diff", path="a.csv", other_text="a\nb\n") == "They are identical."


def test_schema_privacy_gives_names_but_no_content(model, start):
    (files := start(privacy="schema", permission_mode="bypass")).put({"a.csv": "ZQX,1\n"})
    calls = [
        call("read_file", path="a.csv"),
        call("grep", pattern="1"),
        call("diff", path="a.csv", other_text=""),
        call("batch", operation="replace", pattern="*", search="1", replacement="", dry_run=True),
        call("edit_file", path="a.csv", old_text="1", new_text="2"),
        call("list_directory"),
    ]
    model.add(reply(*calls), "Done.")
    files.session.submit_message("go")
    assert b"ZQX" not in model.requests[-1].raw
    assert (results(model)[-1], Path("a.csv").read_text()) == ("a.csv  6 B", "ZQX,2\n")
