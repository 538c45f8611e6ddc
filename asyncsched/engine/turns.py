"""One transaction of the dispatcher: write the outcomes that have piled up, then claim what is due."""

from time import monotonic

from asyncsched.engine.attempts import Attempt
from asyncsched.engine.claiming import Claim
from asyncsched.engine.outcomes import success_ending
from asyncsched.engine.planning import Ending
from asyncsched.engine.ready import Lane, by_urgency
from asyncsched.engine.room import Room
from asyncsched.engine.settling import settle
from asyncsched.engine.step import Step
from asyncsched.events import RunSucceeded, ScheduleFinished

# A short transaction is waited for, which puts the outcome ahead of any other node's claim of the next slot.
_LOCK_PATIENCE_SECONDS = 1


class Turn:
    def __init__(
        self, node: str, active_since: int, rewriting: bool, successes: list[Attempt], endings: list[Ending]
    ) -> None:
        self.node = node
        self.active_since = active_since
        self.rewriting = rewriting
        """An earlier turn may have recorded the outcomes, though it was told that it had failed."""
        self.successes = successes
        self.endings = endings
        self.room: Room = {}
        """Empty if it claims nothing."""
        self.lanes: dict[Lane, int] = {}
        """Those that it took from the agenda, most urgent first, with their heads."""
        self.borrowed: dict[Lane, int] = {}
        """Those that other turns took. Claiming from them leaves their heads too early, harmlessly."""
        self.ended_elsewhere: set[str | None] = set()
        """The keys of runs that have ended here, but whose outcomes are left to another turn."""
        self.locked_before: set[str] = set()
        """The keys of schedules that an earlier turn found held by another transaction."""
        self.locked: set[str] = set()
        """The keys of outcomes that it passed over, since their schedules are held."""
        self._began: float | None = None

    async def take(self, step: Step) -> Claim | None:
        """None if the node was taken for dead."""
        registered = await step.tx.hold_node(self.node, shared=True)
        successes, endings = self.successes, self.endings
        if keys := self._keys_not_to_wait_for():
            self.locked = await step.tx.locked_schedules(keys)
            successes = [attempt for attempt in successes if attempt.run.key not in self.locked]
            endings = [ending for ending in endings if ending.run.key not in self.locked]
        if successes and (uncommon := await self._complete(step, successes)):
            endings = [*endings, *map(success_ending, uncommon)]
        if endings:
            await settle(step, endings, rewriting=self.rewriting)
        if not registered:
            return None
        claim = Claim(step, self.node, self.active_since, self.ended_elsewhere | self.locked)
        if self.room:
            lanes = by_urgency(self.borrowed | self.lanes) if self.borrowed else self.lanes
            await claim.take(lanes, dict(self.room))
        return claim

    def _keys_not_to_wait_for(self) -> set[str]:
        """The store runs a turn again each time that it gives up on a lock."""
        self._began = self._began or monotonic()
        out_of_patience = monotonic() - self._began > _LOCK_PATIENCE_SECONDS
        if not (out_of_patience or self.locked_before):
            return set()
        runs = [attempt.run for attempt in self.successes] + [ending.run for ending in self.endings]
        keys = {run.key for run in runs if run.key is not None}
        return keys if out_of_patience else keys & self.locked_before

    async def _complete(self, step: Step, successes: list[Attempt]) -> list[Attempt]:
        """Record the successes that nothing follows from, and return the others."""
        others = []
        if ScheduleFinished in step.bus.routes:
            others = [attempt for attempt in successes if attempt.run.closes]
            successes = [attempt for attempt in successes if not attempt.run.closes]
        if not successes:
            return others
        uncommon = await step.tx.complete_runs(successes)
        if RunSucceeded in step.bus.routes or step.bus.waiters:
            left = set(uncommon)
            for attempt in successes:
                if attempt not in left:
                    attempt.run.succeed(attempt.finished_at, attempt.result)
                    step.tell_ended(attempt.run, "succeeded")
        return others + uncommon
