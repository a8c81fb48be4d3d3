"""A small drawing surface for the figures of a comparison.

A comparison has hundreds of them. Matplotlib would take longer over them than the methods take to fit, and Pillow
draws one in a few milliseconds. It also never reads text as mathematics.

A picture is drawn straight in the positions of its palette: white to black, then `COLOURS`, then a heat map's shades.
Lettering is smooth because neighbouring positions hold neighbouring greys or shades.
"""

import io
import itertools
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from .wording import one_line

# Okabe and Ito's palette, which is safe for colour-blind readers, without its faint yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
WHITE, FAINT, LIGHT, GREY, INK = 0, 2, 7, 14, 23
FIRST_SHADE, LAST_SHADE = 32, 255

Box = tuple[float, float, float, float]
Point = tuple[float, float]


_LONGEST_ENTRY = 40
_CLEAR = 255


def colour(kind: int) -> int:
    return INK + 1 + kind % len(COLOURS)


def text_width(text: str, size: int = 12) -> float:
    return _lettering(text, size, False).width


class Canvas:
    """Lengths are in points of the page. With a `zoom` of 2, lines are smooth when it is shown at that size."""

    def __init__(self, width: float, height: float, title: str, zoom: int = 2) -> None:
        self.width, self.zoom = width, zoom
        self._image = Image.new("L", (round(zoom * width), round(zoom * height)), WHITE)
        self._draw = ImageDraw.Draw(self._image)
        self._colormap: str | None = None
        self.text(width / 2, 18, title, size=15 if text_width(title, 15) < width else 12)

    def text(
        self, x: float, y: float, text: str, size: int = 12, align: float = 0.5, upright: bool = False, ink: int = INK
    ) -> None:
        """`align` is the share of the text's length that lies before the point: 0 starts there, and 1 ends there."""
        mask = _lettering(text, size * self.zoom, upright)
        across, down = (0.5, 1 - align) if upright else (align, 0.5)
        corner = (round(self.zoom * x - across * mask.width), round(self.zoom * y - down * mask.height))
        self._image.paste(ink, corner, mask)

    def line(self, points: Sequence[Point] | np.ndarray, ink: int = INK, width: float = 1) -> None:
        pixels = (self.zoom * np.asarray(points, dtype=float)).ravel().tolist()
        self._draw.line(pixels, ink, max(1, round(self.zoom * width)))

    def rectangle(self, box: Box, fill: int | None = None, outline: int | None = None) -> None:
        self._draw.rectangle([self.zoom * side for side in box], fill, outline, self.zoom)

    def markers(
        self, points: Sequence[Point] | np.ndarray, kinds: Sequence[int] | np.ndarray, radius: float = 4
    ) -> None:
        """Kinds differ by colour, and from the eighth on by shape too."""
        stamps = _markers(round(self.zoom * radius), self.zoom)
        corners = np.rint(self.zoom * (np.asarray(points).reshape(-1, 2) - radius - 1)).astype(int)
        if not len(corners):
            return
        # All are stamped at once on the part of the picture that they cover: one call each would be most of the work.
        low, high = corners.min(axis=0), corners.max(axis=0) + stamps.shape[1]
        pixels = np.array(self._image.crop((*low.tolist(), *high.tolist())))
        stamped = stamps[np.asarray(kinds) % len(stamps)]
        point, down, across = np.nonzero(drawn := stamped != _CLEAR)
        pixels[down + (corners - low)[point, 1], across + (corners - low)[point, 0]] = stamped[drawn]
        self._image.paste(Image.fromarray(pixels), tuple(low.tolist()))

    def legend(self, top: float, kinds: dict[str, int]) -> None:
        for (x, y), (name, kind) in zip(_legend_places(list(kinds), self.width), kinds.items(), strict=True):
            self.markers([(x + 5, top + y)], [kind])
            self.text(x + 14, top + y, one_line(name, _LONGEST_ENTRY), align=0)

    def heat_map(self, box: Box, shares: np.ndarray, colormap: str) -> None:
        """Fill the box with a matrix of values from 0 to 1."""
        left, top, right, bottom = (round(self.zoom * side) for side in box)
        self._colormap = colormap
        shades = FIRST_SHADE + (LAST_SHADE - FIRST_SHADE) * np.clip(np.nan_to_num(shares), 0, 1)
        picture = Image.fromarray(shades.astype(np.uint8))
        self._image.paste(picture.resize((right - left, bottom - top), Image.Resampling.NEAREST), (left, top))
        self.rectangle(box, outline=INK)

    def colour_bar(self, beside: Box, low: float, high: float, colormap: str, label: str) -> None:
        _, top, right, bottom = beside
        self.heat_map((right + 14, top, right + 28, bottom), np.linspace(1, 0, 256)[:, None], colormap)
        self.text(right + 32, top + 5, f"{high:.2g}", align=0)
        self.text(right + 32, bottom - 5, f"{low:.2g}", align=0)
        self.text(right + 42, (top + bottom) / 2, label, upright=True)

    def png(self) -> bytes:
        self._image.putpalette(_palette(self._colormap))
        self._image.save(stream := io.BytesIO(), "PNG", compress_level=1)
        return stream.getvalue()


def legend_height(names: Sequence[str], width: float) -> float:
    return _legend_places(names, width)[-1][1] + 14 if names else 0


def _legend_places(names: Sequence[str], width: float) -> list[Point]:
    places: list[Point] = []
    x, y = 16.0, 8.0
    for name in names:
        length = 30 + text_width(one_line(name, _LONGEST_ENTRY))
        if x + length > width and places:
            x, y = 16, y + 18
        places.append((x, y))
        x += length
    return places


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # late, since a comparison that is read back draws nothing

    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=2048)
def _lettering(text: str, size: int, upright: bool) -> Image.Image:
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, sum(font.getmetrics())))
    ImageDraw.Draw(mask).text((1, 0), text, fill=255, font=font)
    return mask.rotate(90, expand=True) if upright else mask


@cache
def _markers(radius: int, margin: int) -> np.ndarray:
    """Kinds × pixels × pixels."""
    middle, pictures = radius + margin, []
    for shape, kind in itertools.product([None, (3, 0), (4, 0), (4, 45)], range(len(COLOURS))):
        pictures.append(Image.new("L", (2 * middle + 1,) * 2, _CLEAR))
        if shape is None:
            ImageDraw.Draw(pictures[-1]).circle((middle, middle), radius, colour(kind), WHITE)
        else:
            ImageDraw.Draw(pictures[-1]).regular_polygon((middle, middle, middle), *shape, fill=colour(kind))
    return np.array(pictures)


@cache
def _palette(colormap: str | None) -> bytes:
    import matplotlib

    palette = np.zeros((256, 3), np.uint8)
    palette[: INK + 1] = np.linspace(255, 34, INK + 1)[:, None]
    palette[colour(0) : colour(0) + len(COLOURS)] = [ImageColor.getrgb(code) for code in COLOURS]
    if colormap:
        shares = np.linspace(0, 1, LAST_SHADE + 1 - FIRST_SHADE)
        palette[FIRST_SHADE:] = np.asarray(matplotlib.colormaps[colormap](shares, bytes=True))[:, :3]
    return palette.tobytes()
