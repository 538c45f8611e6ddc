"""Schedulers on one store and one virtual clock, with links to the store that a test can break."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

from asyncsched import Context, Scheduler, StoreError
from asyncsched.stores import Connection, Store
from asyncsched.testing import VirtualClock

START = datetime(2027, 1, 4, tzinfo=UTC)  # a Monday
MINUTE, HOUR, DAY = 60, 3600, 86_400
FOREVER = 1000 * DAY
PATIENCE = 30
"""The real seconds after which something that should be prompt is taken to hang."""

in_memory = pytest.mark.parametrize("store_kind", ["memory"])
on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])
on_databases = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])

_QUIET_ROUNDS = 12  # more turns of the loop than the engine takes between one transaction and the next
_CHANGING = ("put_", "add_", "advance_", "delete_", "complete_")


def at(seconds):
    return START + timedelta(seconds=seconds)


def offset(moment):
    return None if moment is None else (moment - START).total_seconds()


async def until(condition):
    """Wait in real time for what a thread, a process or the real clock brings about."""
    deadline = time.monotonic() + PATIENCE
    while not (await answer if asyncio.iscoroutine(answer := condition()) else answer):
        assert time.monotonic() < deadline, "the condition never came to hold"
        await asyncio.sleep(0.002)


async def history(scheduler, **filters):
    """The slot and status of each run, in order of slot."""
    runs = reversed(await scheduler.list_runs(**filters))
    return sorted(((offset(run.scheduled_at), run.status) for run in runs), key=lambda entry: entry[0])


async def only_run(scheduler, **filters):
    [run] = await scheduler.list_runs(**filters)
    return run


async def ids(scheduler, **filters):
    return [schedule.id for schedule in await scheduler.list_schedules(**filters)]


async def next_slot(scheduler, id="job"):
    return offset((await scheduler.get_schedule(id)).next_at)


def heard(scheduler, *event_types, **filters):
    """A list that a new listener fills."""
    events = []

    @scheduler.on(*event_types, **filters)
    async def collect(event):
        events.append(event)

    return events


def kinds(events):
    return [type(event).__name__ for event in events]


def logged(caplog, text, level=logging.WARNING):
    return [record for record in caplog.records if record.levelno >= level and text in record.getMessage()]


class Link(Store):
    """One scheduler's way to the store."""

    def __init__(self, world):
        self.shared, self.clustered, self.batch = world.store.shared, world.store.clustered, world.store.batch
        self.writers = world.store.writers
        self.world = world
        self.down = False
        self.lose_reply_to = None
        """A `Transaction` method: the next commit that changes something through it is reported as failed."""
        self.before_write = None
        """Awaited before each writing transaction."""
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.transactions = 0

    async def connect(self, name):
        self.check()
        with self.world.in_flight():
            return _LinkedConnection(self, await self.world.store.connect(name))

    def describe(self):
        return self.world.store.describe()

    def check(self):
        if self.down:
            raise StoreError("the link is down")


class _LinkedConnection(Connection):
    def __init__(self, link, inner):
        self._link = link
        self._inner = inner

    @property
    def watcher(self):
        return self._inner.watcher

    @watcher.setter
    def watcher(self, watcher):
        self._inner.watcher = watcher

    async def transact(self, work, *, write=True):
        link, changed = self._link, set()
        link.transactions += 1
        await link.flowing.wait()
        if write and link.before_write is not None:
            await link.before_write()
        with link.world.in_flight():
            link.check()
            result = await self._inner.transact(lambda tx: work(_Observed(tx, changed)), write=write)
        if changed and link.shared:
            # In place of the store's own watching, which goes by the real clock.
            for connection, watcher in link.world.watchers.items():
                if connection is not self:
                    watcher.changed()
        if link.lose_reply_to in changed:
            link.lose_reply_to = None
            raise StoreError("the reply was lost")
        return result

    async def watch(self, watcher):
        self._link.world.watchers[self] = watcher
        try:
            await asyncio.Event().wait()
        finally:
            del self._link.world.watchers[self]

    async def close(self):
        with self._link.world.in_flight():
            await self._inner.close()


