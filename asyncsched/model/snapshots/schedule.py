"""The view of a schedule."""

import json
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from asyncsched.errors import SchedulerError
from asyncsched.model.data import decode_data
from asyncsched.model.records import DECLARED, ORPHAN, ScheduleRecord
from asyncsched.model.snapshots.base import Snapshot, moment_or_none
from asyncsched.timing import Calendar, Once, Trigger, decode_trigger

_decoded_trigger = lru_cache(maxsize=1024)(decode_trigger)


class Schedule(Snapshot):
    """A schedule, as it was when it was read."""

    __slots__ = (
        *("_kind", "_trigger", "_anchor", "_slot", "_last_at", "_paused", "_state"),
        *("_declaration", "_fault", "_unknown_job"),
    )
    _shown = ("id", "job", "trigger", "next_at", "paused")

    def __init__(self, record: ScheduleRecord, job: str | None = None, unknown_job: bool = False) -> None:
        self._id = record.id
        self._job = job or record.job
        self._kind = record.kind
        self._options = record.options
        self._data = record.data
        self._trigger = record.trigger
        self._anchor = record.anchor
        self._slot = record.slot
        self._last_at = record.last_at
        self._paused = record.paused
        self._state = record.state
        self._declaration = record.declaration
        self._fault = record.fault
        self._unknown_job = unknown_job

    @property
    def trigger(self) -> Trigger | None:
        """None only where the stored trigger can't be read; `error` then says why."""
        try:
            trigger = self._read_trigger()
        except SchedulerError:
            return None
        return Once(self.anchored_at) if isinstance(trigger, Once) and not self.declared else trigger

    @property
    def anchored_at(self) -> datetime | None:
        """The instant that the trigger counts from."""
        return moment_or_none(self._anchor)

    @property
    def next_at(self) -> datetime | None:
        """The next slot, before jitter. None when finished, or while a `Delay` waits for its run."""
        return moment_or_none(self._slot)

    @property
    def last_at(self) -> datetime | None:
        """The last slot that was claimed."""
        return moment_or_none(self._last_at)

    @property
    def paused(self) -> bool:
        return self._paused

    @property
    def state(self) -> dict[str, Any]:
        """A copy of what its runs keep in `ctx.state`."""
        return decode_data(self._state)

    @property
    def declared(self) -> bool:
        return self._kind in (DECLARED, ORPHAN)

    @property
    def orphaned(self) -> bool:
        """No live node declares it or knows its job, so it lies dormant."""
        return self._kind == ORPHAN or self._unknown_job

    @property
    def declared_trigger(self) -> Trigger | None:
        try:
            return _decoded_trigger(json.loads(self._declaration or "{}")["trigger"])
        except (SchedulerError, ValueError, TypeError, KeyError):
            return None

    @property
    def edited(self) -> bool:
        """Its trigger is not the declared one."""
        return self.declared and self.trigger != self.declared_trigger

    @property
    def error(self) -> str | None:
        """Why the stored schedule can't be used."""
        try:
            self._read_trigger()
        except SchedulerError as error:
            return str(error)
        return self._fault or self._options.fault

    @property
    def title(self) -> str | None:
        return self._options.title

    @property
    def timezone(self) -> str:
        trigger = self.trigger
        return (trigger and trigger.timezone) or self._options.zone

    @property
    def calendar(self) -> str | Calendar | None:
        return self._options.calendar_name or self._options.calendar

    @property
    def jitter(self) -> timedelta:
        return timedelta(microseconds=self._options.jitter)

    @property
    def misfire(self) -> str:
        return self._options.misfire

    @property
    def misfire_grace(self) -> timedelta:
        return timedelta(microseconds=self._options.misfire_grace)

    @property
    def overlap(self) -> str:
        return self._options.overlap

    @property
    def per(self) -> str:
        return self._options.per

    @property
    def clustered_only(self) -> bool:
        return self._options.clustered_only

    def _read_trigger(self) -> Trigger:
        return self._trigger if isinstance(self._trigger, Trigger) else _decoded_trigger(self._trigger)
