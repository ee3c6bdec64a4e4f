"""A versioned SQLite database."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from ..errors import StyleFlowError


def has_tables(path: Path, *tables: str) -> bool:
    """Return whether `path` is a `Database` with all of `tables`, without creating them."""
    uri = f"{path.absolute().as_uri()}?mode=rw"  # unlike ro, can roll back a hot journal
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            [version] = connection.execute("PRAGMA user_version").fetchone()
            names = {name for [name] in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.DatabaseError:
        return False
    return version > 0 and set(tables) <= names


class Database:
    """One connection, shared between threads under a lock."""

    def __init__(self, path: Path, schema: str, format_version: int) -> None:
        self.path, self._lock = path, threading.Lock()
        with self._translate_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
            [version] = self._connection.execute("PRAGMA user_version").fetchone()
            if version > format_version:
                raise StyleFlowError(f"{path} is in a later format ({version}). Update StyleFlow.")
            if not version:
                script = f"BEGIN; {schema}; PRAGMA user_version = {format_version}; COMMIT;"
                self._connection.executescript(script)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._translate_errors(), self._connection:
            yield self._connection

    def fetch_rows(self, query: str, *parameters: object) -> list[tuple]:
        with self.transaction() as connection:
            return connection.execute(query, parameters).fetchall()

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            message = f"{self.path} cannot be used ({error}). Check the disk, or use another path."
            raise StyleFlowError(message) from None
