"""The calls that only read."""

import asyncio
import logging
import sys
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice, takewhile
from typing import TypedDict, Unpack

from asyncsched.api.base import JobRef, SchedulerBase, checked_run_id
from asyncsched.engine import views
from asyncsched.engine.editing import unknown_schedule
from asyncsched.engine.run_control import unknown_run
from asyncsched.engine.step import CALENDARS, Step
from asyncsched.errors import InvalidInput, WaitTimeout
from asyncsched.jobs import check_trigger
from asyncsched.model.checks import check_choice, check_integer, check_keywords, check_name
from asyncsched.model.data import storable_text
from asyncsched.model.options import Duration
from asyncsched.model.records import DECLARED, DYNAMIC, ORPHAN, PINNED, RUNNING, TEMPLATE, WAITING, RunStatus
from asyncsched.model.snapshots import Node, Run, Schedule, node_snapshot
from asyncsched.stores.protocol import RunQuery, ScheduleQuery
from asyncsched.timing import (
    SECOND,
    Calendar,
    Trigger,
    decode_calendar,
    load_zone,
    local_time,
    to_datetime,
    to_duration,
    to_instant,
)

logger = logging.getLogger("asyncsched")

_PAGE = 1000
_FIRST_POLL_SECONDS = 0.02
_LONGEST_POLL_SECONDS = 0.25


class ScheduleFilters(TypedDict, total=False):
    job: JobRef | None
    group: str | None
    paused: bool | None
    orphaned: bool | None
    managed: bool
    """Only those that operators may see."""
    search: str | None
    """Text in the id, job, group or title, in any letter case."""
    due_by: datetime | None
    """Only those whose next slot is at or before this, soonest first."""


class RunFilters(TypedDict, total=False):
    job: JobRef | None
    schedule_id: str | None
    status: RunStatus | str | None
    unfinished: bool
    """Only those that are running or waiting."""
    unresolved: bool
    """Only failed one-offs that were neither retried nor dismissed."""
    managed: bool
    """Only those that operators may see."""


