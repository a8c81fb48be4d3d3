import os
import sqlite3
import subprocess
import sys
from contextlib import closing

BOTH_WAYS = """
import asyncio, os, pathlib
from prefect.server.database import provide_database_interface
from nikflows.runtime.server_database import create_database

create_database(pathlib.Path("ours.db"))
asyncio.run(provide_database_interface().create_db())
os._exit(0)
"""


def content(path):
    """Alembic writes a table's constraints in any order, and new rows have random ids."""
    with closing(sqlite3.connect(path)) as database:
        entries = database.execute("SELECT name, type, coalesce(sql, '') FROM sqlite_master").fetchall()
        schema = {name: sorted(line.strip(", \t") for line in sql.splitlines()) for name, _, sql in entries}
        tables = [name for name, kind, _ in entries if kind == "table"]
        counts = {name: database.execute(f'SELECT count(*) FROM "{name}"').fetchone() for name in tables}
        return schema, counts, database.execute("SELECT * FROM alembic_version").fetchall()


def test_a_new_database_is_the_one_that_prefect_would_make(tmp_path):
    env = os.environ | {"PREFECT_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", BOTH_WAYS], cwd=tmp_path, env=env, check=True)
    ours = content(tmp_path / "ours.db")
    assert "task_run" in ours[0]
    assert ours == content(tmp_path / "prefect.db")
