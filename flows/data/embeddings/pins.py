"""Finding an encoder on the Hugging Face hub or in a folder, and holding it to the files that it had in training."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from ...errors import InputError
from ..text import printable, quoted

_FILES = (
    *("model.safetensors", "model-*.safetensors", "model.safetensors.index.json"),
    *("config.json", "modules.json", "config_sentence_transformers.json", "sentence_*_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*piece*.model", "tokenizer.model", "preprocessor_config.json"),
)
_PATTERNS = [*_FILES, *(f"[0-9]*_*/{name}" for name in _FILES)]
"""All that is downloaded, pinned, or shown to the libraries. None of it is code or a pickle."""


@dataclass(frozen=True)
class Pin:
    """What a model file keeps of an encoder."""

    name: str
    """On the hub, or an absolute folder."""
    takes: Literal["text", "picture"]
    sha256: str
    """Of its weights, settings and vocabulary."""
    revision: str | None = None
    """The hub's commit, and None for a folder."""


PIXELS = Pin("pixels", "picture", "pixels")
DEFAULT_FOR_PICTURES = "facebook/dinov2-small"

Files = dict[str, Path]
"""By their paths inside the model."""


def is_folder_name(name: str, base: Path = Path()) -> bool:
    """A folder that exists wins over a name on the hub."""
    return name.lower() != PIXELS.name and (name.startswith((".", "/", "~")) or os.path.exists(base / name))


def pin_encoder(name: str) -> Pin:
    """Raises InputError."""
    if name.lower() == PIXELS.name:
        return PIXELS
    _check_installed(name)
    path, is_local = Path(name).expanduser(), is_folder_name(name)
    name, folder = (str(path.absolute()), path) if is_local else (name, _download(name))
    if not os.path.isdir(folder):
        raise InputError(f"There is no folder {printable(name)} for --encoder. Give one, or a model's name on the hub.")
    files = _files_in(folder)
    if not any(file.endswith(".safetensors") for file in files) or not {"config.json", "modules.json"} & set(files):
        raise InputError(
            f"The encoder {printable(name)} lacks config.json or model.safetensors. Give a model as `save_pretrained` "
            "writes it, with safetensors weights: nik loads no pickle, such as pytorch_model.bin."
        )
    try:
        _check_self_contained(name, files)
        sees = "preprocessor_config.json" in files and b'"image_' in files["preprocessor_config.json"].read_bytes()
        return Pin(name, "picture" if sees else "text", _digest(files), None if is_local else folder.name)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"The encoder {printable(name)} is damaged ({error}). Fetch it again.") from error


def pinned_files(pin: Pin) -> Files:
    """Raises InputError unless they are the very files that were pinned. The hub is asked only for what is missing."""
    _check_installed(pin.name)
    if pin.revision:
        with suppress(InputError, OSError):
            if _digest(files := _files_in(_download(pin.name, pin.revision, offline=True))) == pin.sha256:
                return files
    folder = _download(pin.name, pin.revision) if pin.revision else Path(pin.name)
    try:
        found = _digest(files := _files_in(folder))
    except OSError as error:
        raise InputError(f"Cannot read the encoder {printable(pin.name)}: {error.strerror}.") from error
    if found != pin.sha256:
        problem = "has other weights or settings than in training" if files else "is missing"
        way_out = f"Delete {folder.parents[1]} to download it anew" if pin.revision else "Put the original there"
        raise InputError(f"The model's encoder {printable(pin.name)} {problem}. {way_out}, or train again.")
    return files


def _check_installed(name: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "sentence_transformers"))):
        raise InputError(
            f"The encoder {printable(name)} needs nik's extra: pip install 'nik[encoders]'."
            + " Or train with --encoder pixels, which needs none." * (name == DEFAULT_FOR_PICTURES)
        )


def _download(name: str, revision: str | None = None, *, offline: bool = False) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=_PATTERNS, local_files_only=offline))
    except Exception as error:  # of the hub, its HTTP client or the disk
        reason = quoted(str(error).strip().partition("\n")[0], 200)
        raise InputError(
            f"The encoder {quoted(name, 200)} is no folder here, and could not be fetched from the Hugging Face hub: "
            f"{reason}. Check the connection, and the name, which starts with its owner as in {DEFAULT_FOR_PICTURES}. "
            "A private model needs HF_TOKEN."
        ) from error


def _files_in(folder: Path) -> Files:
    found = (path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.resolve() for path in sorted(found)}


def _check_self_contained(name: str, files: Files) -> None:
    """Settings can name classes to import, and files to load from elsewhere."""
    modules = json.loads(files["modules.json"].read_bytes()) if "modules.json" in files else []
    places = [module["path"] for module in modules]
    for index in (path for file, path in files.items() if file.endswith(".index.json")):
        places += json.loads(index.read_bytes())["weight_map"].values()
    if any(not module["type"].startswith("sentence_transformers.") for module in modules):
        raise InputError(f"The encoder {printable(name)} needs code of its own, which nik never runs. Choose another.")
    if outside := [place for place in places if Path(place).name != place or place == ".."]:
        raise InputError(f"The encoder {printable(name)} refers to {quoted(outside[0])}, outside it. Choose another.")


def _digest(files: Files) -> str:
    stamps = {name: (path, (stat := path.stat()).st_size, stat.st_ctime_ns) for name, path in files.items()}
    return hashlib.sha256(json.dumps({name: _sha256(*stamps[name]) for name in sorted(stamps)}).encode()).hexdigest()


@lru_cache(maxsize=256)
def _sha256(path: Path, *stamp: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
