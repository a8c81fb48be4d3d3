"""Fetching a public set from the UCI repository, and turning its archive into one table file."""

import io
import shutil
import subprocess
import tarfile
import zlib
from pathlib import PurePosixPath

import requests
from requests.adapters import HTTPAdapter, Retry

from ...system.leftovers import scratch_folder

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_PASSING = (500, 502, 503, 504)
_RAR_TOOLS = {
    "bsdtar": ("-xOf", "{archive}", "*{member}"),
    "unrar": ("p", "-inul", "{archive}", "*{member}"),
    "7z": ("e", "-so", "-r", "{archive}", "{member}"),
    "unar": ("-q", "-o", "-", "{archive}", "*{member}"),
    "tar": ("-xOf", "{archive}", "*{member}"),  # bsdtar, on macOS and Windows
}


class DownloadError(Exception):
    """Why a set could not be fetched or unpacked."""


def fetch(url: str) -> bytes:
    try:
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=Retry(connect=0, read=2, status=2, status_forcelist=_PASSING)))
            response = session.get(url, timeout=20)
            response.raise_for_status()
            return response.content
    except requests.RequestException as error:
        raise DownloadError(f"the download failed: {error}") from error


def faces_to_csv(archive: bytes) -> bytes:
    """One row for each quarter-size PGM image: its pixels row by row, then the person, who names its folder."""
    from PIL import Image

    rows = []
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            images = {m.name: file.read() for m in tar if m.name.endswith("_4.pgm") and (file := tar.extractfile(m))}
        for name in sorted(images):
            with Image.open(io.BytesIO(images[name]), formats=["PPM"]) as image:
                if image.size != (32, 30):
                    raise DownloadError(f"{name} is {image.size[0]}x{image.size[1]}, not 32x30")
            rows.append([*map(str, _grey_levels(images[name], 32 * 30)), PurePosixPath(name).parent.name])
    except (tarfile.TarError, OSError, EOFError, ValueError, zlib.error) as error:
        raise DownloadError(f"the archive is damaged: {error}") from error
    header = [*(f"p{pixel}" for pixel in range(32 * 30)), "label"]
    return "".join(",".join(row) + "\n" for row in [header, *rows]).encode()


def _grey_levels(image: bytes, pixels: int) -> list[int]:
    # Pillow stretches each image to its own declared maximum, which differs from one of these images to the next.
    return [int(level) for level in image.split()[-pixels:]] if image.startswith(b"P2") else list(image[-pixels:])


def unrar(archive: bytes, member: str) -> bytes:
    """Python has no decoder for RAR, so ask whichever of the usual programs is installed."""
    with scratch_folder() as folder:
        path = folder / "download.rar"
        path.write_bytes(archive)
        for tool, arguments in _RAR_TOOLS.items():
            if program := shutil.which(tool):
                command = [program, *(argument.format(archive=path, member=member) for argument in arguments)]
                result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, check=False)
                if result.returncode == 0 and result.stdout:
                    return result.stdout
    raise DownloadError("it comes as a RAR archive, and none of bsdtar, unrar, 7z and unar was there to unpack it")