class ReadingCalls(SchedulerBase):
    async def get_schedule(self, id: str) -> Schedule | None:
        return await self._session.read(
            views.get_schedule, check_name(id, "id"), self.jobs.catalog, self._node_id
        )

    async def list_schedules(
        self,
        *,
        limit: int | None = None,
        after: str | Schedule | None = None,
        **filters: Unpack[ScheduleFilters],
    ) -> list[Schedule]:
        """Schedules in order of id. `after` is the last one of the page before, or its id."""
        query = replace(self._schedule_query(filters), after=_cursor(after))
        wanted = sys.maxsize if limit is None else check_integer(limit, "limit", 0)
        by_id = query.slot_until is None
        if not by_id and after is not None:
            raise InvalidInput("after= pages by id, so it doesn't go with due_by=; use limit= alone")
        found: list[Schedule] = []
        while len(found) < wanted:
            # In pages, so that a long list holds up neither the loop nor the store.
            size = min(_PAGE, wanted - len(found)) if by_id else limit
            page = await self._session.read(
                views.find_schedules, replace(query, limit=size), self.jobs.catalog, self._node_id
            )
            found += page
            if not by_id or len(page) != size:
                break
            query = replace(query, after=page[-1].id)
            await asyncio.sleep(0)
        return found

    async def count_schedules(self, **filters: Unpack[ScheduleFilters]) -> int:
        return await self._session.read(
            views.count_schedules, self._schedule_query(filters), self.jobs.catalog, self._node_id
        )

    async def upcoming(
        self,
        schedule: str | Schedule,
        count: int,
        *,
        trigger: Trigger | None = None,
        until: datetime | None = None,
    ) -> list[datetime]:
        """The schedule's next slots in its zone, paused or not; or those it would have with `trigger`."""
        found = schedule if isinstance(schedule, Schedule) else await self.get_schedule(schedule)
        if found is None:
            raise unknown_schedule(str(schedule))
        if trigger is not None:
            check_trigger(trigger)
        calendar = found.calendar
        if isinstance(calendar, str):
            calendar = (await self.list_calendars()).get(calendar)
        last = sys.maxsize if until is None else to_instant(until, "until")
        slots = takewhile(last.__ge__, views.slots_ahead(found, trigger, calendar, self._session.now()))
        zone = load_zone((trigger and trigger.timezone) or found.timezone)
        count = check_integer(count, "count", 0)
        return [local_time(to_datetime(slot), zone) for slot in islice(slots, count)]

    async def get_run(self, run_id: str) -> Run | None:
        async def read(step: Step) -> Run | None:
            record = (await step.tx.get_runs([run_id])).get(run_id)
            return None if record is None else Run(record)

        check_name(run_id, "run_id")
        stored = await self._session.read(read)
        private = (await self._history.private.get_runs([run_id])).get(run_id)
        return stored if private is None else Run(private)

    async def list_runs(
        self, *, limit: int | None = None, after: str | Run | None = None, **filters: Unpack[RunFilters]
    ) -> list[Run]:
        """Runs, newest first. `after` is the last one of the page before, or its id."""
        query = replace(self._run_query(filters), after=_cursor(after))
        if limit is not None:
            query = replace(query, limit=check_integer(limit, "limit", 0))
        if limit == 0:
            return []

        async def read(step: Step) -> list[Run]:
            return list(map(Run, await step.tx.find_runs(query)))

        runs = await self._session.read(read)
        if private := await self._history.private.find_runs(query):
            merged = {run.id: run for run in (*runs, *map(Run, private))}
            runs = [merged[id] for id in sorted(merged, reverse=True)[:limit]]
        return runs

    async def count_runs(self, **filters: Unpack[RunFilters]) -> int:
        query = self._run_query(filters)
        stored = await self._session.read(lambda step: step.tx.count_runs(query))
        return stored + await self._history.private.count_runs(query)

    async def wait(self, run_id: str | Run, *, timeout: Duration | None = None) -> Run:
        """The run, once it has ended for good on any node. A failure is returned, not raised."""
        id = checked_run_id(run_id)
        seconds = None if timeout is None else to_duration(timeout, "timeout") / SECOND
        loop = asyncio.get_running_loop()
        deadline = None if seconds is None else loop.time() + seconds
        ended: asyncio.Future[Run] = loop.create_future()
        waiters = self._bus.waiters
        waiters.setdefault(id, []).append(ended)
        try:
            pause = _FIRST_POLL_SECONDS
            while not ended.done():
                run = await self.get_run(id)
                if ended.done():
                    break
                if run is None:
                    raise unknown_run(id)
                if run.finished_at is not None:
                    return run
                if deadline is not None and loop.time() >= deadline:
                    raise WaitTimeout(f"run {id} is still {run.status} after {seconds:g} s")
                nobody_runs_it = self._node is None and not self._session.store.shared
                if nobody_runs_it and pause < _LONGEST_POLL_SECONDS <= 2 * pause:
                    logger.warning(
                        "run %s waits, but the scheduler is not running; use `async with scheduler`", id
                    )
                # A run that ends on another node is only seen by looking.
                await asyncio.wait(
                    [ended], timeout=pause if deadline is None else min(pause, deadline - loop.time())
                )
                pause = min(2 * pause, _LONGEST_POLL_SECONDS)
            return ended.result()
        finally:
            waiters[id].remove(ended)
            if not waiters[id]:
                del waiters[id]

    async def list_nodes(self) -> list[Node]:
        """The live schedulers of this name, oldest first. A killed one stays until it is found dead."""
        records = await self._session.read(lambda step: step.tx.nodes())
        return [node_snapshot(record) for record in sorted(records, key=lambda record: record.started_at)]

    async def list_calendars(self) -> dict[str, Calendar]:
        """The named calendars that this process can read."""
        calendars = dict(self.jobs.calendars)
        for name, text in (await self._session.read(lambda step: step.tx.notes(CALENDARS))).items():
            with suppress(InvalidInput):
                calendars[name] = decode_calendar(text)
        return calendars

    def _schedule_query(self, filters: ScheduleFilters) -> ScheduleQuery:
        check_keywords(filters, ScheduleFilters.__optional_keys__)
        group, search, due_by = filters.get("group"), filters.get("search"), filters.get("due_by")
        return ScheduleQuery(
            kinds=(DYNAMIC, TEMPLATE, DECLARED, ORPHAN),
            jobs=self._job_names(filters.get("job")),
            group=None if group is None else check_name(group, "group"),
            paused=filters.get("paused"),
            visible=filters.get("managed", False),
            search=storable_text(search) if search else None,
            known_jobs=set(self.jobs.catalog.jobs) if filters.get("orphaned") is not None else None,
            orphans=bool(filters.get("orphaned")),
            slot_until=None if due_by is None else to_instant(due_by, "due_by"),
        )

    def _run_query(self, filters: RunFilters) -> RunQuery:
        check_keywords(filters, RunFilters.__optional_keys__)
        schedule_id, status = filters.get("schedule_id"), filters.get("status")
        status = None if status is None else str(check_choice(status, "status", list(RunStatus)))
        shelves = None
        if filters.get("unresolved"):
            shelves = [PINNED]
        elif filters.get("unfinished") or status in ("pending", "running"):
            shelves = [RUNNING, WAITING]
        return RunQuery(
            shelves=shelves,
            jobs=self._job_names(filters.get("job")),
            schedule_id=None if schedule_id is None else check_name(schedule_id, "schedule_id"),
            status=status,
            visible=filters.get("managed", False),
        )


def _cursor(after: str | Schedule | Run | None) -> str | None:
    return (
        None
        if after is None
        else check_name(after.id if isinstance(after, Schedule | Run) else after, "after")
    )
