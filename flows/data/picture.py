"""One picture: what identifies it, and its pixels as a viewer shows them."""

from __future__ import annotations

import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import InputError

MOST_PIXELS = 80_000_000
MOST_BYTES = 256 * 2**20
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
"""Pillow knows more, but hands some of them to other programs."""
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".avif"),
    *(".heic", ".heif"),  # cannot be read, but must be named and not passed over
)
_TOO_LARGE = f"over the limit of {MOST_PIXELS // 10**6} million pixels. Shrink it."


@dataclass(frozen=True, order=True, slots=True)
class Picture:
    """What a typed frame holds in place of the pixels. Pictures with the same bytes are equal, wherever they lie."""

    digest: str
    source: Path | bytes = field(compare=False, repr=False)
    name: str = field(compare=False)
    """For messages."""

    @classmethod
    def of(cls, source: Path | bytes, name: str) -> Picture:
        """Reads the header, and decodes nothing. Raises InputError."""
        with _naming(name), warnings.catch_warnings(action="ignore"):
            width, height = _open(content := _content(source, name)).size
        if width * height > MOST_PIXELS:
            raise InputError(f"{name} is {width:,} by {height:,}, {_TOO_LARGE}")
        return cls(hashlib.sha256(content).hexdigest(), source, name)

    def __str__(self) -> str:
        """pandas hashes an object by this."""
        return self.digest

    def decoded(self, side: int) -> Image.Image:
        """Upright, in RGB and on white. A large JPEG is shrunk on the way, to no less than `side`."""
        with _naming(self.name):
            content = _content(self.source, self.name)
            if hashlib.sha256(content).hexdigest() != self.digest:
                raise InputError(f"{self.name} changed while it was read. Run the command again once it is whole.")
            image = _open(content)
            image.draft(None, (side, side))
            return _in_colour(ImageOps.exif_transpose(image))


def squares(pictures: Sequence[Picture], side: int) -> np.ndarray:
    """(pictures × side × side × 3) bytes. Each is squeezed and not cropped: what decides may lie at an edge."""

    def square(picture: Picture) -> Image.Image:
        return picture.decoded(4 * side).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=4)

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return np.stack([np.asarray(image) for image in pool.map(square, pictures)])


def picture_columns(typed: pd.DataFrame) -> list[str]:
    """No other typed column holds objects."""
    return [str(name) for name, dtype in typed.dtypes.items() if dtype == np.dtype(object)]


def blank_png() -> bytes:
    Image.new("RGB", (8, 8), "grey").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_picture_content(content: bytes) -> bool:
    try:
        with _naming(""), warnings.catch_warnings(action="ignore"):
            _open(content)
    except InputError:
        return False
    return True


def _content(source: Path | bytes, name: str) -> bytes:
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > MOST_BYTES:
        raise InputError(f"{name} is over the limit of {MOST_BYTES >> 20} MB for a picture. Shrink it.")
    return source.read_bytes() if isinstance(source, Path) else source


def _open(content: bytes) -> Image.Image:
    installed = Image.registered_extensions().values()
    return Image.open(io.BytesIO(content), formats=[name for name in _FORMATS if name in installed])


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys at 255
        greys = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(0)
        scales = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535, greys.max())
        white = next(scale for scale in scales if greys.max() <= scale)
        image = Image.fromarray((greys * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{name} is {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{name} is damaged, or is no JPEG, PNG, WebP, GIF, BMP, TIFF, PNM or AVIF picture. Convert or remove it."
        ) from None
    except Exception as error:  # each of Pillow's decoders raises its own kinds
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        raise InputError(f"{name} is damaged ({error}). Copy it again, or remove it.") from error
