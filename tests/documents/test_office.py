from support.documents import docx_of, xlsx

from seshat_jupyter.documents.markdown import document_tables, document_text

RAISED = '<w:vertAlign w:val="superscript"/>'


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def test_word_keeps_powers_and_leaves_out_hidden_text():
    power = "<m:sSup><m:e><m:r><m:t>2</m:t></m:r></m:e><m:sup><m:r><m:t>8</m:t></m:r></m:sup>"
    formula = f'<m:oMath xmlns:m="urn:math">{power}</m:sSup></m:oMath>'
    runs = [run("10"), run("6", RAISED), run(", "), run("7", "<w:vanish/>"), run("5, "), formula]
    assert document_text(docx_of(f"<w:p>{''.join(runs)}</w:p>"), "docx") == "10^6, 5, 2^(8)"


def test_word_lists_keep_their_numbers():
    def level(at, start, style, label):
        values = {"start": start, "numFmt": style, "lvlText": label}
        inner = "".join(f'<w:{name} w:val="{value}"/>' for name, value in values.items())
        return f'<w:lvl w:ilvl="{at}">{inner}</w:lvl>'

    def item(text, at=0, listing=1):
        where = f'<w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="{listing}"/></w:numPr>'
        return f"<w:p><w:pPr>{where}</w:pPr>{run(text)}</w:p>"

    levels = level(0, 5, "decimal", "%1.") + level(1, 1, "lowerLetter", "%1(%2)")
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
        f'<w:num w:numId="2"><w:abstractNumId w:val="0"/>{again}</w:num>'
    )
    body = item("a") + item("b", 1) + f"<w:p>{run('Aside')}</w:p>" + item("c") + item("d", 0, 2)
    text = document_text(docx_of(body, numbering=numbering), "docx")
    assert text.split("\n\n") == ["5. a", "5(a) b", "Aside", "6. c", "1. d"]


def test_a_word_row_that_starts_late_keeps_its_columns():
    def row(*cells, before=0):
        late = f'<w:trPr><w:gridBefore w:val="{before}"/></w:trPr>'
        return f"<w:tr>{late}{''.join(f'<w:tc><w:p>{run(c)}</w:p></w:tc>' for c in cells)}</w:tr>"

    rows = row("Land", "2023", "2024") + row("UK", "", "4") + row("5", before=2)
    [table] = document_tables(docx_of(f"<w:tbl>{rows}</w:tbl>"), "docx")
    assert table.delimited() == "Land\t2023\t2024\nUK\t\t4\n\t\t5\n"


def test_a_sheet_says_which_cells_have_no_value():
    cells = {"B2": "n", "B3": b"><f>1+1</f><v>2</v>", "B4": b"><f>SUM(B3:B3)</f><v/>"}
    cells |= {"B5": b't="e"><f>1/0</f><v>#DIV/0!</v>', "B6": b't="str"><f>""</f><v></v>'}
    assert document_text(xlsx("S", cells), "xlsx").splitlines()[3:] == [
        *("| 2 |", "| [formula =SUM(B3:B3), with no saved value] |", "| #DIV/0! |")
    ]
