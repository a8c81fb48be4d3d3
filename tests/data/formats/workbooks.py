"""Workbooks written as XML, for the forms that writers' libraries do not offer."""

import zipfile

_EXCEL = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_OPEN_DOCUMENT = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "manifest")
)


def _zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def _relation(kind, target):
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    link = f'<Relationship Id="r1" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
    return f'<Relationships xmlns="{space}">{link}</Relationships>'


def xlsx(path, rows, texts=(), merges=()):
    merged = "".join(f'<mergeCell ref="{cells}"/>' for cells in merges)
    sheet = f"<worksheet {_EXCEL}><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>"
    sheets = '<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>'
    return _zip(
        path,
        {
            "_rels/.rels": _relation("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook {_EXCEL} xmlns:r="{_RELATIONS}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": _relation("worksheet", "worksheets/sheet1.xml"),
            "xl/sharedStrings.xml": f"<sst {_EXCEL}>{''.join(f'<si><t>{text}</t></si>' for text in texts)}</sst>",
            "xl/worksheets/sheet1.xml": sheet,
        },
    )


def ods_cell(text, repeat=1, down=1):
    shape = f'table:number-columns-repeated="{repeat}" table:number-rows-spanned="{down}"'
    if text == "":
        return f"<table:table-cell {shape}/>"
    return f'<table:table-cell {shape} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'


def ods_row(*cells, repeat=1):
    return f'<table:table-row table:number-rows-repeated="{repeat}">{"".join(cells) or ods_cell("")}</table:table-row>'


def ods(path, rows, manifest=""):
    body = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    document = f"<office:document-content {_OPEN_DOCUMENT}><office:body>{body}</office:body></office:document-content>"
    return _zip(
        path,
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {_OPEN_DOCUMENT}>{manifest}</manifest:manifest>",
            "content.xml": document,
        },
    )
