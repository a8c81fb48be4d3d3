"""Durations and percentages."""

import numpy as np
import pandas as pd
import pytest

from tests.data.samples import DEPTHS, column_file, framed
from tests.models.conftest import fitted


def test_durations_are_hours(through):
    hours = [149.5, -1.25, 0.5, np.nan, 2000.0]
    np.testing.assert_array_equal(through(pd.to_timedelta(hours, "h")).features["x"], hours)


def test_durations_as_others_write_them(read):
    cells = ["1 day, 2:30:00", "3:15:00", "PT1H30M", "P1DT6H", "2h 45m", "P2D", "30m", "3 days", "1200:30:00", "-01:30"]
    assert read(column_file(cells)).features["x"].tolist() == [26.5, 3.25, 1.5, 30, 2.75, 48, 0.5, 72, 1200.5, -1.5]


def test_durations_in_several_units(read):
    cells = ["2 hours, 30 minutes", "1 year 2 mons", "1h15m0.0s", "-2.01:15:00", "1 week and 2 days", "3d5d", "3 mons"]
    np.testing.assert_array_equal(
        read(column_file(cells)).features["x"], [2.5, 10227, 1.25, -49.25, 216, np.nan, 2191.5]
    )


def test_a_percent_sign_that_comes_or_goes_changes_no_prediction():
    points = [10 * depth for depth in DEPTHS]
    bare, signed, shares = (framed(cells) for cells in (points, [f"{p}%" for p in points], [p / 100 for p in points]))
    for training, later in ((bare, signed), (signed, bare), (shares, signed)):
        model = fitted(training, "ws")
        with pytest.warns(UserWarning, match="%"):
            np.testing.assert_allclose(model.predict_proba(later), model.predict_proba(training), atol=1e-6)
