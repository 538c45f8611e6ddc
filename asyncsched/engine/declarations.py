"""Making the stored schedules and calendars agree with what the active nodes declare.

Each declared thing remembers the versions of it that live nodes have, in the order they were introduced. The
last one wins, so a rolling deploy and a rollback both settle on the code that survives.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from asyncsched.engine import copies
from asyncsched.engine.lanes import SLOTS, lane_for
from asyncsched.engine.manifests import Manifest, Version, digest_of
from asyncsched.engine.planning import arm
from asyncsched.engine.provenance import DECLARED_CALENDARS, Provenance
from asyncsched.engine.retiming import follow_calendar, replace_calendar, start_over
from asyncsched.engine.step import CALENDARS, Step
from asyncsched.errors import InvalidInput
from asyncsched.events import ScheduleAdded, ScheduleUpdated
from asyncsched.model.options import read_options
from asyncsched.model.records import DECLARED, ORPHAN, RUNNING, WAITING, ScheduleRecord
from asyncsched.stores.protocol import RunQuery, ScheduleQuery
from asyncsched.timing import Once


async def reconcile_calendars(step: Step, manifests: Iterable[Manifest]) -> None:
    declared: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for manifest in manifests:
        for name, text in manifest.calendars.items():
            declared[name][digest_of(text)] = text
    await step.tx.lock(CALENDARS)
    stored = await step.tx.notes(DECLARED_CALENDARS, declared)
    provenances = {name: Provenance.read(stored.get(name)) for name in declared}
    for name, provenance in provenances.items():
        winner = provenance.elect(declared[name])
        if winner != provenance.applied:  # until then, what set_calendar stored stands
            provenance.applied = winner
            await replace_calendar(step, name, declared[name][winner])
    await step.tx.put_notes(
        DECLARED_CALENDARS, {name: provenance.text for name, provenance in provenances.items()}
    )


class _Claims:
    """Who declares what. A former id that older nodes still declare counts as the new one."""

    def __init__(self, manifests: Collection[Manifest]) -> None:
        self.renamed: dict[str, str] = {}
        for manifest in manifests:
            for id, version in manifest.schedules.items():
                for former in version.former_ids:
                    if former not in manifest.schedules:
                        self.renamed.pop(id, None)
                        self.renamed = {
                            old: id if new == former else new for old, new in self.renamed.items()
                        }
                        self.renamed[former] = id
        self.versions: defaultdict[str, dict[str, Version]] = defaultdict(dict)
        self.audiences: defaultdict[str, set[str]] = defaultdict(set)
        for manifest in manifests:
            for id, version in manifest.schedules.items():
                self.versions[self.renamed.get(id, id)][version.digest] = version
                self.audiences[self.renamed.get(id, id)].add(manifest.digest)

    def former_ids(self, id: str) -> list[str]:
        return [former for former, current in self.renamed.items() if current == id]


async def reconcile_schedules(
    step: Step, manifests: Collection[Manifest], joining: Manifest | None, generation: int
) -> None:
    """Only what the `joining` node declares is created, so that no other change brings back a removed one."""
    claims = _Claims(manifests)
    found = await step.tx.find_schedules(ScheduleQuery(kinds=[DECLARED, ORPHAN]))
    stored = {record.id: record for record in found}
    await _follow_renames(step, claims, stored)
    new_ids = [claims.renamed.get(id, id) for id in (joining.schedules if joining else ())]
    new_ids = [id for id in new_ids if id not in stored]
    taken_over = await step.tx.get_schedules(new_ids)
    stored |= taken_over
    names = {
        read_options(version.options).calendar_name
        for some in claims.versions.values()
        for version in some.values()
    }
    step.calendars = {**step.calendars, **await step.tx.notes(CALENDARS, names.difference([None]))}  # type: ignore[arg-type]
    await step.load_calendars(stored.values())

    families = defaultdict(list)
    for copy in await copies.copies_of(
        step, [id for id, record in stored.items() if copies.is_per_process(record)]
    ):
        families[copies.original_id(copy)].append(copy)
    changed, updated = [], []
    for id, record in stored.items():
        before = (record.lane, record.declaration)
        if id in claims.versions and _redeclare(step, record, claims, families[id]):
            updated.append(record)
            changed += families[id]
        elif id not in claims.versions and record.kind != ORPHAN:
            record.kind = ORPHAN
            arm(record, record.slot)
            updated.append(record)
            step.warn("schedule %r is no longer declared; it lies dormant until it is, or is removed", id)
        elif before != (record.lane, record.declaration):
            changed.append(record)
    added = [_declare(step, id, claims, generation) for id in new_ids if id not in taken_over]
    await step.tx.put_schedules(updated + changed + added)
    step.tell(ScheduleAdded, added)
    step.tell(ScheduleUpdated, updated)


async def _follow_renames(step: Step, claims: _Claims, stored: dict[str, ScheduleRecord]) -> None:
    """Move each schedule that is stored under another id than it is declared by, also after a rollback."""
    unclaimed = {id: record for id, record in stored.items() if id not in claims.versions}
    for old_id, record in unclaimed.items():
        candidates = [claims.renamed.get(old_id, old_id), *Provenance.read(record.declaration).former_ids]
        id = next((id for id in candidates if id in claims.versions and id not in stored), None)
        if id is None or await step.tx.get_schedules([id]):
            continue
        del stored[old_id]
        stored[id] = replace(record, id=id, place=None)
        await step.tx.delete_schedules([old_id])
        await step.tx.put_schedules([stored[id]])
        live = await step.tx.find_runs(RunQuery(shelves=[RUNNING, WAITING], schedule_id=old_id))
        live = [run for run in live if run.key == old_id]
        for run in live:
            run.key, run.plain = id, False
        await step.tx.put_runs(live[::-1])


def _declare(step: Step, id: str, claims: _Claims, generation: int) -> ScheduleRecord:
    provenance = Provenance()
    provenance.applied = provenance.elect(claims.versions[id])
    version = claims.versions[id][provenance.applied]
    options = read_options(version.options)
    record = ScheduleRecord(
        id, version.job, DECLARED, options, version.trigger, 0, generation, "", version.data
    )
    record.paused = version.paused
    _remember(record, provenance, version, claims)
    start_over(step, record, version.trigger, quietly=False)
    _report_if_expired(step, record)
    return record


def _redeclare(step: Step, record: ScheduleRecord, claims: _Claims, its_copies: list[ScheduleRecord]) -> bool:
    """Bring a stored schedule up to date, and say whether anything that users see changed."""
    provenance = Provenance.read(record.declaration)
    winner = provenance.elect(claims.versions[record.id])
    version = claims.versions[record.id][winner]
    was_dormant, record.kind = record.kind == ORPHAN, DECLARED
    differs = winner != provenance.applied or record.fault is not None or not _is_readable(step, record)
    if differs:
        for member in (record, *its_copies):
            _apply(step, member, version, provenance)
        for copy in its_copies:
            copy.lane = lane_for(SLOTS, copy.options.priority, copies.node_of(copy), copy.job)
        if version.trigger != provenance.trigger:
            _report_if_expired(step, record)
        provenance.applied = winner
    elif was_dormant:
        arm(record, record.slot)
    _remember(record, provenance, version, claims)
    return differs or was_dormant


def _is_readable(step: Step, record: ScheduleRecord) -> bool:
    try:
        step.timetable(record)
    except InvalidInput:
        return False
    return True


def _apply(step: Step, record: ScheduleRecord, version: Version, provenance: Provenance) -> None:
    before, options = record.options, read_options(version.options)
    record.job, record.options, record.data, record.timetable = version.job, options, version.data, None
    try:
        trigger = record.read_trigger()
    except ValueError:
        trigger = None
    if trigger is None or version.trigger != provenance.trigger:
        start_over(step, record, version.trigger, quietly=True)
    elif options.zone != provenance.zone and not (isinstance(trigger, Once) or trigger.counts_elapsed_time):
        start_over(step, record, trigger, quietly=True)
    elif before.per == "process" and options.per != "process":
        start_over(step, record, trigger, quietly=True)  # its own slot stood still while its copies fired
    else:
        if record.fault is not None or (before.calendar, before.calendar_name, before.zone) != (
            options.calendar,
            options.calendar_name,
            options.zone,
        ):
            follow_calendar(step, record)
        arm(record, record.slot)


def _remember(record: ScheduleRecord, provenance: Provenance, version: Version, claims: _Claims) -> None:
    provenance.trigger, provenance.zone = version.trigger, read_options(version.options).zone
    provenance.former_ids = claims.former_ids(record.id) or provenance.former_ids
    record.declaration = provenance.text
    audience = ",".join(sorted(claims.audiences[record.id]))
    record.lane = lane_for(SLOTS, record.options.priority, audience, record.job)


def _report_if_expired(step: Step, record: ScheduleRecord) -> None:
    if record.slot is None and record.fault is None:
        step.warn("schedule %r is declared, but its time has passed: it has no slot ahead", record.id)
