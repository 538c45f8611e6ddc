"""Letting concurrent `schedule` calls share a commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context

from asyncsched.engine.adding import Request, new_record
from asyncsched.engine.session import Session
from asyncsched.errors import InvalidInput
from asyncsched.events import ScheduleAdded
from asyncsched.model.snapshots import Schedule
from asyncsched.timing import to_datetime

_LARGEST_BATCH = 1024
_CALLS_PER_YIELD = 256

_Waiting = tuple[Request, asyncio.Future[Schedule]]


class Batcher:
    """A call that finds no write under way writes at once. Those that come meanwhile go together next."""

    def __init__(
        self, session: Session, write: Callable[[Sequence[Request]], Awaitable[list[Schedule]]]
    ) -> None:
        self._session = session
        self._write = write
        self._writing: asyncio.AbstractEventLoop | None = None
        self._waiting: list[_Waiting] = []
        self._drainer: asyncio.Task[None] | None = None
        self._calls = 0

    async def submit(self, request: Request) -> Schedule:
        self._calls += 1
        if self._calls % _CALLS_PER_YIELD == 0:
            await asyncio.sleep(0)  # the memory store never suspends, and a long loop of calls must
        loop = asyncio.get_running_loop()
        if self._writing is loop:
            answer = loop.create_future()
            self._waiting.append((request, answer))
            result: Schedule = await answer
            return result
        self._writing, self._waiting = loop, []
        session, options = self._session, request.options
        try:
            # Most schedules are new, and take one write and no read.
            connection = session.warm_connection(loop)
            if connection is not None and options.calendar_name is None and options.per != "process":
                now = session.now()
                record = new_record(request, next(session.generations), now, None)
                added = Schedule(record)
                session.in_flight += 1
                try:
                    is_new = record.slot is not None and await connection.add_schedule(record)
                finally:
                    session.in_flight -= 1
                if is_new:
                    if ScheduleAdded in session.bus.routes:
                        session.bus.publish(ScheduleAdded(to_datetime(now), added))
                    return added
            return (await self._write((request,)))[0]
        finally:
            if self._waiting:
                self._drainer = loop.create_task(self._drain(), name="asyncsched.schedule", context=Context())
            else:
                self._writing = None

    async def _drain(self) -> None:
        batch: list[_Waiting] = []
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
                await self._answer([waiting for waiting in batch if not waiting[1].done()])
                await asyncio.sleep(0)  # callers who come straight back join the next batch
        finally:
            self._writing = None
            for _, answer in (*batch, *self._waiting):
                answer.cancel()

    async def _answer(self, batch: list[_Waiting]) -> None:
        try:
            results = await self._write([request for request, _ in batch]) if batch else []
        except Exception as error:
            if isinstance(error, InvalidInput) and len(batch) > 1:  # one caller's mistake is no other's
                await self._answer(batch[: len(batch) // 2])
                await self._answer(batch[len(batch) // 2 :])
                return
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
