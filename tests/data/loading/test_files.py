import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from seshat_jupyter.data.loading import LoadError, plan_load

TEXT = "city,size\nZürich,1\nSão Paulo,2\n"
VALUES = {"city": ["Zürich", "São Paulo"], "size": [1, 2]}
EXAMPLES = Path(__file__).parents[3] / "notebooks" / "data"


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings(load, encoding):
    assert load(TEXT.encode(encoding)).values == VALUES


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Нижний Новгород", "Екатеринбург", "Новосибирск", "Казань"]),
        ("cp932", ["東京都の売上です", "大阪府のデータ", "ほっかいどう", "名古屋市の人口"]),
    ],
)
def test_other_scripts_are_detected_and_called_a_guess(load, encoding, words):
    pytest.importorskip("charset_normalizer")
    loaded = load(("city,size\n" + "".join(f"{word},1\n" for word in words)).encode(encoding))
    assert loaded.values["city"] == words
    assert "a guess" in loaded.notes


def test_an_accent_far_down_decides_the_encoding(load):
    text = "city,size\n" + f"{'x' * 300},1\n" * 1000 + "Köln,2\n"
    assert load(text.encode("cp1252")).values["city"][-1] == "Köln"


def test_the_encoding_option(load, refusal):
    assert load("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").values["a"] == ["Łódź"]
    assert "not valid utf-8" in str(refusal(TEXT.encode("cp1252"), encoding="utf8"))


@pytest.mark.parametrize(
    ("pack", "name"),
    [
        (gzip.compress, "a.csv.gz"),
        (bz2.compress, "a.csv.bz2"),
        (lzma.compress, "a.csv.xz"),
        (zipped, "a.zip"),
        (gzip.compress, "a.csv"),
        (bytes, "a.csv.gz"),
        (bytes, "a.xlsx"),
        (bytes, "a.json"),
    ],
)
def test_content_counts_and_not_the_extension(load, pack, name):
    assert load(pack(TEXT.encode()), name).values == VALUES


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_columnar_files_keep_long_ids_exact(load, refusal, kind):
    values = {"id": [2**60 + 1, None], "zip": ["007", "NA"]}
    table, path = pa.table(values), Path("data.csv")
    if kind == "parquet":
        pyarrow.parquet.write_table(table, path)
    else:
        with pa.ipc.new_file(str(path), table.schema) as writer:
            writer.write(table)
    assert load(path).values == values
    assert "cut short" in str(refusal(path.read_bytes()[:-20]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (bytes(range(256)) * 8, "binary"),
        (bytes(64), "binary"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<html><table></table></html>", "HTML holds no table"),
        (b'<?xml version="1.0"?><Workbook><Table><Row/></Table></Workbook>', "is XML"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], "cut short"),
        (zipped("a", "b"), "2 entries"),
        (b"a,b\nx\0y,1\n", "Line 2 has a NUL"),
        (TEXT.encode() + "Köln,3\n".encode("cp1252"), "mixes UTF-8"),
        (Path("absent.csv"), "does not exist"),
        (Path(), "folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table(refusal, content, cause):
    assert cause in refusal(content).without_values


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_opened(refusal):
    os.mkfifo("pipe.csv")
    assert "not a regular file" in str(refusal(Path("pipe.csv")))


@pytest.mark.parametrize(
    "options",
    [{"separator": "ab"}, {"encoding": "rot13"}, {"header_row": -1}, {"header_row": 9},
     {"decimal": ";"}, {"date_order": "dym"}],
)  # fmt: skip
def test_a_bad_option_is_named(refusal, options):
    assert next(iter(options)) in str(refusal(TEXT, **options))


@pytest.mark.parametrize("name", ["a b", "class", "x; y = 1", "pd"])
def test_a_bad_variable_name(name):
    with pytest.raises(LoadError, match="name"):
        plan_load(Path("a.csv"), name)


@pytest.mark.parametrize(
    ("module", "content"),
    [("pandas", TEXT), ("pyarrow", b"PAR1\0"), ("python_calamine", b"\xd0\xcf\x11\xe0\0")],
)
def test_a_missing_library_names_the_extra(refusal, monkeypatch, module, content):
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install 'seshat-jupyter[data]'" in str(refusal(content))


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
@pytest.mark.parametrize("name", ["a\"'); x = 1 #\n.csv", "http:a.csv", "~", "a\\b.csv"])
def test_names_stay_text(load, name):
    header = "\"]; x = 1 # '\\\u202e{0}"
    quoted = header.replace('"', '""')
    loaded = load(f'"{quoted}",b\n$1,2\n', name)
    assert loaded.values == {header: [1], "b": [2]}
    assert "\u202e" not in loaded.code


def test_the_code_uses_the_names_given():
    Path("a.csv").write_text("day\n2025-01-31\n")
    assert plan_load(Path("a.csv").resolve(), "days", written_as="a.csv", pandas="p").code == (
        'days = p.read_csv("a.csv")\ndays["day"] = p.to_datetime(days["day"], format="ISO8601")'
    )


def test_planning_does_not_import_pandas():
    Path("a.csv").write_text("a,b\n1,2\n")
    code = (
        "import pathlib, sys; from seshat_jupyter.data.loading import plan_load;"
        "plan_load(pathlib.Path('a.csv'), 'a'); print({'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_messy_example_holds_the_real_figures(load):
    messy = load(EXAMPLES / "hotels-messy.csv").frame
    cleaned = messy.drop_duplicates().assign(
        year=messy.date.dt.year, quarter=messy.date.dt.quarter, region=messy.region.str.title()
    )
    both = cleaned.merge(pd.read_csv(EXAMPLES / "hotels.csv"), on=["year", "quarter", "region"])
    assert (len(messy), len(both)) == (67, 64)
    assert both.revenue_x.equals(both.revenue_y)
    assert (both.occupancy_x == both.occupancy_y).sum() == both.occupancy_x.count() == 60
