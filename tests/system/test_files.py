import csv
import os

import pandas as pd
import pytest

from nikflows.errors import InputError
from nikflows.system.files import atomic_write, check_output, write_rows


def written(tmp_path, cell):
    with (tmp_path / "out.csv").open("w", newline="", encoding="utf-8") as stream:
        write_rows(pd.DataFrame({cell: [cell], "category": pd.Categorical([cell]), "number": [-1.5]}), stream)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        (name, _, _), (text, level, number) = csv.reader(stream)
    assert (name, level, number) == (text, text, "-1.5")
    return text


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1", "-cmd|' /C calc'!A0"])
def test_formulas_become_text(tmp_path, cell):
    assert written(tmp_path, cell) == "'" + cell


@pytest.mark.parametrize("cell", ["<=50K", "-1", "+1", "-0.5", "-1e-3", "+", "-", "007", "a=b", 'say "é", twice', "NA"])
def test_other_text_is_written_as_typed(tmp_path, cell):
    assert written(tmp_path, cell) == cell


def test_a_carriage_return_cannot_start_a_row_of_its_own(tmp_path):
    assert written(tmp_path, "a\r=1+1") == "a\n=1+1"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with atomic_write(tmp_path / "kept") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert (os.listdir(tmp_path), (tmp_path / "kept").read_text()) == (["kept"], "whole")


def test_an_input_is_recognised_under_any_name(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for out in (data, tmp_path / "soft", tmp_path / "hard", tmp_path / "new" / ".." / "data.csv"):
        with pytest.raises(InputError, match="would be overwritten"):
            check_output(out, data)
    check_output(tmp_path / "new" / "out.csv", data)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o664])
def test_a_replaced_file_keeps_its_readers_and_has_no_more_while_it_is_written(tmp_path, mode):
    (path := tmp_path / "scores.csv").touch()
    path.chmod(mode)
    for target, like in ((path, None), (tmp_path / "backup", path)):
        with atomic_write(target, like) as temporary:
            temporary.write_text("new")
            assert not temporary.stat().st_mode & 0o077 & ~mode
        assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)
