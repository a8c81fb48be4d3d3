"""Write the fixtures of the current model format: `python -m tests.models.write_fixtures`.

Those of a released format are never written again, since they stand for the files that users hold.
"""

from pathlib import Path

import pandas as pd

from nikflows.models.file import VERSION
from nikflows.pipelines.train_settings import TRAINABLE
from tests.data.samples import customers
from tests.models.conftest import fitted

FIXTURES = Path(__file__).parent / "fixtures"


def with_every_type(frame):
    frame.insert(1, "note", [f"parcel {n} came {'late' if n % 3 else 'early'}" for n in range(len(frame))])
    return frame.assign(income=frame["income"].mask(frame["age"] % 5 == 0))


if __name__ == "__main__":
    rows, expected = FIXTURES / f"format-{VERSION}-rows.csv", []
    with_every_type(customers(6, seed=1)).to_csv(rows, index=False)
    for method in TRAINABLE:
        model = fitted(with_every_type(customers(30)), method)
        model.save(FIXTURES / f"format-{VERSION}-{method}.nik")
        expected.append(model.predict_table(rows).assign(method=method))
    pd.concat(expected).to_csv(FIXTURES / f"format-{VERSION}-expected.csv", index=False)
