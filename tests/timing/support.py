"""What keeps these tests independent of the machine's speed and of its time zone data."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

_FIRST_UNSETTLED_YEAR = 2026


@contextmanager
def at_most_calls(limit: int) -> Iterator[None]:
    """Bound the work done in the block by its function calls, which no busy machine or collection adds to."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    previous = sys.getprofile()
    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(previous)
    assert 0 < calls <= limit


def is_overtaken(times: Iterable[str], zone: str) -> bool:
    """Whether a zone has changed its rules since these times, then still ahead, were recorded."""
    return any(
        moment.year >= _FIRST_UNSETTLED_YEAR
        and moment.astimezone(ZoneInfo(zone)).utcoffset() != moment.utcoffset()
        for moment in map(datetime.fromisoformat, times)
    )
