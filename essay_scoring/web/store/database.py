"""Connecting to SQLite or PostgreSQL, and what differs between them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from essay_scoring.errors import InputError, SaveError
from essay_scoring.files import writing
from essay_scoring.web.store.tables import metadata

FOLDER, FILE = ".assignments", "school.sqlite"
# PostgreSQL's advisory locks: ours, and among them the writers'. The others are by assignment.
LOCKS, WRITING = 0x4553, 0
EXAMPLE = "postgresql://user@host/name"


def _address(folder: Path, given: str | None) -> URL:
    if not given:
        with writing(folder / FOLDER):
            (folder / FOLDER).mkdir(0o700, parents=True, exist_ok=True)
        return URL.create("sqlite", database=str((folder / FOLDER / FILE).resolve()))
    with suppress(ArgumentError, ValueError):
        if (url := make_url(given)).get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    raise InputError(f"`database` takes the address of a PostgreSQL database, such as {EXAMPLE}.")


def _set_up_sqlite(connection: Any, record: Any) -> None:
    """Its journal is deleted at each commit, and deleted rows are written over, so an erasure leaves nothing."""
    connection.isolation_level = None  # we begin each transaction ourselves
    for setting in ("synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
        connection.execute(f"PRAGMA {setting}")


def has_database(folder: Path, given: str | None) -> bool:
    return bool(given) or (folder / FOLDER / FILE).is_file()


class Database:
    """Writers take turns, and a reader sees the database as it was at one moment."""

    def __init__(self, folder: Path, address: str | None = None) -> None:
        self.is_shared = bool(address)  # with other processes
        options = {"pool_pre_ping": True} if address else {"connect_args": {"timeout": 60}}
        try:
            self.engine = create_engine(_address(folder, address), max_overflow=-1, hide_parameters=True, **options)
        except ImportError as error:
            raise InputError("`database` needs psycopg: pip install 'essay-scoring[postgresql]'") from error
        if not address:
            event.listen(self.engine, "connect", _set_up_sqlite)
        self._bring_up_to_date()

    def _bring_up_to_date(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as config.attributes["connection"]:
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise InputError("The database is from a later release. Upgrade essay-scoring to open it.") from error

    @contextmanager
    def _connected(self, **options: Any) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db.execution_options(**options)
        except DBAPIError as error:
            cause = str(error.orig).splitlines()[0]
            raise SaveError(f"The database cannot be used ({cause}). Check it, and the disk's free space.") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._connected(**{"isolation_level": "REPEATABLE READ"} if self.is_shared else {}) as db, db.begin():
            if not self.is_shared:
                db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All that is done inside is on the disk when this ends, or none of it is."""
        with self._connected() as db, db.begin():
            if self.is_shared:
                db.execute(select(func.pg_advisory_xact_lock(LOCKS, WRITING)))
            else:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def working_on(self, assignment_id: int) -> Iterator[bool]:
        """Say whether this process may do an assignment's long work. One that is killed loses its claim at once."""
        if not self.is_shared:
            yield True
            return
        with self._connected(isolation_level="AUTOCOMMIT") as db:
            is_ours = bool(db.scalar(select(func.pg_try_advisory_lock(LOCKS, assignment_id))))
            try:
                yield is_ours
            finally:
                if is_ours:
                    db.execute(select(func.pg_advisory_unlock(LOCKS, assignment_id)))

    def scrub(self) -> None:
        """PostgreSQL keeps a deleted row in its files until the table is written anew."""
        if self.is_shared:
            with self._connected(isolation_level="AUTOCOMMIT") as db:
                for table in metadata.tables:
                    db.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
