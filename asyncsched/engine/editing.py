"""The calls that change schedules, each as one transaction. They refuse before they write anything."""

from collections.abc import Collection
from dataclasses import replace

from asyncsched import events
from asyncsched.engine import copies
from asyncsched.engine.manifests import MEMBERSHIP, digest_of
from asyncsched.engine.planning import NO_MORE_RETRIES, arm
from asyncsched.engine.provenance import DECLARED_CALENDARS, Provenance
from asyncsched.engine.retiming import ONCE, pass_over_pause, replace_calendar, start_over, why_no_slot
from asyncsched.engine.settling import cancel_waiting
from asyncsched.engine.step import Step
from asyncsched.errors import InvalidInput, UnknownSchedule
from asyncsched.model.records import COPY, DECLARED, DYNAMIC, MANUAL, ORPHAN, RUNNING, WAITING, ScheduleRecord
from asyncsched.model.snapshots import Schedule
from asyncsched.stores.protocol import RunQuery, ScheduleQuery
from asyncsched.timing import Calendar, Once, Trigger, encode_calendar


async def remove(step: Step, records: Collection[ScheduleRecord]) -> None:
    """Delete schedules, and see that no run of their slots starts or is retried."""
    keys = {record.id for record in records}
    if not keys:
        return
    await step.tx.delete_schedules(keys)
    for id in {run.schedule_id for run in (await step.tx.first_live_runs(keys, held=False)).values()}:
        live = await step.tx.find_runs(RunQuery(shelves=[RUNNING, WAITING], schedule_id=id))
        live = [run for run in live if run.key in keys and run.cause != MANUAL]
        running = [run for run in live if run.shelf == RUNNING]
        for run in running:
            run.failures = NO_MORE_RETRIES
        await step.tx.put_runs(running)
        await cancel_waiting(step, [run for run in live if run.shelf == WAITING], "its schedule was removed")


async def unschedule(step: Step, id: str) -> bool:
    found = list((await step.tx.get_schedules([id])).values())
    await remove(step, await _family(step, found))
    step.tell(events.ScheduleRemoved, found)
    return bool(found)


async def _family(step: Step, records: list[ScheduleRecord]) -> list[ScheduleRecord]:
    """The schedules and their copies, with their calendars loaded."""
    if any(map(copies.is_per_process, records)):
        await step.tx.lock(MEMBERSHIP)
    await step.load_calendars(records)
    return await copies.with_copies(step, records)


def unknown_schedule(id: str) -> UnknownSchedule:
    return UnknownSchedule(
        f"no schedule has the id {id!r}; list_schedules() shows those there are, "
        "and a declared one is stored only once its scheduler has started"
    )


async def require_schedule(step: Step, id: str) -> ScheduleRecord:
    record = (await step.tx.get_schedules([id])).get(id)
    if record is None:
        raise unknown_schedule(id)
    return record


async def reschedule(step: Step, id: str, trigger: Trigger | None) -> Schedule:
    """Give a schedule another trigger, or with None its declared one again."""
    record = await require_schedule(step, id)
    family = await _family(step, [record])
    if trigger is None:
        provenance = Provenance.read(record.declaration)
        if provenance.trigger is None:
            raise InvalidInput(f"schedule {id!r} is not declared, so it has no trigger to go back to")
        if Schedule(record).edited:
            for member in family:
                member.options = member.options.in_zone(provenance.zone or member.options.zone)
                start_over(step, member, provenance.trigger, quietly=True)
    else:
        options = record.options.in_zone(trigger.timezone or record.options.zone)
        timetable, anchor = step.timetable_of(trigger, options), trigger.anchor_for(step.now)
        if timetable.first(step.now, anchor, id) is None:
            raise why_no_slot(id, timetable, anchor, step.now)
        for member in family:
            member.options = options
            start_over(step, member, trigger, quietly=False)
            if isinstance(trigger, Once) and record.kind not in (DECLARED, ORPHAN):
                member.trigger = ONCE
    await step.tx.put_schedules(family)
    step.tell(events.ScheduleUpdated, [record])
    return Schedule(record)


async def set_paused(step: Step, target: str | ScheduleQuery, paused: bool) -> tuple[int, str | None]:
    """Pause or resume one schedule or a page of them; return how many changed, and the last id."""
    if isinstance(target, str):
        found = [await require_schedule(step, target)]
    else:
        found = await step.tx.find_schedules(replace(target, paused=not paused))
    changing = [record for record in found if record.paused != paused and record.kind != COPY]
    family = await _family(step, changing)
    ran_out = []
    for record in family:
        record.paused, slot = paused, record.slot
        if paused:
            arm(record, slot)
        else:
            pass_over_pause(step, record)
            if record.slot is None and slot is not None and record.kind == DYNAMIC:
                ran_out.append(record)
    await step.tx.put_schedules(family)
    step.tell(events.SchedulePaused if paused else events.ScheduleResumed, changing)
    if ran_out:
        await step.tx.delete_schedules([record.id for record in ran_out])
        step.tell(events.ScheduleFinished, ran_out)
    return len(changing), found[-1].id if found else None


async def set_calendar(step: Step, name: str, calendar: Calendar, declared: Calendar | None) -> None:
    await replace_calendar(step, name, encode_calendar(calendar))
    if declared is not None and not await step.tx.notes(DECLARED_CALENDARS, [name]):
        # Before the first start: that start must not take the constructor's calendar for a change.
        provenance = Provenance(applied=digest_of(encode_calendar(declared)))
        await step.tx.put_notes(DECLARED_CALENDARS, {name: provenance.text})
