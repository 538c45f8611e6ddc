"""Slots at a steady pace within the same hours of each day."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta, tzinfo
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from asyncsched.errors import InvalidTrigger
from asyncsched.timing import wording
from asyncsched.timing.instants import DAY, HOUR, day_of, midnight_of, to_timedelta, weekday_of
from asyncsched.timing.marks import END_OF_GAP, Marks, marks_of_grid
from asyncsched.timing.parsing import parse_period, parse_time, parse_weekdays, since_midnight, weekday_names
from asyncsched.timing.trigger import WallClockTrigger, register_trigger
from asyncsched.timing.wall_clock import fixed_time_after, real_time_after

_EVERY_WEEKDAY = tuple(range(7))


@register_trigger("daily_window")
class DailyWindow(WallClockTrigger):
    """Fires at `opens` and then `every` so often up to and including `closes`.

    The window may cross midnight; `days` names the days on which it opens.
    """

    __slots__ = ("_every", "_length", "_opens", "_weekdays", "closes", "days", "every", "opens")
    every: timedelta
    opens: time
    closes: time
    days: tuple[str, ...] | None
    _every: int
    _opens: int
    _length: int
    _weekdays: tuple[int, ...]

    def __init__(
        self,
        every: timedelta | float,
        *,
        opens: time | str,
        closes: time | str,
        days: Iterable[str] | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        super().__init__(start, end, timezone)
        step = parse_period(every, "DailyWindow's every")
        if step > DAY:
            raise InvalidTrigger(
                f"DailyWindow's every is {wording.duration_text(step)}, but it starts afresh each day; "
                "give a day at most, or use CalendarInterval"
            )
        opens = parse_time(opens, "opens", InvalidTrigger)
        closes = parse_time(closes, "closes", InvalidTrigger)
        weekdays = _EVERY_WEEKDAY if days is None else parse_weekdays(days, "days", InvalidTrigger)
        if not weekdays:
            raise InvalidTrigger('days is empty; name some, as in ["MON-FRI"], or leave it out for every day')
        self._set(
            every=to_timedelta(step),
            opens=opens,
            closes=closes,
            days=None if days is None else weekday_names(weekdays),
            _every=step,
            _opens=since_midnight(opens),
            _length=(since_midnight(closes) - since_midnight(opens)) % DAY,
            _weekdays=weekdays,
        )

    def _search(self, moment: int, zone: ZoneInfo, anchor: int, seed: str) -> int | None:
        whole_window = partial(self._wall_from, self._length)
        if self._every >= HOUR or self._every > self._length:
            return fixed_time_after(moment, zone, whole_window)
        # A quick pace carries on through a repeated hour, as cron's */15 does. Only the opening is fixed.
        opening = fixed_time_after(moment, zone, partial(self._wall_from, 0))
        paced = real_time_after(moment, zone, whole_window)
        return min((slot for slot in (opening, paced) if slot is not None), default=None)

    def _wall_from(self, length: int, earliest: int) -> int:
        day = day_of(earliest - self._opens)
        while True:
            if weekday_of(day) in self._weekdays:
                opening = midnight_of(day) + self._opens
                wall = max(opening, earliest + (opening - earliest) % self._every)
                if wall <= opening + length:
                    return wall
            day += 1

    def _marks(self, anchor: int) -> Marks | None:
        marks = marks_of_grid(self._opens, self._every)
        return marks and marks | END_OF_GAP

    def _phrase(self) -> str:
        pace = wording.every(wording.duration_text(self._every))
        days = "every day" if self._weekdays == _EVERY_WEEKDAY else wording.weekdays_text(self._weekdays)
        return f"{pace} from {wording.time_text(self.opens)} to {wording.time_text(self.closes)}, {days}"

    def _arguments(self) -> dict[str, Any]:
        return {
            "every": self.every,
            "opens": wording.time_text(self.opens),
            "closes": wording.time_text(self.closes),
            "days": self.days and list(self.days),
            **super()._arguments(),
        }
