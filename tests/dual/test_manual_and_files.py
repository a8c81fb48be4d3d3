import re
from pathlib import Path

import pytest
from PIL import Image

from nikcore import Skeleton
from nikflows import InputError, draw_skeleton, load_skeleton
from nikflows.settings.skeletons import load_skeleton_spec, shipped_skeletons

PAGE = (Path(__file__).parents[2] / "docs" / "dual-view.md").read_text(encoding="utf-8")


def blocks(language):
    found = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    assert found
    return found


def test_the_example_runs_and_its_own_checks_pass():
    (example,) = blocks("python")
    names = {}
    exec(example, names)
    assert names["features"].shape == (50, 4096)


def test_the_yaml_examples_load(tmp_path):
    shapes = []
    for text in blocks("yaml"):
        (tmp_path / "net.yaml").write_text(text)
        shapes.append([len(level) for level in load_skeleton(tmp_path / "net.yaml").levels()])
    assert shapes == [[64, 9, 4, 1], [2, 1, 1]]


@pytest.mark.parametrize("name", shipped_skeletons())
def test_shipped_skeletons_are_documented_and_can_be_drawn(name, tmp_path):
    draw_skeleton(load_skeleton(name), tmp_path / "net.png")
    with Image.open(tmp_path / "net.png") as picture:
        assert picture.convert("L").getextrema()[0] < 100
    assert f"`{name}`" in PAGE


def test_a_file_is_found_beside_the_settings_that_name_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("layers: [{type: dense}, {type: dense}]")
    spec = load_skeleton_spec("mine.yaml", tmp_path)
    assert (spec["name"], Skeleton.from_spec(spec)) == ("mine", Skeleton.fully_connected(2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no skeleton file.*conv8x8"),
        ("layers: [", "not valid YAML"),
        ("inputs: [x]\nnodes:\n  a: {from: x}\n  a: {from: x}", "line 4.*given twice"),
        ("inputs: [x]\nnodes: {a: {from: [x, a]}}", "net.yaml: A skeleton has no cycles"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "net.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_skeleton(tmp_path / "net.yaml")
