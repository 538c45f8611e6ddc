"""One transaction of the dispatcher: write the outcomes that have piled up, then claim what is due."""

from asyncsched.engine.attempts import Attempt
from asyncsched.engine.claiming import Claim
from asyncsched.engine.outcomes import success_ending
from asyncsched.engine.planning import Ending
from asyncsched.engine.ready import Lane, by_urgency
from asyncsched.engine.room import Room
from asyncsched.engine.settling import settle
from asyncsched.engine.step import Step
from asyncsched.events import RunSucceeded, ScheduleFinished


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
        self.wary = False
        """It looks for schedules that another transaction holds, and doesn't wait for them."""
        self.locked: set[str] = set()
        """The keys of the outcomes that it passed over for that reason."""

    async def take(self, step: Step) -> Claim | None:
        """None if the node was taken for dead."""
        registered = await step.tx.hold_node(self.node, shared=True)
        successes, endings = self.successes, self.endings
        if self.wary:
            keys = {attempt.run.key for attempt in successes} | {ending.run.key for ending in endings}
            self.locked = await step.tx.locked_schedules(list(filter(None, keys)))
            successes = [attempt for attempt in successes if attempt.run.key not in self.locked]
            endings = [ending for ending in endings if ending.run.key not in self.locked]
        self.wary = True  # the store runs this again if it meets a lock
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
