"""A new Prefect database, made in memory.

The server would run the same migrations through an asynchronous driver, whose 30,000 calls to another thread more
than double their time.
"""

import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from prefect.server.database import provide_database_interface
from sqlalchemy import create_engine
from sqlalchemy.exc import SAWarning


def create_database(path: Path) -> None:
    """Nothing is written to `path` until every migration has run."""
    prefect = provide_database_interface()
    versions = prefect.orm.versions_dir
    scripts = ScriptDirectory(versions.parents[1], version_locations=[versions])
    with closing(sqlite3.connect(":memory:")) as memory:
        with create_engine("sqlite://", creator=lambda: memory).connect() as connection, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipped unsupported reflection", SAWarning)
            options = {"target_metadata": prefect.Base.metadata, "transactional_ddl": True}
            context = MigrationContext.configure(connection, opts=options)
            with Operations.context(context):
                for revision in reversed(list(scripts.walk_revisions())):
                    with context.begin_transaction():
                        revision.module.upgrade()
            context.stamp(scripts, "head")
            connection.commit()
        with closing(sqlite3.connect(path)) as file:
            memory.backup(file)
