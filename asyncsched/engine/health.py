"""Judging whether a node makes progress."""

from collections.abc import Sequence
from datetime import timedelta

from asyncsched.engine.copies import original_id
from asyncsched.engine.history import History
from asyncsched.engine.node import Node
from asyncsched.engine.step import Step
from asyncsched.model.snapshots import Health
from asyncsched.stores.protocol import ScheduleQuery
from asyncsched.timing import SECOND

_SLOW_STORE = 5 * SECOND
_STARVED = 60 * SECOND
_MOST_NAMED = 10


async def troubled_schedules(step: Step, history: History, only_managed: bool) -> list[str]:
    """Warnings about schedules that are set aside, or that skip slots behind a run that is still live."""
    query = ScheduleQuery(faulty=True, visible=only_managed, limit=_MOST_NAMED)
    unreadable = await step.tx.find_schedules(query)
    warnings = [f"schedule {original_id(record)!r} can't be read, and is set aside" for record in unreadable]
    skipped = dict(history.skipped)
    for key, live in list((await step.tx.first_live_runs(skipped, held=False)).items())[:_MOST_NAMED]:
        run, count = skipped[key]
        if live.id < run.id and not (only_managed and run.options.managed is None):
            warnings.append(
                f"schedule {run.schedule_id!r} has skipped {count} slots behind a run that hasn't ended"
            )
    return warnings


def judge(node: Node | None, history: History, dropped_events: int, troubled: Sequence[str]) -> Health:
    warnings = list(troubled)
    if dropped_events:
        warnings.append(f"slow listeners have lost {dropped_events} events")
    if node is not None and (locked := len(node.dispatcher.locked)):
        warnings.append(f"the outcomes of {locked} schedules wait for an open transaction that holds them")
    problems, lag = (["the scheduler is not running"], 0) if node is None else _problems(node)
    runner = None if node is None else node.runner
    return Health(
        ok=not problems,
        state="stopped" if node is None else node.state,
        node=None if node is None else node.id,
        problems=tuple(problems),
        warnings=tuple(warnings),
        running=len(runner.active) if runner else 0,
        unwritten=len(runner.successes) + len(runner.endings) if runner else 0,
        lag=timedelta(microseconds=lag),
        skipped=history.skipped_total,
        dropped_events=dropped_events,
    )


def _problems(node: Node) -> tuple[list[str], int]:
    if node.state not in ("running", "standby"):
        return [f"the scheduler is {node.state}"], 0
    session = node.session
    now, oldest = session.clock.monotonic(), node.dispatcher.oldest_due()
    lag = 0 if oldest is None else max(0, session.now() - oldest)
    problems = list(node.supervisor.faults.values())
    if node.busy_since is not None and now - node.busy_since > _SLOW_STORE:
        problems.append(
            f"{session.store.describe()} has not answered for {(now - node.busy_since) // SECOND} s"
        )
    silent = now - node.heartbeat.last_beat
    if session.store.shared and (node.heartbeat.error is not None or silent > node.settings.lease // 2):
        cause = node.heartbeat.error or "the store is locked or slow"
        problems.append(f"no heartbeat was stored for {silent / SECOND:.1f} s: {cause}")
    # Work that waits for its own job's max_concurrency is no fault of this node.
    starved = any(lane.job.max_concurrency is None for lane in node.agenda.ready)
    if starved and min(lag, now - node.dispatcher.last_claim) > _STARVED:
        problems.append(
            f"due work has waited {lag // SECOND} s, and none of the {len(node.runner.active)} runs that "
            "fill the room has ended; give jobs a timeout, or raise the limits"
        )
    return problems, lag
