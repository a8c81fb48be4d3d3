"""Embeddings that were worked out before, by the digest of the text or picture. It holds neither of those."""

import sqlite3
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from ...system.environment import cache_folder, is_request
from .pins import Pin

MOST_IN_MEMORY = 10_000
_KEYS_IN_A_QUERY = 500

_recent: dict[tuple[str, str], np.ndarray] = {}
"""For a served model, which must not keep its requests, and where the disk cannot be used."""
_recent_lock = threading.Lock()


def cache_file(pin: Pin) -> Path:
    return cache_folder() / "embeddings" / f"{pin.sha256}.sqlite"


def look_up(pin: Pin, keys: Sequence[str]) -> dict[str, np.ndarray]:
    found = {key: vector for key in keys if (vector := _recent.get((pin.sha256, key))) is not None}
    if not is_request.get():
        with _or_warning(pin), _database(pin) as database:
            for start in range(0, len(keys), _KEYS_IN_A_QUERY):
                some = keys[start : start + _KEYS_IN_A_QUERY]
                rows = database.execute(f"SELECT * FROM embeddings WHERE key IN ({','.join('?' * len(some))})", some)
                found |= {key: np.frombuffer(vector, "<f4") for key, vector in rows}
    return found


def keep(pin: Pin, vectors: dict[str, np.ndarray]) -> None:
    if not is_request.get():
        with _or_warning(pin), _database(pin) as database:
            rows = ((key, vector.astype("<f4").tobytes()) for key, vector in vectors.items())
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)
            database.commit()
            return
    with _recent_lock:
        _recent.update({(pin.sha256, key): vector for key, vector in vectors.items()})
        for oldest in list(islice(_recent, max(0, len(_recent) - MOST_IN_MEMORY))):
            del _recent[oldest]


@contextmanager
def _database(pin: Pin) -> Iterator[sqlite3.Connection]:
    path = cache_file(pin)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # an embedding says much about its source
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS embeddings (key TEXT PRIMARY KEY, vector BLOB NOT NULL)")
        yield database


@contextmanager
def _or_warning(pin: Pin) -> Iterator[None]:
    """The cache only saves time."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        warnings.warn(
            f"Embeddings cannot be kept in {cache_file(pin)} ({error}), so they are worked out again. Delete that "
            "file, or name another folder in XDG_CACHE_HOME.",
            stacklevel=1,
        )
