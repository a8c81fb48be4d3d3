"""The one solve: the weights w that minimise (r − Φw)ᵀ D⁻¹ (r − Φw) + λ ‖w‖².

Φ holds the rows' features, r their responses, and D the covariance of their noise. Every row enters through the Gram
matrix of D^(−½) [Φ r], which is a sum over blocks of rows, on threads or on Dask.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..blocks.rows import BLOCK_ROWS, CHUNK_ROWS, Transform, add_up, slices
from ..blocks.threads import in_threads
from .features import Features, times_upper
from .kernels import inverse_factor
from .likelihoods import Cavity, Sites

_PIECE_ROWS = 32
_FLOAT32_RANGE = 3e4
"""The ratio of a Gram matrix's diagonal to λ up to which float32 keeps enough of λ."""


@dataclass(frozen=True)
class Grouping:
    """The groups of some rows, in pieces of a bounded size, so that the time is linear whatever the groups' sizes."""

    pieces: list[np.ndarray]
    """For each size, (pieces × size) positions of rows."""
    repeats: list[np.ndarray]
    """(pieces,): the whole group's rows over the piece's. Pieces count as independent, so what they share is
    multiplied by this, and together they say no more about the group than it does."""

    @classmethod
    def of(cls, groups: np.ndarray, sizes: np.ndarray, times: np.ndarray | None, pooled: bool) -> Self:
        """Rows stay in time order, so that no whitened row depends on a later one. `pooled` rows each stand alone."""
        if pooled:
            return cls([np.arange(len(groups))[:, None]], [np.ones(len(groups))])
        order = np.lexsort((np.zeros(len(groups)) if times is None else times, groups))
        place = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        starts = np.flatnonzero(place % _PIECE_ROWS == 0)
        lengths = np.diff(starts, append=len(order))
        pieces = [order[starts[lengths == length, None] + np.arange(length)] for length in np.unique(lengths)]
        return cls(pieces, [sizes[groups[rows[:, 0]]] / rows.shape[1] for rows in pieces])


