"""The manual's links lead somewhere, and it names all that is public."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import nikcore
import nikflows
from nikflows.cli.app import COMMANDS
from nikflows.evaluation.metrics import METRICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_interface_page_names_every_command_and_public_name():
    page = (ROOT / "docs" / "interface.md").read_text()
    assert [name for name in (*COMMANDS, *nikcore.__all__, *nikflows.__all__) if f"`{name}`" not in page] == []


def test_the_manual_names_every_metric():
    page = (ROOT / "docs" / "verdicts.md").read_text()
    assert [name for name in METRICS if f"`{name}`" not in page] == []


def test_the_functions_of_the_papers_equations_exist():
    table = (ROOT / "docs/architecture.md").read_text().partition("## From the paper to the code")[2]
    names = re.findall(r"`(nik(?:core|flows)\.[\w.]+)`", table)
    assert len(names) > 15
    assert all(callable(resolve_name(name)) for name in names)
