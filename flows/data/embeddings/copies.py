"""Which pictures are copies of one another, also after they were shrunk or saved again."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..picture import Picture
from .embed import embed
from .pins import PIXELS

LEAST_CORRELATION = 0.995
MOST_DIFFERENCE = 8 / 255
"""Between two thumbnails: the correlation of their greys, and the root mean square of their colours' difference."""
MOST_COPIES = 10
"""More files that look alike come from a fixed camera, and what little differs is what there is to learn."""
_DIRECTIONS = 16
_NEIGHBOURS = 8


def joined_by_pictures(ids: np.ndarray, pictures: pd.DataFrame) -> np.ndarray:
    """Ids from 0, shared by the rows that share one of `ids`, or a picture in any of these columns."""
    which, distinct = pd.factorize(pictures.to_numpy().ravel())
    if not len(distinct):
        return ids
    cells = np.flatnonzero(which >= 0)
    links = [ids[cells // pictures.shape[1]], len(ids) + _originals(distinct.tolist())[which[cells]]]
    return np.asarray(pd.factorize(_components(np.array(links))[ids])[0])


def _components(links: np.ndarray) -> np.ndarray:
    """`links` is 2 × pairs."""
    return np.asarray(connected_components(coo_array((np.ones(links.shape[1]), links), (links.max() + 1,) * 2))[1])


def _originals(pictures: Sequence[Picture]) -> np.ndarray:
    """A number for each of these distinct pictures, which its copies share. Raises InputError at a damaged one."""
    colours = embed(PIXELS, pictures)
    greys = colours.reshape(len(colours), -1, 3).mean(axis=2)
    greys -= greys.mean(axis=1, keepdims=True)
    greys /= np.maximum(np.linalg.norm(greys, axis=1, keepdims=True), 1e-6)
    # No distance grows under a projection, and in few dimensions a tree finds the near pairs without trying all.
    points = greys @ np.linalg.eigh(greys.T @ greys)[1][:, -_DIRECTIONS:]
    reach = np.sqrt(2 * (1 - LEAST_CORRELATION))
    nearest = KDTree(points).query(points, _NEIGHBOURS, distance_upper_bound=reach)[1]
    pairs = [np.tile(np.arange(len(points)), (2, 1))]
    for neighbour in nearest.T:
        one = np.flatnonzero(neighbour < len(points))
        other = neighbour[one]
        is_copy = np.einsum("ij,ij->i", greys[one], greys[other]) > LEAST_CORRELATION
        is_copy &= np.square(colours[one] - colours[other]).mean(axis=1) < MOST_DIFFERENCE**2
        is_copy |= (colours[one] == colours[other]).all(axis=1)  # plain colours have no correlation
        pairs.append(np.array([one, other])[:, is_copy])
    alike = _components(np.hstack(pairs))
    return np.where(np.bincount(alike)[alike] <= MOST_COPIES, alike, len(alike) + np.arange(len(alike)))
