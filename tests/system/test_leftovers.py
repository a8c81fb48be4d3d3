"""Temporary files of processes that were killed."""

import os
import subprocess
import sys
import tempfile

from nikflows.system.files import atomic_write
from nikflows.system.leftovers import scratch_folder

KILLED_WHILE_WRITING = """
import os, signal, sys
from nikflows.system.files import atomic_write
from nikflows.system.leftovers import scratch_folder

with atomic_write(sys.argv[1]) as temporary, scratch_folder() as folder:
    temporary.write_text("half")
    (folder / "file").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_what_a_killed_process_left_is_removed_and_what_a_living_one_writes_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    users = [tmp_path / name for name in (".partial-results.csv", "nik-notes")]
    for path in users:
        path.touch()
    with atomic_write(tmp_path / "slow.csv") as living:
        living.write_text("whole")
        words = [sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path / "out.csv"]
        assert subprocess.run(words, env=os.environ | {"TMPDIR": str(tmp_path)}).returncode == -9
        assert len(list(tmp_path.iterdir())) == len(users) + 3
        with atomic_write(tmp_path / "other.csv") as temporary, scratch_folder():
            temporary.touch()
    assert set(tmp_path.iterdir()) == {*users, tmp_path / "slow.csv", tmp_path / "other.csv"}
