"""Running attempts as tasks of one task group, so that nothing they do can harm the node."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from anyio import BrokenWorkerProcess

from asyncsched.context import final_state
from asyncsched.engine.attempts import CURRENT, Attempt
from asyncsched.engine.executors import Executors
from asyncsched.engine.lanes import SUSPECTS
from asyncsched.engine.outcomes import log_failure, success_ending, unhappy_ending
from asyncsched.engine.pacing import Pacer
from asyncsched.engine.planning import SUSPECT_AFTER_CRASHES, Ending
from asyncsched.engine.room import Pools
from asyncsched.engine.session import Session
from asyncsched.engine.settings import Settings
from asyncsched.engine.timers import Timers
from asyncsched.events import RunStarted
from asyncsched.model.catalog import Catalog
from asyncsched.model.data import encode_result
from asyncsched.model.snapshots import Run
from asyncsched.timing import to_datetime

if TYPE_CHECKING:
    from asyncsched.scheduler import Scheduler

LOST = "lost"
"""The stop reason of an attempt whose run was given to another node. It has no outcome."""


class Runner:
    def __init__(
        self,
        scheduler: "Scheduler",
        catalog: Catalog,
        settings: Settings,
        session: Session,
        timers: Timers,
        wake: Callable[[], None],
    ) -> None:
        self.scheduler = scheduler
        self.catalog = catalog
        self.active: dict[Attempt, asyncio.Task[None] | None] = {}
        self.successes: list[Attempt] = []
        self.endings: list[Ending] = []
        self.stopping = False
        self.pools = Pools(settings)
        self.emptied = asyncio.Event()
        self.pacer = Pacer(session.clock, self._create_tasks)
        self._session = session
        self._loop = asyncio.get_running_loop()
        self._timers = timers
        self._wake = wake
        self._executors = Executors(settings.max_threads, settings.max_processes)
        self._group = asyncio.TaskGroup()
        self._owner: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    async def open(self) -> None:
        # The group has a task of its own, so that shutdown can leave behind a job that ignores cancellation.
        entered = asyncio.Event()

        async def own() -> None:
            async with self._group:
                entered.set()
                await self._closing.wait()

        self._owner = asyncio.create_task(own(), name="asyncsched.runs")
        await entered.wait()

    async def close(self) -> None:
        self._closing.set()
        for task in self.tasks:
            task.cancel()
        if self._owner is not None:
            await asyncio.wait([self._owner], timeout=0.1 if self.active else None)

    @property
    def torn_down(self) -> bool:
        """Whether the loop is cancelling every task, as `asyncio.run` does at its end."""
        return (
            self._owner is None
            or self._closing.is_set()
            or self._owner.done()
            or bool(self._owner.cancelling())
        )

    def start(self, attempts: Sequence[Attempt]) -> None:
        bus, active = self._session.bus, self.active
        if RunStarted in bus.routes:
            at = to_datetime(self._session.now())
            for attempt in attempts:
                bus.publish(RunStarted(at, Run(attempt.run)))
        for attempt in attempts:
            attempt.host = self
            active[attempt] = None
            if attempt.job.executor != "loop" or attempt.run.crashes:
                suspect = attempt.run.crashes >= SUSPECT_AFTER_CRASHES
                attempt.pools = (attempt.job.executor, SUSPECTS) if suspect else (attempt.job.executor,)
                self.pools.occupied.update(attempt.pools)
        self.pacer.add(attempts)

    def _create_tasks(self, attempts: list[Attempt]) -> None:
        if self.torn_down:
            return  # they are recorded as interrupted when the node leaves
        active, create_task = self.active, self._group.create_task
        fresh_context = self._session.bus.context.copy
        for attempt in attempts:
            task = create_task(self._execute(attempt), context=fresh_context())
            if not attempt.finished_at:  # an eager task factory may have run it to its end already
                active[attempt] = task

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [task for task in self.active.values() if task is not None]

    def stop(self, attempt: Attempt, reason: str) -> None:
        """Make the attempt end with this status, whatever its code goes on to do."""
        if attempt not in self.active or attempt.stop_reason is not None:
            return
        attempt.stop_reason = reason
        if attempt.in_thread:
            # A thread can't be cancelled. Its outcome is known now, but it keeps its place until it returns.
            if reason in ("timed_out", "cancelled"):
                ending = unhappy_ending(attempt, None, self._session.now())
                log_failure(ending)
                attempt.reported = True
                if ending.retry_in is None:
                    ending.lingering = True
                    self.endings.append(ending)
                    self._wake()
        elif attempt.begun:  # a task that is cancelled before its first step runs nothing, not even `finally`
            self._cancel(attempt)

    def _cancel(self, attempt: Attempt) -> None:
        if (task := self.active.get(attempt)) is not None:
            task.cancel()
        elif attempt in self.active:  # an eager task factory has not returned its task yet
            self._loop.call_soon(self._cancel, attempt)

    def withdraw_unbegun(self) -> None:
        """End the attempts whose code was never called, so that even one with `recover=False` runs later."""
        for attempt in [attempt for attempt in self.active if not attempt.begun]:
            attempt.stop_reason = attempt.stop_reason or "interrupted"
            self._end_uncommonly(attempt, None, None)
            attempt.stop_reason = LOST  # should its task yet take a step
            del self.active[attempt]

    async def _execute(self, attempt: Attempt) -> None:
        CURRENT.set(attempt)
        attempt.begun = attempt.stop_reason is None
        job, error, state = attempt.job, None, attempt.state
        if job.timeout is not None:
            self._timers.after(job.timeout, attempt.time_out)
        try:
            if attempt.begun:
                if self.catalog.middleware:
                    result = await self._through_middleware(attempt, 0)
                else:
                    result = await (job.function() if job.bare else self._executors.call(attempt))
                if result is not None:
                    attempt.result = encode_result(result)
                if attempt.made_context is not None:
                    state = final_state(attempt.made_context)
        except BaseException as caught:  # a stray CancelledError or sys.exit() is the job's failure, no more
            if isinstance(caught, GeneratorExit) and asyncio._get_running_loop() is not self._loop:
                raise  # the task was left behind, and is being collected
            error = caught
        attempt.finished_at = self._session.now()
        self.active.pop(attempt, None)
        if error is None and attempt.stop_reason is None and state == attempt.state:
            self.successes.append(attempt)
        else:
            self._end_uncommonly(attempt, error, state)
        if job.timeout is not None:
            self._timers.cancel(attempt.time_out)
        if attempt.pools:
            self.pools.occupied.subtract(attempt.pools)
        attempt.made_context = None  # it points back at the attempt
        if not self.active:
            self.emptied.set()
        self._wake()
        if isinstance(error, KeyboardInterrupt):
            raise error

    def _through_middleware(self, attempt: Attempt, position: int) -> Awaitable[object]:
        middleware = self.catalog.middleware
        if position == len(middleware):
            return self._executors.call(attempt)
        return _keeping_result(
            middleware[position], attempt, partial(self._through_middleware, attempt, position + 1)
        )

    def _end_uncommonly(self, attempt: Attempt, error: BaseException | None, state: str | None) -> None:
        cut_off = self.torn_down or (self.stopping and isinstance(error, BrokenWorkerProcess))
        if attempt.stop_reason is None and (isinstance(error, KeyboardInterrupt) or (error and cut_off)):
            attempt.stop_reason = "interrupted"
        if error is None and attempt.stop_reason is None:
            self.endings.append(success_ending(attempt, (state,)))
        elif attempt.stop_reason != LOST:
            ending = unhappy_ending(attempt, error, self._session.now())
            if not attempt.reported:
                log_failure(ending)
            self.endings.append(ending)


async def _keeping_result(
    middleware: Callable[..., Awaitable[object]], attempt: Attempt, inner: Callable[..., Awaitable[object]]
) -> object:
    """A middleware that returns nothing passes on the job's result."""
    inner_result = None

    async def call_next(*_: object) -> object:
        nonlocal inner_result
        inner_result = await inner()
        return inner_result

    result = await middleware(attempt.context, call_next)
    return inner_result if result is None else result
