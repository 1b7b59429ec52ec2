"""Small real documents, written without the libraries that read them."""

import io
import zipfile
from xml.sax.saxutils import escape

_SCHEMAS = "http://schemas.openxmlformats.org"
_OFFICE = f"{_SCHEMAS}/officeDocument/2006/relationships"


def text_at(x, y, text, size=12):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET"


def drawn(rows, top=700, columns=(72, 200, 280, 360), step=16):
    """What draws rows of text on a PDF's page, each cell from the left of its column."""
    return [
        text_at(x, top - step * at, text)
        for at, row in enumerate(rows)
        for x, text in zip(columns, row, strict=False)
        if text
    ]


def pdf(*pages):
    """A page is a line of text, or a list of drawing instructions."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "",
        "<< /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    kids = []
    for page in pages:
        stream = text_at(72, 720, page) if isinstance(page, str) else "\n".join(page)
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects)} 0 R "
            "/Resources << /Font << /F 3 0 R >> >> >>"
        )
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<< /Type /Pages /Kids [{' '.join(kids)}] /Count {len(kids)} >>"
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + trailer).encode("latin-1")


def archive(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(name, text)
    return content.getvalue()


def _relation(kind, target):
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{_OFFICE}/{kind}" Target="{target}"/></Relationships>'
    )


def docx(*paragraphs):
    """A paragraph that starts with "# " is a heading."""
    heading = '<w:pPr><w:pStyle w:val="Heading1"/></w:pPr>'
    body = "".join(
        f"<w:p>{heading * text.startswith('# ')}<w:r><w:t>{escape(text.removeprefix('# '))}</w:t>"
        "</w:r></w:p>"
        for text in paragraphs
    )
    return docx_of(body)


def docx_of(body, **parts):
    """From the XML of its body, and of parts such as `numbering`."""
    space = f"{_SCHEMAS}/wordprocessingml/2006/main"
    more = {f"word/{n}.xml": f'<w:{n} xmlns:w="{space}">{xml}</w:{n}>' for n, xml in parts.items()}
    document = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
    relations = _relation("officeDocument", "word/document.xml")
    return archive({"_rels/.rels": relations, "word/document.xml": document} | more)


def xlsx(name, cells):
    """One sheet, from values by reference, such as {"A1": "region", "A2": 3}. Bytes are XML."""
    rows = "".join(
        f'<row><c r="{at}" t="inlineStr"><is><t>{escape(value)}</t></is></c></row>'
        if isinstance(value, str)
        else f'<row><c r="{at}" {value.decode()}</c></row>'
        if isinstance(value, bytes)
        else f'<row><c r="{at}"><v>{value}</v></c></row>'
        for at, value in cells.items()
    )
    space = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_OFFICE}"'
    sheets = f'<sheets><sheet name="{name}" sheetId="1" r:id="r1"/></sheets>'
    return archive(
        {
            "_rels/.rels": _relation("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f"<workbook {space}>{sheets}</workbook>",
            "xl/_rels/workbook.xml.rels": _relation("worksheet", "worksheets/1.xml"),
            "xl/worksheets/1.xml": f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>",
        }
    )
