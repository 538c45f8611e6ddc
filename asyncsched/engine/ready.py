"""The lanes that are due, kept so that a turn costs the same however many there are."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import heappop, heappush
from itertools import count

from asyncsched.engine.lanes import SUSPECTS
from asyncsched.engine.room import ALL, Room
from asyncsched.model.catalog import JobSpec


class Lane:
    """A lane that this node may claim from. It is its own timer's callback."""

    __slots__ = ("head", "job", "name", "needs", "on_due", "pools", "priority")

    def __init__(
        self, name: str, kind: str, priority: int, job: JobSpec, on_due: Callable[["Lane"], None]
    ) -> None:
        self.name = name
        self.priority = priority
        self.job = job
        self.on_due = on_due
        self.pools = (ALL, job.executor, SUSPECTS) if kind == SUSPECTS else (ALL, job.executor)
        self.needs = kind, self.pools if job.max_concurrency is None else (*self.pools, job)
        """Lanes that are alike in this can be claimed from together."""
        self.head: int | None = None

    def __call__(self) -> None:
        self.on_due(self)


def by_urgency(heads: Mapping[Lane, int]) -> list[Lane]:
    return sorted(heads, key=lambda lane: (-lane.priority, heads[lane]))


_Pools = tuple[str, ...]
_Entry = tuple[int, int, int, Lane]


class ReadyLanes:
    """A heap for each kind of room that lanes need. One at its job's `max_concurrency` is parked instead."""

    def __init__(self) -> None:
        self.entries: dict[Lane, _Entry] = {}  # any other entry in a heap is stale
        self._heaps: defaultdict[_Pools, list[_Entry]] = defaultdict(list)
        self.parked: dict[str, dict[Lane, None]] = {}  # by job
        self._arrivals = count()

    def __iter__(self) -> Iterator[Lane]:
        return iter({**self.entries, **{lane: None for some in self.parked.values() for lane in some}})

    def add(self, lane: Lane) -> None:
        head = lane.head or 0
        if lane not in self.entries or self.entries[lane][1] != head:
            self.discard(lane)
            entry = self.entries[lane] = (-lane.priority, head, next(self._arrivals), lane)
            heappush(self._heaps[lane.pools], entry)

    def discard(self, lane: Lane) -> None:
        self.entries.pop(lane, None)
        if lane.job.name in self.parked:
            self.parked[lane.job.name].pop(lane, None)

    def park(self, lane: Lane) -> None:
        if self.entries.pop(lane, None) is not None:
            self.parked.setdefault(lane.job.name, {})[lane] = None

    def unpark(self, jobs: Iterable[str] | None = None) -> None:
        """These jobs, or any, may be below their limit again."""
        for job in list(self.parked) if jobs is None else jobs:
            for lane in self.parked.pop(job, ()):
                self.add(lane)

    def any_fits(self, room: Room) -> bool:
        return self._first(self._fitting(room)) is not None

    def take(self, room: Room) -> dict[Lane, int]:
        """The most urgent lanes and their heads, in order: no more than could each start one attempt."""
        taken: dict[Lane, int] = {}
        wanted = self._fitting(room)
        while self.entries and len(taken) < room[ALL] and (first := self._first(wanted)):
            if not wanted[first[3].pools]:
                urgency, first = first[0], self._first([pools for pools in wanted if wanted[pools]])
                # A higher priority that may still find room has the next turn, before any lower one.
                if first is None or first[0] > urgency:
                    break
            _, head, _, lane = first
            del self.entries[lane]
            wanted[lane.pools] -= 1
            taken[lane], lane.head = head, None
        return taken

    def _fitting(self, room: Room) -> dict[_Pools, int]:
        """How many attempts fit, for each heap that has room."""
        return {pools: free for pools in self._heaps if (free := min(map(room.__getitem__, pools))) > 0}

    def _first(self, among: Iterable[_Pools]) -> _Entry | None:
        first = None
        for pools in among:
            heap = self._heaps[pools]
            while heap and self.entries.get(heap[0][3]) is not heap[0]:
                heappop(heap)
            if heap and (first is None or heap[0] < first):
                first = heap[0]
        return first
