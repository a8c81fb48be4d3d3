"""Scales and axes on a canvas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .canvas import FAINT, GREY, INK, Box, Canvas, legend_height, text_width

WIDTH, HEIGHT = 440, 330


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, label: str, values: ArrayLike) -> Self:
        """Holds the finite values, with a margin and round ticks."""
        finite = np.ma.masked_invalid(np.asarray(values, dtype=float)).compressed()
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        margin = 0.05 * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0)
        low, high = low - margin, high + margin
        power = math.floor(math.log10((high - low) / 6))
        step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10.0**power) >= (high - low) / 6)
        ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        commas = "," * (max(-low, high) >= 10_000)  # a year has none
        form = f"{commas}.{decimals}f" if 1e-6 < step < 1e8 else ".6g"
        return cls(label, low, high, {float(tick): f"{tick + 0.0:{form}}" for tick in ticks})

    @classmethod
    def named(cls, label: str, names: Sequence[str], most: int = 1000) -> Self:
        """A place for each name, from 0, of which at most `most` are written."""
        every = math.ceil(len(names) / most)
        return cls(label, -0.5, len(names) - 0.5, {place: names[place] for place in range(0, len(names), every)})

    @classmethod
    def rows(cls, names: Sequence[str]) -> Self:
        """As `named`, from the top down."""
        return cls("", len(names) - 0.5, -0.5, dict(enumerate(names)))

    def share(self, values: ArrayLike) -> np.ndarray:
        return np.asarray((np.asarray(values, dtype=float) - self.low) / (self.high - self.low))


class Axes:
    """Fills `box` with a frame, its ticks and its labels, and draws values inside the frame."""

    def __init__(self, canvas: Canvas, box: Box, x: Scale, y: Scale) -> None:
        self.canvas, self.x, self.y = canvas, x, y
        left = box[0] + 12 + 18 * bool(y.label) + max(map(text_width, y.ticks.values()), default=0)
        self.frame = (left, top, right, bottom) = (left, box[1], box[2] - 14, box[3] - 44)
        free = -math.inf
        for value, text in x.ticks.items():
            at, half = left + float(x.share(value)) * (right - left), text_width(text) / 2
            canvas.line([(at, top), (at, bottom)], FAINT)
            if at - half > free:
                canvas.text(min(at, box[2] - half), bottom + 12, text)
                free = at + half + 4
        for value, text in y.ticks.items():
            at = bottom - float(y.share(value)) * (bottom - top)
            canvas.line([(left, at), (right, at)], FAINT)
            canvas.text(left - 5, at, text, align=1)
        canvas.line([(left, top), (left, bottom), (right, bottom)], INK)
        canvas.text(min((left + right) / 2, box[2] - text_width(x.label, 13) / 2 - 4), bottom + 31, x.label, size=13)
        canvas.text(box[0] + 12, (top + bottom) / 2, y.label, size=13, upright=True)

    @classmethod
    def alone(
        cls, title: str, x: Scale, y: Scale, legend: dict[str, int] | None = None, height: float = HEIGHT
    ) -> Self:
        """On a canvas of its own, as wide as a phone can show, with the legend below."""
        canvas = Canvas(WIDTH, height + legend_height(list(legend or {}), WIDTH), title)
        canvas.legend(height, legend or {})
        return cls(canvas, (0, 38, WIDTH, height), x, y)

    def places(self, xs: ArrayLike, ys: ArrayLike) -> np.ndarray:
        """Points × 2, on the canvas. Points with no value are left out."""
        left, top, right, bottom = self.frame
        across, down = np.broadcast_arrays(self.x.share(xs), 1 - self.y.share(ys))
        shares = np.column_stack([across, down])
        return np.asarray(
            (left, top) + shares[np.isfinite(shares).all(axis=1)].clip(0, 1) * (right - left, bottom - top)
        )

    def line(self, xs: ArrayLike, ys: ArrayLike, ink: int, width: float = 2) -> None:
        if len(places := self.places(xs, ys)) > 1:
            self.canvas.line(places, ink, width)

    def dashes(self, xs: tuple[float, float], ys: tuple[float, float]) -> None:
        """A straight line to compare with."""
        start, end = self.places(xs, ys)
        steps = np.linspace(start, end, 2 * max(1, round(math.dist(start, end) / 10)))
        for dash in steps.reshape(-1, 2, 2):
            self.canvas.line(dash, GREY)

    def points(self, xs: ArrayLike, ys: ArrayLike, kind: int, radius: float = 4) -> None:
        places = self.places(xs, ys)
        self.canvas.markers(places, [kind] * len(places), radius)

    def png(self) -> bytes:
        return self.canvas.png()
