"""The scheduler that applications build."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Self

from asyncsched.api.base import JobRef
from asyncsched.api.blocking import Blocking
from asyncsched.api.lifecycle import LifecycleCalls
from asyncsched.api.observing import ObservingCalls
from asyncsched.api.reading import ReadingCalls
from asyncsched.api.scheduling import SchedulingCalls
from asyncsched.clock import Clock
from asyncsched.engine.batching import Batcher
from asyncsched.engine.bus import Bus
from asyncsched.engine.history import History
from asyncsched.engine.retiming import why_no_slot
from asyncsched.engine.session import Session
from asyncsched.engine.settings import Settings
from asyncsched.errors import InvalidInput, SchedulerError, UnknownJob
from asyncsched.model.catalog import Declaration
from asyncsched.model.checks import check_flag, check_integer, check_name, suggest
from asyncsched.model.options import Duration
from asyncsched.registry import Jobs
from asyncsched.stores import MemoryStore, Store, store_from_url
from asyncsched.timing import MILLISECOND, SECOND, Calendar, Timetable, load_zone, to_datetime, to_duration

if TYPE_CHECKING:
    from asyncsched.config import LoadReport

_SHORTEST_LEASE = 100 * MILLISECOND
_FAR_AHEAD = 50 * 365 * 86_400 * SECOND


class Scheduler(LifecycleCalls, SchedulingCalls, ReadingCalls, ObservingCalls):
    """Runs jobs on their schedules. Building one and declaring jobs need no loop, and open no store."""

    def __init__(
        self,
        store: str | Store = "memory://",
        *,
        name: str = "default",
        timezone: str | tzinfo = "UTC",
        calendars: Mapping[str, Calendar] | None = None,
        max_concurrent_runs: int = 1000,
        max_threads: int = 40,
        max_processes: int | None = None,
        standby: bool = False,
        lease: Duration = 15,
        shutdown_timeout: Duration = 20,
        clustered: bool | None = None,
        history_age: Duration = timedelta(days=30),
        history_runs: int = 1000,
        clock: Clock | None = None,
    ) -> None:
        self._url = None if isinstance(store, Store) else store
        store = store if isinstance(store, Store) else store_from_url(store)
        if to_duration(lease, "lease") < _SHORTEST_LEASE:
            raise InvalidInput(f"lease is {lease!r}; give 0.1 s or more")
        if max_processes is None:
            max_processes = os.cpu_count() or 1
        settings = Settings(
            name=check_name(name, "the scheduler's name"),
            zone=load_zone(timezone).key,
            clustered=store.clustered if clustered is None else check_flag(clustered, "clustered"),
            max_concurrent_runs=check_integer(max_concurrent_runs, "max_concurrent_runs", 1),
            max_threads=check_integer(max_threads, "max_threads", 1),
            max_processes=check_integer(max_processes, "max_processes", 1),
            lease=to_duration(lease, "lease"),
            shutdown_timeout=to_duration(shutdown_timeout, "shutdown_timeout"),
            history_age=to_duration(history_age, "history_age"),
            history_runs=check_integer(history_runs, "history_runs", 0),
        )
        self._node = None
        self._bus = Bus()
        self._attach(store, clock or Clock(), settings, check_flag(standby, "standby"))
        self.blocking = Blocking(self)
        """The same calls, for threads and sync handlers."""
        self.loaded: list[LoadReport] = []
        """What each `load` declared."""
        self.jobs = Jobs()
        self.jobs.scheduler = self
        self.jobs.add(calendars=calendars)

    def _attach(self, store: Store, clock: Clock, settings: Settings, standby: bool) -> None:
        self._settings = settings
        self._starts_in_standby = standby
        self._session = Session(store, settings.name, clock, self._bus)
        self._history = History(self._session, settings)
        self._batcher = Batcher(self._session, self._store_requests)

    @classmethod
    def from_config(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """A scheduler with a TOML file's settings. Declare its jobs, then `load` the file."""
        from asyncsched.config import read_settings

        return cls(**{**read_settings(path), **overrides})

    @property
    def name(self) -> str:
        return self._settings.name

    @property
    def timezone(self) -> str:
        return self._settings.zone

    @property
    def clustered(self) -> bool:
        return self._settings.clustered

    @property
    def store(self) -> Store:
        return self._session.store

    def now(self) -> datetime:
        """The scheduler's time: the database's in a cluster, and the virtual one in a simulation."""
        return to_datetime(self._session.now())

    def provide(self, kind: Callable[..., object], value: object) -> None:
        """Make a value available to jobs as `ctx.resource(kind)`."""
        self.jobs.catalog.resources[kind] = value

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        runners: Mapping[str, JobRef] | None = None,
        titles: Mapping[str, str] | None = None,
    ) -> "LoadReport":
        """Declare the schedules of an Atlassian, Quartz or TOML file: all of them, or on any problem none."""
        from asyncsched.config import load_file

        settings = {
            "store": self._url,
            "name": self.name,
            "timezone": self.timezone,
            "max_concurrent_runs": self._settings.max_concurrent_runs,
        }
        self.loaded.append(load_file(self.jobs, path, runners=runners, titles=titles, settings=settings))
        return self.loaded[-1]

    def __repr__(self) -> str:
        return f"<Scheduler {self.name!r}, {self.state}, on {self.store.describe()}>"

    @contextmanager
    def _simulating(self, clock: Clock, only: Iterable[JobRef] | None) -> Iterator[None]:
        """Put a private memory store and this clock in place of the real ones."""
        if self._node is not None:
            raise SchedulerError("this scheduler is running; simulate one that has not been started")
        names = None
        if only is not None:
            names = frozenset(self._local_job_name(job) for job in only)
        real = (self._settings, self._starts_in_standby, self._session, self._history, self._batcher)
        settings = replace(
            self._settings, only=names, shutdown_timeout=0, history_runs=sys.maxsize, history_age=sys.maxsize
        )
        self._attach(MemoryStore(), clock, settings, False)
        self._session.simulated = True
        try:
            yield
        finally:
            self._settings, self._starts_in_standby, self._session, self._history, self._batcher = real

    def _activity(self) -> tuple[bool, list[asyncio.Task[None]]]:
        """Whether the engine is idle, and the tasks of the runs and listeners that are under way."""
        node, listeners = self._node, self._bus.busy_listeners()
        return (True, listeners) if node is None else (node.idle, [*node.runner.tasks, *listeners])

    def _local_job_name(self, job: JobRef) -> str:
        if (found := self.jobs.find(job)) is None:
            name = self._foreign_job_name(job)
            raise UnknownJob(f"no job is named {name!r}; {suggest(name, self.jobs.catalog.jobs)}")
        return found.name

    def _check_declarations(self, declarations: list[Declaration], calendars: Mapping[str, Calendar]) -> None:
        """Refuse an endless trigger that its calendar excludes for ever. One that has ended is let be."""
        for declared in declarations:
            options, now = declared.options, self._session.now()
            name = options.calendar_name or ""
            if (calendar := options.calendar or calendars.get(name) or self.jobs.calendars.get(name)) is None:
                continue
            anchor = declared.trigger.anchor_for(now)
            timetable = Timetable(declared.trigger, self.timezone, calendar)
            if timetable.first(now, anchor, declared.id) is None:
                bare = Timetable(declared.trigger, self.timezone, None)
                if bare.after(now + _FAR_AHEAD, anchor, declared.id) is not None:
                    raise why_no_slot(declared.id, timetable, anchor, now)

    def _declarations_changed(self) -> None:
        if self._node is not None and (loop := self._session.loop) is not None:
            loop.call_soon_threadsafe(self._node.presence.register_again)
