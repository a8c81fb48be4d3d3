"""Public data that lies beside the checkout and is not part of it."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_file(name):
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"the public data is not beside the checkout: ../shared/data/{name}")
    return path
