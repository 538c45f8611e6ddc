"""An operator's reads and actions. `Managed` flags are enforced here and nowhere else."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict, Unpack

from asyncsched import (
    Cron,
    Health,
    InvalidCalendar,
    InvalidInput,
    InvalidTrigger,
    Managed,
    Node,
    Run,
    RunStatus,
    Schedule,
    Scheduler,
    SchedulerError,
    UnknownRun,
    UnknownSchedule,
)
from asyncsched.operations.forms import cron_expression

logger = logging.getLogger("asyncsched.operations")

_RUNS_PER_READ = 200
_NO_RETRY = (RunStatus.RUNNING, RunStatus.SUCCEEDED, RunStatus.SKIPPED)
# Retrying starts work out of turn, as run_now does; cancelling stops it, as pause does.
_FLAG_FOR = {
    "run": "can_run_adhoc",
    "retry": "can_run_adhoc",
    "pause": "can_disable",
    "resume": "can_disable",
    "cancel": "can_disable",
    "edit": "editable",
    "restore": "editable",
}


class Forbidden(SchedulerError):
    """The schedule doesn't let operators do this. Nothing was changed."""


class ScheduleFilters(TypedDict, total=False):
    job: str | None
    group: str | None
    search: str | None
    paused: bool | None
    orphaned: bool | None
    due_by: datetime | None


class RunFilters(TypedDict, total=False):
    job: str | None
    schedule_id: str | None
    status: RunStatus | str | None
    unfinished: bool
    unresolved: bool


@dataclass(frozen=True, slots=True)
class Preview:
    """What an edit would do."""

    trigger: Cron
    upcoming: list[datetime]