class _Observed:
    """A transaction that notes which of its methods changed something."""

    def __init__(self, tx, changed):
        self._tx = tx
        self._changed = changed

    def __getattr__(self, name):
        member = getattr(self._tx, name)
        if not name.startswith(_CHANGING):
            return member

        def change(*arguments):
            if arguments[-1]:
                self._changed.add(name)
            return member(*arguments)

        return change


class Start(NamedTuple):
    at: float
    ctx: Context


class World:
    """Times are in seconds from START."""

    def __init__(self, store):
        self.store = store
        self.clock = VirtualClock(START)
        self.watchers = {}
        self.starts = []
        self.most_at_once = Counter()
        self._at_once = Counter()
        self._schedulers = []
        self._in_flight = self._begun = 0
        self._landed = asyncio.Event()

    @property
    def now(self):
        return self.clock.now() / 1e6 - START.timestamp()

    def scheduler(self, **options):
        """A scheduler that is not started. Its `store` is its `Link`."""
        options = {"lease": 100 * FOREVER, "shutdown_timeout": 0, **options}
        self._schedulers.append(Scheduler(Link(self), clock=self.clock, **options))
        return self._schedulers[-1]

    def job(self, scheduler, trigger=None, *, name="job", takes=0, fails=0, counts=False, **options):
        """Declare a job that notes each start, lasts `takes`, and fails in its first `fails` attempts.

        A list for `takes` gives the lengths of the job's first starts; later ones take no time.
        With `counts`, it counts its runs in `ctx.state`.
        """

        async def job(ctx):
            earlier = len(self.started(name)) if isinstance(takes, list) else 0
            length = [*takes, 0][min(earlier, len(takes))] if isinstance(takes, list) else takes
            self.starts.append(Start(round(self.now, 3), ctx))
            if counts:
                ctx.state["runs"] = ctx.state.get("runs", 0) + 1
            self._at_once[name] += 1
            self.most_at_once[name] = max(self.most_at_once[name], self._at_once[name])
            try:
                await self.sleep(length)
            finally:
                self._at_once[name] -= 1
            if ctx.attempt <= fails:
                raise RuntimeError(f"attempt {ctx.attempt} went wrong")

        return scheduler.job(trigger, name=name, **options)(job)

    async def node(self, trigger=None, *, settings=None, **options):
        """A started scheduler with one such job."""
        scheduler = self.scheduler(**settings or {})
        self.job(scheduler, trigger, **options)
        return await self.start(scheduler)

    async def start(self, scheduler):
        await scheduler.__aenter__()
        await self.settle()
        return scheduler

    async def stop(self, scheduler):
        await scheduler.stop()
        await self.settle()

    def started(self, job=None):
        return [start.at for start in self.starts if job in (None, start.ctx.job)]

    @property
    def contexts(self):
        return [start.ctx for start in self.starts]

    async def sleep(self, seconds):
        if seconds:
            ended = asyncio.Event()
            alarm = self.clock.call_later(round(seconds * 1e6), ended.set)
            try:
                await ended.wait()
            finally:
                alarm.cancel()

    async def advance(self, seconds):
        await self.clock.advance(round(seconds * 1e6), self.settle)

    async def advance_to(self, seconds):
        await self.advance(seconds - self.now)

    async def set_clock(self, seconds):
        """Move the wall clock alone, as time sync or a suspend does. It ends every `sleep`."""
        await self.settle()
        self.clock.step_wall_clock(round((seconds - self.now) * 1e6))
        await self.settle()

    async def settle(self):
        """Wait until nothing more happens at this instant, other than in threads and processes."""
        deadline, quiet = time.monotonic() + PATIENCE, 0
        while quiet < _QUIET_ROUNDS:
            begun = self._begun
            await asyncio.sleep(0)
            quiet = quiet + 1 if begun == self._begun and not self._in_flight else 0
            if self._in_flight:
                self._landed.clear()
                await self._landed.wait()
            assert time.monotonic() < deadline, "the engine never comes to rest"

    @contextmanager
    def in_flight(self):
        self._begun += 1
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._landed.set()

    async def close(self):
        for scheduler in self._schedulers:
            scheduler.store.down = False
            scheduler.store.flowing.set()
        for scheduler in self._schedulers:
            await scheduler.stop()
