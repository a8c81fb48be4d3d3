import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from nikflows import InputError
from nikflows.data import table as tables
from tests.data.samples import as_text, as_workbook, customers, rows_of
from tests.models.conftest import fitted

NEW = customers(40, seed=1)
UNLABELLED = NEW.drop(columns="status")


@pytest.fixture
def predict(nik, model_file, tmp_path):
    def call(content, *flags, model=model_file):
        (tmp_path / "new.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        result = nik("predict", model, "new.csv", *flags)
        if result.returncode == 0 and result.stdout:
            result.table = pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)
            result.probabilities = result.table.filter(like="probability_").astype(float).to_numpy()
        return result

    return call


def test_the_output_has_the_id_the_prediction_and_every_probability(predict):
    result = predict(as_text(NEW))
    assert list(result.table) == [
        "customer_id",
        "prediction",
        "probability_churn",
        "probability_pause",
        "probability_stay",
    ]
    assert result.table["customer_id"].tolist() == NEW["customer_id"].astype(str).tolist()
    accuracy = (result.table["prediction"] == NEW["status"]).mean()
    assert accuracy > 0.85
    assert f"40 rows with a known label: {accuracy:.4f}" in result.stderr
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)


SAME = {
    "no label": as_text(UNLABELLED),
    "empty label": as_text(NEW.assign(status="")),
    "reversed": as_text(NEW[NEW.columns[::-1]]),
    "extra columns": as_text(NEW.assign(remark="a, b", when="01/02/2024")),
    "other case": as_text(NEW.rename(columns=lambda name: name.replace("_", " ").title()), City=str.upper),
    "european": as_text(NEW, ";", income=lambda x: str(x).replace(".", ","), joined="{:%d.%m.%Y}".format).encode(
        "cp1252"
    ),
    "ones and zeros": as_text(NEW, active=int),
    "day counts": as_text(NEW, joined=lambda day: (day - pd.Timestamp("1899-12-30")).days),
    "title and totals": "March\n\n" + as_text(UNLABELLED) + "Total,1,2,,,,\n",
    "units": as_text(UNLABELLED).replace("\n", "\n,-,-,,,,\n", 1),
    "no header": as_text(NEW, header=False),
    "no header or label": as_text(UNLABELLED, header=False),
    "no header or id": as_text(NEW.iloc[:, 1:], header=False),
    "no header, id or label": as_text(UNLABELLED.iloc[:, 1:], header=False),
    "no header, trailing separator": as_text(NEW, header=False).replace("\n", ",\n"),
    "workbook": as_workbook({"S": rows_of(UNLABELLED)}),
    "parquet": UNLABELLED.to_parquet(),
}


@pytest.mark.parametrize("way", SAME)
def test_next_months_file_may_be_saved_in_another_way(predict, model, way):
    np.testing.assert_allclose(predict(SAME[way]).probabilities, model.predict_proba(NEW), atol=1e-12)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("columns", [slice(None), slice(-1), slice(1, None), slice(1, -1)], ids=str)
def test_one_or_two_rows(predict, model, rows, header, columns):
    result = predict(as_text(NEW.iloc[:rows, columns], header=header))
    np.testing.assert_allclose(result.probabilities, model.predict_proba(NEW)[:rows], atol=1e-6)  # float32


@pytest.mark.parametrize(
    ("text", "rows"),
    [("red,S\n", 1), ("red,S,a\n", 1), ("pink,S\nblue,XL\n", 2), ("pink,XL\n", 1), ("column_2,column_1\nS,red\n", 1),
     ("colour,size\nred,S\nred,L\nred,S\nred,L\nred,S\n", 5)],
)  # fmt: skip
def test_a_model_of_words_trained_without_a_header(predict, tmp_path, text, rows):
    lines = [f"{['red', 'blue'][n % 2]},{'SL'[n // 10]},{'ab'[n % 2]}\n" for n in range(20)]
    (tmp_path / "train.csv").write_text("".join(lines))
    fitted(tmp_path / "train.csv", "ws").save(tmp_path / "m")
    assert len(predict(text, model="m").table) == rows


def test_a_model_of_one_column(predict, tmp_path):
    fitted(pd.DataFrame({"x": np.arange(20) + 0.5, "y": ["low"] * 10 + ["high"] * 10})).save(tmp_path / "m")
    for text in ("x\n1.5\n18.5\n", "1.5\n18.5", 'x\n"1,5"\n"18,5"\n'):
        assert predict(text, model="m").table["prediction"].tolist() == ["low", "high"]
    assert "decimal commas" in predict("x\n1,5\n18,5\n", model="m").stderr


