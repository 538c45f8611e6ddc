"""Recording how attempts ended, and what follows from the end of a run."""

from collections.abc import Mapping, Sequence

from asyncsched.engine import copies
from asyncsched.engine.planning import Ending, arm, conclude, finish, make_due
from asyncsched.engine.retiming import follow_run
from asyncsched.engine.step import Step
from asyncsched.events import ScheduleFinished
from asyncsched.model.records import COPY, DYNAMIC, PINNED, RUNNING, WAITING, RunRecord, ScheduleRecord


async def settle(step: Step, endings: Sequence[Ending], *, rewriting: bool = False) -> None:
    """Record each ending whose attempt still owns its run.

    `rewriting` means that an earlier try may have recorded them, though it was told that it had failed.
    """
    # Schedules before runs, the order in which a claim locks them.
    keys = {ending.run.key for ending in endings if ending.run.key is not None}
    schedules = await step.tx.get_schedules(keys)
    stored = await step.tx.get_runs({ending.run.id for ending in endings})
    changed: dict[str, RunRecord] = {}
    states = {}
    for ending in endings:
        run = stored.get(ending.run.id)
        if run is not None and run.shelf == RUNNING and run.attempt == ending.number:
            announced = run.finished_at is not None
            conclude(run, ending)
            changed[run.id] = run
            if ending.state is not None:
                states[run.id] = ending.state[0]
            if not announced:
                step.tell_ended(
                    run, ending.status if run.finished_at is None else run.status, ending.exception
                )
        elif rewriting and run is not None and run.attempt == ending.number and run.status != "interrupted":
            step.tell_ended(run, ending.status, ending.exception)
        elif not rewriting:
            step.warn(
                "run %s of job %r ended as %s, but was no longer this node's; the outcome is dropped",
                *(ending.run.id, ending.run.job, ending.status),
            )
    renamed = {run.key for run in changed.values() if run.key is not None} - keys
    if renamed:
        schedules |= await step.tx.get_schedules(renamed)
    await store_runs(step, list(changed.values()), states, schedules)


async def cancel_waiting(step: Step, runs: Sequence[RunRecord], reason: str) -> None:
    for run in runs:
        finish(run, "cancelled", step.now, reason)
        step.tell_ended(run, "cancelled")
    await store_runs(step, runs)


async def detach(step: Step, runs: Sequence[RunRecord]) -> None:
    """Let live runs go on outside any schedule, so that they stand in the way of none."""
    runs = [run for run in runs if run.key is not None and not run.bound_to]
    keys = {run.key or "" for run in runs}
    for run in runs:
        run.key, run.plain = None, False
        if run.held:
            make_due(run, step.now)
    if runs:
        await step.tx.put_runs(runs)
        unblocked = await _release_waiting(step, keys, await step.tx.get_schedules(keys))
        await step.tx.put_schedules(list(unblocked.values()))


async def enqueue(step: Step, run: RunRecord) -> None:
    """Store a run that starts as soon as no other run of its schedule is in its way."""
    run.shelf, run.status, run.plain = WAITING, "pending", False
    ahead = {}
    if run.key is not None and run.options.overlap != "allow":
        ahead = await step.tx.first_live_runs([run.key], held=False)
    ahead = {key: other for key, other in ahead.items() if other is not run}
    if not ahead:
        make_due(run, step.now)
    await step.tx.put_runs([*needing_attention(list(ahead.values())), run])


def needing_attention(runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Mark the runs so that their ends go through `store_runs`, and return those that changed."""
    changed = [run for run in runs if run.plain]
    for run in changed:
        run.plain = False
    return changed


async def store_runs(
    step: Step,
    runs: Sequence[RunRecord],
    states: Mapping[str, str | None] | None = None,
    schedules: Mapping[str, ScheduleRecord] | None = None,
) -> None:
    """Store the runs. For those that are finished, see to their schedules and to whatever waited for them."""
    finished = [run for run in runs if run.shelf > WAITING]
    forgotten = {run.id for run in finished if not run.options.keeps_history and run.shelf != PINNED}
    await step.tx.put_runs([run for run in runs if run.id not in forgotten])
    if forgotten:
        await step.tx.delete_runs(forgotten)
    step.finished += (finished,)
    finished = [run for run in finished if run.key is not None and run.status != "skipped"]
    if finished:
        keys = {run.key or "" for run in finished}
        if schedules is None:
            schedules = await step.tx.get_schedules(keys)
        changed = await _release_waiting(step, keys, schedules)
        await _update_schedules(step, finished, states or {}, schedules, changed)


async def _release_waiting(
    step: Step, keys: set[str], schedules: Mapping[str, ScheduleRecord]
) -> dict[str, ScheduleRecord]:
    """Let the next run or slot of each key go ahead, and return the schedules that this changed."""
    active = await step.tx.first_live_runs(keys, held=False)
    held = await step.tx.first_live_runs(keys, held=True)
    blocked = {
        key: record
        for key, record in schedules.items()
        if key in keys and record.slot is not None and not record.due
    }
    released = [run for key, run in held.items() if key not in active]
    for run in released:
        make_due(run, step.now)
        run.plain = False
    in_the_way = [run for key, run in active.items() if key in held or key in blocked]
    await step.tx.put_runs([*released, *needing_attention(in_the_way)])
    unblocked = {key: record for key, record in blocked.items() if key not in active and key not in held}
    for record in unblocked.values():
        arm(record, record.slot)
    return unblocked


async def _update_schedules(
    step: Step,
    finished: Sequence[RunRecord],
    states: Mapping[str, str | None],
    schedules: Mapping[str, ScheduleRecord],
    changed: dict[str, ScheduleRecord],
) -> None:
    spent: list[ScheduleRecord] = []
    await step.load_calendars(schedules.values())
    for run in finished:
        record = schedules.get(run.key or "")
        if record is None or record.generation != run.generation:
            continue
        if run.id in states:
            record.state = states[run.id]
            changed[record.id] = record
        if run.closes and record.is_spent_by(run):
            follow_run(step, record, run.finished_at or step.now)
            if record.slot is None and record.fault is None:
                spent.append(record)
            changed[record.id] = record
    removed = {record.id for record in spent if record.kind == DYNAMIC}
    await step.tx.put_schedules([record for id, record in changed.items() if id not in removed])
    if removed:
        await step.tx.delete_schedules(removed)
    step.tell(ScheduleFinished, (record for record in spent if record.kind != COPY))
    await copies.remove_finished(step, (copies.original_id(copy) for copy in spent if copy.kind == COPY))
