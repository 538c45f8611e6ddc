"""The thread that a SQLite connection lives on."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakSet

import aiosqlite

from asyncsched.gil import MakingWay

T = TypeVar("T")

_threads: "WeakSet[ConnectionThread]" = WeakSet()
_paused: list["ConnectionThread"] = []
_forking = threading.Lock()


class ConnectionThread(aiosqlite.Connection):
    """An aiosqlite connection that runs a whole function on its thread, and is never open across a fork.

    A child would inherit SQLite's belief that the file is locked, but not the locks; the parent could then
    delete the log that the child commits to.
    """

    def __init__(self, connector: Callable[[], sqlite3.Connection]) -> None:
        super().__init__(connector, iter_chunk_size=1)
        self._thread.daemon = True  # every commit is durable, so nothing need hold up the exit
        self._in_use = threading.Lock()
        self._making_way = MakingWay()
        self._closed_for_fork = False
        with _forking:
            _threads.add(self)

    async def open(self) -> None:
        try:
            with self._making_way:
                await self
        except sqlite3.Error:
            # aiosqlite doesn't wait for its thread then, which would report to a loop that may have closed.
            while self._thread.is_alive():
                await asyncio.sleep(0.001)
            raise

    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        with self._making_way:
            result: T = await self._execute(self._with_connection, function)  # type: ignore[no-untyped-call]
        return result

    async def close(self) -> None:
        with self._making_way:
            await super().close()

    def _with_connection(self, function: Callable[[sqlite3.Connection], T]) -> T:
        with self._in_use:
            if self._closed_for_fork:
                self._connection, self._closed_for_fork = self._connector(), False
            return function(self._conn)

    def _pause(self) -> None:
        self._in_use.acquire()
        if self._connection is not None:
            self._connection.close()
            self._closed_for_fork = True


def _before_fork() -> None:
    _forking.acquire()
    _paused.extend(_threads)
    for thread in _paused:
        thread._pause()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._in_use.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
