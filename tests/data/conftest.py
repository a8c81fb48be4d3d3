import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from tests.data.samples import framed


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a data set."""

    def call(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(path, ReadOptions(**options))

    return call


@pytest.fixture(params=["frame", "csv", "parquet"])
def through(request, tmp_path):
    def read(cells):
        frame, path = framed(cells), tmp_path / f"t.{request.param}"
        if request.param != "frame":
            getattr(frame, f"to_{request.param}")(path, index=False)
        return load_dataset(frame if request.param == "frame" else path)

    return read
