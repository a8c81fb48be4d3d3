"""Named sets. Downloads go to a local server that lays its files out as UCI does."""

import io
import os
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.spatial import KDTree

from nikflows.data.catalog import download
from nikflows.data.catalog.named import MissingDataError
from nikflows.data.dataset import load_dataset
from tests.shared import shared_file

CAR = "".join(f"{['low', 'high'][n % 2]},med,2,more,big,low,{['acc', 'good'][n % 3 > 0]}\n" for n in range(1728))


@pytest.fixture
def uci(tmp_path, monkeypatch):
    """Maps a path to its answers, in order: bytes, a status, or (bytes, the length that is promised)."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = (answers.get(self.path[1:]) or [404]).pop(0)
            body, length = answer if isinstance(answer, tuple) else (answer, None)
            status, body = (body, b"") if isinstance(body, int) else (200, body)
            self.send_response(status)
            self.send_header("Content-Length", length or len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(download, "UCI", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("NIK_DATA_DIR", str(tmp_path / "sets"))
        yield answers
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "shape", "counts"),
    [
        ("wine", (178, 13), [59, 71, 48]),
        ("spiral", (1200, 2), [400] * 3),
        ("random", (80, 2), [40, 40]),
        ("adversarial", (80, 2), [40, 40]),
    ],
)
def test_built_in_sets_need_no_files_and_never_change(name, shape, counts):
    dataset = load_dataset(name)
    assert (dataset.features.shape, list(dataset.class_counts.values())) == (shape, counts)
    assert dataset.fingerprint == load_dataset(name).fingerprint


@pytest.mark.parametrize(("name", "low", "high"), [("spiral", 1, 1), ("adversarial", 0, 0.1)])
def test_a_points_nearest_neighbour(name, low, high):
    dataset = load_dataset(name)
    nearest = KDTree(dataset.features).query(dataset.features, k=2)[1][:, 1]
    assert low <= np.mean(dataset.labels[nearest] == dataset.labels) <= high


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("cancer", (683, 9), 2),
        ("car", (1728, 6), 4),
        ("divorce", (170, 54), 2),
        ("face", (624, 960), 20),
        ("cifar10", (10_000, 10), 10),
    ],
)
def test_the_papers_sets_are_found_in_the_data_folder(name, shape, classes, uci, monkeypatch):
    monkeypatch.setenv("NIK_DATA_DIR", str(shared_file("paper")))
    dataset = load_dataset(name)
    assert (dataset.features.shape, len(dataset.class_counts)) == (shape, classes)


def test_a_download_is_retried_after_a_passing_fault_and_then_kept(uci, tmp_path):
    uci["car/car.data"] = [503, 502, CAR.encode()]
    assert load_dataset("car").features.shape == load_dataset("car").features.shape == (1728, 6)
    assert os.listdir(tmp_path / "sets") == ["car.data"]


@pytest.mark.parametrize(
    "answer",
    [404, b"<html>Moved</html>", CAR.encode()[:999], (CAR.encode()[:-2], len(CAR))],
    ids=["absent", "page", "short", "cut off"],
)
def test_a_failed_download_keeps_nothing_and_says_which_file_to_put_where(uci, tmp_path, answer):
    uci["car/car.data"] = [answer]
    with pytest.raises(MissingDataError, match=r"Put car\.data .* in .*sets"):
        load_dataset("car")
    assert not (tmp_path / "sets").exists()


def test_cifar10_is_never_downloaded(uci):
    with pytest.raises(MissingDataError, match=r"no public download\. Put cifar10\.csv"):
        load_dataset("cifar10")


def test_faces_are_unpacked_from_images_without_rescaling(uci):
    pixels = np.random.default_rng(0).integers(0, 150, (624, 960), dtype=np.uint8)
    pixels[:, 0] = ord("\n")
    images = {"faces_4/p00/p00_left_4.bad": b"broken"}
    for n, image in enumerate(pixels):
        raw, plain = (
            b"P5\n32 30\n156\n" + image.tobytes(),
            f"P2\n# c\n32 30\n200\n{' '.join(map(str, image))}\n".encode(),
        )
        images[f"faces_4/p{n // 32:02}/p_{n:03}_4.pgm"] = raw if n % 2 else plain
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
        for name, content in reversed(images.items()):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    uci["faces-mld/faces_4.tar.gz"] = [stream.getvalue()]
    dataset = load_dataset("face")
    np.testing.assert_array_equal(dataset.features, pixels)
    assert dataset.labels.tolist() == [f"p{n // 32:02}" for n in range(624)]


def test_the_rar_archive_goes_to_an_installed_program_or_the_user_is_told(uci, tmp_path, monkeypatch):
    table = "Atr1;Atr2;Class\n" + "".join(f"{n % 5};{n % 3};{n % 2}\n" for n in range(170))
    uci["00497/divorce.rar"] = [b"Rar!" + table.encode()] * 2
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingDataError, match=r"RAR archive.*Put divorce\.csv"):
        load_dataset("divorce")
    program = tmp_path / "bsdtar"
    program.write_text(f"#!{sys.executable}\nimport sys\nsys.stdout.write(open(sys.argv[2]).read()[4:])\n")
    program.chmod(0o755)
    assert load_dataset("divorce").features.shape == (170, 2)