def test_a_header_of_numbers_is_known_by_its_names(predict, tmp_path):
    frame = pd.DataFrame(
        {"2023": np.arange(20) + 0.5, "2024": np.arange(20) % 2 + 0.5, "y": ["low"] * 10 + ["high"] * 10}
    )
    fitted(frame).save(tmp_path / "m")
    assert predict("2024,2023\n0.5,2\n0.5,18\n", model="m").table["prediction"].tolist() == ["low", "high"]


def test_missing_columns_are_all_named(predict):
    result = predict(as_text(NEW.drop(columns=["age", "plan"]).rename(columns={"income": "incomes"})))
    assert (result.returncode, result.stdout) == (2, "")
    assert "'age', 'income', 'plan'. Is 'income' called 'incomes'" in result.stderr
    assert "needs 6 or 7 or 8" in predict("1,2,3\n4,5,6\n").stderr


def test_unseen_categories_and_new_empty_cells_are_predicted_and_reported(predict):
    frame = UNLABELLED.head(3).astype(object)
    frame.iloc[0, 1:] = None
    frame.loc[1, ["city", "age"]] = "Oslo", 5000
    frame.loc[2, "income"] = "lots"
    result = predict(as_text(frame).replace("\n11003", "\n\n11003"))
    assert np.isfinite(result.probabilities).all()
    assert len(result.table) == 3
    for words in ("'Oslo' on line 3", "'5000' on line 3", "line 5: 'lots'", "no prediction (line 4)"):
        assert words in result.stderr


def test_a_third_answer_in_a_boolean_column_is_no_error_even_in_one_row(predict):
    result = predict(as_text(UNLABELLED.head(1).assign(active="maybe")))
    assert len(result.table) == 1
    assert "'maybe'" in result.stderr


def test_a_column_of_the_wrong_type_is_refused(predict):
    result = predict(as_text(NEW.assign(age=NEW["city"])))
    assert result.returncode == 2
    assert "line 2: column 'age' should hold a finite number" in result.stderr


def test_cells_are_read_as_in_training_when_the_new_file_cannot_tell(predict, tmp_path):
    rows = [f"{n},{n % 7}25;{n + 8:02}/02/2024;{['007', '12', 'x'][n % 3]};{'ab'[n > 9]}\n" for n in range(20)]
    (tmp_path / "train.csv").write_text("x;day;code;y\n" + "".join(rows))
    model = fitted(tmp_path / "train.csv")
    model.save(tmp_path / "m")
    result = predict("x;day;code\n1,125;10/02/2024;7\n", model="m")
    plain = pd.DataFrame({"x": [1.125], "day": ["2024-02-10"], "code": ["007"]})
    np.testing.assert_array_equal(result.probabilities, model.predict_proba(plain))
    assert "as in training" in result.stderr


def test_a_large_file_goes_through_in_blocks_and_in_order(predict, model, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 8 * 7)
    sizes, scores = [], type(model).scores
    monkeypatch.setattr(type(model), "scores", lambda m, typed: sizes.append(len(typed)) or scores(m, typed))
    result = predict(as_text(NEW))
    assert sizes == [7] * 5 + [5]
    np.testing.assert_allclose(result.probabilities, model.predict_proba(NEW), atol=1e-6)  # float32


def test_a_date_order_that_a_later_block_contradicts_writes_nothing(predict, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 8 * 7)
    days = ["13/02/2023"] + ["01/02/2023"] * 38 + ["02/13/2023"]
    result = predict(as_text(NEW.assign(joined=days)), "--out", "out.csv")
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["new.csv"])
    assert "--date-order" in result.stderr


def test_inputs_are_never_overwritten(predict, model_file, tmp_path):
    before = model_file.read_bytes()
    for out in ("new.csv", model_file):
        assert predict(as_text(NEW), "--out", out).returncode == 2
    assert (model_file.read_bytes(), (tmp_path / "new.csv").read_text(encoding="utf-8")) == (before, as_text(NEW))


def test_ids_and_labels_stay_text(predict, tmp_path):
    labels = ["=1+1", "<=50K", "-1", "007", "NA"]
    fitted(pd.DataFrame({"x": np.arange(50) + 0.5, "y": np.repeat(labels, 10)})).save(tmp_path / "m")
    text = "ID,x,prediction\n007,5,a\n@x,15,b\n12345678901234567890,25,c\n,35,d\n1.50,45,e\n"
    table = predict(text, "--keep", "prediction", model="m").table
    assert table["ID"].tolist() == ["007", "'@x", "12345678901234567890", "", "1.50"]
    assert table["input_prediction"].tolist() == list("abcde")
    assert table["prediction"].tolist() == ["'=1+1", *labels[1:]]


