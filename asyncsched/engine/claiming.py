"""Turning due slots and waiting runs into attempts, in one transaction, before any user code starts."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, groupby
from operator import attrgetter

from asyncsched.engine.attempts import Attempt
from asyncsched.engine.lanes import SLOTS
from asyncsched.engine.planning import Verdict, arm, finish, judge_overlap, plan_slot
from asyncsched.engine.ready import Lane
from asyncsched.engine.room import ALL, Room
from asyncsched.engine.settling import needing_attention, store_runs
from asyncsched.engine.step import Step
from asyncsched.model.catalog import JobSpec
from asyncsched.model.records import (
    COPY,
    ONE_OFF,
    RECURRING,
    RUNNING,
    SEPARATOR,
    WAITING,
    RunRecord,
    ScheduleRecord,
)
from asyncsched.stores.protocol import Due, RunQuery, T
from asyncsched.timing import MILLISECOND, Once

# What is due but held by another node's transaction is looked at again this much later.
_CONTENDED_PAUSE = 10 * MILLISECOND

_needs = attrgetter("needs")


class Claim:
    """One try at claiming. `heads` has the lanes that were looked at; the rest wait for room."""

    def __init__(self, step: Step, node: str, active_since: int, ended_elsewhere: Set[str | None]) -> None:
        self.attempts: list[Attempt] = []
        self.heads: dict[Lane, int | None] = {}
        self.at_limit: set[JobSpec] = set()
        """The jobs that have reached their `max_concurrency`."""
        self.taken = 0
        self.at = step.now
        self._step = step
        self._node = node
        self._active_since = active_since
        self._ended_elsewhere = ended_elsewhere
        self._started: list[RunRecord] = []
        self._others: list[RunRecord] = []
        self._unreadable: dict[str, ScheduleRecord] = {}
        self._active: Mapping[str, RunRecord] = {}
        self._held: Mapping[str, RunRecord] = {}

    async def take(self, lanes: Iterable[Lane], room: Room) -> None:
        tx, now = self._step.tx, self._step.now
        slots: list[tuple[Lane, list[ScheduleRecord]]] = []
        waiting: list[tuple[Lane, list[RunRecord]]] = []
        for (kind, pools), neighbours in groupby(lanes, _needs):
            if not room[ALL]:
                break
            alike = list(neighbours)
            if (job := alike[0].job).max_concurrency is not None and job not in room:
                await tx.lock(f"job{SEPARATOR}{job.name}")
                running = await tx.count_runs(RunQuery(shelves=[RUNNING], jobs=job.names))
                room[job] = job.max_concurrency - running
                if room[job] <= 0:
                    self.at_limit.add(job)
            limit = min(map(room.__getitem__, pools))
            if limit <= 0:
                continue
            names, taken_before = [lane.name for lane in alike], self.taken
            if kind == SLOTS:
                slots += self._note_heads(alike, await tx.due_schedules(names, now, limit), limit)
            else:
                waiting += self._note_heads(alike, await tx.due_runs(names, now, limit), limit)
            for pool in pools:
                room[pool] -= self.taken - taken_before
        if waiting:
            await self._start_waiting(waiting)
        if slots:
            await self._fire_slots(slots)
        if len(self.attempts) == self.taken:  # else some of the room that was counted is still free
            for lane in self.heads:
                if room.get(lane.job) == 0:
                    self.at_limit.add(lane.job)

    def _note_heads(self, lanes: list[Lane], due: Due[T], limit: int) -> list[tuple[Lane, list[T]]]:
        now, taken = self._step.now, []
        for lane, (records, head) in zip(lanes, due, strict=False):
            limit -= len(records)
            contended = head is not None and head <= now and limit > 0
            self.heads[lane] = now + _CONTENDED_PAUSE if contended else head
            self.taken += len(records)
            taken.append((lane, records))
        return taken

    async def _start_waiting(self, waiting: list[tuple[Lane, list[RunRecord]]]) -> None:
        claimed = [(lane, run) for lane, runs in waiting for run in runs]
        for lane, run in claimed:
            run.job, run.shelf, run.status, run.node = lane.job.name, RUNNING, "running", self._node
            run.started_at, run.attempt = self._step.now, run.attempt + 1
            run.due = run.lane = run.error = None
            run.recover = lane.job.recover and not run.bound_to
        await self._step.tx.put_runs([run for _, run in claimed])
        self.attempts += await attempts_for(self._step, [(lane.job, run) for lane, run in claimed])

    async def _fire_slots(self, slots: list[tuple[Lane, list[ScheduleRecord]]]) -> None:
        step, tx = self._step, self._step.tx
        records = slots[0][1] if len(slots) == 1 else list(chain.from_iterable(some for _, some in slots))
        if not records:
            return
        await step.load_calendars(records)
        if self._ended_elsewhere:
            # Such a slot stays due, for a turn that sees that the run before it has ended.
            ended = self._ended_elsewhere
            slots = [(lane, [record for record in some if record.id not in ended]) for lane, some in slots]
        keys = [record.id for _, some in slots for record in some]
        self.taken -= len(records) - len(keys)
        self._active = await tx.first_live_runs(keys, held=False)
        if self._active:
            self._held = await tx.first_live_runs(self._active, held=True)
        for lane, some in slots:
            self._fire(lane.job, some)
        if self._unreadable:
            await tx.put_schedules(list(self._unreadable.values()))
            records = [record for record in records if record.id not in self._unreadable]
        await tx.advance_schedules(records)
        await tx.put_runs(self._started)
        if self._others:
            await store_runs(step, self._others)

    def _fire(self, job: JobSpec, records: list[ScheduleRecord]) -> None:
        step, now, node, active = self._step, self._step.now, self._node, self._active
        for record in records:
            options = record.options
            slot: int = record.slot  # type: ignore[assignment]  # None only in a damaged row
            try:
                timetable = record.timetable
                if timetable is None or options.calendar_name is not None:
                    timetable = record.timetable = step.timetable(record)
                late = now - slot - options.jitter > options.misfire_grace
                slot, missed_since, following = plan_slot(record, timetable, slot, late, now)
            except Exception as error:  # a damaged row, or a user's own trigger or calendar
                step.set_aside(record, error)
                self._unreadable[record.id] = record
                continue
            is_copy, final, managed = record.kind == COPY, following is None, options.managed
            run = RunRecord(  # by position, since keywords would slow a burst
                step.new_run_id(),
                job.name,
                record.id,
                record.generation,
                options,
                record.data,
                record.origin,
                ONE_OFF if final and type(timetable.trigger) is Once else RECURRING,
                slot,
                record.last_at,
                missed_since,
                final,
                not (final and (timetable.waits_for_run or is_copy))
                and (managed is None or managed.keeping_history),
                RUNNING,
                "running",
                1,
                node,
                now,
                job.recover and not is_copy,
            )
            if (late or record.id in active) and self._divert(record, run, late, following):
                continue
            record.last_at = slot
            arm(record, following)
            self._started.append(run)
            self.attempts.append(Attempt(run, job, record.state, following))

    def _divert(self, record: ScheduleRecord, run: RunRecord, late: bool, following: int | None) -> bool:
        """Deal with a slot that may be missed or may overlap; False if it should start after all."""
        step = self._step
        if late and record.options.misfire == "skip":
            finish(run, "missed", step.now, "later than misfire_grace")
            step.warn("schedule %r missed a slot, being later than its misfire_grace", run.schedule_id)
        elif (previous := self._active.get(record.id)) is None:
            return False
        else:
            catching_up = late or (record.due or 0) < self._active_since
            verdict = judge_overlap(
                record, previous, final=run.closes, catching_up=catching_up, one_held=record.id in self._held
            )
            if verdict is Verdict.START:
                return False
            if verdict is Verdict.SKIP:
                finish(run, "skipped", step.now, f"run {previous.id} had not ended")
            else:
                self._others += needing_attention([previous])
                if verdict is Verdict.BLOCK:
                    record.due = None
                    return True
                run.shelf, run.status = WAITING, "pending"
        run.attempt, run.node, run.started_at = 0, None, None
        if run.finished_at is not None:
            step.tell_ended(run, run.status)
        if run.finished_at is None or run.closes:
            record.last_at = run.scheduled_at
        arm(record, following)
        self._others.append(run)
        return True


async def attempts_for(step: Step, claimed: Sequence[tuple[JobSpec, RunRecord]]) -> list[Attempt]:
    """Attempts for runs that are stored as running, with their schedules' state as it is now."""
    schedules = await step.tx.get_schedules(
        {run.key for _, run in claimed if run.key is not None}, lock=False
    )
    attempts = []
    for job, run in claimed:
        record = schedules.get(run.key or "")
        if record is not None and record.generation == run.generation:
            attempts.append(Attempt(run, job, record.state, record.slot))
        else:
            attempts.append(Attempt(run, job, None, None))
    return attempts
