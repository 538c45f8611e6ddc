"""Storing new schedules, and deciding what an id that is in use means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from asyncsched import events
from asyncsched.engine import copies
from asyncsched.engine.editing import remove
from asyncsched.engine.lanes import ANYONE, SLOTS, lane_for
from asyncsched.engine.manifests import MEMBERSHIP, active_manifests
from asyncsched.engine.planning import arm
from asyncsched.engine.retiming import ONCE, why_no_slot
from asyncsched.engine.session import Session
from asyncsched.engine.settling import detach
from asyncsched.engine.step import CALENDARS, Step, shared_timetable
from asyncsched.errors import InvalidInput
from asyncsched.model.data import same_data
from asyncsched.model.options import Options
from asyncsched.model.records import COPY, DYNAMIC, ORPHAN, RUNNING, TEMPLATE, WAITING, ScheduleRecord
from asyncsched.model.snapshots import Schedule
from asyncsched.stores.protocol import RunQuery
from asyncsched.timing import Calendar, Once, Timetable, Trigger

_PLAIN_ONCE = Timetable(ONCE, "UTC", None)


@dataclass(slots=True)
class Request:
    """A checked call to `schedule`."""

    id: str | None
    job: str
    trigger: Trigger
    options: Options
    data: str | None
    origin: str | None


def new_record(request: Request, generation: int, now: int, step: Step | None) -> ScheduleRecord:
    """Only a named calendar needs the step."""
    id, job, trigger, options = request.id, request.job, request.trigger, request.options
    if id is None:
        id = f"{generation:x}"
    anchor = trigger.anchor_for(now)
    if type(trigger) is Once:
        trigger = ONCE
    if step is not None and options.calendar_name is not None:
        timetable = step.timetable_of(trigger, options)
    elif trigger is ONCE and options.calendar is None:
        timetable = _PLAIN_ONCE
    else:
        timetable = shared_timetable(trigger, options.zone, options.calendar)
    kind = TEMPLATE if options.per == "process" else DYNAMIC
    lane = lane_for(SLOTS, options.priority, ANYONE, job)
    record = ScheduleRecord(
        id, job, kind, options, timetable.trigger, anchor, generation, lane, request.data, request.origin
    )
    record.timetable = timetable
    arm(record, timetable.first(now, anchor, id))
    return record


async def schedule(
    step: Step, requests: Sequence[Request], session: Session, calendars: Mapping[str, Calendar]
) -> list[Schedule]:
    tx = step.tx
    unstored_calendars = None
    if names := {name for request in requests if (name := request.options.calendar_name) is not None}:
        unstored_calendars = await step.require_calendars(names, calendars)
    records: dict[str, ScheduleRecord] = {}
    for request in requests:
        record = new_record(request, next(session.generations), step.now, step)
        if records.setdefault(record.id, record) is not record:
            raise InvalidInput(f"two of the schedules have the id {record.id!r}; give each its own")
    if slotless := [record for record in records.values() if record.slot is None]:
        # Its slots are all past, which is fine only if it is stored already and still owes some.
        stored = await tx.get_schedules([record.id for record in slotless])
        for record in slotless:
            if record.id not in stored or not _is_identical(stored[record.id], record):
                raise why_no_slot(record.id, step.timetable(record), record.anchor, step.now)
    per_process = any(request.options.per == "process" for request in requests)
    if per_process:
        await tx.lock(MEMBERSHIP)
    if unstored_calendars:
        await tx.put_notes(CALENDARS, unstored_calendars)
    written = list(records.values())
    if clashing := await tx.add_schedules(written):
        clashing_ids = {record.id for record in clashing}
        written = [record for record in written if record.id not in clashing_ids]
        step.tell(events.ScheduleAdded, written)
        written += await _replace_unless_identical(step, clashing, records)
    elif step.bus.routes:
        step.tell(events.ScheduleAdded, written)
    if per_process:
        originals = [record for record in written if record.kind == TEMPLATE]
        await copies.hand_out(step, originals, await active_manifests(step))
    return list(map(Schedule, records.values()))


async def _replace_unless_identical(
    step: Step, clashing: list[ScheduleRecord], results: dict[str, ScheduleRecord]
) -> list[ScheduleRecord]:
    stored = await step.tx.get_schedules([record.id for record in clashing])
    replacing = []
    for record in clashing:
        if record.id in stored and _is_identical(stored[record.id], record):
            results[record.id] = stored.pop(record.id)
        else:
            replacing.append(record)
    await remove(
        step, [record for record in await copies.with_copies(step, stored.values()) if record.kind == COPY]
    )
    other_jobs = [
        record.id for record in replacing if record.id in stored and stored[record.id].job != record.job
    ]
    await step.tx.put_schedules(replacing)
    for id in await step.tx.first_live_runs(other_jobs, held=False) if other_jobs else ():
        # The former job may be gone, and its runs then never end.
        await detach(step, await step.tx.find_runs(RunQuery(shelves=[RUNNING, WAITING], schedule_id=id)))
    step.tell(events.ScheduleUpdated, replacing)
    return replacing


def _is_identical(stored: ScheduleRecord, new: ScheduleRecord) -> bool:
    try:
        return (
            (stored.slot is not None or (new.timetable is not None and new.timetable.waits_for_run))
            and stored.kind != ORPHAN
            and stored.fault is None
            and (stored.job, stored.options.text) == (new.job, new.options.text)
            and (
                isinstance(stored.read_trigger(), Once) and stored.anchor == new.anchor
                if new.trigger == ONCE
                else stored.read_trigger() == new.trigger
            )
            and same_data(stored.data, new.data)
        )
    except InvalidInput:
        return False
