"""The pages of the studies and of `nik report`, on a laptop and on a phone."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from nikflows.studies.duality_checks import checks_of
from nikflows.studies.duality_report import duality_document
from tests.models.conftest import fitted
from tests.studies.test_duality_checks import measured

pytestmark = pytest.mark.parametrize("width", [1280, 360])


def show(page, html, width):
    """Returns the answer, which must be whole on the first screen."""
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(html)
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page.locator(".headline").inner_text()


def out_of_sight(entries, width):
    assert entries.count()
    return entries.evaluate_all(f"all => all.filter(each => each.getBoundingClientRect().right > {width}).length")


@pytest.fixture(scope="module")
def reproduction(user):
    user.nik("reproduce", "--datasets", "wine", "--folds", 2, "--out", "paper")
    return (user.folder / "paper" / "report.html").read_text(encoding="utf-8")


def test_the_reproduction_has_an_answer_every_verdict_in_sight_and_a_true_key(page, reproduction, width):
    assert show(page, reproduction, width).startswith("On 1 data set, the paper ")
    assert out_of_sight(page.locator("td.entry"), width) == 0

    def colours(parts):
        return set(parts.evaluate_all("all => all.map(each => getComputedStyle(each).backgroundColor)"))

    for table in page.locator("figure:has(.key)").all():
        assert colours(table.locator("td:is(.good, .bad, .doubtful)")) <= colours(table.locator(".key span"))
    claims = page.locator("figure:has(.key)").first
    for verdict in ("holds", "fails"):
        assert colours(claims.locator("td", has_text=f"{verdict} 1")) == colours(claims.get_by_text(f"{verdict} on"))


def test_each_check_of_duality_says_whether_it_holds(page, width):
    found = measured(slope=-0.3996, noise=0)
    html = dict(duality_document(*found, checks_of(*found), "").files())["report.html"].decode()
    assert "depart from the theory in rate" in show(page, html, width)
    expect(page.locator("td.entry")).to_have_text(["fails", "holds", "holds", "holds"])
    assert out_of_sight(page.get_by_role("table").first.locator("td"), width) == 0
    expect(page.get_by_text("slope -0.3996, outside")).to_be_visible()


@pytest.mark.parametrize("means", [(100, 200), (-100, 200), (-100, -200)])
def test_the_bars_of_partial_dependence_start_from_zero(page, nik, tmp_path, width, means):
    amounts = np.tile(means, 50) + np.random.default_rng(0).normal(size=100)
    table = pd.DataFrame({"plan": ["basic", "gold"] * 50, "amount": amounts})
    fitted(table).save(tmp_path / "m.nik")
    table.to_csv(tmp_path / "new.csv", index=False)
    assert nik("report", "m.nik", "new.csv", "--out", "page.html").returncode == 0

    assert show(page, (tmp_path / "page.html").read_text(encoding="utf-8"), width).startswith("RMSE is")
    boxes = [bar.bounding_box() for bar in page.locator("figure .bar span").all()]
    zeros = [box["x"] + box["width"] * (mean < 0) for box, mean in zip(boxes, means, strict=True)]
    assert zeros[0] == pytest.approx(zeros[1], abs=1)
    assert boxes[1]["width"] == pytest.approx(2 * boxes[0]["width"], rel=0.05)
