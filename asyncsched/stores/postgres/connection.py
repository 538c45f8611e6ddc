"""Running work in transactions: bounded in time, and again after a conflict."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import asyncpg

from asyncsched.errors import IncompatibleStore, StoreError
from asyncsched.model.records import SEPARATOR, ScheduleRecord
from asyncsched.stores import rows
from asyncsched.stores.database import DatabaseConnection
from asyncsched.stores.postgres import hints, joining, schema
from asyncsched.stores.postgres.endpoint import runs_on
from asyncsched.stores.postgres.links import (
    DRIVER_FAULTS,
    FIRST_LOCK_WAIT_MS,
    Lender,
    Link,
    OwnLinks,
    PoolLinks,
    settings_statement,
)
from asyncsched.stores.postgres.statements import statements_for
from asyncsched.stores.postgres.transaction import PostgresTransaction
from asyncsched.stores.protocol import T, Watcher, Work

if TYPE_CHECKING:
    from asyncsched.stores.postgres.store import PostgresStore

_BEGIN = {
    True: "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE",
    False: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
}
_CONFLICTS = (
    asyncpg.LockNotAvailableError,
    asyncpg.DeadlockDetectedError,
    asyncpg.SerializationError,
    asyncpg.UniqueViolationError,
)
_LONGEST_LOCK_WAIT_MS = 800


class PostgresConnection(DatabaseConnection):
    def __init__(self, store: "PostgresStore", name: str) -> None:
        self._store = store
        self._name = name
        self._sql = statements_for(store.schema)
        self._channel = hints.channel_for(store.schema, name)
        self._local_settings = settings_statement(store.timeout, local=True)
        self._identity = ""
        self._closed = False
        self._loop = asyncio.get_running_loop()
        self._own = OwnLinks(store.endpoint, store.max_connections, store.timeout)
        self._lender: Lender = self._own
        if store.pool is not None and runs_on(store.pool, self._loop):
            self._lender = PoolLinks(store.pool, store.timeout)

    async def open(self) -> None:
        store, shown = self._store, self._store.describe()

        async def prepare(link: Link, _: int | None) -> None:
            version = await schema.stored_format(link, store.schema, shown)
            if version == 0 and not store.create:
                raise IncompatibleStore(f"{shown} does not exist; start the application to create it")
            if version < len(schema.MIGRATIONS):
                await schema.migrate(link, store.schema, shown)
            self._identity = await schema.identity(link, store.schema)
            await link.run("COMMIT")

        await self.on_link(prepare, write=True, timed=False)

    async def transact(self, work: Work[T], *, write: bool = True) -> T:
        hasty = True

        async def attempt(link: Link, now: int | None) -> T:
            nonlocal hasty
            transaction = PostgresTransaction(link, self._sql, self._name, now, write=write, hasty=hasty)
            try:
                result = await work(transaction)
            except asyncpg.UniqueViolationError:
                hasty = False
                raise
            await link.run(hints.notify_statement(self._channel, transaction, everything=False) + "COMMIT")
            self.announce(transaction.heads_written)
            return result

        return await self.on_link(attempt, write=write)

    async def add_schedule(self, record: ScheduleRecord) -> bool:
        """One round trip in place of three, where the link keeps our settings between transactions."""
        if self._lender is not self._own or not self._own.has_idle_direct_link:
            return await super().add_schedule(record)
        link, usable, heads = await self._own.borrow(), False, dict[str, int]()
        rows.earliest_by_lane([record], heads)
        added = None
        try:
            row = (f"{self._name}{SEPARATOR}{record.id}", self._name, *rows.schedule_row(record))
            added = bool(
                await link.rows(self._sql.add_alone, *row, self._channel, hints.payload_of(heads), hints.SOON)
            )
            usable = True
        except _CONFLICTS:
            usable = True
        except DRIVER_FAULTS as error:
            self._own.drop_idle()
            raise self._fault(error) from error
        finally:
            await self._own.give_back(link, usable=usable)
        if added:
            self.announce(heads)
        return await super().add_schedule(record) if added is None else added

    async def transact_within(self, connection: object, work: Work[T]) -> T:
        async def joined(link: Link, now: int | None) -> T:
            transaction = PostgresTransaction(link, self._sql, self._name, now, write=True, hasty=False)
            result = await work(transaction)
            # There is no telling when the application will commit, and so what will be due soon by then.
            if notify := hints.notify_statement(self._channel, transaction, everything=True):
                await link.run(notify)
            return result

        try:
            return await joining.within(connection, self._store, self._identity, joined)
        except DRIVER_FAULTS as error:
            raise self._fault(error) from error

    async def watch(self, watcher: Watcher) -> None:
        try:
            await hints.listen(self._own, self._channel, watcher, self._store.timeout)
        except DRIVER_FAULTS as error:
            self._own.drop_idle()
            raise self._fault(error) from error
        await hints.poll(self, watcher)

    async def close(self) -> None:
        self._closed = True
        self._own.close()
        await asyncio.sleep(0)  # sockets close on the loop's next turn, and it may not get another

    async def on_link(
        self, body: Callable[[Link, int | None], Awaitable[T]], *, write: bool, timed: bool = True
    ) -> T:
        """Call `body` with a link whose transaction has begun, and the server's time. It must commit."""
        deadline = self._loop.time() + self._store.timeout
        lock_wait = FIRST_LOCK_WAIT_MS
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    link, now = await self._begin(write, timed, lock_wait)
                usable = False
                try:
                    result = await body(link, now)
                    usable = True
                    return result
                except Exception as error:
                    usable = await link.roll_back(error)
                    raise
                finally:
                    await self._lender.give_back(link, usable=usable)
            except _CONFLICTS as error:
                lock_wait = min(2 * lock_wait, _LONGEST_LOCK_WAIT_MS)
                if self._loop.time() + lock_wait / 1000 >= deadline:
                    raise self._fault(error) from error
            except DRIVER_FAULTS as error:
                self._own.drop_idle()
                raise self._fault(error) from error
            await asyncio.sleep(random.uniform(0, 0.01))  # so that two that gave up don't meet again

    async def _begin(self, write: bool, timed: bool, lock_wait: int) -> tuple[Link, int | None]:
        if self._closed:
            raise StoreError(f"{self._store.describe()} was closed")
        for last_try in (False, True):
            link = await self._lender.borrow()
            statements = [_BEGIN[write]]
            if not link.direct:
                statements.append(self._local_settings)
            if lock_wait != FIRST_LOCK_WAIT_MS:
                statements.append(f"SET LOCAL lock_timeout = {lock_wait}")
            if timed:
                statements.append(self._sql.tell_time)
            try:
                return link, await link.run_for_time("; ".join(statements))
            except BaseException as error:
                await self._lender.give_back(link, usable=False)
                if last_try or not isinstance(error, DRIVER_FAULTS):
                    raise
                self._own.drop_idle()  # it was lost while idle, and nothing has been done on it yet
        raise AssertionError("the last try returns or raises")

    def _fault(self, error: Exception) -> StoreError:
        shown, timeout = self._store.describe(), self._store.timeout
        if isinstance(error, TimeoutError):
            return StoreError(f"{shown} did not answer within {timeout:g} s")
        if isinstance(error, asyncpg.LockNotAvailableError):
            return StoreError(
                f"{shown} stayed locked for {timeout:g} s; another transaction holds what we need"
            )
        return StoreError(f"{shown} failed: {str(error) or type(error).__name__}")
