"""A small drawing surface for the figures that every fold and layer gets.

A comparison has hundreds of them. Matplotlib would take longer over them than the methods take to fit, and Pillow
draws one in a few milliseconds. It also never reads text as mathematics.
"""

import io
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

# Okabe and Ito's palette, which is safe for colour-blind readers, without its faint yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
INK = "#222222"

Box = tuple[int, int, int, int]


def one_line(text: str, longest: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=2048)
def _lettering(text: str, size: int, upright: bool) -> Image.Image:
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, sum(font.getmetrics())))
    ImageDraw.Draw(mask).text((1, 0), text, fill=255, font=font)
    return mask.rotate(90, expand=True) if upright else mask


@cache
def _shades(colormap: str) -> np.ndarray:
    return np.asarray(matplotlib.colormaps[colormap](np.linspace(0, 1, 256), bytes=True))[:, :3]


@cache
def _palette(colormap: str | None) -> Image.Image:
    """Every colour that a figure uses: the greys of lettering, the classes' colours and a heat map's shades."""
    greys = np.linspace(255, ImageColor.getrgb(INK)[0], 24).round()[:, None].repeat(3, axis=1)
    shades = [] if colormap is None else _shades(colormap)[np.linspace(0, 255, 224).round().astype(int)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.array([*greys, *map(ImageColor.getrgb, COLOURS), *shades], np.uint8).tobytes())
    return palette


class Canvas:
    def __init__(self, width: int, height: int, title: str) -> None:
        self.image = Image.new("RGB", (width, height), "white")
        self.draw = ImageDraw.Draw(self.image)
        self._colormap: str | None = None
        self.text(width / 2, 18, title, size=15)

    def text(
        self, x: float, y: float, text: str, size: int = 12, align: float = 0.5, upright: bool = False, ink: str = INK
    ) -> None:
        """`align` is the share of the text's length that lies before the point: 0 starts there, and 1 ends there."""
        mask = _lettering(text, size, upright)
        across, down = (0.5, 1 - align) if upright else (align, 0.5)
        self.image.paste(ink, (round(x - across * mask.width), round(y - down * mask.height)), mask)

    def heat_map(self, box: Box, shares: np.ndarray, colormap: str) -> None:
        """Fill the box with a matrix of values from 0 to 1."""
        left, top, right, bottom = box
        self._colormap = colormap
        pixels = _shades(colormap)[(255 * np.clip(np.nan_to_num(shares), 0, 1)).astype(np.uint8)]
        picture = Image.fromarray(pixels).resize((right - left, bottom - top), Image.Resampling.NEAREST)
        self.image.paste(picture, (left, top))
        self.draw.rectangle(box, outline=INK)

    def colour_bar(self, beside: Box, low: float, high: float, colormap: str, label: str) -> None:
        _, top, right, bottom = beside
        self.heat_map((right + 14, top, right + 28, bottom), np.linspace(1, 0, 256)[:, None], colormap)
        self.text(right + 32, top + 5, f"{high:.2g}", align=0)
        self.text(right + 32, bottom - 5, f"{low:.2g}", align=0)
        self.text(right + 42, (top + bottom) / 2, label, upright=True)

    def marker(self, x: float, y: float, kind: int, radius: int = 4) -> None:
        """Classes differ by colour, and from the eighth on by shape too."""
        colour, shape = COLOURS[kind % len(COLOURS)], kind // len(COLOURS) % 4
        if shape == 0:
            self.draw.circle((x, y), radius, fill=colour, outline="white")
        else:
            sides, turn = [(3, 0), (4, 0), (4, 45)][shape - 1]
            self.draw.regular_polygon((x, y, radius + 1), sides, rotation=turn, fill=colour)

    def png(self) -> bytes:
        stream = io.BytesIO()
        # With a palette, the file is a third of the size, and is written four times as fast.
        indexed = self.image.quantize(palette=_palette(self._colormap), dither=Image.Dither.NONE)
        indexed.save(stream, "PNG", compress_level=1)
        return stream.getvalue()
