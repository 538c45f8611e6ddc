"""The calls that make and change schedules and runs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

from asyncsched.api.base import JobRef, SchedulerBase, checked_run_id
from asyncsched.engine import adding, editing, run_control
from asyncsched.engine.adding import Request
from asyncsched.engine.batching import Batcher
from asyncsched.engine.membership import JOBS
from asyncsched.engine.retiming import ONCE
from asyncsched.engine.step import Step
from asyncsched.errors import InvalidInput, UnknownJob
from asyncsched.jobs import check_trigger, checked_data
from asyncsched.model.catalog import JobSpec
from asyncsched.model.checks import check_name, suggest
from asyncsched.model.data import Data, encode_data, storable_text
from asyncsched.model.options import DEFAULT_OPTIONS, Options, ScheduleOptions, read_options
from asyncsched.model.records import DYNAMIC, ScheduleRecord
from asyncsched.model.snapshots import Run, Schedule
from asyncsched.registry import check_calendar
from asyncsched.stores.protocol import ScheduleQuery
from asyncsched.timing import Calendar, Cron, Interval, Once, Trigger

logger = logging.getLogger("asyncsched")

_PAGE = 1000
_ALWAYS_STORABLE = (Once, Interval, Cron)


class NewSchedule:
    """The arguments of one `schedule` call, for `schedule_many`."""

    __slots__ = ("data", "id", "job", "options", "trigger")

    def __init__(
        self,
        job: JobRef,
        trigger: Trigger,
        *,
        id: str | None = None,
        data: Data | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> None:
        self.job = job
        self.trigger = trigger
        self.id = id
        self.data = data
        self.options = options


class _ForeignJob(NamedTuple):
    """A job that only other processes have, and what it passes on to its schedules."""

    name: str
    options: Options
    model: None = None


class SchedulingCalls(SchedulerBase):
    _batcher: Batcher
    _origin: Callable[[], str | None] | None = None

    def capture_origin(self, origin: Callable[[], str | None]) -> None:
        """Store what the function returns at each `schedule` and `run_now`, for `ctx.origin`."""
        self._origin = origin

    async def schedule(
        self,
        job: JobRef,
        trigger: Trigger,
        *,
        id: str | None = None,
        data: Data | None = None,
        connection: object = None,
        **options: Unpack[ScheduleOptions],
    ) -> Schedule:
        """Store a schedule. An id in use replaces that schedule, unless the two are identical.

        On PostgreSQL, `connection` makes it part of the caller's open transaction.
        """
        found = self.jobs.find(job)
        spec = await self._foreign_job(job) if found is None else found.spec
        request = self._request(spec, trigger, id, data, options)
        if request.options.clustered_only and not self._settings.clustered:
            return self._left_out(request)
        if connection is None:
            return await self._batcher.submit(request)
        return (await self._store_requests([request], connection))[0]

    async def schedule_many(
        self,
        schedules: Iterable[NewSchedule | tuple[JobRef, Trigger] | Mapping[str, Any]],
        *,
        connection: object = None,
    ) -> list[Schedule]:
        """Store all or none. Each is a `NewSchedule`, or its arguments as a tuple or dict."""
        requests: list[Request] = []
        foreign: dict[str, _ForeignJob] = {}
        for given in schedules:
            new = _as_new_schedule(given)
            found = self.jobs.find(new.job)
            if found is None and (name := self._foreign_job_name(new.job)) not in foreign:
                foreign[name] = await self._foreign_job(name)
            spec = foreign[name] if found is None else found.spec
            requests.append(self._request(spec, new.trigger, new.id, new.data, new.options))
            if len(requests) % _PAGE == 0:
                await asyncio.sleep(0)
        wanted = [self._settings.clustered or not request.options.clustered_only for request in requests]
        stored = iter(
            await self._store_requests([r for r, ok in zip(requests, wanted, strict=True) if ok], connection)
        )
        return [next(stored) if ok else self._left_out(r) for r, ok in zip(requests, wanted, strict=True)]

    async def unschedule(self, id: str, *, connection: object = None) -> bool:
        """Remove a schedule and its waiting retries; False if there was none. A run in flight goes on."""
        return await self._session.write(editing.unschedule, check_name(id, "id"), within=connection)

    async def reschedule(self, id: str, trigger: Trigger) -> Schedule:
        """Give a schedule another trigger, keeping its data, state, pause, calendar and zone."""
        check_trigger(trigger)
        return await self._session.write(editing.reschedule, check_name(id, "id"), trigger)

    async def restore(self, id: str) -> Schedule:
        """Give a declared schedule that was rescheduled its declared trigger again."""
        return await self._session.write(editing.reschedule, check_name(id, "id"), None)

    async def pause(
        self, id: str | None = None, *, job: JobRef | None = None, group: str | None = None
    ) -> int:
        """Pause one schedule, or those of a job or group, and return how many that changed."""
        return await self._set_paused(id, job, group, True)

    async def resume(
        self, id: str | None = None, *, job: JobRef | None = None, group: str | None = None
    ) -> int:
        """Undo `pause`. The slots that passed meanwhile are not made up for, but a late `Once` runs."""
        return await self._set_paused(id, job, group, False)

    async def run_now(
        self, id: str | None = None, *, job: JobRef | None = None, data: Data | None = None
    ) -> Run:
        """Run a schedule once more without moving it, or a job outside any schedule."""
        if id is not None and job is None:
            arguments = (_schedule_id(id), data, self._read_origin(), self.jobs.catalog, self._node_id)
            return await self._session.write(run_control.run_schedule_now, *arguments)
        if id is not None or job is None:
            raise InvalidInput("run_now takes a schedule's id or job=, and only one of them")
        found = self.jobs.find(job)
        spec = await self._foreign_job(job) if found is None else found.spec
        return await self._session.write(run_control.run_job_now, self._request(spec, ONCE, None, data, {}))

    async def cancel_run(self, run_id: str | Run) -> bool:
        """Cancel a waiting run, or ask its node to cancel a running one; False if it had finished."""
        run_id = checked_run_id(run_id)
        if await self._history.private.get_runs([run_id]):
            return False
        cancelled = await self._session.write(run_control.cancel, run_id)
        if cancelled and self._node is not None:
            self._node.dispatcher.stop_cancelled({run_id})
            self._node.agenda.changed()  # it may be claimed here, and not started yet
        return cancelled

    async def retry_run(self, run_id: str | Run) -> Run:
        """Try a run again that didn't succeed, with its data and a fresh `Retry` budget, or end its wait."""
        return await self._session.write(run_control.retry, checked_run_id(run_id))

    async def dismiss_run(self, run_id: str | Run) -> bool:
        """Let a failed one-off age out of history like any other run; False if it is no such run."""
        return await self._session.write(run_control.dismiss, checked_run_id(run_id))

    async def set_calendar(self, name: str, calendar: Calendar) -> None:
        """Store a named calendar, and move the schedules that use it."""
        check_calendar(name, calendar)
        await self._session.write(editing.set_calendar, name, calendar, self.jobs.calendars.get(name))

    def _store_requests(
        self, requests: Sequence[Request], connection: object = None
    ) -> Awaitable[list[Schedule]]:
        session = self._session
        return session.write(
            adding.schedule, requests, session, self.jobs.catalog.calendars, within=connection
        )

    def _request(
        self,
        job: JobSpec | _ForeignJob,
        trigger: Trigger,
        id: str | None,
        data: Data | None,
        given: Mapping[str, Any],
    ) -> Request:
        text = None
        if data is not None or job.model is not None:
            text = checked_data(job, data) if isinstance(job, JobSpec) else encode_data(data)
        if type(trigger) not in _ALWAYS_STORABLE:
            check_trigger(trigger)
        options = job.options.updated(given) if given else job.options
        if (zone := trigger.timezone or self._settings.zone) != options.zone:
            options = options.in_zone(zone)
        origin = None if self._origin is None else self._read_origin()
        return Request(None if id is None else check_name(id, "id"), job.name, trigger, options, text, origin)

    def _read_origin(self) -> str | None:
        origin = None if self._origin is None else self._origin()
        return None if origin is None else storable_text(origin)

    async def _foreign_job(self, job: JobRef) -> _ForeignJob:
        name = self._foreign_job_name(job)
        in_standby = self._starts_in_standby if self._node is None else self._node.state == "standby"

        async def read(step: Step) -> Options:
            if text := (await step.tx.notes(JOBS, [name])).get(name):
                return DEFAULT_OPTIONS if (options := read_options(text)).fault else options
            if in_standby:
                return DEFAULT_OPTIONS
            known = {*self.jobs.catalog.jobs, *await step.tx.notes(JOBS)}
            raise UnknownJob(f"no job is named {name!r}, here or in the store; {suggest(name, known)}")

        return _ForeignJob(name, await self._session.read(read))

    def _left_out(self, request: Request) -> Schedule:
        logger.info(
            "a clustered_only schedule of job %r is left out: the scheduler is not clustered", request.job
        )
        anchor = request.trigger.anchor_for(self._session.now())
        id = request.id or request.job
        return Schedule(
            ScheduleRecord(id, request.job, DYNAMIC, request.options, request.trigger, anchor, 0, "")
        )

    async def _set_paused(self, id: str | None, job: JobRef | None, group: str | None, paused: bool) -> int:
        if (id is None) == (job is None and group is None):
            raise InvalidInput("give a schedule's id, or else job= or group=")
        if id is not None:
            return (await self._session.write(editing.set_paused, _schedule_id(id), paused))[0]
        if job is not None and self.jobs.find(job) is None:
            await self._require_job_with_schedules(job)
        group = None if group is None else check_name(group, "group")
        query, total = ScheduleQuery(jobs=self._job_names(job), group=group, limit=_PAGE), 0
        while True:
            changed, last = await self._session.write(editing.set_paused, query, paused)
            total += changed
            if last is None:
                return total
            query = replace(query, after=last)
            await asyncio.sleep(0)

    async def _require_job_with_schedules(self, job: JobRef) -> None:
        query = ScheduleQuery(jobs=self._job_names(job), limit=1)
        if not await self._session.read(lambda step: step.tx.find_schedules(query)):
            await self._foreign_job(job)


def _schedule_id(id: object) -> str:
    if callable(id):
        raise InvalidInput(f"the first argument is a schedule's id, but is {id!r}; for a job, write job=...")
    return check_name(id, "id")


def _as_new_schedule(given: object) -> NewSchedule:
    if isinstance(given, NewSchedule):
        return given
    if isinstance(given, tuple | list) and len(given) == 2:
        return NewSchedule(*given)
    if isinstance(given, Mapping) and given.keys() >= {"job", "trigger"}:
        return NewSchedule(**given)
    raise InvalidInput(
        f"schedule_many was given a {type(given).__name__}; give NewSchedule(job, trigger, ...), "
        "(job, trigger), or a dict with the keys 'job' and 'trigger'"
    )
