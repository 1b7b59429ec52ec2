from pathlib import Path

from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.testing import call

PAGE = (
    "<table><tr><th>a<th>b<tr><td>1<td>2</table>"
    "<table><tr><th rowspan=2>Code<th colspan=2>Sales<tr><th>2023<th>2024"
    "<tr><td>01.17<td>£6,755<td>***<tr><td>1.17<td>£320<td>2.5</table>"
)
TEXT = '# Sales\nCode,Sales,\n,2023,2024\n01.17,"£6,755"\n# checked\n1.17,£320,2.5\n'
FRAMES = "[frame.to_csv(index=False).splitlines() for frame in (page, text)]"


def test_the_kept_code_gives_the_same_frames_in_a_new_kernel(model):
    Path("page.xls").write_text(PAGE, "utf-8")
    Path("table.csv").write_text(TEXT, "utf-8")
    expected = [["Code,Sales 2023,Sales 2024", "01.17,6755,", "1.17,320,2.5"]] * 2
    model.add(
        call("load_table", path="page.xls", name="page", sheet="2"),
        call("load_table", path="table.csv", name="text"),
        "Done.",
    )
    with Kernel() as kernel:
        editor = Editor(kernel)
        assert (cell := editor.add("%%agent\nLoad both.")).ok, cell.text
        assert kernel.value(FRAMES) == expected
        assert kernel.value("[name for name in globals() if 'html' in name]") == []
    with Kernel("oldest") as kernel:
        # The model has no replies left, so only kept code can make the frames.
        assert (cell := Editor(kernel).add(editor.cells[0])).ok, cell.text
        assert kernel.value(FRAMES) == expected
