"""Write model files that stand for those that users hold: `python -m tests.release.write_fixtures NAME ...`.

Each is written once, with its predictions. A file that exists is never written again.
"""

import sys
from pathlib import Path

import numpy as np

import nikflows
from tests.data.samples import customers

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
}


def with_every_type(frame):
    frame.insert(1, "note", [f"parcel {n} came {'late' if n % 3 else 'early'}" for n in range(len(frame))])
    return frame.assign(income=frame["income"].mask(frame["age"] % 5 == 0))


def table(name):
    """Repeated rows, two columns that are nearly equal, and a number with a long tail each add a part to the model."""
    frame = with_every_type(customers(120))
    if name.endswith("repeats"):
        labels = np.random.default_rng(0).choice(["stay", "pause", "churn"], 80)
        return customers(400)[["age", "active"]].assign(status=lambda rows: labels[rows["age"]])
    if name.endswith("contrast"):
        extra = np.random.default_rng(0).normal(0, 1000, 300).round()
        status = np.select([extra < -500, extra < 500], ["churn", "pause"], "stay")
        return customers(300)[["age"]].assign(income=lambda rows: 1000 * rows["age"] + extra, status=status)
    if not name.endswith("number"):
        return frame
    spend = np.exp(frame["age"] / 12 + np.random.default_rng(0).normal(0, 0.2, len(frame)))
    return frame.assign(spend=spend.round(2))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if not (path := FIXTURES / f"{name}.nik").exists():
            model = nikflows.train(table(name), path, **SETTINGS[name])
            model.predict_table(ROWS).to_csv(path.with_suffix(".csv"), index=False)
