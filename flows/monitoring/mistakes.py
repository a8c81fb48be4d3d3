"""The pictures that a model got most wrong."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.picture import Picture
from ..evaluation.metrics import Predictions
from ..models.model import Model

MOST_MISTAKES = 12
THUMBNAIL_SIDE = 200


@dataclass(frozen=True)
class Mistake:
    picture: Picture
    label: str | float
    prediction: str | float
    probability: float | None
    """Of the predicted class."""

    @property
    def short_name(self) -> str:
        """A page is passed around, so it does not show where the folder lies."""
        source = self.picture.source
        return "/".join(source.parts[-2:]) if isinstance(source, Path) else self.picture.name

    def thumbnail(self) -> bytes:
        image = self.picture.decoded(THUMBNAIL_SIDE)
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        image.info.clear()
        image.save(png := io.BytesIO(), "PNG")
        return png.getvalue()

    def to_json(self) -> dict[str, object]:
        return {"path": self.picture.name} | {key: value for key, value in vars(self).items() if key != "picture"}


def worst_pictures(model: Model, typed: pd.DataFrame, answers: Predictions) -> list[Mistake]:
    """By the size of the error, or of the wrong classes by how little probability the label got. Each picture once."""
    if (column := model.picture_column) is None:
        return []
    classes, truth, predicted = model.target.classes, answers.truth, answers.predicted
    if (probabilities := answers.probabilities) is None:
        losses = np.abs(truth - predicted)
    else:  # a label that the model does not know says nothing about the picture
        of_truth = probabilities[np.arange(len(truth)), truth % len(classes)]
        losses = np.where((truth != predicted) & (truth < len(classes)), 1 - of_truth, 0)
    rows = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses)]
    pictures = typed[column].reset_index(drop=True).take(rows).dropna().drop_duplicates()[:MOST_MISTAKES]
    return [
        Mistake(picture, float(truth[row]), float(predicted[row]), None)
        if probabilities is None
        else Mistake(picture, classes[truth[row]], classes[predicted[row]], float(probabilities[row, predicted[row]]))
        for row, picture in pictures.items()
    ]
