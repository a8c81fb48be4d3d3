"""Write model files that stand for those that users hold: `python -m tests.release.write_fixtures`.

Each is written once, with its predictions, by a release of its format. A file that exists is never written again.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nikflows
from tests.data.samples import customers
from tests.pictures import drawing

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = FIXTURES / "format-1-rows.csv"

SETTINGS = {
    "format-1-ws": {"method": "ws"},
    "format-1-wstar": {"method": "wstar"},
    "format-1-whitened": {"method": "whitened"},
    "format-1-ws-fourier": {"method": "ws", "params": {"exact_rows": 0, "width": 20}},
    "format-1-wstar-fourier": {"method": "wstar", "params": {"exact_rows": 0, "width": 20}},
    "format-1-whitened-nystrom": {"method": "whitened", "params": {"width": 24, "class_weight": {"churn": 2}}},
    "format-2-whitened": {"method": "whitened", "params": {"width": 24}},
    "format-2-whitened-repeats": {"method": "whitened", "params": {"width": 24}},
    "format-2-whitened-contrast": {"method": "whitened", "params": {"width": 24}},
    "format-2-whitened-number": {"method": "whitened", "label": "spend", "params": {"width": 24}},
    "format-2-ws": {"method": "ws", "params": {"exact_rows": 0, "width": 20}},
    "format-3-whitened": {"params": {"width": 12, "max_layers": 2}},
    "format-3-whitened-repeats": {"params": {"width": 12, "max_layers": 1}, "keep_rows": True},
    "format-3-whitened-contrast": {"params": {"width": 12, "max_layers": 2}},
    "format-3-whitened-local": {"params": {"width": 12, "max_layers": 2}},
    "format-3-whitened-number": {"label": "spend", "time": "joined", "params": {"width": 12, "max_layers": 2}},
    "format-3-ws": {"method": "ws", "params": {"width": 20, "max_layers": 2}},
    "format-3-wstar": {"method": "wstar", "params": {"width": 20, "max_layers": 2}},
    "format-3-linear-pictures": {"method": "linear", "encoder": "pixels"},
    "format-3-forest-number": {"method": "forest", "label": "spend", "params": {"n_estimators": 2}},
    "format-3-boosting": {"method": "boosting", "params": {"max_iter": 2}},
    "format-3-svm": {"method": "svm", "keep_rows": True},
    "format-3-mlp": {"method": "mlp-ce", "params": {"widths": [3], "width": 10, "max_epochs": 5}},
    "format-3-gp": {"method": "gp", "keep_rows": True},
    "format-3-ntk": {"method": "ntk", "keep_rows": True},
    "format-3-random-network": {"method": "random-network", "params": {"width": 8}},
    "format-3-catboost": {"method": "catboost", "params": {"iterations": 3, "depth": 2}},
    "format-3-lightgbm": {"method": "lightgbm", "params": {"n_estimators": 3}},
    "format-3-upgraded": {"saved_again": "format-1-ws-fourier"},
}


def with_every_type(frame):
    frame.insert(1, "note", [f"parcel {n} came {'late' if n % 3 else 'early'}" for n in range(len(frame))])
    return frame.assign(income=frame["income"].mask(frame["age"] % 5 == 0))


def with_pictures(frame, folder):
    paths = [str(folder / f"{seed}.png") for seed in range(len(frame))]
    for seed, plan in enumerate(frame["plan"]):
        drawing("top" if plan == "gold" else "left", seed, (8, 8)).save(paths[seed])
    return frame.assign(plan=paths)


def table(name, folder):
    """Repeated rows, nearly equal columns, a level for each age and a long tail each add a part to the model."""
    frame = with_every_type(customers(120))
    if name.endswith("repeats"):
        labels = np.random.default_rng(0).choice(["stay", "pause", "churn"], 80)
        return customers(400)[["age", "active"]].assign(status=lambda rows: labels[rows["age"]])
    if name.endswith("contrast"):
        extra = np.random.default_rng(0).normal(0, 1000, 300).round()
        status = np.select([extra < -500, extra < 500], ["churn", "pause"], "stay")
        return customers(300)[["age"]].assign(income=lambda rows: 1000 * rows["age"] + extra, status=status)
    if name.endswith("local"):
        frame, random = customers(2000)[["age", "income"]], np.random.default_rng(0)
        return frame.assign(spend=frame["income"] / 2500 + random.normal(size=80)[frame["age"]] + random.random(2000))
    if name.endswith("pictures"):
        return with_pictures(frame[["age", "plan", "status"]], folder)
    if name.startswith("format-3") and "whitened" not in name:
        frame = frame.drop(columns="note")
    if not name.endswith("number"):
        return frame
    spend = np.exp(frame["age"] / 12 + np.random.default_rng(0).normal(0, 0.2, len(frame)))
    return frame.assign(spend=spend.round(2))


def answers(name, folder):
    """All that the stored model says of the rows. Format 1 has no coverage, and format 2 no quantiles."""
    model = nikflows.load_model(FIXTURES / f"{name}.nik")
    asked = {} if name.startswith("format-1") or name.endswith("upgraded") else {"coverage": 0.7}
    asked |= {"quantiles": [0.3, 0.5]} if name.startswith("format-3") and not model.classes else {}
    if name.endswith("pictures"):
        rows = with_pictures(pd.read_csv(ROWS, usecols=["age", "plan"]), folder)
        return model.predict_table(rows, **asked).drop(columns="plan")
    return model.predict_table(ROWS, **asked)


def write(name, folder):
    path, settings = FIXTURES / f"{name}.nik", SETTINGS[name]
    if older := settings.get("saved_again"):
        nikflows.load_model(FIXTURES / f"{older}.nik").save(path)
    else:
        nikflows.train(table(name, folder), path, workspace=folder / "workspace", **settings)
    answers(name, folder).to_csv(path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in SETTINGS:
            if not (FIXTURES / f"{name}.nik").exists():
                write(name, Path(scratch))
