"""Texts and pictures as vectors. Each distinct one is encoded once, and comes from the cache after that."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...errors import InputError
from ..picture import Picture, squares
from ..text import printable
from . import cache
from .pins import PIXELS, Files, Pin, pinned_files

PIXELS_SIDE = 16
LONGEST_TEXT = 20_000
"""Characters. Encoders read fewer, but their tokenizers would go through all."""
_BATCH = {"text": 128, "picture": 16}

Report = Callable[[int, int, str], None]
"""Is told how many of the new items are done, how many there are, and whether each is a "text" or a "picture"."""
_report: ContextVar[Report | None] = ContextVar("nik_encoding_report", default=None)

_loaded: dict[str, Callable[[Sequence[Any]], np.ndarray]] = {}
_lock = threading.Lock()


@contextmanager
def reporting(report: Report) -> Iterator[None]:
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


def embed(pin: Pin, items: Sequence[str] | Sequence[Picture]) -> np.ndarray:
    """(items × width), in float32. There is at least one item."""
    files = {} if pin == PIXELS else pinned_files(pin)  # refuses other weights, whatever the cache holds
    keys, report = [_key(item) for item in items], _report.get()
    distinct = dict(zip(keys, items, strict=True))
    with _lock:  # a second thread finds in the cache what the first was encoding
        vectors = cache.look_up(pin, list(distinct))
        new = [key for key in distinct if key not in vectors]
        if pin.takes == "text":  # a batch is padded to its longest
            new.sort(key=lambda key: len(str(distinct[key])))
        for start in range(0, len(new), step := _BATCH[pin.takes]):
            if report:
                report(start, len(new), pin.takes)
            batch = new[start : start + step]
            encoded = _encode(pin, files, [distinct[key] for key in batch])
            cache.keep(pin, done := dict(zip(batch, encoded, strict=True)))  # so an interrupted run goes on from here
            vectors |= done
    if report and new:
        report(len(new), len(new), pin.takes)
    return np.stack([vectors[key] for key in keys])


def _key(item: str | Picture) -> str:
    return item.digest if isinstance(item, Picture) else hashlib.sha256(item.encode(errors="replace")).hexdigest()


def _encode(pin: Pin, files: Files, items: list[Any]) -> np.ndarray:
    if pin == PIXELS:
        return squares(items, PIXELS_SIDE).reshape(len(items), -1).astype(np.float32) / 255
    if pin.sha256 not in _loaded:
        from .pretrained import load_encoder

        _loaded[pin.sha256] = load_encoder(pin, files)
    vectors = _loaded[pin.sha256]([text[:LONGEST_TEXT] for text in items] if pin.takes == "text" else items)
    if not np.isfinite(vectors).all():
        raise InputError(f"The encoder {printable(pin.name)} gives NaN or infinity. Choose another for --encoder.")
    return vectors.astype(np.float32)
