"""A scheduler's link to its store: opened on first use, and closed with the event loop at the latest."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from itertools import count
from typing import TypeVar, TypeVarTuple

from asyncsched.clock import Clock
from asyncsched.engine.bus import Bus
from asyncsched.engine.step import RunIds, Step
from asyncsched.errors import SchedulerError
from asyncsched.model.records import RunRecord
from asyncsched.stores.protocol import Connection, Store, Transaction
from asyncsched.timing import SECOND

logger = logging.getLogger("asyncsched")

T = TypeVar("T")
Args = TypeVarTuple("Args")
_HANDOVER_SECONDS = 2


class Session:
    def __init__(self, store: Store, name: str, clock: Clock, bus: Bus) -> None:
        self.store = store
        self.name = name
        self.clock = clock
        self.bus = bus
        self.simulated = False
        """The application's own transactions are on another database, and are ignored."""
        self.on_finished: Callable[[list[RunRecord]], Awaitable[None]] | None = None
        self.on_warning: Callable[[], None] = lambda: None
        self.now = clock.now
        """Wall time by the clock that all nodes share: the store's, where it has one."""
        self._store_offset: int | None = None
        self._store_time_trusted_until = -1
        self._begin_in(None)

    def _begin_in(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop
        self._pid = os.getpid()
        self.in_flight = 0
        self._connection: Connection | None = None
        self._holder: AsyncGenerator[Connection, None] | None = None
        self._opening = asyncio.Lock()
        # New for each loop, so that forked processes don't count alike.
        self._ids = RunIds()
        self.generations = count(secrets.randbits(61) | 1 << 61)

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        """The running loop that the store is open in."""
        loop = self._loop
        return loop if loop is not None and self._pid == os.getpid() and loop.is_running() else None

    async def connection(self) -> Connection:
        loop = asyncio.get_running_loop()
        if self._loop is not loop:
            # The loop of a `blocking` call may be just closing.
            deadline = time.monotonic() + _HANDOVER_SECONDS
            while self.loop not in (None, loop) and self._connection is not None:
                if time.monotonic() > deadline:
                    raise SchedulerError(
                        "this scheduler is in use on another event loop; from other threads, "
                        "call it through scheduler.blocking"
                    )
                await asyncio.sleep(0.002)
            if self._loop is not loop:
                self._begin_in(loop)
        async with self._opening:
            if self._connection is None:
                holder = self._held_open()
                self._connection = await anext(holder)
                self._holder = holder
            return self._connection

    def warm_connection(self, loop: asyncio.AbstractEventLoop) -> Connection | None:
        """The connection, if it is open on this loop and `now` can be trusted without asking the store."""
        if self._loop is not loop or (
            self.store.clustered and self.clock.monotonic() > self._store_time_trusted_until
        ):
            return None
        return self._connection

    async def _held_open(self) -> AsyncGenerator[Connection, None]:
        # A generator, since asyncio.run closes those on its way out: a script need not close the store.
        connection = await self.store.connect(self.name)
        pid = os.getpid()
        try:
            yield connection
        finally:
            if self._connection is connection:
                self._connection = self._holder = None
            if pid == os.getpid():
                await connection.close()

    async def close(self) -> None:
        deadline = time.monotonic() + _HANDOVER_SECONDS
        while self.in_flight and time.monotonic() < deadline:  # calls of the application's
            await asyncio.sleep(0.001)
        if self._holder is not None and self._loop is asyncio.get_running_loop():
            holder, self._holder = self._holder, None
            await holder.aclose()

    async def write(
        self,
        operation: Callable[[Step, *Args], Awaitable[T]],
        *args: *Args,
        within: object = None,
        only_reads: bool = False,
    ) -> T:
        """Run the operation in a transaction, and then announce what it did."""
        connection = self._connection
        if connection is None or self._loop is not asyncio.get_running_loop():
            connection = await self.connection()
        asked = self.clock.monotonic() if self.store.clustered else 0

        async def work(tx: Transaction) -> tuple[Step, T]:
            now = self.clock.now() if tx.now is None else self._adopt_store_time(tx.now, asked)
            step = Step(tx, now, self.bus, self._ids)
            return step, await operation(step, *args)

        if within is None or self.simulated:
            self.in_flight += 1
            try:
                step, result = await connection.transact(work, write=not only_reads)
            finally:
                self.in_flight -= 1
        else:
            # Nothing is announced, since the caller may yet roll back.
            return (await connection.transact_within(within, work))[1]
        for message, *values in step.warnings:
            logger.warning(message, *values)
            self.on_warning()
        if self.on_finished is not None:
            for runs in step.finished:
                await self.on_finished(runs)
        if step.news is not None:
            await self.bus.publish_all(step.news)
        return result

    def read(self, operation: Callable[[Step, *Args], Awaitable[T]], *args: *Args) -> Awaitable[T]:
        return self.write(operation, *args, only_reads=True)

    def _adopt_store_time(self, store_now: int, asked: int) -> int:
        if self.clock.virtual:
            return self.clock.now()
        # The store read its clock at some moment since `asked`: move our estimate only if that rules it out.
        least = store_now - self.clock.monotonic()
        estimate = least if self._store_offset is None else self._store_offset
        self._store_offset = min(max(estimate, least), store_now - asked)
        self.now = self._store_time
        self._store_time_trusted_until = asked + SECOND
        return store_now

    def _store_time(self) -> int:
        return self.clock.monotonic() + (self._store_offset or 0)
