"""Per-process schedules. The stored schedule never fires; each node has a copy of it that does."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from asyncsched.engine.lanes import SLOTS, lane_for, read_lane
from asyncsched.engine.manifests import Manifest
from asyncsched.engine.planning import arm
from asyncsched.engine.retiming import start_over
from asyncsched.engine.step import Step
from asyncsched.events import ScheduleFinished
from asyncsched.model.records import COPY, ORPHAN, SEPARATOR, TEMPLATE, ScheduleRecord
from asyncsched.timing import Once


def is_per_process(record: ScheduleRecord) -> bool:
    return record.options.per == "process" and record.kind != COPY


def copy_id(id: str, node: str) -> str:
    return f"{id}{SEPARATOR}{node}"


def original_id(copy: ScheduleRecord) -> str:
    return copy.id.partition(SEPARATOR)[0]


def node_of(copy: ScheduleRecord) -> str:
    return copy.id.partition(SEPARATOR)[2]


async def copies_of(step: Step, ids: Collection[str]) -> list[ScheduleRecord]:
    if not ids:
        return []
    keys = [copy_id(id, node.id) for node in await step.tx.nodes() for id in ids]
    return list((await step.tx.get_schedules(keys)).values())


async def with_copies(step: Step, records: Collection[ScheduleRecord]) -> list[ScheduleRecord]:
    return [*records, *await copies_of(step, [record.id for record in records if is_per_process(record)])]


def serves(manifest: Manifest, original: ScheduleRecord) -> bool:
    """Whether a node with this manifest should have a copy."""
    if original.kind == TEMPLATE:
        return original.job in manifest.jobs
    lane = read_lane(original.lane)
    return original.kind != ORPHAN and lane is not None and manifest.digest in lane.audience.split(",")


async def hand_out(step: Step, originals: Collection[ScheduleRecord], nodes: Mapping[str, Manifest]) -> None:
    """Give a copy to each node that should have one and doesn't."""
    existing = await copies_of(step, [original.id for original in originals])
    have, started = {copy.id for copy in existing}, set(map(original_id, existing))
    await step.load_calendars(originals)
    await step.tx.put_schedules(
        [
            _new_copy(step, original, node, original.id in started)
            for original in originals
            for node, manifest in nodes.items()
            if serves(manifest, original) and copy_id(original.id, node) not in have
        ]
    )


def _new_copy(step: Step, original: ScheduleRecord, node: str, others_have_it: bool) -> ScheduleRecord:
    lane = lane_for(SLOTS, original.options.priority, node, original.job)
    copy = replace(original, id=copy_id(original.id, node), kind=COPY, lane=lane, place=None)
    copy.state = copy.last_at = copy.declaration = None
    start_over(step, copy, original.trigger, quietly=False)
    if copy.fault is None and isinstance(copy.read_trigger(), Once):
        if original.kind == TEMPLATE:
            copy.anchor = original.anchor
            arm(copy, original.slot)
        # A node doesn't catch up on a time before it came, unless nobody was there to run it.
        if copy.anchor < step.now and (others_have_it or original.kind != TEMPLATE):
            arm(copy, None)
    return copy


async def remove_finished(step: Step, ids: Iterable[str], leaving: Collection[str] = ()) -> None:
    """Remove each of these dynamic schedules whose copies have all finished, or fired and are `leaving`."""
    for original in (await step.tx.get_schedules(set(ids))).values():
        copies = await copies_of(step, [original.id]) if original.kind == TEMPLATE else []
        keys = [copy.id for copy in copies]
        finished = copies and all(copy.slot is None for copy in copies)
        if finished and not await step.tx.first_live_runs(set(keys).difference(leaving), held=False):
            await step.tx.delete_schedules([original.id, *keys])
            step.tell(ScheduleFinished, [replace(original, slot=None)])
