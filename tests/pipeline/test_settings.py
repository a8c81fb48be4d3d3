"""Bad settings get exit 2 and the way out, before any server starts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from nikflows.cli.app import COMMANDS
from nikflows.pipelines.compare.plan import anchored, make_plan
from nikflows.pipelines.schedules.entries import read_schedules
from nikflows.settings.compare import CompareSettings, SweepSettings
from nikflows.settings.yaml_files import SHIPPED, read_yaml, validated
from tests.pipeline.helpers import write_blobs

FIXTURES = Path(__file__).with_name("fixtures")
WINE = "datasets: [wine]\n"
ENTRY = "schedules:\n- name: a\n  compare: {data: wine}\n"


def assert_refused(finished, expected, folder):
    assert (finished.returncode, finished.stdout) == (2, "")
    assert expected in finished.stderr
    assert "Traceback" not in finished.stderr
    assert not (folder / "mlruns").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("compare wine --methods ws,wstr", "Did you mean 'wstar'?"),
        ("compare wine --methods W*", "Did you mean 'wstar'?"),
        ("compare wine --methods zzz", "Choose from: ws, wstar"),
        ("compare wien", "Did you mean 'wine'?"),
        ("compare blob.csv", "Did you mean 'blobs.csv'?"),
        ("compare", "Name a table"),
        ("compare wine --folds 1", "greater than or equal to 2"),
        ("compare wine --folds many", "--folds"),
        ("compare wine --fodls 3", "--fodls"),
        ("compare wine --folds 500", "too few for 500 folds"),
        ("compare wine --seed -1", "seed"),
        ("compare wine --config absent.yaml", "no settings file absent.yaml"),
        ("compare wine --config blobs.csv", "must hold lines of `key: value`"),
        ("compare wine --runner threads --dask-address tcp://127.0.0.1:1", "needs the runner dask"),
        ("compare wine --workspace blobs.csv", "is a file"),
        ("compare blobs.csv --label lable", "label"),
        ("sweep widht", "Did you mean 'width'?"),
        ("sweep width --out blobs.csv", "not a folder"),
        ("ui", "no workspace"),
        ("compar wine", "compare"),
    ],
)
def test_bad_flags(nik, tmp_path, arguments, expected):
    write_blobs(tmp_path / "blobs.csv")
    assert_refused(nik(*arguments.split()), expected, tmp_path)


@pytest.mark.parametrize(
    ("command", "text", "expected"),
    [
        ("compare wine --config", "fold: 3", "file.yaml: unknown key 'fold'. Did you mean 'folds'?"),
        ("compare wine --config", "methods: {wstar: {widht: 3}}", "Did you mean 'width'?"),
        ("sweep", "dataset: [wine]\nmethods: [ws]", "Did you mean 'datasets'?"),
        ("sweep", "", "'datasets' is missing"),
        ("sweep", "datasets: [{data: wine, lable: x}]\nmethods: [ws]", "in datasets, entry 1. Did you mean 'label'?"),
        ("sweep", "datasets: [wine, gone.csv]\nmethods: [ws]", "gone.csv"),
        ("sweep", "datasets: [wine, wine]\nmethods: [ws]", "Give each its own"),
        ("sweep", "datasets: [tables/*.csv]\nmethods: [ws]", "No file matches"),
        ("sweep", "datasets: [*.csv]\nmethods: [ws]", "Put quotes around"),
        ("sweep", WINE + "methods: {wstar: {width: [300, -1]}}", "width must be"),
        ("sweep", WINE + "methods: {wstar: {width: 1000000000}}", "width must be"),
        ("sweep", WINE + "methods: {svm: {C: -1}}", "'C' parameter"),
        ("sweep", WINE + "methods: [ws]\npositive: nine", "no class 'nine'"),
        ("sweep", WINE + "methods: {wstar: {width: []}}", "is empty"),
        ("sweep", WINE + "methods: {wstar: 300}", "methods, wstar"),
        ("sweep", WINE + "methods: {wstar: []}", "no grid"),
        ("sweep", WINE + "methods: {ntk: {skeleton: nowhere}}", "no skeleton file"),
        ("sweep", WINE + "methods: []", "give a list of names"),
        ("sweep", WINE + "methods:\n  ws: {}\n  ws: {}", "line 4: not valid YAML: 'ws' is given twice"),
        ("sweep", WINE + "methods: [ws\nfolds: 3", "line 3: not valid YAML"),
        ("sweep", WINE + "methods:\n\t- ws", "Replace tabs and non-breaking spaces"),
        ("sweep", WINE + "methods:\n  ws: {}\n\xa0\xa0wstar:\xa0{}\nfolds: 3", "Replace tabs and non-breaking spaces"),
        ("sweep", WINE + "methods: [ws]\nversion: 2", "Upgrade nik"),
        ("sweep", WINE + "methods: &loop [*loop]", "refers to itself"),
        ("sweep", WINE + "methods: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("sweep", "\x00\x01", "not a YAML file"),
        ("schedule", ENTRY, "either `cron` or `interval`"),
        ("schedule", ENTRY + "  interval: 5\n  cron: 0 1 * * *", "either `cron` or `interval`"),
        ("schedule", ENTRY + "  cron: 61 1 * * *", "no cron expression"),
        ("schedule", ENTRY + "  cron: 0 0 31 2 *", "no cron expression"),
        ("schedule", ENTRY + "  cron: 0 1 * * *\n  timezone: Europe/Pariss", "Did you mean 'Europe/Paris'?"),
        ("schedule", ENTRY + "  intervall: 5", "Did you mean 'interval'?"),
        ("schedule", ENTRY + "  interval: 5\n  train: {data: wine}", "exactly one of"),
        ("schedule", "schedules: [{name: a, interval: 5, compare: {data: wine, fold: 3}}]", "Did you mean 'folds'?"),
        ("schedule", "schedules: [{name: a, interval: 5, train: {data: gone.csv}}]", "gone.csv"),
        ("schedule", "schedules: [{name: a/b, interval: 5, compare: {data: wine}}]", "no / in a name"),
        ("schedule", "schedules: [&a {name: a, interval: 5, compare: {data: wine}}, *a]", "two entries are named"),
    ],
)
def test_bad_files(nik, tmp_path, command, text, expected):
    (tmp_path / "file.yaml").write_text(text)
    assert_refused(nik(*command.split(), "file.yaml"), expected, tmp_path)


def test_plain_values_are_read_as_people_mean_them(tmp_path):
    path = tmp_path / "values.yaml"
    path.write_text("values: [no, on, 007, 12:30, 2024-01-01, 1e-3, 10_000, 0.5, true, null]", encoding="utf-16")
    assert read_yaml(path)["values"] == ["no", "on", "007", "12:30", "2024-01-01", 0.001, 10000, 0.5, True, None]


def test_dry_run_lists_the_work_with_paths_taken_from_the_file(nik, tmp_path):
    folder = tmp_path / "study [1]"
    for name in ("first/a.csv", "second/a.csv", "second/b.csv"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_blobs(folder / name)
    text = "datasets: [first/a.csv, second/*.csv]\nmethods: {wstar: {width: [150, 300, 150], keep: 0.9}, ws: }"
    (folder / "sweep.yaml").write_text(text)

    listed = json.loads(nik("sweep", folder / "sweep.yaml", "--dry-run", "--json", "--folds", 4).stdout)

    grid = [("wstar", {"width": 150, "keep": 0.9}), ("wstar", {"width": 300, "keep": 0.9}), ("ws", {})]
    expected = [(name, *point) for name in ("first/a.csv", "second/a.csv", "b") for point in grid]
    assert [(cell["dataset"], cell["method"], cell["params"]) for cell in listed["cells"]] == expected
    assert "9 cells × 10 folds = 90 fits" in nik("sweep", folder / "sweep.yaml", "--dry-run").stdout
    assert listed["folds"] == 4
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.parametrize(
    ("wstar", "expected"), [({}, {}), ({"wstar": {"keep": 0.9}}, {"keep": 0.9}), ({"wstar": {"keep": [0.3, 0.9]}}, {})]
)
def test_an_mlp_follows_the_only_wstar_or_else_the_default_one(wstar, expected):
    plan = make_plan(SweepSettings(datasets=["wine"], methods={"mlp-ce": {}} | wstar))
    assert plan.variants()[0].widths_from.params == expected


def test_a_list_in_a_comparison_is_one_value():
    settings = CompareSettings(data="wine", methods={"mlp-ce": {"widths": [8, 4]}})
    (variant,) = make_plan(settings.as_sweep()).variants()
    assert (variant.params, variant.widths_from) == ({"widths": [8, 4]}, None)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("sweeps/*.yaml")), ids=lambda path: path.stem)
def test_shipped_sweeps_are_valid(nik, path):
    assert nik("sweep", path.stem, "--dry-run").stdout.endswith("fits\n")
    assert path.stem in nik("sweep", "--help").stdout


def test_the_shipped_schedule_is_valid(nik):
    assert "nightly-model: train at 30 2 * * * (Europe/Paris)" in nik("schedule", "example", "--dry-run").stdout


def test_settings_files_of_version_1_still_open():
    compare = validated(CompareSettings, read_yaml(FIXTURES / "compare-v1.yaml"))
    assert (compare.methods, compare.folds, compare.drop) == ({"wstar": {"width": 150}, "svm": {}}, 3, ("ash",))
    sweep = anchored(validated(SweepSettings, read_yaml(FIXTURES / "sweep-v1.yaml")), FIXTURES)
    assert (make_plan(sweep).cells, sweep.time_limit, sweep.datasets[1].name) == (10, 60, "arms")
    _, entries = read_schedules(FIXTURES / "schedule-v1.yaml")
    assert [entry.kind for entry in entries] == ["compare", "sweep", "train"]
    assert entries[2].train.out == str(FIXTURES / "wine.nik")


def test_help_imports_nothing_slow():
    script = (
        "import sys; from nikflows.cli.app import run; run(['--help']); run(['compare', '-h']); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(command in printed for command in COMMANDS)
    assert not {"numpy", "pandas", "prefect", "mlflow", "sklearn"} & set(printed.split())


def test_a_sweeps_time_and_group_hold_for_each_set_that_gives_none():
    sets = ["a.csv", {"data": "b.csv", "group": "own"}]
    sources = SweepSettings(datasets=sets, time="day", group="shop").sources
    assert [(source.time, source.group) for source in sources] == [("day", "shop"), ("day", "own")]
