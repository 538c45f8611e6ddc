"""The misfire, overlap, jitter and retry rules, as functions with no I/O and no clock."""

import json
from dataclasses import dataclass
from enum import Enum, auto
from random import SystemRandom

from asyncsched.engine.lanes import ANYONE, RUNS, SUSPECTS, lane_for
from asyncsched.model.options import Retry
from asyncsched.model.records import (
    COPY,
    MANUAL,
    NOTABLE,
    ONE_OFF,
    ORPHAN,
    PINNED,
    REQUESTED,
    ROUTINE,
    WAITING,
    RunRecord,
    ScheduleRecord,
)
from asyncsched.model.tracebacks import exception_line
from asyncsched.timing import SECOND, Timetable, to_duration

SUSPECT_AFTER_CRASHES = 2
GIVE_UP_AFTER_CRASHES = 4
NO_MORE_RETRIES = 2**30
"""The `failures` of a run whose schedule was removed under it."""
_DEFAULT_MAX_BACKOFF = 3600 * SECOND
_EARLIER_ATTEMPTS_KEPT = 20
_random = SystemRandom()  # neither an application's seed nor a fork may give two nodes the same jitter


def jittered(instant: int, jitter: int) -> int:
    return instant + _random.randrange(jitter) if jitter else instant


def arm(record: ScheduleRecord, slot: int | None) -> None:
    """Give the schedule its next slot, and make it claimable then unless something holds it back."""
    record.slot = slot
    options = record.options
    if (
        slot is None
        or record.paused
        or record.fault is not None
        or record.kind == ORPHAN
        or (options.per == "process" and record.kind != COPY)
    ):
        record.due = None
    else:
        record.due = jittered(slot, options.jitter) if options.jitter else slot


def plan_slot(
    record: ScheduleRecord, timetable: Timetable, slot: int, late: bool, now: int
) -> tuple[int, int | None, int | None]:
    """The slot to record, the earliest one that it stands for if any was missed, and the slot that follows.

    `late` is whether `slot` is past its grace.
    """
    anchor, seed, options = record.anchor, record.id, record.options
    following = timetable.after(slot, anchor, seed)
    # A slot isn't missed while its own jitter may still be running.
    if following is not None and following + options.jitter <= now and options.misfire != "all":
        until = (
            now - options.misfire_grace - options.jitter - 1 if late and options.misfire == "skip" else now
        )
        latest = timetable.latest(slot, max(slot, until), anchor, seed)
        return latest, slot, timetable.after(latest, anchor, seed)
    return slot, slot if late else None, following


class Verdict(Enum):
    START = auto()
    HOLD = auto()  # make the run, and let it wait for the one before
    BLOCK = auto()  # leave the slot where it is until the run before has ended
    SKIP = auto()


def judge_overlap(
    record: ScheduleRecord, previous: RunRecord, *, final: bool, catching_up: bool, one_held: bool
) -> Verdict:
    """What becomes of a slot that is due while `previous` is live."""
    options = record.options
    if options.misfire == "all":
        in_backlog = catching_up or (previous.started_at or 0) >= (record.due or 0)
        return Verdict.START if options.overlap == "allow" and not in_backlog else Verdict.BLOCK
    if options.overlap == "allow":
        return Verdict.START
    if final or catching_up or (options.overlap == "queue" and not one_held):
        return Verdict.HOLD
    return Verdict.SKIP


def retry_delay(retry: Retry | None, failures: int, error: BaseException) -> int | None:
    """How long to wait after this many failures, or None to give up."""
    if retry is None or failures >= retry.attempts:
        return None
    if not (isinstance(error, retry.on) if isinstance(retry.on, type | tuple) else retry.on(error)):
        return None
    backoff = to_duration(retry.backoff, "backoff")
    if retry.max_backoff is None:
        cap = max(backoff, _DEFAULT_MAX_BACKOFF)
    else:
        cap = to_duration(retry.max_backoff, "max_backoff")
    try:
        delay = round(min(backoff * float(retry.factor) ** (failures - 1), cap))
    except (OverflowError, ValueError):
        delay = cap if backoff else 0
    return jittered(delay, to_duration(retry.jitter, "jitter"))


@dataclass(slots=True)
class Ending:
    """How an attempt ended."""

    run: RunRecord
    number: int
    status: str
    at: int
    error: str | None = None
    exception: BaseException | None = None
    result: str | None = None
    retry_in: int | None = None
    state: tuple[str | None] | None = None
    """The schedule's new state, if it changed."""
    crashed: bool = False
    unbegun: bool = False
    """Its code was never called."""
    lingering: bool = False
    """The outcome is known, but its thread has not returned, so the run keeps its place."""


def conclude(run: RunRecord, ending: Ending) -> None:
    """Apply an attempt's end to its run, which then is finished or waits for another attempt."""
    if run.finished_at is not None:  # its outcome was recorded while its thread lingered
        if not ending.lingering:
            finish(run, run.status, run.finished_at, run.error)
        return
    status, error, delay = ending.status, ending.error, ending.retry_in
    if status == "succeeded":
        run.succeed(ending.at, ending.result)
        run.cancelling = False
        if run.cause == MANUAL:
            run.shelf = REQUESTED
        return
    if status == "interrupted":
        run.crashes += ending.crashed
        delay = 0 if run.recover or (ending.unbegun and not run.bound_to) else None
        if run.cancelling:
            status, error = "cancelled", "cancelled by cancel_run"
        elif run.recover and run.crashes >= GIVE_UP_AFTER_CRASHES:
            status, delay = "failed", None
            error = f"its process died during {run.crashes} attempts, so the job is taken to be the cause"
    elif status in ("failed", "timed_out"):
        run.failures += 1
        delay = None if run.failures > NO_MORE_RETRIES else delay
    if ending.lingering:
        run.status, run.finished_at, run.error, run.plain = status, ending.at, error, False
    elif delay is None or run.cancelling:
        finish(run, status, ending.at, error)
    else:
        remember_attempt(run, status, ending.at, error)
        run.status, run.error = "interrupted" if status == "interrupted" else "pending", error
        make_due(run, ending.at + delay)


def remember_attempt(run: RunRecord, status: str, at: int | None, error: str | None) -> None:
    try:
        earlier = json.loads(run.earlier or "[]")[1 - _EARLIER_ATTEMPTS_KEPT :]
        if earlier and earlier[-1][0] == run.attempt:
            return  # the run was cancelled while it waited for a retry, which is no attempt
    except (ValueError, TypeError, LookupError):
        earlier = []
    summary = None if error is None else exception_line(error)[:500]
    run.earlier = json.dumps([*earlier, [run.attempt, status, run.node, run.started_at, at, summary]])


def make_due(run: RunRecord, due: int) -> None:
    kind = SUSPECTS if run.crashes >= SUSPECT_AFTER_CRASHES else RUNS
    audience = run.bound_to or ANYONE
    run.shelf, run.due, run.lane = WAITING, due, lane_for(kind, run.options.priority, audience, run.job)


def finish(run: RunRecord, status: str, at: int, error: str | None) -> None:
    """End a run in any way but success."""
    run.status, run.finished_at, run.error, run.due, run.lane = status, at, error, None, None
    run.cancelling = False
    if status in ("skipped", "vetoed"):
        run.shelf = REQUESTED if run.cause == MANUAL else ROUTINE
    elif status in ("failed", "timed_out", "interrupted") and run.cause == ONE_OFF:
        run.shelf = NOTABLE if run.bound_to else PINNED
    else:
        run.shelf = NOTABLE
    if status == "skipped":
        run.data = None
