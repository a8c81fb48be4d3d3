"""Finished folds on disk: one NumPy archive each, with no pickle, under a key that covers all they depend on."""

import hashlib
import json
import shutil
import zipfile
import zlib
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import nikcore

from ..results import FoldResult, LayerView, plain_report
from ..system.files import atomic_write
from ..tracking.provenance import versions
from ..workspace import Workspace

CHECKPOINT_VERSION = 1
_PLAIN_FIELDS = ("index", "classes", "metrics", "started", "finished", "stop_reason", "importances")
_OPTIONAL_ARRAYS = ("probabilities", "scores", "row_weights")
_VIEW_ARRAYS = ("labels", "kernel", "preactivation")


@cache
def code_version() -> str:
    """A hash of the code that decides a fold's numbers, so that an edit or an upgrade is never served old work."""
    digest = hashlib.sha256()
    flows = Path(__file__).parents[1]
    folders = [Path(nikcore.__file__).parent, flows / "data", flows / "evaluation"]
    sources = [path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".c")]
    for path in [*sources, *sorted((flows / "pipelines").glob("*.py")), flows / "pipelines/compare/fold.py"]:
        digest.update(path.read_bytes())
    digest.update(repr([versions()[name] for name in ("numpy", "scipy", "scikit-learn")]).encode())
    return digest.hexdigest()[:16]


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Checkpoints:
    """The folds of one cell."""

    def __init__(self, workspace: Workspace, key: str) -> None:
        self._workspace = workspace
        self._folder = workspace.checkpoints / key

    def load(self, index: int) -> FoldResult | None:
        """The fold, or None if it must be computed: it is missing, damaged, or in a later format."""
        try:
            return read_checkpoint(self._path(index))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def save(self, result: FoldResult) -> None:
        with self._workspace.writing():
            write_checkpoint(result, self._path(result.index))

    def clear(self) -> None:
        if self._folder.exists():
            with self._workspace.writing():
                shutil.rmtree(self._folder)

    def _path(self, index: int) -> Path:
        return self._folder / f"fold-{index}.npz"


def write_checkpoint(result: FoldResult, path: Path) -> None:
    header = {name: getattr(result, name) for name in _PLAIN_FIELDS} | {
        "version": CHECKPOINT_VERSION,
        "history": [asdict(report) for report in result.history],
        "chosen": result.chosen,
        "views": len(result.views),
        "weights": [list(arrays) for arrays in result.weights],
    }
    text = json.dumps(header, default=lambda scalar: scalar.item())
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)}
    arrays |= {"rows": result.rows, "truth": result.truth, "predicted": result.predicted}
    arrays |= {name: array for name in _OPTIONAL_ARRAYS if (array := getattr(result, name)) is not None}
    for layer, view in enumerate(result.views):
        arrays |= {f"view.{layer}.{name}": getattr(view, name) for name in _VIEW_ARRAYS}
    for layer, weights in enumerate(result.weights):
        arrays |= {f"weights.{layer}.{name}": array for name, array in weights.items()}
    with atomic_write(path) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)


def read_checkpoint(path: Path) -> FoldResult:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        if header["version"] > CHECKPOINT_VERSION:
            raise ValueError(f"expected a checkpoint of version {CHECKPOINT_VERSION}, got {header['version']}")
        return FoldResult(
            **{name: header[name] for name in _PLAIN_FIELDS},
            rows=arrays["rows"],
            truth=arrays["truth"],
            predicted=arrays["predicted"],
            **{name: arrays.get(name) for name in _OPTIONAL_ARRAYS},
            chosen=header.get("chosen"),
            history=[plain_report(report) for report in header["history"]],
            views=[
                LayerView(**{name: arrays[f"view.{layer}.{name}"] for name in _VIEW_ARRAYS})
                for layer in range(header["views"])
            ],
            weights=[
                {name: arrays[f"weights.{layer}.{name}"] for name in names}
                for layer, names in enumerate(header["weights"])
            ],
        )