class Operator:
    """A scheduler as one operator sees it. The scheduler need not be started, nor have any job."""

    def __init__(self, scheduler: Scheduler, *, actor: str) -> None:
        self.scheduler = scheduler
        self.actor = actor

    async def schedules(
        self, *, limit: int | None = None, after: str | None = None, **filters: Unpack[ScheduleFilters]
    ) -> list[Schedule]:
        """In order of id, or with `due_by` soonest first."""
        return await self.scheduler.list_schedules(limit=limit, after=after, managed=True, **filters)

    async def count_schedules(self, **filters: Unpack[ScheduleFilters]) -> int:
        return await self.scheduler.count_schedules(managed=True, **filters)

    async def schedule(self, id: str) -> Schedule:
        schedule = await self.scheduler.get_schedule(id)
        if schedule is None or schedule.managed is None:
            raise UnknownSchedule(f"no schedule has the id {id!r}")
        return schedule

    async def upcoming(
        self, schedule: Schedule, count: int, *, until: datetime | None = None
    ) -> list[datetime]:
        """The next slots of a schedule that this operator has read; none if it can't be used."""
        if schedule.error is not None:
            return []
        try:
            return await self.scheduler.upcoming(schedule, count, until=until)
        except (InvalidTrigger, InvalidCalendar):  # users' own kinds can fail
            return []

    async def runs(
        self, *, limit: int | None = None, after: str | None = None, **filters: Unpack[RunFilters]
    ) -> list[Run]:
        """Newest first."""
        hidden: dict[str | None, bool] = {None: False}
        if await self._is_hidden(filters.get("schedule_id"), hidden):
            return []
        found: list[Run] = []
        size = _RUNS_PER_READ if limit is None else limit
        while limit is None or len(found) < limit:
            page = await self.scheduler.list_runs(limit=size, after=after, managed=True, **filters)
            # The store only knows the flags that a run was made with.
            found += [run for run in page if not await self._is_hidden(run.schedule_id, hidden)]
            if len(page) < size:
                break
            after, size = page[-1].id, _RUNS_PER_READ
        return found[:limit]

    async def last_run(self, schedule: Schedule) -> Run | None:
        """The newest run of a schedule that this operator has read."""
        runs = await self.scheduler.list_runs(schedule_id=schedule.id, managed=True, limit=1)
        return runs[0] if runs else None

    async def run(self, run_id: str) -> Run:
        return (await self._run_with_flags(run_id))[0]

    async def nodes(self) -> list[Node]:
        return await self.scheduler.list_nodes()

    async def health(self) -> Health:
        """Without the warnings about hidden schedules."""
        return await self.scheduler.health(managed=True)

    def schedule_actions(self, schedule: Schedule) -> list[str]:
        """Those of run, pause, resume, edit, restore and remove that are allowed and would do something."""
        useful = {
            "run": not schedule.orphaned,
            "pause": not schedule.paused,
            "resume": schedule.paused,
            "edit": isinstance(schedule.trigger, Cron),
            "restore": schedule.edited and _has_cron(schedule),
            "remove": schedule.orphaned,
        }
        return [action for action in useful if useful[action] and _allows(schedule.managed, action)]

    async def run_actions(self, run: Run) -> list[str]:
        """The same of cancel, retry and dismiss."""
        useful = {
            "cancel": run.finished_at is None,
            "retry": run.status not in _NO_RETRY and (run.finished_at is not None or run.attempt > 0),
            "dismiss": run.unresolved,
        }
        if not any(useful.values()):
            return []
        flags = await self._flags_of(run)
        return [action for action in useful if useful[action] and _allows(flags, action)]

    async def run_now(self, id: str) -> Run:
        if (await self._schedule_for("run", id)).orphaned:
            raise InvalidInput(f"schedule {id!r} is an orphan, so no node would run it")
        run = await self.scheduler.run_now(id)
        self._log("run", "started run %s of schedule %r", run.id, id)
        return run

    async def pause(self, id: str) -> bool:
        """False if it was paused already."""
        await self._schedule_for("pause", id)
        changed = bool(await self.scheduler.pause(id))
        self._log("pause", "paused schedule %r", id, changed=changed)
        return changed

    async def resume(self, id: str) -> bool:
        """False if it was not paused."""
        await self._schedule_for("resume", id)
        changed = bool(await self.scheduler.resume(id))
        self._log("resume", "resumed schedule %r", id, changed=changed)
        return changed

    async def preview_cron(self, id: str, expression: str, count: int = 5) -> Preview:
        """What `edit_cron` would do, changing nothing."""
        schedule = await self._schedule_for("edit", id)
        trigger = _with_expression(schedule, expression)
        upcoming = await self.scheduler.upcoming(schedule, max(count, 1), trigger=trigger)
        if not upcoming:
            reason = trigger.why_never() or "no time is left that it, its end and its calendar all allow"
            raise InvalidTrigger(f"{expression!r} would never fire: {reason}")
        return Preview(trigger, upcoming[:count])

    async def edit_cron(self, id: str, expression: str) -> Schedule:
        """Change the expression, keeping the calendar, zone, start and end."""
        schedule = await self._schedule_for("edit", id)
        edited = await self.scheduler.reschedule(id, _with_expression(schedule, expression))
        self._log(
            "edit", "changed schedule %r from %r to %r", id, cron_expression(schedule.trigger), expression
        )
        return edited

    async def restore(self, id: str) -> Schedule:
        """Go back to the declared trigger."""
        schedule = await self._schedule_for("restore", id)
        if not _has_cron(schedule):
            raise _not_cron(schedule)
        restored = await self.scheduler.restore(id)
        self._log("restore", "restored the declared trigger of schedule %r", id, changed=schedule.edited)
        return restored

    async def remove_orphan(self, id: str) -> bool:
        """No flag forbids it, or a schedule whose code has gone could never be cleared away."""
        if not (await self.schedule(id)).orphaned:
            raise Forbidden(f"schedule {id!r} is in use; operators can only remove an orphan")
        removed = await self.scheduler.unschedule(id)
        self._log("remove", "removed the orphaned schedule %r", id, changed=removed)
        return removed

    async def cancel_run(self, run_id: str) -> bool:
        """False if it had finished."""
        run = await self._run_for("cancel", run_id)
        cancelled = await self.scheduler.cancel_run(run_id)
        self._log("cancel", "cancelled run %s of job %r", run.id, run.job, changed=cancelled)
        return cancelled

    async def retry_run(self, run_id: str) -> Run:
        await self._run_for("retry", run_id)
        run = await self.scheduler.retry_run(run_id)
        self._log("retry", "retried run %s of job %r", run.id, run.job)
        return run

    async def dismiss_run(self, run_id: str) -> bool:
        """False if it is not a failed one-off that waits for a decision."""
        run = await self.run(run_id)
        dismissed = run.unresolved and await self.scheduler.dismiss_run(run_id)
        self._log("dismiss", "dismissed run %s of job %r", run.id, run.job, changed=dismissed)
        return dismissed

    async def _is_hidden(self, id: str | None, known: dict[str | None, bool]) -> bool:
        if id is not None and id not in known:
            schedule = await self.scheduler.get_schedule(id)
            known[id] = schedule is not None and schedule.managed is None
        return known[id]

    async def _flags_of(self, run: Run) -> Managed | None:
        """Its schedule's present flags, or its own where that has gone. A run made hidden stays so."""
        if run.managed is None or run.schedule_id is None:
            return run.managed
        return (await self.scheduler.get_schedule(run.schedule_id) or run).managed

    async def _run_with_flags(self, run_id: str) -> tuple[Run, Managed]:
        run = await self.scheduler.get_run(run_id)
        if run is None or (flags := await self._flags_of(run)) is None:
            raise UnknownRun(f"no run has the id {run_id!r}, or history no longer holds it")
        return run, flags

    async def _schedule_for(self, action: str, id: str) -> Schedule:
        schedule = await self.schedule(id)
        self._require(schedule.managed, action, f"schedule {id!r}")
        return schedule

    async def _run_for(self, action: str, run_id: str) -> Run:
        run, flags = await self._run_with_flags(run_id)
        self._require(flags, action, f"run {run.id}")
        return run

    def _require(self, flags: Managed | None, action: str, subject: str) -> None:
        if not _allows(flags, action):
            extra = {"actor": self.actor, "action": action}
            logger.warning("%r was not allowed to %s %s", self.actor, action, subject, extra=extra)
            raise Forbidden(f"operators may not {action} {subject}: it has {_FLAG_FOR[action]}=False")

    def _log(self, action: str, message: str, *arguments: object, changed: bool = True) -> None:
        message = f"%r {message}" if changed else f"%r {message}, which changed nothing"
        logger.info(message, self.actor, *arguments, extra={"actor": self.actor, "action": action})


def _allows(flags: Managed | None, action: str) -> bool:
    return flags is not None and (action not in _FLAG_FOR or getattr(flags, _FLAG_FOR[action]))


def _has_cron(schedule: Schedule) -> bool:
    return isinstance(schedule.trigger, Cron) or isinstance(schedule.declared_trigger, Cron)


def _not_cron(schedule: Schedule) -> Forbidden:
    return Forbidden(f"schedule {schedule.id!r} has no cron trigger, and operators can edit no other kind")


def _with_expression(schedule: Schedule, expression: str) -> Cron:
    if not isinstance(old := schedule.trigger, Cron):
        raise _not_cron(schedule)
    return Cron(expression, timezone=old.timezone, start=old.start, end=old.end)
