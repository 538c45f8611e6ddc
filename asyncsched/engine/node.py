"""One live scheduler, from joining the store to leaving it."""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import anyio

from asyncsched import events
from asyncsched.engine.agenda import Agenda
from asyncsched.engine.dispatch import Dispatcher
from asyncsched.engine.heartbeat import Heartbeat
from asyncsched.engine.history import History
from asyncsched.engine.mending import Mender
from asyncsched.engine.presence import Presence
from asyncsched.engine.running import Runner
from asyncsched.engine.session import Session
from asyncsched.engine.settings import Settings
from asyncsched.engine.supervisor import DISPATCH, Supervisor
from asyncsched.engine.timers import Timers
from asyncsched.errors import StoreError
from asyncsched.model.catalog import Catalog
from asyncsched.model.records import NodeRecord
from asyncsched.model.snapshots import State
from asyncsched.timing import SECOND, to_datetime

if TYPE_CHECKING:
    from asyncsched.scheduler import Scheduler

logger = logging.getLogger("asyncsched")

CLEANUP_SECONDS = 5
"""What `finally` blocks get at shutdown, and then the last writes."""


class Node:
    def __init__(
        self, scheduler: "Scheduler", catalog: Catalog, settings: Settings, session: Session, history: History
    ) -> None:
        self.id = secrets.token_hex(6)
        self.busy_since: int | None = None
        self.session = session
        self.history = history
        self.settings = settings
        self._phase: State = "starting"
        self._stop_asked = asyncio.Event()
        self._wakeup = asyncio.Event()
        self._turn = asyncio.Lock()
        self._patience = anyio.CancelScope()
        record = NodeRecord(self.id, socket.gethostname(), os.getpid(), settings.lease, 0, 0)
        timers = self.timers = Timers(session.clock)
        wake = self._wakeup.set
        self._mender = Mender(session, timers)
        self.agenda = Agenda(session, timers, wake)
        self.runner = Runner(scheduler, catalog, settings, session, timers, wake)
        self.dispatcher = Dispatcher(self.id, session, self.agenda, self.runner, history, self._mender.ask)
        self.presence = Presence(
            record, catalog, settings, session, timers, self.agenda, self.dispatcher, wake
        )
        self.heartbeat = Heartbeat(session, timers, record, self.presence.hear_heartbeat)
        self.supervisor = Supervisor(self.id, session, timers, self.agenda.changed)

    @property
    def state(self) -> State:
        return "standby" if self._phase == "running" and not self.presence.active else self._phase

    @property
    def idle(self) -> bool:
        """The engine itself has nothing to do until a timer fires or a run ends."""
        waiting = DISPATCH in self.supervisor.faults or not self._wakeup.is_set()
        waiting = waiting and None not in self.runner.active.values()
        return self.busy_since is None and waiting and not self.history.busy and not self._mender.busy

    async def live(self, active: bool, started: asyncio.Future[None]) -> None:
        """The host task: it owns every other, and ends only when they have."""
        try:
            connection = await self.session.connection()
            await (self.presence.activate() if active else self.presence.register(active=False))
        except BaseException:
            self.timers.close()
            self._phase = "stopped"
            await self.session.close()
            raise
        try:
            connection.watcher = self.agenda
            self.session.on_warning = self.agenda.changed  # a schedule may have been set aside
            await self.runner.open()
            self._phase = "running"
            store, keep = self.session.store, self.supervisor.keep
            logger.info(
                "scheduler %r is %s as node %s, on %s",
                self.settings.name,
                self.state,
                self.id,
                store.describe(),
            )
            self._publish(events.SchedulerStarted)
            async with AsyncExitStack() as closing, anyio.create_task_group() as services:
                services.start_soon(keep, DISPATCH, self._dispatch)
                services.start_soon(keep, "watch", lambda: connection.watch(self.agenda))
                services.start_soon(keep, "pruning", self._prune)
                services.start_soon(keep, "mending", self._mender.run)
                if store.shared:
                    services.start_soon(keep, "heartbeat", self.heartbeat.run)
                started.set_result(None)
                await self._stop_asked.wait()
                await self._drain()
                with anyio.move_on_after(CLEANUP_SECONDS):
                    await self._turn.acquire()  # a write that is cut short would have to be made again
                    closing.callback(self._turn.release)
                services.cancel_scope.cancel()
        finally:
            await self._leave()

    async def activate(self) -> None:
        async with self._turn:
            if self.state == "standby":
                await self.presence.activate()
                self._publish(events.SchedulerActivated)

    async def stand_by(self) -> None:
        self._stop_claiming()
        async with self._turn:  # which waits for a claim, or an activation, that is under way
            self._stop_claiming()
            if self.state == "standby":
                await self.presence.do_chores()

    def _stop_claiming(self) -> None:
        if self.state == "running":
            self.presence.stand_by()
            self._publish(events.SchedulerStandby)

    def ask_to_stop(self) -> None:
        self.presence.leaving, self.dispatcher.active_since = True, None
        self.runner.stopping = True
        self._stop_asked.set()

    def hurry(self) -> None:
        """Give runs no more time to finish by themselves."""
        self._patience.cancel()

    async def _dispatch(self) -> None:
        dispatcher, presence, agenda, clock = self.dispatcher, self.presence, self.agenda, self.session.clock
        pacer = self.runner.pacer
        self._wakeup.set()
        while True:
            await self._wakeup.wait()
            async with self._turn:
                self._wakeup.clear()
                self.busy_since = clock.monotonic()
                try:
                    if presence.has_chores:
                        await presence.do_chores()
                    if dispatcher.in_doubt:
                        await dispatcher.audit()
                    if agenda.stale:
                        await dispatcher.look_around()
                    if dispatcher.has_work:
                        await dispatcher.dispatch()
                finally:
                    self.busy_since = None
            if DISPATCH in self.supervisor.faults:
                self.supervisor.dispatch_works_again()
            if dispatcher.has_work or dispatcher.unregistered:
                self._wakeup.set()
            await asyncio.sleep(0)  # the runs just started, the listeners and the host get their turn
            if not await pacer.let_begin():
                await pacer.shorten_to(self.session.store.batch)  # or urgent work would queue behind more

    async def _prune(self) -> None:
        # A process that only schedules must not cut history to limits that the working nodes don't have.
        await self.presence.was_activated.wait()
        await self.history.run(self.timers)

    async def _drain(self) -> None:
        self._phase = "stopping"
        self._publish(events.SchedulerStopping)
        with self._patience, anyio.move_on_after(self.settings.shutdown_timeout / SECOND):
            await self._until_no_runs()
            await self._until_written()
        for attempt in list(self.runner.active):
            self.runner.stop(attempt, "interrupted")
        with anyio.move_on_after(CLEANUP_SECONDS):
            await self._until_no_runs()

    async def _until_no_runs(self) -> None:
        while True:
            async with self._turn:  # a claim that is under way may yet start runs
                if not self.runner.active:
                    return
            self.runner.emptied.clear()
            await self.runner.emptied.wait()

    async def _until_written(self) -> None:
        """An outcome may be waiting for the application's transaction. A failing store is not waited for."""
        while DISPATCH not in self.supervisor.faults:
            async with self._turn:
                if not (self.runner.successes or self.runner.endings):
                    return
            await asyncio.sleep(0.005)

    async def _leave(self) -> None:
        self._phase = "stopping"
        self.ask_to_stop()
        if self.runner.torn_down and self.runner.tasks:
            await asyncio.wait(self.runner.tasks, timeout=CLEANUP_SECONDS)
        self.runner.withdraw_unbegun()
        for attempt in self.runner.active:
            attempt.stop_reason = attempt.stop_reason or "interrupted"
            logger.warning(
                "run %s of job %r didn't stop, and is left behind", attempt.run.id, attempt.run.job
            )
        try:
            await self._write_last_words()
        except Exception as error:
            logger.error(
                "node %s could not record its shutdown, so another will take back its runs: %s",
                self.id,
                error,
            )
        finally:
            self._phase = "stopped"
            self.timers.close()
            await self.runner.close()
            self._publish(events.SchedulerStopped)
            await self.session.bus.close()
            with suppress(StoreError):
                await self.session.close()

    async def _write_last_words(self) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + (0 if self.session.clock.virtual else CLEANUP_SECONDS)
        while True:
            try:
                await self.dispatcher.dispatch()
                if self.dispatcher.locked:  # to retire now would record their runs as interrupted
                    raise StoreError("another transaction holds the schedule of a run that has ended")
                await self.presence.retire()
                return
            except StoreError:
                if loop.time() >= deadline:
                    raise
                await asyncio.sleep(0.1)

    def _publish(self, kind: Callable[..., events.SchedulerEvent]) -> None:
        self.session.bus.publish(kind(to_datetime(self.session.now()), self.id))
