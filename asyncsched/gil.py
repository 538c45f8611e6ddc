"""Letting our threads run beside an event loop that is never idle."""

import asyncio
import time

_PERIOD_SECONDS = 0.01
_PAUSE_SECONDS = 0.001


class MakingWay:
    """Within this block the loop waits for a thread, and gives up the GIL for a moment now and then.

    Python forces a switch only once a thread has waited 5 ms without one. A loop of short callbacks lets go
    between them and takes the GIL straight back, so that the wait starts over, for as long as it is busy.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiting = self._ended = 0

    def __enter__(self) -> None:
        self._waiting += 1
        if self._timer is None:  # one timer serves many short waits, which it would slow to set it for each
            self._timer = self._loop.call_later(_PERIOD_SECONDS, self._look, self._ended)

    def __exit__(self, *error: object) -> None:
        self._waiting -= 1
        self._ended += 1

    def _look(self, ended_before: int) -> None:
        self._timer = None
        if self._waiting:
            if self._ended == ended_before:
                time.sleep(_PAUSE_SECONDS)
            self._timer = self._loop.call_later(_PERIOD_SECONDS, self._look, self._ended)
