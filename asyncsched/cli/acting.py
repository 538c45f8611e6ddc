"""The commands that change something. They write to the store, and a node does the rest."""

from asyncsched import InvalidInput, Run, RunStatus, UnknownSchedule
from asyncsched.cli import wording
from asyncsched.cli.health import is_working
from asyncsched.cli.output import ExitCode, progress, show, show_json, tell
from asyncsched.operations import Forbidden, Operator, run_as_json
from asyncsched.timing.wording import counted

_MOST_NAMED = 20


async def set_paused(
    operator: Operator, paused: bool, ids: list[str], job: str | None, group: str | None, as_json: bool
) -> ExitCode:
    ids = await _selected(operator, ids, job, group)
    change, verb = (operator.pause, "Paused") if paused else (operator.resume, "Resumed")
    changed: list[str] = []
    unchanged: list[str] = []
    refused: dict[str, str] = {}
    with progress(len(ids) > _MOST_NAMED) as report:
        for done, id in enumerate(ids, 1):
            try:
                (changed if await change(id) else unchanged).append(id)
            except (Forbidden, UnknownSchedule) as error:  # it may have finished meanwhile
                refused[id] = str(error)
            report(verb, done, len(ids))
    if as_json:
        show_json({"changed": changed, "unchanged": unchanged, "refused": list(refused)})
    elif len(ids) > _MOST_NAMED:
        show(f"{verb} {counted(len(changed), 'schedule')}; {len(unchanged):,} needed no change.")
    else:
        for id in changed:
            show(f"{verb} {id}")
        for id in unchanged:
            show(f"{id} was {'paused already' if paused else 'not paused'}")
    for reason in refused.values():
        tell(f"error: {reason}", "red")
    return ExitCode.FAILED if refused else ExitCode.OK


async def _selected(operator: Operator, ids: list[str], job: str | None, group: str | None) -> list[str]:
    if bool(ids) == (job is not None or group is not None):
        raise InvalidInput("give schedules' ids, or else --job or --group")
    if ids:  # all are looked up first, so that a mistyped one changes nothing
        return [(await operator.schedule(id)).id for id in dict.fromkeys(ids)]
    if found := await operator.schedules(job=job, group=group):
        return [schedule.id for schedule in found]
    raise UnknownSchedule("no schedule has that job or group; 'asyncsched list' shows those there are")


async def trigger(operator: Operator, id: str, wait: bool, timeout: float | None, as_json: bool) -> ExitCode:
    flags = (await operator.schedule(id)).managed
    if wait and flags is not None and not flags.keeping_history:
        raise InvalidInput(f"schedule {id!r} keeps no history, so there would be no outcome to wait for")
    run = await operator.run_now(id)
    if not as_json:
        show(f"Queued run {run.id} of {id}")
    await _warn_if_nobody_works(operator)
    if wait:
        with progress() as report:
            report("Waiting for the run", 0, None)
            run = await operator.scheduler.wait(run, timeout=timeout)
    if as_json:
        show_json(run_as_json(run))
    elif wait:
        _show_outcome(run)
    return ExitCode.FAILED if wait and run.status != RunStatus.SUCCEEDED else ExitCode.OK


def _show_outcome(run: Run) -> None:
    took = "" if run.duration is None else f" after {wording.span(run.duration)}"
    show(f"Run {run.id} {run.status.replace('_', ' ')}{took}", wording.status(run).color)
    if run.result is not None:
        show(f"Result: {run.result!r}")
    if run.error:
        show(run.error.rstrip())


async def _retry(operator: Operator, run_id: str, as_json: bool) -> None:
    run = await operator.retry_run(run_id)
    if as_json:
        show_json(run_as_json(run))
    else:
        show(f"Queued run {run.id} again")
    await _warn_if_nobody_works(operator)


async def _cancel(operator: Operator, run_id: str, as_json: bool) -> None:
    changed = await operator.cancel_run(run_id)
    if as_json:
        show_json({"id": run_id, "changed": changed})
    elif not changed:
        show(f"Run {run_id} had finished already")
    elif (run := await operator.scheduler.get_run(run_id)) and run.status == RunStatus.RUNNING:
        show(f"Asked its node to cancel run {run_id}")
    else:
        show(f"Cancelled run {run_id}")


RUN_ACTIONS = {"retry": _retry, "cancel": _cancel}


async def _warn_if_nobody_works(operator: Operator) -> None:
    if not any(is_working(node, operator.scheduler.now()) for node in await operator.nodes()):
        tell("warning: no node is active, so the run waits until one starts", "yellow")
