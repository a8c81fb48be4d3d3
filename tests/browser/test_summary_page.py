"""The summary page on a laptop and on a phone."""

import pytest
from playwright.sync_api import expect

from nikflows.reports.page import summary_files
from nikflows.reports.summary import Summary
from tests.pipeline.helpers import made_up_cell

LONG = "a_very_long_name_without_any_space_in_it_" * 2


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("sets", [1, 3])
def test_verdicts_stay_in_sight_beside_long_names(page, width, sets):
    def cells(method, params, score):
        return [made_up_cell(f"{LONG}{n}", method, [score, score + 0.01, score], params) for n in range(sets)]

    methods = cells("wstar", {"sigma_objective": "separation", LONG: LONG}, 0.9) + cells(f"package.{LONG}:Own", {}, 0.6)
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(summary_files(Summary(methods, cells("baseline", {}, 0.5)), LONG, "", [LONG])["summary.html"])

    expect(page.locator(".headline strong")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    verdicts = ["p to best", "Beats baseline", *["Difference", "Mean rank"] * (sets > 1)]
    for name in verdicts:
        boxes = [header.bounding_box() for header in page.get_by_role("columnheader", name=name, exact=True).all()]
        assert boxes
        assert all(box["x"] + box["width"] <= width for box in boxes)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0) && document.images.length")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_sweep_opens_with_its_failure_and_with_its_want_of_folds(page, width):
    cells = [made_up_cell(name, "svm", [0.8, 0.95]) for name in "ab"] + [made_up_cell("a", LONG, [], error="no")]
    baselines = [made_up_cell(name, "baseline", [0.5, 0.5]) for name in "ab"]
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(summary_files(Summary(cells, baselines), "sweep", "", [])["summary.html"])

    expect(answer := page.locator(".headline strong")).to_be_in_viewport(ratio=1)
    assert answer.inner_text().startswith("1 failed, of 3 cells: a_very_long")
    assert answer.inner_text().endswith(
        "2 folds are too few to show that any method beats the baseline on any data set."
    )
