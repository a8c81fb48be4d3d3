"""Rules on the source tree that import-linter does not hold."""

import ast
import re
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [path for package in ("nikcore", "flows") for path in (ROOT / package).rglob("*.py")]
OURS = {"nikcore", "nikflows"}
# Not marked private, but not promised either. Each has one module, which gives the reason.
CONFINED = {
    "prefect.server": {"flows/runtime/server/server_process.py", "flows/runtime/server/cron.py"},
    "prefect.server.api": {"flows/runtime/server/server_process.py"},
    "prefect.server.schemas": {"flows/runtime/server/cron.py"},
    "prefect.events.worker": {"flows/runtime/server/events.py"},
}


def imported_from_libraries(source):
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name for name in names if name.partition(".")[0] not in OURS)


def is_private(name):
    return any(re.fullmatch(r"_(?!_.*__$).*", part) for part in name.split("."))


@pytest.fixture(scope="module")
def imports():
    return {
        (str(path.relative_to(ROOT)), name) for path in SOURCES for name in imported_from_libraries(path.read_text())
    }


@pytest.mark.parametrize(
    ("line", "private"),
    [
        ("from sklearn.utils._param_validation import Interval", True),
        ("def f():\n    from sklearn.base import _fit_context", True),
        ("import prefect._internal", True),
        ("from __future__ import annotations", False),
        ("from nikcore import _sweeps", False),
    ],
)
def test_private_imports_are_recognised(line, private):
    assert any(map(is_private, imported_from_libraries(line))) == private


def test_no_private_name_is_imported_from_a_library(imports):
    assert sorted((path, name) for path, name in imports if is_private(name)) == []


@pytest.mark.parametrize(("module", "home"), CONFINED.items())
def test_what_a_library_does_not_promise_is_used_in_one_module(imports, module, home):
    assert {path for path, name in imports if name.startswith(f"{module}.")} == home


def test_no_two_classes_have_one_name():
    names = Counter(name for path in SOURCES for name in re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.M))
    assert names["Workspace"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_the_functions_of_the_papers_equations_exist():
    table = (ROOT / "docs/architecture.md").read_text().partition("## From the paper to the code")[2]
    names = re.findall(r"`(nik(?:core|flows)\.[\w.]+)`", table)
    assert len(names) > 15
    assert all(callable(resolve_name(name)) for name in names)


def test_no_folder_has_over_18_source_files():
    sizes = Counter(str(path.parent.relative_to(ROOT)) for path in SOURCES)
    assert "flows/runtime" in sizes
    assert {folder: size for folder, size in sizes.items() if size > 18} == {}
