"""The online update of Ws: new rows add to the class sums, and the old rows are not needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...blocks.rows import Rows, class_totals, map_blocks, one_hot
from ...hsic import Labels
from ...kernels import KernelColumns
from ..layers import ClassSums, Layer
from ..readout import class_offsets


def updated_layers(
    stack: Sequence[Layer], x: np.ndarray, y: np.ndarray, before: Labels, after: Labels, use_priors: bool
) -> Iterator[Layer]:
    """Add the rows to each layer in turn. `before` counts the old rows, and `after` the new ones too."""
    change = class_offsets(after, use_priors) - class_offsets(before, use_priors)
    z = x
    for layer in stack:
        if layer.centring is not None:
            z = layer.centring(z)
        assert isinstance(layer.weights, ClassSums)
        weights = with_rows(layer.weights, z, y)
        z = map_blocks(weights, z)
        classes = with_rows(layer.readout.classes, z, y)
        readout = replace(layer.readout, classes=classes, counts=after.counts, offsets=layer.readout.offsets + change)
        yield replace(layer, weights=weights, readout=readout)


def with_rows(old: ClassSums, z: np.ndarray, y: np.ndarray) -> ClassSums:
    n_classes, activation = len(old.gram), old.activation
    rows = Rows.from_arrays(z, y, n_classes)
    if not isinstance(activation, KernelColumns):
        sums = old.sums + rows.map(activation, len(old.sums)).sum(partial(class_totals, n_classes))[0]
        return ClassSums(activation, sums, sums.T @ sums)
    # The exact feature space has no finite coordinates, so a sum in it is the list of its rows.
    added = ClassSums(KernelColumns(z, activation.sigma), one_hot(y, n_classes), old.gram)
    (cross,) = rows.map(old.kernel_sums, n_classes).sum(partial(class_totals, n_classes))
    (own,) = rows.map(added.kernel_sums, n_classes).sum(partial(class_totals, n_classes))
    centres = KernelColumns(np.vstack([activation.centres, z]), activation.sigma)
    return ClassSums(centres, np.vstack([old.sums, added.sums]), old.gram + cross + cross.T + own)
