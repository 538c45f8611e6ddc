"""Starting tasks a slice at a time, since the first steps of all in a slice run in one go."""

import asyncio
from collections.abc import Callable, Sequence

from asyncsched.clock import Clock
from asyncsched.engine.attempts import Attempt
from asyncsched.timing import MILLISECOND

# So few that short runs are freed again before they set off the garbage collector.
_LARGEST_SLICE = 64
_FIRST_SLICE = 8
_SLICES_AWAITED = 16
_STALL_AIMED_AT = 2 * MILLISECOND


class Pacer:
    """Sizes each slice by how long the last one held up the host's loop."""

    def __init__(self, clock: Clock, create_tasks: Callable[[list[Attempt]], None]) -> None:
        self._clock = clock
        self._create_tasks = create_tasks
        self._loop = asyncio.get_running_loop()
        self._queued: list[Attempt] = []
        self._slice: list[Attempt] = []
        self._size = _FIRST_SLICE
        self._began = 0

    def add(self, attempts: Sequence[Attempt]) -> None:
        self._queued += attempts
        if not self._slice:
            self._start_slice()

    async def let_begin(self, batch: int) -> None:
        """Wait for first steps, in which short runs end, so that the next turn can replace them all.

        After a few slices it waits only while urgent work would queue behind more than a batch.
        """
        waited = 0
        while len(self._queued) + len(self._slice) > (0 if waited < _SLICES_AWAITED else batch):
            waited += 1
            await asyncio.sleep(0)

    def _start_slice(self) -> None:
        self._slice, self._queued = self._queued[: self._size], self._queued[self._size :]
        if self._slice:
            # The loop calls back in order, so just these tasks come between the two.
            self._loop.call_soon(self._start_timing)
            self._create_tasks(self._slice)
            self._loop.call_soon(self._end_slice)

    def _start_timing(self) -> None:
        self._began = self._clock.monotonic()

    def _end_slice(self) -> None:
        fitting = len(self._slice) * _STALL_AIMED_AT // max(1, self._clock.monotonic() - self._began)
        self._size = max(1, min(_LARGEST_SLICE, fitting))
        self._start_slice()
