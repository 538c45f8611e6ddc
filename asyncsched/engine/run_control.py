"""The calls that start, cancel, retry and dismiss runs, each as one transaction."""

from asyncsched.datamap import fill_model
from asyncsched.engine import copies
from asyncsched.engine.adding import Request
from asyncsched.engine.editing import require_schedule
from asyncsched.engine.planning import make_due, remember_attempt
from asyncsched.engine.provenance import Provenance
from asyncsched.engine.settling import cancel_waiting, enqueue
from asyncsched.engine.step import Step
from asyncsched.errors import InvalidInput, UnknownRun, UnknownSchedule
from asyncsched.model.catalog import Catalog
from asyncsched.model.data import Data, decode_data, encode_data
from asyncsched.model.records import DECLARED, MANUAL, NOTABLE, ORPHAN, PINNED, RUNNING, WAITING, RunRecord
from asyncsched.model.snapshots import Run
from asyncsched.stores.protocol import ScheduleQuery


async def run_job_now(step: Step, request: Request) -> Run:
    run = RunRecord(
        step.new_run_id(),
        request.job,
        None,
        0,
        request.options,
        request.data,
        request.origin,
        MANUAL,
        step.now,
    )
    await enqueue(step, run)
    return Run(run)


async def run_schedule_now(
    step: Step, id: str, data: Data | None, origin: str | None, catalog: Catalog, node: str | None
) -> Run:
    """One run, or for a per-process schedule one on every node; this node's is returned."""
    if id in catalog.jobs and not await step.tx.get_schedules([id]):
        raise UnknownSchedule(f"no schedule has the id {id!r}; to run that job, write run_now(job={id!r})")
    record = await require_schedule(step, id)
    job, stored = catalog.jobs.get(record.job), decode_data(record.data)
    given = decode_data(encode_data(data, inherited=stored.keys() | (job.data_keys if job else set())))
    text = encode_data(stored | given)
    if job is not None and given:
        job.check_keys(text)
        if job.model is not None:
            fill_model(job.model, job.data, text)
    targets = [record]
    if copies.is_per_process(record):
        targets = sorted(await copies.copies_of(step, [id]), key=lambda copy: copies.node_of(copy) != node)
        if not targets:
            raise InvalidInput(f"schedule {id!r} runs in every process, and none that has it is active")
    runs = []
    for target in targets:
        run = RunRecord(
            step.new_run_id(),
            target.job,
            target.id,
            target.generation,
            target.options,
            text,
            origin,
            MANUAL,
            step.now,
        )
        run.previous_at = target.last_at
        await enqueue(step, run)
        runs.append(run)
    return Run(runs[0])


def unknown_run(id: str) -> UnknownRun:
    return UnknownRun(
        f"no run has the id {id!r}, or history no longer holds it; list_runs() shows those there are"
    )


async def _require_run(step: Step, id: str) -> RunRecord:
    run = (await step.tx.get_runs([id])).get(id)
    if run is None:
        raise unknown_run(id)
    return run


async def cancel(step: Step, id: str) -> bool:
    run = await _require_run(step, id)
    if run.finished_at is not None:
        return False
    if run.shelf == RUNNING:
        run.cancelling, run.plain = True, False
        await step.tx.put_runs([run])
    else:
        await cancel_waiting(step, [run], "cancelled by cancel_run")
    return True


async def retry(step: Step, id: str) -> Run:
    run = await _require_run(step, id)
    if run.shelf == WAITING:
        if not run.held:
            make_due(run, min(step.now, run.due or step.now))
            await step.tx.put_runs([run])
        return Run(run)
    if run.shelf == RUNNING or run.status in ("succeeded", "skipped"):
        state = "is still running" if run.shelf == RUNNING else f"has the status {run.status}"
        raise InvalidInput(f"run {id} {state}, so it can't be retried; run_now starts a new one")
    if run.key is not None and not await step.tx.get_schedules([run.key]):
        if run.bound_to:
            raise InvalidInput(f"run {id} belonged to a node that has gone; run_now starts a new one")
        if run.key == run.job:  # only such an id follows its job's name
            run.key = await _renamed(step, run) or run.key
    if run.attempt:
        remember_attempt(run, run.status, run.finished_at, run.error)
    run.failures = run.crashes = 0
    run.finished_at, run.closes = None, False
    await enqueue(step, run)
    return Run(run)


async def _renamed(step: Step, run: RunRecord) -> str | None:
    """The id that the run's schedule was given after the run had finished."""
    for record in await step.tx.find_schedules(ScheduleQuery(kinds=[DECLARED, ORPHAN])):
        if record.generation == run.generation and run.key in Provenance.read(record.declaration).former_ids:
            return record.id
    return None


async def dismiss(step: Step, id: str) -> bool:
    run = await _require_run(step, id)
    if run.shelf != PINNED:
        return False
    run.shelf = NOTABLE
    await step.tx.put_runs([run])
    return True
