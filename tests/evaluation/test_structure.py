"""Which columns nik takes for the group and the time when the user names none, and what the folds then keep apart."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.given_test import load_with_test
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.errors import InputError
from nikflows.evaluation.hold_out import HoldOut
from nikflows.evaluation.splitters import folds_of, inner_folds, splitter_for
from nikflows.settings.compare import SweepSettings
from tests.shared import shared_file

ROWS = np.arange(300)
MIXED = np.random.default_rng(0).permutation(ROWS)


def table(**columns):
    random = np.random.default_rng(1)
    return pd.DataFrame(columns | {"x": random.normal(size=300), "label": random.choice(["a", "b"], 300)})


def days(numbers, start="2023-01-01"):
    return pd.Timestamp(start) + pd.to_timedelta(numbers, "D")


def coded(prefix, numbers):
    return [f"{prefix}{number:03}" for number in numbers]


def roles(frame, **options):
    schema = load_dataset(frame, ReadOptions(**options)).schema
    return schema.group, schema.time and schema.time.name


@pytest.mark.parametrize(
    ("name", "values", "is_group"),
    [
        *((name, MIXED // 5, True) for name in ("patient_id", "PatientID", "userid", "Customer No", "group")),
        *((name, MIXED // 5, True) for name in ("pid", "patient_nbr", "numero_client", "Subject #", "顧客番号")),
        *((name, MIXED // 5, False) for name in ("paid", "lipid", "num_orders", "zipcode", "brand_id")),
        ("contact", [f"p{number}@example.org" for number in MIXED // 5], True),
        ("subject", ROWS // 50, True),
        ("household", MIXED % 6 + 1, False),
        ("doctor", np.maximum(MIXED // 5 - 30, 0), False),
        ("visit_number", MIXED % 25, False),
        ("Kundennummer", MIXED // 3, True),
        ("patient_id", MIXED % 290, True),
        ("patient_id", MIXED % 6, True),
        ("store_id", MIXED % 25, True),
        ("code", coded("P", ROWS // 4), True),
        ("code", coded("P", MIXED // 4), False),
        ("patient_id", MIXED, False),
        ("id", MIXED % 295, False),
        ("store_id", MIXED % 4, False),
        ("product_type_id", MIXED % 30, False),
        ("group", MIXED % 3, False),
        ("age_group", MIXED % 12, False),
        ("patients", MIXED % 40, False),
        ("age", ROWS // 6 + 18, False),
        ("zip", coded("0", MIXED % 60), False),
    ],
)
def test_an_id_that_repeats_is_a_group(name, values, is_group):
    dataset = load_dataset(table(**{name: values}))
    assert dataset.schema.group == (name if is_group else None)
    assert not is_group or (name not in dataset.features and "--shuffle" in dataset.split_notes[0])


def test_a_column_with_no_telling_name_is_a_group_if_it_is_the_key_to_others():
    person = ROWS // 5
    assert roles(table(pt=person, sex=person % 2, height=150 + person * 7 % 41)) == ("pt", None)
    assert roles(table(pt=person, sex=person % 2, height=150 + person * 7 % 41).iloc[MIXED]) == ("pt", None)
    assert roles(table(pt=person, pulse=MIXED % 50 + 50)) == (None, None)
    assert roles(table(age=person, decade=person // 10, is_old=person > 40)) == (None, None)
    assert roles(table(income=MIXED * 7, z=ROWS % 9).iloc[ROWS.repeat(3)]) == (None, None)


def test_of_several_ids_the_cautious_one_is_taken_and_the_others_are_named():
    nested = load_dataset(table(pupil_id=MIXED // 3, school_id=MIXED // 15))
    assert (nested.schema.group, list(nested.features)) == ("school_id", ["x"])
    crossed = load_dataset(table(doctor_id=ROWS % 13, patient_id=MIXED // 5))
    assert (crossed.schema.group, "also be 'doctor_id'" in crossed.split_notes[0]) == ("patient_id", True)


@pytest.mark.parametrize(
    ("name", "values", "is_time"),
    [
        *((name, days(MIXED), True) for name in ("ordered_on", "date", "created_at", "VisitDate", "shipped")),
        *((name, days(MIXED), False) for name in ("dob", "Geburtsdatum", "Dt_Customer", "last_login", "hired_on")),
        *((name, days(MIXED), False) for name in ("D.O.B.", "bdate", "sign_up_date", "installed_on", "exp_date")),
        *((name, days(MIXED), True) for name in ("opened_at", "start_date", "patient_appointment")),
        ("start_date", days(MIXED * 12, "2010-01-01"), False),
        ("start_date", days(ROWS * 12, "2010-01-01"), True),
        ("date_of_birth", days(ROWS * 60, "1950-01-01"), False),
        ("d", days(MIXED * 60, "1950-01-01"), False),
        ("d", days(ROWS * 60, "1950-01-01"), True),
        ("cancelled", days(MIXED).where(ROWS % 2 == 0), False),
        ("week", ROWS // 3, True),
        ("year", 1990 + ROWS % 30, True),
        ("year", 1990 + MIXED % 30, False),
        ("time", MIXED * 1.5, False),
        ("year_built", 1900 + ROWS // 3, False),
    ],
)
def test_a_date_on_which_the_rows_happened_orders_them(name, values, is_time):
    assert roles(table(**{name: values})) == (None, name if is_time else None)


def test_the_users_flags_overrule_detection():
    frame = table(patient_id=MIXED // 5, visit_date=days(ROWS))
    assert roles(frame) == roles(frame, drop=["patient_id", "visit_date"]) == ("patient_id", "visit_date")
    assert roles(frame, shuffle=True) == (None, None)
    assert roles(frame, group="patient_id") == ("patient_id", None)
    assert roles(frame, time="visit_date") == roles(frame, categorical="patient_id") == (None, "visit_date")
    with pytest.raises(InputError, match="--shuffle and --time"):
        roles(frame, shuffle=True, time="visit_date")
    sweep = SweepSettings(datasets=["a", {"data": "b", "time": "day"}], shuffle=True)
    assert [source.shuffle for source in sweep.sources] == [True, False]


def test_what_was_only_detected_refuses_no_table():
    few = load_dataset(table(patient_id=MIXED % 6))
    assert splitter_for(few, 10, 0).description == "6 folds of whole groups"
    gaps = load_dataset(table(date=days(ROWS).where(ROWS != 200)))
    assert all(200 in fold.train for fold in folds_of(gaps, 10, 0))
    late = load_dataset(table(date=days(ROWS)).assign(label=np.where(ROWS < 250, "a", "b")))
    assert splitter_for(late, 10, 0).kind == "shuffled"


def test_a_test_file_of_the_same_shops_keeps_them_as_a_feature():
    frame = table(shop_id=ROWS // 10)
    assert load_with_test(frame[:200], frame[200:], ReadOptions()).schema.group == "shop_id"
    assert load_with_test(frame[:200], frame[200:].drop(columns="shop_id"), ReadOptions()).test_rows == 100
    assert "shop_id" in load_with_test(frame[::2], frame[1::2], ReadOptions()).features


@pytest.mark.parametrize("options", [{}, {"group": "batch"}, {"time": "batch", "drop": "batch"}])
def test_no_fold_learns_from_a_copy_of_a_test_row(options):
    source = np.random.default_rng(0).permutation(np.r_[ROWS, ROWS, ROWS[:100]])
    frame = table(z=MIXED / 7).iloc[source]
    frame.insert(0, "batch", np.arange(700) // 20 if options else 0)
    dataset = load_dataset(frame, ReadOptions(**options))
    outer = folds_of(dataset, 4, 0)
    for fold in [*outer, *inner_folds(dataset, outer[-1], 0)]:
        assert len(fold.train) > 20
        assert not set(source[fold.train]) & set(source[fold.test])


def test_copies_of_a_test_files_rows_are_not_learnt_from():
    frame = table(z=MIXED / 7)
    assert folds_of(load_with_test(frame[:200], frame[150:], ReadOptions()), 10, 0)[0].train.tolist() == [*range(150)]
    with pytest.raises(InputError, match="repeats the training rows"):
        folds_of(load_with_test(frame, frame, ReadOptions()), 10, 0)


def test_every_combination_of_a_few_categories_is_learnt_and_judged():
    frame = table(a=coded("a", MIXED % 3), b=coded("b", ROWS % 2)).drop(columns="x")
    dataset, cell = load_dataset(frame), (frame["a"] + frame["b"]).to_numpy()
    sample = RowsInMemory(dataset).overview.sample
    rule = HoldOut.of(dataset.schema, sample)
    assert 40 < rule.held(sample).sum() < 80
    sides = [rule.held(sample), rule.fitted(sample), *(fold.train for fold in folds_of(dataset, 5, 0))]
    assert [len(set(cell[rows])) for rows in sides] == [6] * 7


def test_a_published_protocol_keeps_its_plain_folds():
    from sklearn.model_selection import StratifiedKFold

    dataset = load_dataset(table(z=MIXED / 7).iloc[np.r_[ROWS, ROWS]]).as_independent()
    expected = StratifiedKFold(10, shuffle=True, random_state=0).split(dataset.y, dataset.y)
    assert [fold.test.tolist() for fold in folds_of(dataset, 10, 0)] == [test.tolist() for _, test in expected]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("grouped/teaching_ratings.csv.gz", ("group", None)),
        ("ordered/texas_home_prices.csv.gz", (None, "time")),
        ("classification/marketing_campaign.csv.gz", (None, None)),
        ("classification/blood_transfusion.csv.gz", (None, None)),
        ("raw/yeast.data", (None, None)),
    ],
)
def test_real_tables(name, expected):
    assert roles(shared_file(name)) == expected
