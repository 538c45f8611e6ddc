"""When each lane next has work. One timer a lane, so a node's memory doesn't grow with the table."""

from collections.abc import Callable, Iterable, Mapping

from asyncsched.engine.lanes import ANYONE, read_lane
from asyncsched.engine.ready import Lane, ReadyLanes
from asyncsched.engine.session import Session
from asyncsched.engine.timers import Timers
from asyncsched.model.catalog import JobSpec
from asyncsched.timing import MILLISECOND, SECOND


class Agenda:
    """Heads only ever move earlier, until their lane is taken for a claim: too early costs an empty claim."""

    def __init__(self, session: Session, timers: Timers, wake: Callable[[], None]) -> None:
        self.ready = ReadyLanes()
        self.stale = True
        """The store may have heads that we have not heard of."""
        self.stepped_back = 0
        """How far the wall clock went back since the intervals were last re-anchored."""
        self.unknown_jobs: set[str] = set()
        self._session = session
        self._timers = timers
        self._wake = wake
        self._lanes: dict[str, Lane | None] = {}
        self._jobs: Mapping[str, JobSpec] = {}
        self._identities: frozenset[str] = frozenset()
        self._offset = session.now() - session.clock.monotonic()
        timers.on_wake = self.check_clock

    def serve(self, jobs: Mapping[str, JobSpec], identities: Iterable[str]) -> None:
        """Start over, with the lanes of these jobs that are for anyone or for one of these identities."""
        for lane in filter(None, self._lanes.values()):
            self._timers.cancel(lane)
        self._lanes, self.ready, self.unknown_jobs = {}, ReadyLanes(), set()
        self._jobs, self._identities = jobs, frozenset(identities)
        self.changed()

    def due(self, lane: str, at: int) -> None:
        try:
            known = self._lanes[lane]
        except KeyError:
            known = self._lanes[lane] = self._claimable(lane)
        if known is not None and (known.head is None or at < known.head):
            self._arm(known, at, self._session.now())

    def changed(self) -> None:
        self.stale = True
        self._wake()

    def _make_ready(self, lane: Lane) -> None:
        self.ready.add(lane)
        self._wake()

    def put_back(self, lane: Lane, head: int | None, *, claimed_at: int, at_limit: bool) -> None:
        """Return a lane that was taken from `ready`, with the head that it has now."""
        if head is not None and self._lanes.get(lane.name) is lane:
            if lane.head is None or head < lane.head:
                # What fell due during the claim waits for the tick, like any slot. Otherwise slots that come
                # faster than a turn takes would get a turn each, and the node would never sleep.
                self._arm(lane, head, max(claimed_at, self._session.now() - MILLISECOND))
            if at_limit:
                self.ready.park(lane)

    def check_clock(self) -> None:
        """Notice a wall clock that has moved against the monotonic one, which the timers run on."""
        clock = self._session.clock
        before, wall, after = clock.monotonic(), self._session.now(), clock.monotonic()
        drift = min(max(self._offset, wall - after), wall - before) - self._offset
        self._offset += drift
        if drift < -SECOND:
            self.stepped_back -= drift
            self._wake()
        if abs(drift) > MILLISECOND:
            for lane in filter(None, self._lanes.values()):
                if lane.head is not None:
                    self._arm(lane, lane.head, wall)

    def forget_clock(self) -> None:
        """Take the wall clock as it is now, with no step."""
        self.check_clock()
        self.stepped_back = 0

    def _arm(self, lane: Lane, at: int, ready_until: int) -> None:
        lane.head = at
        if at <= ready_until:
            self._timers.cancel(lane)
            self._make_ready(lane)
        else:
            self.ready.discard(lane)
            self._timers.at(at - self._offset, lane)

    def _claimable(self, lane: str) -> Lane | None:
        name = read_lane(lane)
        if name is None or (
            name.audience != ANYONE and self._identities.isdisjoint(name.audience.split(","))
        ):
            return None
        if name.job not in self._jobs:
            self.unknown_jobs.add(name.job)
            return None
        return Lane(lane, name.kind, name.priority, self._jobs[name.job], self._make_ready)
