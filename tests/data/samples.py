"""A small table with every column type, and helpers to write it down in other ways."""

import csv
import io

import numpy as np
import pandas as pd


def customers(rows=60, seed=0):
    """The status follows from age and plan, so a model can learn it."""
    random = np.random.default_rng(seed)
    age, plan = random.integers(18, 80, rows), random.choice(["basic", "gold"], rows)
    return pd.DataFrame(
        {
            "customer_id": np.arange(1001, 1001 + rows) + 10_000 * seed,
            "age": age,
            "income": random.normal(3000, 2500, rows).round(2),
            "joined": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "active": random.choice([True, False], rows),
            "city": random.choice(["Zürich", "Köln", "New York", "Paris, TX"], rows),
            "plan": plan,
            "status": np.where(plan == "gold", "stay", np.where(age > 48, "pause", "churn")),
        }
    )


def as_text(frame, separator=",", header=True, quoting=csv.QUOTE_MINIMAL, **formats):
    """`formats` maps a column to the function that writes its cells."""
    cells = frame.assign(**{name: frame[name].map(write) for name, write in formats.items()})
    return cells.to_csv(index=False, sep=separator, header=header, quoting=quoting, lineterminator="\n")


def as_workbook(sheets):
    """`sheets` maps a title to rows of cells."""
    from openpyxl import Workbook

    book, stream = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def rows_of(frame):
    return [list(frame.columns), *frame.astype(object).to_numpy().tolist()]


def column_file(cells, name="x", separator=";"):
    """One feature with these cells, and labels that alternate."""
    lines = [f"{cell}{separator}{'ab'[row % 2]}\n" for row, cell in enumerate(cells)]
    return f"{name}{separator}label\n" + "".join(lines)


def warned(dataset, *words):
    return any(all(word in warning for word in words) for warning in dataset.warnings)


DEPTHS = np.random.default_rng(0).uniform(1, 9, 40).round(2).tolist()


def framed(cells):
    return pd.DataFrame({"z": np.sin(np.arange(len(cells))), "x": cells, "label": np.arange(len(cells)) % 2})
