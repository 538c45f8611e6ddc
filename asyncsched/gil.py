"""Letting our threads run beside an event loop that is never idle."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PERIOD_SECONDS = 0.01
_PAUSE_SECONDS = 0.001


@contextmanager
def making_way() -> Iterator[None]:
    """While the loop waits for a thread, have it give up the GIL for a moment now and then.

    Python forces a switch only once a thread has waited 5 ms without one. A loop of short callbacks lets go
    between them and takes the GIL straight back, so that the wait starts over, for as long as it is busy.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def step_aside() -> None:
        nonlocal timer
        time.sleep(_PAUSE_SECONDS)
        timer = loop.call_later(_PERIOD_SECONDS, step_aside)

    timer = loop.call_later(_PERIOD_SECONDS, step_aside)
    try:
        yield
    finally:
        timer.cancel()
