"""The artifacts of a fold and of a cell, by path and content."""

import io
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..reports.curves import prediction_figures
from ..reports.exports import csv_text
from ..reports.figures import importance_figure
from ..reports.layers import confusion_figure, layer_curves, layer_figures
from ..results import CellResult, FoldResult
from .tracker import as_text


def description(dataset: Dataset) -> dict[str, Any]:
    return {
        "fingerprint": dataset.fingerprint,
        "rows": len(dataset.labels),
        "label": dataset.label,
        "task": dataset.target.task,
        "features": list(map(str, dataset.features.columns)),
        "classes": dataset.class_counts,
        "warnings": dataset.warnings,
    }


def fold_files(fold: FoldResult) -> dict[str, bytes | str]:
    files = {"predictions.csv": csv_text(_predictions(fold)), **_confusion_files([fold])}
    files |= layer_figures(fold.views, fold.classes)
    if fold.history:
        files["layers.csv"] = csv_text(pd.DataFrame(map(asdict, fold.history)))
    for layer, arrays in enumerate(fold.weights, start=1):
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        files[f"layers/{layer:02}/weights.npz"] = archive.getvalue()
    return files


def cell_files(cell: CellResult, curves: bool) -> dict[str, bytes | str]:
    assert cell.goal is not None
    folds = pd.DataFrame([{"fold": fold.index + 1, **fold.metrics} for fold in cell.folds])
    if cell.chosen:
        folds["chosen"] = list(map(as_text, cell.chosen))
    files = {"folds.csv": csv_text(folds), **_confusion_files(cell.folds)}
    files |= prediction_figures(cell.goal, {cell.name: cell.predictions})
    if curves and cell.folds[0].layers:
        layers, title = [fold.layers for fold in cell.folds], f"{cell.name} on {cell.dataset}"
        files["layer_curves.png"] = layer_curves(layers, title, cell.goal.target.is_number)
    # A column that is constant in a training fold has no importance there.
    shares = pd.DataFrame([fold.importances for fold in cell.folds]).fillna(0).mean().sort_values(ascending=False)
    if len(shares):
        files["feature_importances.csv"] = csv_text(pd.DataFrame({"column": shares.index, "importance": shares.array}))
        files["feature_importances.png"] = importance_figure(shares.to_dict())
    return files


def _predictions(fold: FoldResult) -> pd.DataFrame:
    """All that any metric is computed from."""
    classes = np.array(fold.classes, dtype=object)
    truth, predicted = (classes[y] if fold.classes else y for y in (fold.truth, fold.predicted))
    columns = {"row": fold.rows, "label": truth, "prediction": predicted}
    columns |= {} if fold.row_weights is None else {"weight": fold.row_weights}
    for prefix, matrix in (("p", fold.probabilities), ("score", fold.scores)):
        if matrix is not None:
            columns |= {f"{prefix}({name})": column for name, column in zip(classes, matrix.T, strict=True)}
    return pd.DataFrame(columns)


def _confusion_files(folds: Sequence[FoldResult]) -> dict[str, bytes | str]:
    if not folds[0].classes:
        return {}
    classes, counts = folds[0].classes, np.sum([fold.confusion for fold in folds], axis=0)
    table = pd.DataFrame(counts, columns=classes)
    table.insert(0, "true class", classes, allow_duplicates=True)
    return {"confusion.csv": csv_text(table), "confusion.png": confusion_figure(counts, classes)}
