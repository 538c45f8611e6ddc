"""Nodes joining, leaving and being found dead, and all that each of those decides anew."""

import json
import sys
from dataclasses import replace

from asyncsched.engine import copies
from asyncsched.engine.declarations import reconcile_calendars, reconcile_schedules
from asyncsched.engine.lanes import SLOTS, lane_for, read_lane
from asyncsched.engine.manifests import MANIFESTS, MEMBERSHIP, Manifest, active_manifests
from asyncsched.engine.mending import try_unreadable_again
from asyncsched.engine.planning import Ending, make_due
from asyncsched.engine.provenance import Provenance
from asyncsched.engine.settling import cancel_waiting, detach, settle
from asyncsched.engine.step import Step
from asyncsched.events import NodeDied
from asyncsched.model.options import read_options
from asyncsched.model.records import COPY, DECLARED, RUNNING, TEMPLATE, WAITING, NodeRecord
from asyncsched.stores.protocol import RunQuery, ScheduleQuery
from asyncsched.timing import decode_calendar, to_datetime

JOBS = "job"
"""The topic of a note for each job name that was ever declared, holding the options it passes on."""
_SUMMARY = "summary"
_KNOWN_JOBS = "known jobs"
_PAGE = 1000


async def known_jobs(step: Step) -> set[str]:
    """The job names that the active nodes know; when there are none, that the last of them knew."""
    try:
        return set(json.loads((await step.tx.notes(_SUMMARY, [_KNOWN_JOBS])).get(_KNOWN_JOBS, "[]")))
    except (ValueError, TypeError):
        return set()


async def register(
    step: Step, node: NodeRecord, manifest: Manifest | None, generation: int, strict: bool
) -> None:
    """Record the node as active with this manifest, or without one as in standby.

    An unknown calendar is refused if `strict`; else there is no caller to tell, and its schedule waits.
    """
    tx = step.tx
    await tx.hold_node(node.id)
    await tx.lock(MEMBERSHIP)
    if manifest is not None and strict:
        names = {read_options(version.options).calendar_name for version in manifest.schedules.values()}
        local = {name: decode_calendar(text) for name, text in manifest.calendars.items()}
        await step.require_calendars({name for name in names if name is not None}, local)
    if manifest is not None:
        await tx.put_notes(MANIFESTS, {manifest.digest: manifest.text})
        await tx.put_notes(JOBS, manifest.jobs)
    before = next((stored for stored in await tx.nodes() if stored.id == node.id), None)
    record = replace(before or replace(node, started_at=step.now), seen_at=step.now)
    record.manifest = None if manifest is None else manifest.digest
    await tx.put_node(record)
    if manifest is not None or (before is not None and before.manifest is not None):
        await _reconcile(step, manifest, generation)


async def retire(step: Step, node: str, dead_at_beat: int | None = None) -> None:
    """Remove a node and take back its runs: at its own shutdown, or if its heartbeat still stands at this."""
    tx = step.tx
    await tx.hold_node(node)
    await tx.lock(MEMBERSHIP)
    record = next((stored for stored in await tx.nodes() if stored.id == node), None)
    crashed = dead_at_beat is not None
    if record is None or (crashed and record.beats != dead_at_beat):
        return
    runs = await tx.find_runs(RunQuery(shelves=[RUNNING], node=node))
    error = f"its node {node} died" if crashed else "its scheduler shut down"
    endings = [Ending(run, run.attempt, "interrupted", step.now, error, crashed=crashed) for run in runs]
    await settle(step, endings[::-1])
    await _cancel_runs_bound_to(step, node)
    await tx.delete_node(node)
    if crashed:
        step.warn(
            "node %s (process %d on %r) is dead; %d runs were cut off",
            node,
            record.pid,
            record.host,
            len(runs),
        )
        step.announce(NodeDied(to_datetime(step.now), node))
    if record.manifest is not None:
        await _reconcile(step, None, 0)


