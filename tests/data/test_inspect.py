import json
import subprocess
import sys

from tests.data.samples import as_text, customers


def test_json_has_the_counts_and_the_warnings(nik, tmp_path):
    frame = customers()
    frame.loc[:2, "income"] = None
    (tmp_path / "t.csv").write_text(as_text(frame, ";"), encoding="utf-8")
    result = nik("inspect", "t.csv", "--json", "--drop", "joined")
    shown = json.loads(result.stdout)
    assert (result.returncode, shown["rows"], shown["label"], shown["missing_cells"]) == (0, 60, "status", 3)
    assert shown["features"] == ["age", "income", "active", "city", "plan"]
    assert shown["classes"] == frame["status"].value_counts().to_dict()
    assert shown["format"]["separator"] == "semicolon"
    assert shown["warnings"][0] in result.stderr
    assert "fewer rows than the 50 folds" in nik("inspect", "t.csv", "--folds", "50").stderr
    assert json.loads(nik("inspect", "t.csv", "--json", "--no-header").stdout)["rows"] == 61


def test_users_text_is_not_markup_or_terminal_codes(nik, tmp_path):
    rows = "".join(f"{n}.5,{label}\n" for n, label in enumerate(["[red]x[/red]", ":smile:", "\x1b[2Jb"] * 30))
    (tmp_path / "t.csv").write_text(f"[bold]\x1b]0;x,[/b]\n{rows}")
    result = nik("inspect", "t.csv")
    assert all(text in result.stdout for text in ("[red]x[/red]", ":smile:", "[bold]", "[/b]", r"\x1b[2Jb"))
    assert "\x1b" not in result.stdout + result.stderr


def test_bad_input_exits_2_with_one_line(nik, tmp_path):
    (tmp_path / "t.csv").touch()
    for arguments, words in ((["t.csv"], "is empty"), (["wine", "--encoding", "klingon"], "--encoding")):
        result = nik("inspect", *arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert words in result.stderr


def test_it_imports_nothing_slow_and_writes_nothing(tmp_path):
    (tmp_path / "t.csv").write_text(as_text(customers()), encoding="utf-8")
    slow = "{'prefect', 'mlflow', 'sklearn', 'scipy', 'matplotlib'}"
    code = "import sys; from nikflows.cli.app import run; assert run(['inspect', 't.csv']) == 0"
    code += f"; assert not {slow} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
