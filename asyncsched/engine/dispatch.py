"""The node's main loop: write the outcomes that have piled up, claim what is due, start it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter

from asyncsched.engine.agenda import Agenda, Lane, by_urgency
from asyncsched.engine.attempts import Attempt
from asyncsched.engine.claiming import Claim, attempts_for
from asyncsched.engine.history import History
from asyncsched.engine.membership import known_jobs
from asyncsched.engine.planning import Ending
from asyncsched.engine.room import ALL, Room
from asyncsched.engine.running import LOST, Runner
from asyncsched.engine.session import Session
from asyncsched.engine.step import Step
from asyncsched.engine.turns import Turn
from asyncsched.model.records import RUNNING, RunRecord
from asyncsched.stores.protocol import RunQuery, ScheduleQuery

logger = logging.getLogger("asyncsched")

_job_name = attrgetter("run.job")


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
        self.last_claim = session.clock.monotonic()
        self._node = node
        self._session = session
        self._agenda = agenda
        self._runner = runner
        self._history = history
        self._on_unreadable = on_unreadable
        self._rewriting = self._behind = False
        self._turns: list[Turn] = []  # under way
        self._lanes_led: dict[Lane, int] = {}
        self._reported_jobs: set[str] = set()

    @property
    def has_work(self) -> bool:
        runner = self._runner
        return bool(
            runner.successes or runner.endings or (self._agenda.fresh and self.active_since is not None)
        )

    async def dispatch(self) -> None:
        """Take a turn. With a backlog take many, side by side, so that the store works while we do."""
        store = self._session.store
        if not self._may_hurry:
            self._behind = await self._lead() >= store.batch and store.writers > 1
            return
        await self._runner.pacer.let_begin()
        roles = [self._lead, *[self._help] * (store.writers - 1)]
        errors = await asyncio.gather(*map(self._keep_turning, roles), return_exceptions=True)
        self._agenda.fresh = bool(self._agenda.ready)  # a helper may have made room
        for error in filter(None, errors):
            raise error

    @property
    def _may_hurry(self) -> bool:
        """There is a backlog, and nothing else that the node must see to first."""
        needed_elsewhere = self.in_doubt or self.unregistered or self._agenda.stale
        return self._behind and self.active_since is not None and not needed_elsewhere

    async def _keep_turning(self, take_turn: Callable[[], Awaitable[int]]) -> None:
        try:
            while self._may_hurry and 4 * await take_turn() >= self._session.store.batch:
                await self._runner.pacer.let_begin()
        finally:
            self._behind = False

    async def _lead(self) -> int:
        """A turn with the agenda's ready lanes. It returns how much it claimed."""
        runner, agenda, room = self._runner, self._agenda, self._room()
        endings, runner.endings = runner.endings, []
        agenda.fresh = False
        lanes = self._lanes_led = agenda.take_ready() if self.active_since is not None and room[ALL] else {}
        claim = None
        try:
            claim = await self._take_turn(endings, by_urgency(lanes), room)
        finally:
            heads = {} if claim is None else claim.heads
            for lane, head in lanes.items():
                agenda.put_back(lane, heads.get(lane, head), waits_for_room=lane not in heads)
        if claim is None or not claim.taken:
            return 0
        agenda.fresh = bool(agenda.ready)
        return claim.taken

    async def _help(self) -> int:
        """A turn with the same lanes, whose heads it leaves too early, which does no harm."""
        # Endings are left to the leader, since two of one run must be written in order.
        lanes = by_urgency({**self._agenda.peek_ready(), **self._lanes_led})
        claim = await self._take_turn([], lanes, self._room())
        return 0 if claim is None else claim.taken

    def _room(self) -> Room:
        runner, promised = self._runner, [turn.room for turn in self._turns]
        return runner.pools.room(len(runner.active), promised, self._session.store.batch)

    async def _take_turn(self, endings: list[Ending], lanes: Sequence[Lane], room: Room) -> Claim | None:
        runner = self._runner
        if not (runner.successes or endings or lanes):
            return None
        successes, runner.successes = runner.successes, []
        elsewhere = {id for other in self._turns for id in other.ended_runs()}
        since = self.active_since or 0
        turn = Turn(self._node, since, successes, endings, self._rewriting, lanes, room, elsewhere)
        self._turns.append(turn)
        try:
            claim = await self._session.write(turn.take)
        except BaseException:
            runner.successes[:0], runner.endings[:0] = successes, endings
            self.in_doubt = self._rewriting = self._agenda.stale = True
            raise
        finally:
            self._turns.remove(turn)
        if turn.rewriting:
            self._rewriting = False
        if successes:
            self._history.count(map(_job_name, successes))
        if claim is None:
            self.unregistered = True
        elif claim.taken:
            self.last_claim = self._session.clock.monotonic()
            runner.start(claim.attempts)
        return claim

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
        agenda.fresh = bool(agenda.ready)  # another node may have made room under a max_concurrency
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