async def _reconcile(step: Step, joining: Manifest | None, generation: int) -> None:
    tx = step.tx
    nodes = await active_manifests(step)
    manifests = {manifest.digest: manifest for manifest in nodes.values()}
    if joining is not None:
        manifests[joining.digest] = manifests.pop(joining.digest)  # introduced last
    unused = [digest for digest in await tx.notes(MANIFESTS) if digest not in manifests]
    await tx.put_notes(MANIFESTS, dict.fromkeys(unused))
    # With nobody left there is no code to judge by, so a stopped application's schedules are no orphans.
    if manifests:
        jobs = sorted({name for manifest in manifests.values() for name in manifest.jobs})
        await tx.put_notes(_SUMMARY, {_KNOWN_JOBS: json.dumps(jobs)})
        await reconcile_calendars(step, manifests.values())
        await reconcile_schedules(step, manifests.values(), joining, generation)
        await _hand_over_runs(step, set(jobs))
        await try_unreadable_again(step)  # other code runs now, which may read them
    await _reconcile_copies(step, nodes)


async def _cancel_runs_bound_to(step: Step, node: str) -> None:
    """The waiting runs of its per-process schedules, which no other node may start."""
    found = True
    while found:  # cancelling one may release another
        found = False
        for lane in await step.tx.heads():
            if (name := read_lane(lane)) is not None and name.kind != SLOTS and name.audience == node:
                [(runs, _)] = await step.tx.due_runs([lane], sys.maxsize // 4, _PAGE)
                await cancel_waiting(step, runs, "its node has gone")
                found |= bool(runs)


async def _hand_over_runs(step: Step, known: set[str]) -> None:
    """A run under a job's lost name would hold up its schedule for ever, so it takes the schedule's job."""
    gone = (await step.tx.notes(JOBS)).keys() - known
    runs = await step.tx.find_runs(RunQuery(shelves=[RUNNING, WAITING], jobs=gone)) if gone else []
    schedules = await step.tx.get_schedules({run.key for run in runs if run.key is not None})
    moved, strays = [], []
    for run in reversed(runs):
        record = schedules.get(run.key or "")
        if record is None or record.generation != run.generation:
            strays.append(run)
        elif record.job in known:
            run.job = record.job
            if run.due is not None:
                make_due(run, run.due)
            moved.append(run)
    await step.tx.put_runs(moved)
    await detach(step, strays)


async def _reconcile_copies(step: Step, nodes: dict[str, Manifest]) -> None:
    records = await step.tx.find_schedules(ScheduleQuery(kinds=[DECLARED, TEMPLATE, COPY]))
    originals = {record.id: record for record in records if copies.is_per_process(record)}
    unwanted = []
    for copy in (record for record in records if record.kind == COPY):
        original, manifest = originals.get(copies.original_id(copy)), nodes.get(copies.node_of(copy))
        if original is None or manifest is None or not copies.serves(manifest, original):
            unwanted.append(copy)
    # One that has finished everywhere goes before its last copies do, or a later node would run it again.
    await copies.remove_finished(step, map(copies.original_id, unwanted), {copy.id for copy in unwanted})
    await step.tx.delete_schedules([copy.id for copy in unwanted])
    for copy in unwanted:
        waiting = await step.tx.find_runs(RunQuery(shelves=[WAITING], schedule_id=copies.original_id(copy)))
        await cancel_waiting(
            step, [run for run in waiting if run.key == copy.id], "its node no longer has it"
        )
    await copies.remove_finished(step, map(copies.original_id, unwanted))
    await copies.hand_out(step, (await step.tx.get_schedules(originals)).values(), nodes)
    misnamed = []
    for copy in await copies.copies_of(step, originals):
        manifest = nodes.get(copies.node_of(copy))
        if manifest is not None and copy.job not in manifest.jobs:  # an older node, in a rolling rename
            id = copies.original_id(copy)
            ids = [id, *Provenance.read(originals[id].declaration).former_ids]
            copy.job = next((manifest.schedules[id].job for id in ids if id in manifest.schedules), copy.job)
            copy.lane = lane_for(SLOTS, copy.options.priority, copies.node_of(copy), copy.job)
            misnamed.append(copy)
    await step.tx.put_schedules(misnamed)
