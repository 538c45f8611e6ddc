"""Showing that this node lives, and seeing which others don't."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio

from asyncsched.engine.session import Session
from asyncsched.engine.timers import Timers
from asyncsched.errors import StoreError
from asyncsched.gil import MakingWay
from asyncsched.model.records import NodeRecord
from asyncsched.stores.protocol import Connection, Transaction
from asyncsched.timing import SECOND

logger = logging.getLogger("asyncsched")

_BEATS_PER_LEASE = 10

Report = Callable[[bool, dict[str, int]], None]
"""Told whether this node is still registered, and the beat at which each dead node stopped."""


class Heartbeat:
    def __init__(self, session: Session, timers: Timers, node: NodeRecord, report: Report) -> None:
        self.last_beat = session.clock.monotonic()
        self.error: str | None = None
        self._session = session
        self._timers = timers
        self._node = node
        self._report = report
        self._making_way = MakingWay()
        self._interval = node.lease // _BEATS_PER_LEASE
        # The store's own timeout on a dead link could outlast the lease.
        self._patience = None if session.clock.virtual else max(1, node.lease / SECOND / 3)
        self._unchanged: dict[str, tuple[int, int]] = {}  # each node's beat, and since when we have seen it

    async def run(self) -> None:
        """Beat until cancelled."""
        if self._session.clock.virtual:
            await self._beat_while(self._sleep_on_timers, self._report)
            return
        # On a thread, with a loop and a connection of its own, so that a blocked loop can't starve it.
        loop, stopping, tried = asyncio.get_running_loop(), threading.Event(), asyncio.Event()

        def on_loop(callback: Callable[..., None], *arguments: object) -> None:
            try:
                loop.call_soon_threadsafe(callback, *arguments)
            except RuntimeError:  # the loop was closed under the scheduler, so this node is no more
                stopping.set()

        async def pause() -> bool:
            on_loop(tried.set)
            return not stopping.wait(self._interval / SECOND)

        thread = threading.Thread(
            target=lambda: asyncio.run(self._beat_while(pause, partial(on_loop, self._report))),
            name="asyncsched.heartbeat",
            daemon=True,
        )
        thread.start()
        try:
            while True:
                with self._making_way:  # nor may a busy loop starve it
                    await tried.wait()
                tried.clear()
                await anyio.sleep(self._interval / SECOND)
        finally:
            stopping.set()
            with anyio.move_on_after(1, shield=True):
                while thread.is_alive():
                    await anyio.sleep(0.001)

    async def _sleep_on_timers(self) -> bool:
        await self._timers.sleep(self._interval)
        return True

    async def _beat_while(self, pause: Callable[[], Awaitable[bool]], report: Report) -> None:
        connection: Connection | None = None
        try:
            while await pause():
                try:
                    async with asyncio.timeout(self._patience):
                        connection = connection or await self._session.store.connect(self._session.name)
                        asked = self._session.clock.monotonic()
                        registered, nodes = await connection.transact(self._beat)
                except Exception as error:
                    if not isinstance(error, StoreError | TimeoutError):
                        logger.exception("the heartbeat failed")
                    self.error = str(error) or "the store did not answer"
                    self._unchanged.clear()
                else:
                    self.error = None
                    report(registered, self._find_dead(nodes, asked))
        finally:
            if connection is not None:
                with anyio.CancelScope(shield=True), suppress(StoreError):
                    await connection.close()

    async def _beat(self, tx: Transaction) -> tuple[bool, list[NodeRecord]]:
        return await tx.beat(self._node.id, self._session.now()), await tx.nodes()

    def _find_dead(self, nodes: list[NodeRecord], asked: int) -> dict[str, int]:
        now = self._session.clock.monotonic()
        if now - self.last_beat > self._node.lease // 2:
            self._unchanged.clear()  # we were out of touch, so the others may have been too
        self.last_beat = now
        seen = self._unchanged
        self._unchanged = {
            node.id: seen[node.id]
            if node.id in seen and seen[node.id][0] == node.beats
            else (node.beats, now)
            for node in nodes
        }
        return {node.id: node.beats for node in nodes if asked - self._unchanged[node.id][1] >= node.lease}
