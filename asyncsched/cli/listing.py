"""`list` and `history`."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import partial
from textwrap import indent
from typing import Any, Generic, Self, TypeVar

from asyncsched import Delay, InvalidInput, Run, Schedule
from asyncsched.cli import wording
from asyncsched.cli.output import (
    Cell,
    Colored,
    json_array,
    progress,
    safe_line,
    show,
    show_json,
    show_table,
    tell,
)
from asyncsched.model.tracebacks import exception_line
from asyncsched.operations import Operator, RunFilters, ScheduleFilters, run_as_json, schedule_as_json
from asyncsched.timing import load_zone

Item = TypeVar("Item", Schedule, Run)
_TABLE_ROWS = 50
_PAGE = 1000
_LONGEST_SUMMARY = 100


@dataclass(frozen=True, slots=True)
class View:
    limit: int
    after: str | None
    zone: tzinfo | None
    as_json: bool

    @classmethod
    def of(cls, limit: int | None, all: bool, after: str | None, timezone: str | None, as_json: bool) -> Self:
        if all and limit:
            raise InvalidInput("give --all or --limit, not both")
        limit = limit or (sys.maxsize if all or as_json else _TABLE_ROWS)
        return cls(limit, after, None if timezone is None else load_zone(timezone), as_json)


@dataclass(frozen=True, slots=True)
class _Listing(Generic[Item]):
    noun: str
    read: Callable[..., Awaitable[list[Item]]]
    headings: Sequence[str]
    as_row: Callable[[Item], Sequence[Cell]]
    as_json: Callable[[Item], dict[str, Any]]

    async def show(self, view: View, when_empty: str) -> None:
        if view.as_json:
            with json_array() as add:
                # The items themselves show the progress, where they go to the terminal.
                async for page in self._pages(view, with_progress=not sys.stdout.isatty()):
                    add([self.as_json(item) for item in page])
            return
        rows: list[Sequence[Cell]] = []
        last = None
        async for page in self._pages(view, with_progress=True):
            rows += map(self.as_row, page)
            last = page[-1].id
        if not rows:
            tell(when_empty)
            return
        show_table(self.headings, rows)
        if len(rows) == view.limit and await self.read(limit=1, after=last):
            tell(f"There are more {self.noun}: use --all, or --after {last!r}.")

    async def _pages(self, view: View, with_progress: bool) -> AsyncIterator[list[Item]]:
        after, done = view.after, 0
        with progress(with_progress and view.limit > _PAGE) as report:
            while done < view.limit:
                size = min(_PAGE, view.limit - done)
                if page := await self.read(limit=size, after=after):
                    yield page
                if len(page) < size:
                    return
                after, done = page[-1].id, done + size
                report(f"Reading {self.noun}", done, None)


async def list_schedules(operator: Operator, filters: ScheduleFilters, view: View) -> None:
    listing = _Listing(
        "schedules",
        partial(operator.schedules, **filters),
        ("id", "job", "state", "next", "last", "trigger"),
        partial(_schedule_row, view.zone, operator.scheduler.now()),
        schedule_as_json,
    )
    await listing.show(view, _nothing_found("schedules", operator))


async def list_runs(operator: Operator, filters: RunFilters, view: View) -> None:
    # A removed or finished schedule still has its history, so only an id with neither is a mistake.
    if (id := filters.get("schedule_id")) is not None and not await operator.runs(schedule_id=id, limit=1):
        await operator.schedule(id)
    listing = _Listing(
        "runs",
        partial(operator.runs, **filters),
        ("run", "schedule", "job", "status", "scheduled", "took", "attempts", "error"),
        partial(_run_row, view.zone or load_zone(operator.scheduler.timezone)),
        run_as_json,
    )
    await listing.show(view, _nothing_found("runs", operator))


async def describe_run(operator: Operator, run_id: str, view: View) -> None:
    run = await operator.run(run_id)
    if view.as_json:
        show_json(run_as_json(run))
        return
    zone = view.zone or load_zone(operator.scheduler.timezone)
    facts = {
        "run": run.id,
        "job": run.job,
        "schedule": run.schedule_id,
        "status": run.status,
        "scheduled": wording.moment(run.scheduled_at, zone),
        "started": wording.moment(run.started_at, zone),
        "finished": wording.moment(run.finished_at, zone),
        "next attempt": wording.moment(run.due_at, zone),
        "attempts": run.attempt,
        "node": run.node,
        "data": repr(run.data) if run.data else None,
        "result": None if run.result is None else repr(run.result),
    }
    show("\n".join(f"{name:<14}{value}" for name, value in facts.items() if value is not None))
    for earlier in run.earlier_attempts:
        show(f"\nAttempt {earlier.attempt} {earlier.status}:\n{_indented(earlier.error)}")
    if run.error:  # an earlier attempt keeps only a line of it
        heading = "The last error" if run.finished_at is None else f"The run ended as {run.status}"
        show(f"\n{heading}:\n{_indented(run.error)}")


def _indented(error: str | None) -> str:
    return indent((error or "").rstrip(), "  ")


def _nothing_found(noun: str, operator: Operator) -> str:
    return (
        f"No {noun} found for scheduler {operator.scheduler.name!r} in {operator.scheduler.store.describe()}."
    )


def _schedule_row(zone: tzinfo | None, now: datetime, schedule: Schedule) -> Sequence[Cell]:
    state, next_at, last_at = _state(schedule), schedule.next_at, schedule.last_at
    if (error := schedule.error) is not None or (trigger := schedule.trigger) is None:
        return schedule.id, schedule.job, Colored("unreadable", "red"), None, None, error
    return (
        schedule.id,
        schedule.job,
        state,
        wording.moment(next_at, zone or load_zone(schedule.timezone)) if state == "active" else None,
        None if last_at is None else wording.from_now(last_at, now),
        trigger.describe() + (" (edited)" if schedule.edited else ""),
    )


def _state(schedule: Schedule) -> Cell:
    if schedule.orphaned:
        return Colored("orphaned", "red")
    if schedule.paused:
        return Colored("paused", "yellow")
    # A Delay has no next slot while it waits for its run.
    return "active" if schedule.next_at is not None or isinstance(schedule.trigger, Delay) else "finished"


def _run_row(zone: tzinfo, run: Run) -> Sequence[Cell]:
    # Made safe before the cut, which could expose half a password.
    summary = safe_line(exception_line(run.error or ""))
    return (
        run.id,
        run.schedule_id,
        run.job,
        wording.status(run),
        wording.moment(run.scheduled_at, zone),
        None if run.duration is None else wording.span(run.duration),
        str(run.attempt),
        summary if len(summary) <= _LONGEST_SUMMARY else f"{summary[:_LONGEST_SUMMARY]}...",
    )
