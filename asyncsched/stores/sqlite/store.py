"""Opening a SQLite file, and running each transaction as one call on the connection's thread."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Coroutine
from contextlib import closing
from pathlib import Path
from typing import Any

from asyncsched.errors import IncompatibleStore, InvalidInput, StoreError
from asyncsched.model.options import Duration
from asyncsched.stores.database import DatabaseConnection
from asyncsched.stores.protocol import Connection, Store, T, Watcher, Work
from asyncsched.stores.sqlite import schema
from asyncsched.stores.sqlite.thread import ConnectionThread
from asyncsched.stores.sqlite.transaction import SQLiteTransaction
from asyncsched.timing import SECOND, to_duration

_POLL_SECONDS = 0.14
# A wait for a lock can't be interrupted, so it is short, and is repeated from the event loop.
_BUSY_SECONDS = 0.02
_WAL_LIMIT_BYTES = 4 << 20


class SQLiteStore(Store):
    """`timeout` bounds a call's wait for a locked file. With `create=False`, the store must exist."""

    batch = 1024

    def __init__(self, path: str | os.PathLike[str], *, timeout: Duration = 10, create: bool = True) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise InvalidInput("the SQLite store needs a file, as in sqlite:///jobs.db; or use memory://")
        self.path = Path(path).expanduser().absolute()
        if self.path.drive.startswith("\\\\"):
            raise InvalidInput(f"{path} is on a network share, where SQLite is unsafe; use a local disk")
        self.timeout = to_duration(timeout, "timeout") / SECOND
        self.create = create

    async def connect(self, name: str) -> Connection:
        return await _SQLiteConnection(self, name).opened()

    def describe(self) -> str:
        return f"the SQLite store at {self.path}"


class _SQLiteConnection(DatabaseConnection):
    def __init__(self, store: SQLiteStore, name: str) -> None:
        self._store = store
        self._name = name
        self._wal_path = ""
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._closed = self._configured = False
        self._locked_at = 0.0  # when a call last found the file locked
        self._thread = ConnectionThread(self._open_file)

    def _open_file(self) -> sqlite3.Connection:
        database = sqlite3.connect(
            f"{self._store.path.as_uri()}?mode={'rwc' if self._store.create else 'rw'}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            cached_statements=512,
            check_same_thread=False,  # whichever thread forks closes it
        )
        self._configured = False
        return database

    def _configure(self, database: sqlite3.Connection) -> None:
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone doesn't outlast a power cut
        database.execute("PRAGMA wal_autocheckpoint = 0")
        database.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
        database.execute("PRAGMA cache_size = -16384")
        database.execute("PRAGMA temp_store = MEMORY")
        database.execute("PRAGMA secure_delete = FAST")  # Debian's default writes each freed page out again
        self._configured = True

    async def open(self) -> None:
        try:
            await self._thread.open()
        except sqlite3.Error as error:
            needs = "its folder exists and can be written to" if self._store.create else "the file exists"
            raise StoreError(f"can't open {self._store.describe()}: {error}; check that {needs}") from error
        await self._call(self._prepare)

    def _prepare(self, database: sqlite3.Connection) -> None:
        path = str(self._store.path)
        version = schema.stored_format(database, path)
        if version == 0 and not self._store.create:
            raise IncompatibleStore(f"{path} is empty; start the application to create the store")
        self._wal_path = os.path.realpath(path) + "-wal"
        database.execute("PRAGMA journal_mode = WAL")
        self._configure(database)
        if version < len(schema.MIGRATIONS):
            with database:
                database.execute("BEGIN IMMEDIATE")
                schema.migrate(database, path)

    async def transact(self, work: Work[T], *, write: bool = True) -> T:
        def run(database: sqlite3.Connection) -> tuple[T, dict[str, int]]:
            if not self._configured:
                self._configure(database)
            if write and _size_of(self._wal_path) > _WAL_LIMIT_BYTES:
                self._checkpoint(database)
            transaction = SQLiteTransaction(database, self._name)
            with database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                return _run_to_end(work(transaction)), transaction.heads_written

        try:
            result, heads = await self._call(run)
        except asyncio.CancelledError:
            if write and self.watcher is not None:
                self.watcher.changed()  # the thread may yet commit, and serves the watcher's look after that
            raise
        self.announce(heads)
        return result

    def _checkpoint(self, database: sqlite3.Connection) -> None:
        # Before 3.51.3, SQLite can lose commits when one connection checkpoints while another writes.
        # So there are no automatic checkpoints, and ours run while we hold the write lock.
        with database, closing(self._open_file()) as other:
            self._configure(other)
            database.execute("BEGIN IMMEDIATE")
            other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    async def _call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        deadline = self._loop.time() + self._store.timeout
        while True:
            async with self._turn:
                if self._closed:
                    raise StoreError(f"{self._store.describe()} was closed")
                if self._locked_at > deadline:
                    raise StoreError(
                        f"{self._store.describe()} stayed locked for {self._store.timeout:g} s; "
                        "another program holds a write transaction on it"
                    )
                try:
                    return await self._thread.call(function)
                except (sqlite3.Error, OSError) as error:
                    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                    if code == sqlite3.SQLITE_NOTADB:
                        raise IncompatibleStore(
                            f"{self._store.path} is not a SQLite database; "
                            "give the scheduler a file of its own"
                        ) from error
                    if code != sqlite3.SQLITE_BUSY:
                        raise StoreError(f"{self._store.describe()} failed: {error}") from error
                    self._locked_at = self._loop.time()
            await asyncio.sleep(0.001)

    async def watch(self, watcher: Watcher) -> None:
        seen = None
        while True:
            version = await self._call(lambda database: database.execute("PRAGMA data_version").fetchone())
            if version != seen:
                seen = version
                watcher.changed()
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        self._closed = True
        await self._thread.close()


def _size_of(path: str) -> int:
    # Not stat: Linux then keeps the file's next timestamp exact, which makes the commit a quarter slower.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.lseek(descriptor, 0, os.SEEK_END)
    finally:
        os.close(descriptor)


def _run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    coroutine.close()
    raise RuntimeError("work in a transaction may await nothing but the transaction")
