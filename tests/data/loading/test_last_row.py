import pytest

from seshat_jupyter.data.loading import LoadError, plan_load


def test_data_is_not_skipped_as_titles_to_reach_a_table_with_no_rows(tmp_path):
    path = tmp_path / "ragged.csv"
    path.write_text("day\n03/04/2025\nAda,Paris,7\n")
    with pytest.raises(LoadError, match="line 3"):
        plan_load(path, "table")
    assert "skiprows=2" in plan_load(path, "table", header_row=3).code
