"""The short way for a few rows gives what the way of every other table gives."""

import pickle
import warnings
from datetime import date, datetime
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nikcore.methods import METHODS
from nikflows import InputError
from tests.data.samples import customers
from tests.models.conftest import fitted

WORDS = ["parcel came late", "kind and quick staff", "wrong size sent", "would order again", "box was torn"]
TABLE = customers(200).assign(
    note=[f"{WORDS[n % 5]} and {WORDS[n // 5 % 5]}, order {n}" for n in range(200)],
    zone=np.resize(["7", "12", "x"], 200),
)
CELLS = {
    "age": st.integers(-5, 500) | st.sampled_from(["41", "41.5", "", "n/a", "4,5", True, np.float32(30.5)]),
    "income": st.floats(0, 1e5) | st.just(np.inf),
    "joined": st.dates(date(2015, 1, 1), date(2030, 1, 1)).map(str) | st.just(datetime(2024, 1, 5, 13, 30)),
    "active": st.booleans() | st.sampled_from(["Yes", "false", 1, 0.0]),
    "city": st.sampled_from([*TABLE["city"].unique(), "Oslo", "NA"]),
    "plan": st.sampled_from([*TABLE["plan"].str.upper().unique(), " basic "]),
    "zone": st.sampled_from([7, 12, "007", "x", 7.0]),
    "note": st.sampled_from([*WORDS, "null", " box  came late"]),
}


@cache
def model_of(method):
    name, *drop = method.split()
    pytest.importorskip(METHODS[name].library or "numpy")
    return fitted(TABLE, name, label="status", drop=drop)


def heard(call, *args, **options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            return call(*args, **options), [str(each.message) for each in said]
        except InputError as error:
            return np.nan, [str(error)]


@pytest.mark.parametrize("method", ["whitened", "ws", "linear", "lightgbm", "catboost", "catboost note"])
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    changes=st.lists(
        st.fixed_dictionaries({}, optional={k: v | st.none() for k, v in CELLS.items()}), min_size=1, max_size=2
    )
)
def test_both_ways_give_the_same_probabilities_and_warnings(method, changes):
    frame = pd.DataFrame([row | change for row, change in zip(TABLE.to_dict("records"), changes, strict=False)])
    short, said = heard(model_of(method).predict_proba, frame)
    long, expected = heard(model_of(method).predict_proba, frame, max_columns=999)  # any option takes the long way
    np.testing.assert_allclose(short, long, atol=1e-6)
    assert said == expected


def test_ordinary_rows_take_it_and_the_model_can_still_be_pickled(monkeypatch):
    model, row = model_of("whitened"), TABLE[3:4]
    expected = model.predict_table(row, coverage=0.8).loc[:, "prediction":]
    monkeypatch.setattr("nikflows.models.model.PredictedBlocks", None)
    for frame in (row, row[row.columns[::-1]], row.astype(str)):
        pd.testing.assert_frame_equal(model.answer(frame, 0.8, None), expected, atol=1e-6)
    assert pickle.loads(pickle.dumps(model)).predict(row).tolist() == expected["prediction"].tolist()
