import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a data set."""

    def call(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(path, ReadOptions(**options))

    return call
