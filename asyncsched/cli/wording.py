"""Times and statuses as people read them."""

from datetime import datetime, timedelta, tzinfo

from asyncsched import Run
from asyncsched.cli.output import Colored
from asyncsched.timing import local_time

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))
_STATUS_COLORS = {"succeeded": "green", "failed": "red", "timed_out": "red", "running": "cyan"}


def moment(instant: datetime | None, zone: tzinfo) -> str | None:
    return None if instant is None else f"{local_time(instant, zone):%Y-%m-%d %H:%M:%S %Z}"


def span(duration: timedelta) -> str:
    seconds = abs(duration.total_seconds())
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.3g} s"


def from_now(instant: datetime, now: datetime) -> str:
    distance = span(timedelta(seconds=max(1, round(abs(instant - now).total_seconds()))))
    return f"in {distance}" if instant > now else f"{distance} ago"


def status(run: Run) -> Colored:
    return Colored(run.status.value, _STATUS_COLORS.get(run.status, "yellow"))
