"""How many more attempts a node can start."""

from collections import Counter
from collections.abc import Iterable

from asyncsched.engine.lanes import SUSPECTS
from asyncsched.engine.settings import Settings

ALL = "all"
"""The pool that every attempt takes a place in, beside that of its executor and that of SUSPECTS."""

Room = dict[object, int]
"""The free places in each pool. A claim adds a pool for each job with a `max_concurrency`."""


class Pools:
    def __init__(self, settings: Settings) -> None:
        self.occupied: Counter[object] = Counter()
        """Not counted for ALL and "loop", which the number of active attempts stands for."""
        self._sizes: Room = {
            ALL: settings.max_concurrent_runs,
            "loop": settings.max_concurrent_runs,
            "thread": settings.max_threads,
            "process": settings.max_processes,
            SUSPECTS: 1,
        }

    def room(self, active: int, promised: Iterable[Room], most: int) -> Room:
        """What is left beside the active attempts, and beside the claims that are under way."""
        room = self._sizes.copy()
        for pool, count in self.occupied.items():
            room[pool] -= count
        room[ALL] -= active
        for other in promised:
            for pool in room:
                room[pool] -= max(0, min(other[pool], other[ALL]))
        room[ALL] = max(0, min(most, room[ALL]))
        return room
