"""The memory store's index of what is due, by lane."""

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from typing import Any, Generic, Protocol, TypeVar


class _Filed(Protocol):
    due: int | None
    place: Any


R = TypeVar("R", bound=_Filed)
_TOLERATED_STALE = 1024


class _Lane(Generic[R]):
    __slots__ = ("buckets", "cursors", "instants")

    def __init__(self) -> None:
        self.instants: list[int] = []  # a heap
        # A record that is alone at its instant needs no list, which the garbage collector would have to walk.
        self.buckets: dict[int, R | list[R]] = {}
        self.cursors: dict[int, int] = {}  # how far a list has been taken


class DueIndex(Generic[R]):
    """Entries are removed lazily: one counts while its record has that lane as `place`, and that `due`."""

    def __init__(self, announce: Callable[[str, int], None]) -> None:
        self._announce = announce
        self._lanes: dict[str, _Lane[R]] = {}
        self._live = 0
        self._removed = 0

    def add(self, record: R, lane: str, due: int) -> None:
        self._live += 1
        queue = self._lanes.get(lane)
        if queue is None:
            queue = self._lanes[lane] = _Lane()
        record.place = queue
        bucket = queue.buckets.get(due)
        if bucket is None:
            queue.buckets[due] = record
            heappush(queue.instants, due)
            if queue.instants[0] == due:
                self._announce(lane, due)
        elif isinstance(bucket, list):
            bucket.append(record)
        else:
            queue.buckets[due] = [bucket, record]

    def remove(self, record: R) -> None:
        record.place = None
        self._live -= 1
        self._removed += 1
        if self._removed > max(_TOLERATED_STALE, self._live):
            self._rebuild()

    def _rebuild(self) -> None:
        lanes, self._lanes = self._lanes, {}
        self._live = self._removed = 0
        for lane, queue in lanes.items():
            for due, bucket in queue.buckets.items():
                for record in bucket if isinstance(bucket, list) else (bucket,):
                    if record.place is queue and record.due == due:
                        self.add(record, lane, due)

    def take(self, lane: str, now: int, limit: int) -> tuple[list[R], int | None]:
        queue = self._lanes.get(lane)
        if queue is None:
            return [], None
        taken: list[R] = []
        instants, buckets, cursors = queue.instants, queue.buckets, queue.cursors
        wanted = limit
        while wanted and instants and (due := instants[0]) <= now:
            bucket = buckets[due]
            if isinstance(bucket, list):
                start = cursors.pop(due, 0)
                entries: Iterable[R] = bucket[start : start + wanted]
                if start + wanted < len(bucket):
                    cursors[due] = start + wanted
                else:
                    del buckets[heappop(instants)]
            else:
                entries = (bucket,)
                del buckets[heappop(instants)]
            for record in entries:
                if record.place is queue and record.due == due:
                    record.place = None
                    taken.append(record)
                    wanted -= 1
        self._live -= len(taken)
        if not instants:
            del self._lanes[lane]
        return taken, instants[0] if instants else None

    def heads(self) -> Iterable[tuple[str, int]]:
        return ((lane, queue.instants[0]) for lane, queue in self._lanes.items())
