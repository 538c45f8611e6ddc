"""Times, durations, values and links, as the pages show them."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from typing import Any
from urllib.parse import urlencode

from asyncsched.model.tracebacks import exception_line
from asyncsched.timing import local_time

_LONGEST_JSON = 20_000
_LONGEST_SUMMARY = 160
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    if seconds < 0.001:
        return "<1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else _in_units(round(seconds))


def relative(moment: datetime, now: datetime) -> str:
    seconds = round(moment.timestamp() - now.timestamp())
    if seconds == 0:
        return "now"
    # Seconds would only make a whole column flicker at each refresh.
    span = _in_units(abs(seconds) if abs(seconds) < 60 else abs(seconds) // 60 * 60)
    return f"in {span}" if seconds > 0 else f"{span} ago"


def _in_units(seconds: int) -> str:
    """The largest unit that fits, and the next one unless the count is large."""
    parts: list[tuple[int, str]] = []
    for unit, size in _UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append((count, unit))
    shown = parts[: 1 if parts[0][0] >= 10 else 2]
    return " ".join(f"{count:,} {unit}" for count, unit in shown if count)


def wall_time(moment: datetime, now: datetime, zone: tzinfo) -> str:
    local = local_time(moment, zone)
    year = "" if local.year == now.astimezone(zone).year else f" {local.year}"
    return f"{local:%a} {local.day} {local:%b}{year}, {local:%H:%M:%S}"


def pretty_json(value: object) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    if len(text) <= _LONGEST_JSON:
        return text
    return f"{text[:_LONGEST_JSON]}\n… and {len(text) - _LONGEST_JSON:,} more characters"


def error_summary(error: str) -> str:
    line = exception_line(error)
    return line if len(line) <= _LONGEST_SUMMARY else f"{line[:_LONGEST_SUMMARY]}…"


def sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:]}{'' if message.endswith(('.', '?')) else '.'}"


def link(path: str, **parameters: object) -> str:
    """Relative, and ids go in the query: so it holds under any prefix and behind any proxy."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


FILTERS: dict[str, Callable[..., Any]] = {
    "duration": duration,
    "relative": relative,
    "wall_time": wall_time,
    "pretty_json": pretty_json,
    "error_summary": error_summary,
    "sentence": sentence,
    "number": "{:,}".format,
}
