"""A study's report: one self-contained HTML page, with its tables as CSV and its figures as PNG beside it."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ..reports.page import templates_beside
from ..system.files import write_rows

PAGE_FILE = "report.html"

_TEMPLATES = templates_beside(__file__)


@dataclass(frozen=True)
class TableEntry:
    """One place in a table."""

    text: str
    note: str = ""
    """Smaller, on a second line."""
    tone: str = ""
    """good, bad or doubtful. The text must say the same, for those who cannot see the colour."""


@dataclass(frozen=True)
class DocumentTable:
    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[TableEntry | str]]
    text_columns: int = 1
    records: Sequence[dict[str, object]] = ()
    """The same facts with plain numbers, for the CSV file. Without them there is no file."""
    key: Mapping[str, str] = field(default_factory=dict)
    """What each tone means. On a narrow screen, a table with a key wraps its rows to keep every entry in sight."""

    @property
    def path(self) -> str:
        return f"tables/{self.name}.csv"


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"


@dataclass(frozen=True)
class Heading:
    title: str


Block = str | list[str] | Heading | DocumentTable | Picture
"""A string is a paragraph, and a list is a list."""


@dataclass(frozen=True)
class Document:
    title: str
    answer: str
    """One or two sentences, with none of the user's text in them."""
    facts: str
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The page comes last, so that it is never newer than the files beside it."""
        for block in (block for blocks in self.sections.values() for block in blocks):
            if isinstance(block, Picture):
                yield block.path, block.png
            elif isinstance(block, DocumentTable) and block.records:
                text = io.StringIO()
                write_rows(pd.DataFrame(block.records), text)
                yield block.path, text.getvalue().encode()
        template = _TEMPLATES.get_template("document.html.jinja")
        yield PAGE_FILE, template.render(document=self, kind=lambda block: type(block).__name__).encode()
