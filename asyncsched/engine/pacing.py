"""Starting tasks a slice at a time, since the first steps of all in a slice run in one go."""

import asyncio
from collections.abc import Callable, Sequence

from asyncsched.clock import Clock
from asyncsched.engine.attempts import Attempt
from asyncsched.timing import MILLISECOND

# So few that short runs are freed again before they set off the garbage collector.
_LARGEST_SLICE = 64
_FIRST_SLICE = 8
# A little over the 5 ms after which Python hands the GIL to a waiting thread. With shorter slices the wait
# would start over each time, and other threads, such as the heartbeat's, would starve.
_SHORTEST_STALL = 6 * MILLISECOND


class Pacer:
    """Sizes each slice by how long the last one held up the host's loop."""

    def __init__(self, clock: Clock, create_tasks: Callable[[list[Attempt]], None]) -> None:
        self._clock = clock
        self._create_tasks = create_tasks
        self._loop = asyncio.get_running_loop()
        self._queued: list[Attempt] = []
        self._slice: list[Attempt] = []
        self._size = _FIRST_SLICE
        self._stall = 0

    def add(self, attempts: Sequence[Attempt]) -> None:
        self._queued += attempts
        if not self._slice:
            self._start_slice()

    async def let_begin(self) -> bool:
        """Wait briefly for all first steps, in which short runs end, and say whether they were taken."""
        if self._slice:
            deadline = self._clock.monotonic() + 2 * _SHORTEST_STALL
            while self._slice and self._clock.monotonic() < deadline:
                await asyncio.sleep(0)
        return not self._slice

    async def shorten_to(self, count: int) -> None:
        while len(self._queued) + len(self._slice) > count:
            await asyncio.sleep(0)

    def _start_slice(self) -> None:
        self._slice, self._queued = self._queued[: self._size], self._queued[self._size :]
        if self._slice:
            # The loop calls back in order, so just these tasks come between the two.
            self._loop.call_soon(self._start_timing)
            began = self._clock.monotonic()
            self._create_tasks(self._slice)  # an eager task factory takes their first steps here
            self._stall = self._clock.monotonic() - began
            self._loop.call_soon(self._end_slice)

    def _start_timing(self) -> None:
        self._stall -= self._clock.monotonic()

    def _end_slice(self) -> None:
        stall = max(1, self._stall + self._clock.monotonic())
        self._size = min(_LARGEST_SLICE, len(self._slice) * _SHORTEST_STALL // stall + 1)
        self._start_slice()
