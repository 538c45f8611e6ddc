"""Starting and stopping, alone or inside a web framework."""

import asyncio
import contextvars
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Self, cast

import anyio

from asyncsched.api.base import SchedulerBase
from asyncsched.engine.attempts import CURRENT
from asyncsched.engine.bus import INSIDE
from asyncsched.engine.health import judge, troubled_schedules
from asyncsched.engine.node import Node
from asyncsched.errors import SchedulerError, StoreError
from asyncsched.model.snapshots import Health, State

if TYPE_CHECKING:
    from asyncsched.scheduler import Scheduler

_HEALTH_SECONDS = 1


class LifecycleCalls(SchedulerBase):
    _host: asyncio.Task[None] | None = None
    _started: asyncio.Future[None]

    @property
    def state(self) -> State:
        return "stopped" if self._node is None else self._node.state

    async def run(self) -> None:
        """Run until `stop()` is called or this call is cancelled. Either way it shuts down gracefully."""
        async with self:
            await asyncio.wait([cast(asyncio.Task[None], self._host)])

    async def __aenter__(self) -> Self:
        if self._node is not None and self._host is not None and self._host.get_loop().is_running():
            raise SchedulerError("this scheduler is already running; start it in one place only")
        loop = asyncio.get_running_loop()
        context = contextvars.copy_context()
        context.run(CURRENT.set, None)
        self._bus.adopt_context(context)
        node = Node(cast("Scheduler", self), self.jobs.catalog, self._settings, self._session, self._history)
        self._node, self._started = node, loop.create_future()
        host = self._host = loop.create_task(self._live(node), name="asyncsched", context=context.copy())
        try:
            await asyncio.wait([self._started, host], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await self._shut_down()
            raise
        if not self._started.done():
            self._host = None
            host.result()
        return self

    async def _live(self, node: Node) -> None:
        try:
            await node.live(not self._starts_in_standby, self._started)
        finally:
            self._node = None

    async def __aexit__(self, *error: object) -> None:
        await self._shut_down()

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """For `FastAPI(lifespan=scheduler.lifespan)`, and the same in Starlette."""
        async with self:
            yield

    async def cleanup_ctx(self, app: object) -> AsyncIterator[None]:
        """For aiohttp's `app.cleanup_ctx.append(scheduler.cleanup_ctx)`."""
        async with self:
            yield

    async def stop(self) -> None:
        """Shut down gracefully. Inside a job or a listener, which shutdown waits for, it only asks for it."""
        if self._node is None:
            # A task that was just made for `run()` must begin before it can be stopped.
            await asyncio.sleep(0)
        if self._node is not None and INSIDE.get() is self._bus:
            self._node.ask_to_stop()
        else:
            await self._shut_down()

    async def _shut_down(self) -> None:
        node, host = self._node, self._host
        if node is not None:
            node.ask_to_stop()
        if host is None:
            await self._session.close()
            return
        cancelled = None
        with anyio.CancelScope(shield=True):
            while not host.done():
                try:
                    await asyncio.wait([host])
                except asyncio.CancelledError as error:
                    # Cancelled in the midst of shutdown: stop waiting for runs, but still record them.
                    cancelled = error
                    if node is not None:
                        node.hurry()
        if self._host is host:
            self._host = None
        if cancelled is not None:
            raise cancelled
        if not host.cancelled() and self._started.done():
            host.result()

    async def standby(self) -> None:
        """Claim nothing more until `activate()`. Runs in flight go on."""
        await self._set_active(False)

    async def activate(self) -> None:
        """Leave standby: record what is declared, and start claiming."""
        await self._set_active(True)

    async def _set_active(self, active: bool) -> None:
        node, host = self._node, self._host
        if node is None or host is None:
            self._starts_in_standby = not active
            return
        await asyncio.wait([self._started, host], return_when=asyncio.FIRST_COMPLETED)
        await (node.activate() if active else node.stand_by())

    async def health(self, *, managed: bool = False) -> Health:
        """Whether this node makes progress, and if not, why. It answers within a second, and never raises.

        With `managed`, it names no schedule that is hidden from operators.
        """
        troubled = []
        if self.state in ("running", "standby"):
            reading = asyncio.ensure_future(self._session.read(troubled_schedules, self._history, managed))
            # Left to end by itself if slow, since cancelling a query on a stalled link can hang too.
            reading.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([reading], timeout=_HEALTH_SECONDS)
            with suppress(StoreError, asyncio.InvalidStateError):
                troubled = reading.result()
        return judge(self._node, self._history, self._bus.dropped, troubled)
