"""What a release wrote, and what was written against it, must work for ever."""

import pkgutil
import re
import zipfile
from importlib import import_module

import pandas as pd
import pytest

import nikcore
from nikcore.columns.cells import TEXT
from nikcore.methods import METHODS
from nikcore.stored import STORED_TYPES
from tests.release import program
from tests.release.write_fixtures import FIXTURES, SETTINGS, answers


@pytest.mark.parametrize("name", SETTINGS)
def test_stored_models_still_open_and_predict_the_same(name, tmp_path, own_cache):
    """A change that breaks this needs a new format version and a migration."""
    pytest.importorskip(METHODS[SETTINGS[name].get("method", "whitened")].library or "numpy")
    table = answers(name, tmp_path)
    expected = pd.read_csv(FIXTURES / f"{name}.csv", dtype={"customer_id": str})
    expected = expected.astype({name: TEXT for name in expected if expected[name].dtype == object})  # in pandas 2
    pd.testing.assert_frame_equal(table, expected, atol=1e-4 if "whitened" in name else 1e-5)


def test_every_stored_class_is_in_a_fixture():
    for module in pkgutil.walk_packages(nikcore.__path__, "nikcore."):
        import_module(module.name)
    held = set()
    for name in SETTINGS:
        with zipfile.ZipFile(FIXTURES / f"{name}.nik") as archive:
            held |= set(re.findall(r'"(?:type|enum)": "(\w+)"', archive.read("model.json").decode()))
    assert set(STORED_TYPES) - held == set()


def test_a_program_that_uses_the_released_estimators():
    program.estimators()


def test_a_program_that_uses_the_released_pipeline(workspace, tmp_path):
    program.pipeline(tmp_path)
    program.commands(tmp_path)