def test_a_data_frame_keeps_its_index_and_its_ids_types(model):
    frame = UNLABELLED.set_axis([f"r{n}" for n in range(40)])
    table = model.predict_table(frame)
    pd.testing.assert_series_equal(table["customer_id"], frame["customer_id"])
    assert model.predict(frame).tolist() == [model.classes[k] for k in model.predict_proba(frame).argmax(axis=1)]
    assert model.predict_proba(frame.head(0)).shape == (0, 3)
    with pytest.warns(UserWarning, match="No header"):
        assert model.predict(frame.to_numpy()).tolist() == table["prediction"].tolist()
    with pytest.raises(InputError, match="no option decimals"):
        model.predict(frame, decimals=",")


def test_labels_are_scored_by_the_models_own_metric(predict, tmp_path):
    fitted(customers(100), "ws", metric="log_loss").save(tmp_path / "m")
    result = predict(as_text(NEW.assign(status=["gone", "", *NEW["status"][2:].str.upper()])), model="m")
    expected = log_loss(NEW["status"][2:], result.probabilities[2:])
    assert f"Log loss on the 38 rows with a known label: {expected:.4f}" in result.stderr
    assert "leaves out 1 row whose 'status' is no class of the model: 'gone'" in result.stderr
    right = (result.table["prediction"][2:] == NEW["status"][2:]).sum()
    assert f"39 labelled rows, with 1 unknown label counted as wrong: {right / 39:.4f}" in result.stderr


def test_a_number_gets_a_prediction_an_interval_and_reasons(predict, tmp_path):
    def prices(rows, seed):
        frame = customers(rows, seed)[["age", "plan"]]
        return frame.assign(price=(1000 + 30 * frame["age"] + np.random.default_rng(seed).normal(0, 20, rows)).round(2))

    fitted(prices(200, 0)).save(tmp_path / "m")
    new = prices(200, 1)
    result = predict(as_text(new, ";", price="${:,.2f}".format), "--coverage", 0.8, "--explain", 1, model="m")
    assert list(result.table) == ["prediction", "lower", "upper", "reason_1"]
    predicted, lower, upper = result.table.iloc[:, :3].astype(float).T.to_numpy()
    assert 0.7 < new["price"].between(lower, upper).mean() < 0.9
    assert (
        f"RMSE on the 200 rows with a known label: {np.sqrt(np.mean((predicted - new['price']) ** 2)):.2f}"
        in result.stderr
    )
    effect = result.table["reason_1"][new["age"].idxmax()].removeprefix(f"age = {new['age'].max()} (")
    assert float(effect[:-1]) == pytest.approx(30 * (new["age"].max() - prices(200, 0)["age"].mean()), rel=0.1)
    refused = predict(as_text(new), "--coverage", 90, model="m")
    assert (refused.returncode, refused.stdout) == (2, "")


def test_an_input_that_is_cut_short_while_it_is_read_writes_nothing(predict, model, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 8 * 5000)
    text, scores = as_text(customers(40_000)), type(model).scores
    whole_lines = len(text[: text.index("\n", len(text) // 2) + 1].encode())
    monkeypatch.setattr(
        type(model), "scores", lambda m, typed: os.truncate(tmp_path / "new.csv", whole_lines) or scores(m, typed)
    )
    result = predict(text, "--out", "out.csv")
    assert result.returncode != 0
    assert "changed while" in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_predicting_from_a_file_imports_neither_prefect_nor_mlflow(model_file, tmp_path):
    (tmp_path / "new.csv").write_text(as_text(NEW), encoding="utf-8")
    words = ["predict", str(model_file), "new.csv", "--explain", "1", "--out", "out.csv"]
    script = f"import sys; from nikflows.cli.app import run; assert run({words}) == 0; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"prefect", "mlflow", "matplotlib"} & set(printed.stdout.split())
    assert {path.name for path in tmp_path.iterdir()} == {"new.csv", "out.csv"}


def test_a_column_of_yes_and_no_is_spoken_of_in_those_words(predict):
    result = predict(as_text(NEW.assign(active="No")))
    assert "100% of its values are No" in result.stderr