@dataclass(frozen=True)
class Noise:
    """D^(−½): one scale for each row or, in groups, a lower triangle for each piece."""

    scales: np.ndarray
    blocks: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, variances: np.ndarray, features: Features, view: np.ndarray, grouping: Grouping | None) -> Self:
        """For a new group its own level and surface are unknown, so they are noise that its rows share."""
        blocks, kernel = [], features.kernel
        for rows, repeats in zip(grouping.pieces, grouping.repeats, strict=True) if grouping else ():
            z = features.metric(view[rows.ravel()]).reshape(*rows.shape, -1)
            shared = kernel.group_level + kernel.group_height * features.activation.among(z)
            covariance = repeats[:, None, None] * shared + variances[rows, None] * np.eye(rows.shape[1])
            inverse = np.linalg.inv(np.linalg.cholesky(covariance))
            blocks += [(rows[some], inverse[some]) for some in slices(len(rows), BLOCK_ROWS // rows.shape[1])]
        return cls(variances**-0.5, blocks)

    def times(
        self, matrix: np.ndarray, then: Transform = np.asarray, transposed: bool = False, out: np.ndarray | None = None
    ) -> np.ndarray:
        """`then` of D^(−½) · matrix, block by block, so that no second matrix is held. `out` may be `matrix`."""

        def product(block: tuple[Any, np.ndarray | None]) -> tuple[Any, np.ndarray]:
            rows, inverse = block
            if inverse is None:
                return rows, then(matrix[rows] * self.scales[rows, None].astype(matrix.dtype))
            pieces = (inverse.mT if transposed else inverse).astype(matrix.dtype) @ matrix[rows]
            return rows.ravel(), then(pieces.reshape(rows.size, -1))

        alone: list[Any] = [(rows, None) for rows in slices(len(matrix))]
        for rows, values in in_threads(product, self.blocks or alone):
            out = np.empty((len(matrix), values.shape[1]), values.dtype) if out is None else out
            out[rows] = values
        assert out is not None, "there is at least one row"
        return out

    @property
    def precisions(self) -> np.ndarray:
        """The diagonal of D⁻¹."""
        precisions = np.square(self.scales)
        for rows, inverse in self.blocks:
            precisions[rows] = np.square(inverse).sum(axis=1)
        return precisions


@dataclass(frozen=True)
class Design:
    """D^(−½) [Φ r] for some rows. What the features miss of the kernel at a row counts as its noise."""

    matrix: np.ndarray
    sites: Sites
    noise: Noise

    @classmethod
    def of(
        cls,
        features: Features,
        view: np.ndarray,
        phi: np.ndarray,
        sites: Sites,
        grouping: Grouping | None,
        out: np.ndarray | None = None,
    ) -> Self:
        """`phi` is `features(view)`, or its first columns. `out` may hold it already, with room for the responses."""
        noise = Noise.of(sites.noise + features.missed(phi), features, view, grouping)
        matrix = np.pad(phi, ((0, 0), (0, sites.responses.shape[1]))) if out is None else out
        matrix[:, phi.shape[1] :] = sites.responses
        return cls(noise.times(matrix, out=matrix), sites, noise)

    def take(self, rows: np.ndarray) -> "Design":
        """Some of the rows, which must not be in groups."""
        sites = Sites(*(part[rows] for part in self.sites))
        return Design(self.matrix[rows], sites, Noise(self.noise.scales[rows], []))

    def gram(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Of all rows, or of those in the mask."""
        rows = np.arange(len(self.matrix)) if mask is None else np.flatnonzero(mask)

        def product(block: slice) -> tuple[np.ndarray]:
            part = self.matrix[block if mask is None else rows[block]]
            return (part.T @ part,)

        return add_up(in_threads(product, slices(len(rows), CHUNK_ROWS)))[0]

    def cavities(self, solution: "Solution", widths: list[int]) -> list[Cavity]:
        """Each row's latents as all the other rows predict them, by the first so many features, for each width."""
        width, upper = len(solution.inverse), solution.inverse[: widths[-1], : widths[-1]].T.astype(np.float32)
        spans = list(map(slice, [0, *widths], widths))

        def terms(block: np.ndarray) -> np.ndarray:
            turned = times_upper(block[:, : len(upper)], upper)
            squares = [np.einsum("ij,ij->i", turned[:, span], turned[:, span]) for span in spans]
            fitted = [turned[:, span] @ solution.turned[span] for span in spans]
            return np.hstack([block[:, width:], *(np.column_stack(pair) for pair in zip(squares, fitted, strict=True))])

        found, sites = [], self.sites
        weighted, by_span = np.hsplit(self.noise.times(self.matrix, terms, transposed=True), [sites.responses.shape[1]])
        for totals in np.cumsum(np.hsplit(by_span, len(widths)), axis=0):
            precision = np.maximum(self.noise.precisions - totals[:, 0], 0.01 * self.noise.precisions)
            alpha = weighted - totals[:, 1:]
            variance = np.maximum(1 / precision - sites.noise, 1e-6)
            found.append(Cavity(sites.responses - alpha / precision[:, None], variance))
        return found


@dataclass(frozen=True)
class Solution:
    """With LLᵀ = ΦᵀD⁻¹Φ + λI. The leading block of L is that of the first features alone, so they need no refit."""

    inverse: np.ndarray
    """L⁻¹."""
    turned: np.ndarray
    """L⁻¹ ΦᵀD⁻¹r."""

    @classmethod
    def of(cls, gram: np.ndarray, latents: int, ridge: np.ndarray | float) -> Self:
        products = gram[:-latents, :-latents]
        precise = (np.diag(products) > _FLOAT32_RANGE * ridge).any()
        inverse = inverse_factor(products if precise else products.astype(np.float32), ridge)
        return cls(inverse, inverse @ gram[:-latents, -latents:].astype(inverse.dtype))

    def weights(self, width: int | None = None) -> np.ndarray:
        """(features × latents), with zeros after the first `width`."""
        return (self.inverse[:width].T @ self.turned[:width]).astype(np.float64)
