"""The node's main loop: write the outcomes that have piled up, claim what is due, start it."""

import asyncio
import logging
from collections.abc import Callable
from itertools import chain
from operator import attrgetter

from asyncsched.engine.agenda import Agenda
from asyncsched.engine.attempts import Attempt
from asyncsched.engine.claiming import attempts_for
from asyncsched.engine.history import History
from asyncsched.engine.membership import known_jobs
from asyncsched.engine.room import Room
from asyncsched.engine.running import LOST, Runner
from asyncsched.engine.session import Session
from asyncsched.engine.step import Step
from asyncsched.engine.turns import Turn
from asyncsched.model.records import RUNNING, RunRecord
from asyncsched.stores.protocol import RunQuery, ScheduleQuery

logger = logging.getLogger("asyncsched")

_LOCKED_PAUSE_SECONDS = 0.05  # real time on any clock, since that is what the holder takes

_job_name = attrgetter("run.job")
_run_key = attrgetter("run.key")


class Dispatcher:
    def __init__(
        self,
        node: str,
        session: Session,
        agenda: Agenda,
        runner: Runner,
        history: History,
        on_unreadable: Callable[[], None],
    ) -> None:
        self.active_since: int | None = None
        """None while it must not claim."""
        self.in_doubt = False
        """The store may disagree with us on which runs are ours, as after a commit whose reply was lost."""
        self.unregistered = False
        """This node was taken for dead."""
        self.locked: set[str] = set()
        """The keys of outcomes that wait, since another transaction holds their schedules."""
        self.last_claim = session.clock.monotonic()
        self._node = node
        self._session = session
        self._agenda = agenda
        self._runner = runner
        self._history = history
        self._on_unreadable = on_unreadable
        self._rewriting = self._behind = False
        self._lock_pause: asyncio.TimerHandle | None = None
        self._turns: list[Turn] = []  # under way
        self._reported_jobs: set[str] = set()

    @property
    def has_work(self) -> bool:
        runner = self._runner
        if self._lock_pause is None:
            if runner.successes or runner.endings:
                return True
        elif not self.locked.issuperset(map(_run_key, chain(runner.successes, runner.endings))):
            return True
        ready = self._agenda.ready
        return self.active_since is not None and bool(ready.entries) and ready.any_fits(self._room())

    async def dispatch(self) -> None:
        """Take a turn. With a backlog take many, side by side, so that the store works while we do."""
        store = self._session.store
        if not self._may_hurry:
            self._behind = await self._take_turn() >= store.batch and store.writers > 1
            return
        writers = [self._keep_turning() for _ in range(store.writers)]
        errors = await asyncio.gather(*writers, return_exceptions=True)
        self._agenda.ready.unpark()  # a turn may have counted runs that another was ending
        for error in filter(None, errors):
            raise error

    @property
    def _may_hurry(self) -> bool:
        """There is a backlog, and nothing else that the node must see to first."""
        needed_elsewhere = self.in_doubt or self.unregistered or self._agenda.stale
        return self._behind and self.active_since is not None and not needed_elsewhere

    async def _keep_turning(self) -> None:
        try:
            while self._may_hurry and await self._take_turn() >= self._session.store.batch / 4:
                if not await self._runner.pacer.let_begin():
                    return  # it is the jobs that are slow, not the store
        finally:
            self._behind = False

    def _room(self) -> Room:
        runner = self._runner
        promised = [turn.room for turn in self._turns if turn.room]
        return runner.pools.room(len(runner.active), promised, self._session.store.batch)

    def _plan_turn(self) -> Turn:
        runner, ready = self._runner, self._agenda.ready
        turn = Turn(
            self._node, self.active_since or 0, self._rewriting, runner.successes, runner.endings, self.locked
        )
        runner.successes, runner.endings = [], []
        for other in self._turns:
            if other.endings and turn.endings:  # two of one run must be written in order
                runner.endings, turn.endings = turn.endings, []
            turn.borrowed |= other.lanes
            turn.ended_elsewhere.update(map(_run_key, chain(other.successes, other.endings, runner.endings)))
        if ready.parked:
            ready.unpark(map(_job_name, chain(turn.successes, turn.endings)))
        if self.active_since is not None and (ready.entries or turn.borrowed):
            turn.room = self._room()
            turn.lanes = ready.take(turn.room)
        return turn

    async def _take_turn(self) -> int:
        """It returns how much it claimed."""
        runner, turn, claim = self._runner, self._plan_turn(), None
        if not (turn.successes or turn.endings or turn.lanes or turn.borrowed):
            return 0
        self._turns.append(turn)
        try:
            claim = await self._session.write(turn.take)
        except BaseException:
            runner.successes[:0], runner.endings[:0] = turn.successes, turn.endings
            self.in_doubt = self._rewriting = self._agenda.stale = True
            raise
        finally:
            self._turns.remove(turn)
            for lane, head in turn.lanes.items():
                if claim is None:
                    self._agenda.put_back(lane, head, claimed_at=head, at_limit=False)
                else:
                    left, at_limit = claim.heads.get(lane, head), lane.job in claim.at_limit
                    self._agenda.put_back(lane, left, claimed_at=claim.at, at_limit=at_limit)
        if turn.locked or self.locked:
            self._keep_unwritten(turn)
        if turn.rewriting and not self.locked:
            self._rewriting = False
        if turn.successes:
            self._history.count(list(map(_job_name, turn.successes)))
        if claim is None:
            self.unregistered = True
            return 0
        if claim.taken:
            self.last_claim = self._session.clock.monotonic()
            runner.start(claim.attempts)
        return claim.taken

    def _keep_unwritten(self, turn: Turn) -> None:
        """The application may hold a schedule for as long as it likes, so only that schedule waits."""
        runner, locked = self._runner, turn.locked
        self.locked.difference_update(map(_run_key, chain(turn.successes, turn.endings)))
        self.locked |= locked
        runner.successes[:0] = [attempt for attempt in turn.successes if attempt.run.key in locked]
        runner.endings[:0] = [ending for ending in turn.endings if ending.run.key in locked]
        turn.successes = [attempt for attempt in turn.successes if attempt.run.key not in locked]
        if locked and self._lock_pause is None:
            self._lock_pause = asyncio.get_running_loop().call_later(_LOCKED_PAUSE_SECONDS, self._look_again)

    def _look_again(self) -> None:
        self._lock_pause = None
        self._agenda.changed()

    def oldest_due(self) -> int | None:
        taken = (head for turn in self._turns for head in turn.lanes.values())
        return min(chain(taken, (lane.head or 0 for lane in self._agenda.ready)), default=None)

    async def look_around(self) -> None:
        """Learn what other nodes made due or asked to cancel."""
        agenda = self._agenda
        agenda.stale = False
        try:
            heads, cancelled, some_unreadable = await self._session.read(self._read_news)
        except BaseException:
            agenda.stale = True
            raise
        for lane, head in heads.items():
            agenda.due(lane, head)
        agenda.ready.unpark()  # another node may have made room under a max_concurrency
        self.stop_cancelled({run.id for run in cancelled})
        if some_unreadable:
            self._on_unreadable()
        if self.active_since is not None and (unreported := agenda.unknown_jobs - self._reported_jobs):
            for job in sorted(unreported - await self._session.read(known_jobs)):
                self._reported_jobs.add(job)
                logger.warning("no node knows job %r; its schedules lie dormant until one does", job)

    async def _read_news(self, step: Step) -> tuple[dict[str, int], list[RunRecord], bool]:
        tx, active = step.tx, self.active_since is not None
        asked_to_cancel = RunQuery(shelves=[RUNNING], node=self._node, cancelling=True)
        return (
            await tx.heads() if active else {},
            await tx.find_runs(asked_to_cancel) if self._runner.active else [],
            active and bool(await tx.find_schedules(ScheduleQuery(faulty=True, limit=1))),
        )

    def stop_cancelled(self, run_ids: set[str]) -> None:
        if run_ids:
            for attempt in [attempt for attempt in self._runner.active if attempt.run.id in run_ids]:
                self._runner.stop(attempt, "cancelled")

    async def audit(self) -> None:
        """Start the runs that are ours without our knowing, and stop those that are ours no longer."""
        runner = self._runner
        known = {(attempt.run.id, attempt.number) for attempt in (*runner.active, *runner.successes)}
        known |= {(ending.run.id, ending.number) for ending in runner.endings}
        owned, unstarted = await self._session.write(self._read_owned, known)
        self.in_doubt = False
        for attempt in list(runner.active):
            if (attempt.run.id, attempt.number) not in owned:
                logger.warning("run %s was given to another node, so it is cancelled here", attempt.run.id)
                runner.stop(attempt, LOST)
        runner.start(unstarted)

    async def _read_owned(
        self, step: Step, known: set[tuple[str, int]]
    ) -> tuple[set[tuple[str, int]], list[Attempt]]:
        await step.tx.hold_node(self._node)  # waits out a commit that is still on its way
        runs = await step.tx.find_runs(RunQuery(shelves=[RUNNING], node=self._node))
        jobs = self._runner.catalog.jobs
        unstarted = [(jobs[run.job], run) for run in reversed(runs) if (run.id, run.attempt) not in known]
        return {(run.id, run.attempt) for run in runs}, await attempts_for(step, unstarted)
