"""One transaction of the dispatcher: write the outcomes that have piled up, then claim what is due."""

from collections.abc import Set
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
_NO_KEYS: Set[str] = frozenset()


class Turn:
    def __init__(
        self,
        node: str,
        active_since: int,
        rewriting: bool,
        successes: list[Attempt],
        endings: list[Ending],
        locked_before: Set[str],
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
        self.locked_before = locked_before
        """The keys of schedules that an earlier turn found held by another transaction."""
        self.locked: Set[str] = _NO_KEYS
        """The keys of outcomes that it passed over, since their schedules are held."""
        self._patient_until = monotonic() + _LOCK_PATIENCE_SECONDS

    async def take(self, step: Step) -> Claim | None:
        """None if the node was taken for dead."""
        registered = await step.tx.hold_node(self.node, shared=True)
        successes, endings, self.locked = self.successes, self.endings, _NO_KEYS
        impatient = monotonic() > self._patient_until  # the store runs this again when it gives up on a lock
        if impatient or self.locked_before:
            successes, endings = await self._pass_over_locked(step, impatient)
        if successes and (uncommon := await self._complete(step, successes)):
            endings = [*endings, *map(success_ending, uncommon)]
        if endings:
            await settle(step, endings, rewriting=self.rewriting)
        if not registered:
            return None
        claim = Claim(step, self.node, self.active_since, self.ended_elsewhere)
        if self.room:
            lanes = by_urgency(self.borrowed | self.lanes) if self.borrowed else self.lanes
            await claim.take(lanes, dict(self.room))
        return claim

    async def _pass_over_locked(self, step: Step, impatient: bool) -> tuple[list[Attempt], list[Ending]]:
        """The outcomes to write now."""
        runs = [attempt.run for attempt in self.successes] + [ending.run for ending in self.endings]
        keys = {run.key for run in runs if run.key is not None}
        self.locked = await step.tx.locked_schedules(keys if impatient else keys & self.locked_before)
        self.ended_elsewhere.update(self.locked)
        return (
            [attempt for attempt in self.successes if attempt.run.key not in self.locked],
            [ending for ending in self.endings if ending.run.key not in self.locked],
        )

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
