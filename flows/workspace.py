"""The folder that holds a user's runs: MLflow's database, artifacts, checkpoints and Prefect's history."""

import json
import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from .errors import InputError, WorkError
from .system.files import atomic_write

WORKSPACE_VERSION = 1
MLFLOW_PORT = 5000


@dataclass(frozen=True)
class Workspace:
    root: Path

    @staticmethod
    def locate(path: str | Path | None = None) -> Path:
        return Path(path or os.environ.get("NIK_WORKSPACE") or "mlruns").expanduser().resolve()

    @classmethod
    def open(cls, path: str | Path | None = None) -> "Workspace":
        """Create the workspace if it is new, and check that this version of nik can write to it."""
        workspace = cls(cls.locate(path))
        if workspace.root.exists() and not workspace.root.is_dir():
            raise InputError(f"The workspace {workspace.root} is a file. Name a folder with --workspace.")
        with workspace.writing():
            workspace.live.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=workspace.root, buffering=0) as probe:
                probe.write(bytes(4096))
            with workspace.lock("manifest"):
                if not workspace.manifest.exists():
                    workspace._write_manifest(_new_manifest(workspace.root))
        workspace.read_manifest()
        return workspace

    @property
    def manifest(self) -> Path:
        return self.root / "workspace.json"

    @property
    def mlflow_db(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def prefect_db(self) -> Path:
        return self.root / "prefect.db"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def live(self) -> Path:
        """Locks, journals and server logs: what running commands know of each other."""
        return self.root / "live"

    @property
    def journals(self) -> list[Path]:
        """One for each flow that is running, or that was killed and whose runs are still open."""
        return list(self.live.glob("journal-*.txt"))

    @property
    def server_leases(self) -> Path:
        return self.live / "server-leases.lock"

    def lock(self, name: str) -> BaseFileLock:
        return FileLock(self.live / f"{name}.lock", thread_local=False)

    def is_held(self, name: str) -> bool:
        """Whether a process holds that lock. The system frees a lock however its holder ends, even by SIGKILL."""
        try:
            with self.lock(name).acquire(timeout=0):
                return False
        except Timeout:
            return True

    def read_manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self.manifest.read_text(encoding="utf-8"))
            version = int(manifest["version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.manifest} is damaged. Delete that one file, and nik writes it again.") from None
        if version > WORKSPACE_VERSION:
            raise InputError(
                f"The workspace {self.root} has format {version}, and this nik reads up to {WORKSPACE_VERSION}. "
                "Upgrade nik, or name another folder with --workspace."
            )
        return _new_manifest(self.root) | manifest

    def remember(self, **changes: Any) -> None:
        with self.writing(), self.lock("manifest"):
            self._write_manifest(self.read_manifest() | changes)

    def begin_database(self, database: Path) -> None:
        """Call this before a database is opened, with its lock, and `finish_database` once it is open.

        A new database goes through many migrations. One that was killed among them holds nothing and may never open,
        so it is made again.
        """
        marker = database.with_suffix(".unfinished")
        if marker.exists():
            for ending in ("", "-journal", "-wal", "-shm"):
                Path(f"{database}{ending}").unlink(missing_ok=True)
        elif not database.exists():
            marker.touch()

    def finish_database(self, database: Path) -> None:
        database.with_suffix(".unfinished").unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn a full disk or a read-only folder into a message."""
        try:
            yield
        except OSError as error:
            raise WorkError(
                f"Cannot write to the workspace {self.root}: {error.strerror or error}. Free some space, make it "
                "writable, or name another folder with --workspace. Finished folds are kept."
            ) from error

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        with atomic_write(self.manifest) as temporary:
            temporary.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _new_manifest(root: Path) -> dict[str, Any]:
    # Each workspace keeps a Prefect port of its own, so that links stored in MLflow still work on a later day.
    prefect_port = random.SystemRandom().randrange(14200, 15000)
    return {
        "version": WORKSPACE_VERSION,
        "location": str(root),
        "mlflow_port": MLFLOW_PORT,
        "prefect_port": prefect_port,
    }
