"""The calendars that exclude whole days, or the same hours of each day."""

import re
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable
from datetime import date, time, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from asyncsched.errors import InvalidCalendar
from asyncsched.timing.calendar import BuiltinCalendar, Calendar, register_calendar
from asyncsched.timing.instants import DAY, FOREVER, LAST_DAY, day_of, days_of_month, midnight_of, weekday_of
from asyncsched.timing.offsets import instant_to_wall
from asyncsched.timing.parsing import (
    items_of,
    parse_date,
    parse_time,
    parse_weekdays,
    since_midnight,
    weekday_names,
)
from asyncsched.timing.wall_clock import stretch_end
from asyncsched.timing.wording import MONTHS, WEEKDAYS, date_text, listed, ordinal, time_text

_LEAP_YEAR = 2000
_MOST_DATES_DESCRIBED = 6


class DayCalendar(BuiltinCalendar):
    """A calendar that excludes whole days, which it lists a year at a time."""

    __slots__ = ()

    @abstractmethod
    def _days_in(self, year: int) -> Iterable[int]:
        """The excluded days, numbered as by `date.toordinal`. Days of other years are ignored."""

    def _edges_around(self, day: int) -> tuple[tuple[int, ...], int]:
        """The days on which exclusion begins and ends by turns, and the first day that they don't cover."""
        return _edges_in(self, date.fromordinal(day).year)

    def _stretch_end(self, instant: int, zone: ZoneInfo, excluded: bool) -> int:
        zone = self._zone(zone)
        wall = instant_to_wall(instant, zone)
        day = day_of(wall)
        edges, uncovered = self._edges_around(day)
        passed = bisect_right(edges, day)
        if passed % 2 != excluded:
            return instant
        until = edges[passed] if passed < len(edges) else uncovered
        return FOREVER if until > LAST_DAY else stretch_end(instant, wall, midnight_of(until), zone)


@lru_cache(maxsize=2_048)
def _edges_in(calendar: DayCalendar, year: int) -> tuple[tuple[int, ...], int]:
    days = _days_of_year(year)
    return _edges(day for day in calendar._days_in(year) if day in days), days.stop


def _edges(days: Iterable[int]) -> tuple[int, ...]:
    begins = set(days)
    return tuple(sorted(begins ^ {day + 1 for day in begins}))


def _days_of_year(year: int) -> range:
    return range(days_of_month(year, 1).start, days_of_month(year, 12).stop)


@register_calendar("annual")
class AnnualCalendar(DayCalendar):
    """Excludes the same dates every year, given as "MM-DD". Of a `date`, the year is ignored."""

    __slots__ = ("_dates", "days")
    days: tuple[str, ...]
    _dates: tuple[date, ...]

    def __init__(self, days: Iterable[str | date], *, timezone: str | tzinfo | None = None) -> None:
        super().__init__(timezone)
        dates = sorted(set(map(_annual_date, items_of(days, "days", InvalidCalendar, '["12-25"]'))))
        self._set(days=tuple(f"{day:%m-%d}" for day in dates), _dates=tuple(dates))

    def _days_in(self, year: int) -> Iterable[int]:
        for day in self._dates:
            yield from days_of_month(year, day.month)[day.day - 1 : day.day]

    def _phrase(self) -> str:
        dates = [f"{day.day} {MONTHS[day.month - 1]}" for day in self._dates]
        return f"{_some_of(dates)} every year" if dates else "nothing"

    def _arguments(self) -> dict[str, Any]:
        return {"days": list(self.days), "timezone": self.timezone}


def _annual_date(value: str | date) -> date:
    if isinstance(value, date):
        return parse_date(value, "an annual day", InvalidCalendar).replace(year=_LEAP_YEAR)
    match = isinstance(value, str) and re.fullmatch(r"(\d\d?)-(\d\d?)", value.strip())
    if not match or not 1 <= int(match[1]) <= 12:
        raise InvalidCalendar(
            f'an annual day is {value!r}; give the month and then the day, such as "12-25", '
            "or use HolidayCalendar for a date in one year"
        )
    month, day = int(match[1]), int(match[2])
    length = len(days_of_month(_LEAP_YEAR, month))
    if not 1 <= day <= length:
        raise InvalidCalendar(f"an annual day is {value!r}, but {MONTHS[month - 1]} has days 1 to {length}")
    return date(_LEAP_YEAR, month, day)


def _some_of(dates: list[str]) -> str:
    if len(dates) > _MOST_DATES_DESCRIBED:
        return f"{len(dates):,} dates from {dates[0]} to {dates[-1]}"
    return listed(dates)


@register_calendar("holiday")
class HolidayCalendar(DayCalendar):
    """Excludes particular dates."""

    __slots__ = ("_edges", "dates")
    dates: tuple[date, ...]
    _edges: tuple[int, ...]

    def __init__(self, dates: Iterable[date | str], *, timezone: str | tzinfo | None = None) -> None:
        super().__init__(timezone)
        given = items_of(dates, "dates", InvalidCalendar, '["2030-12-25"]')
        if not given and getattr(dates, "expand", False):
            raise InvalidCalendar(
                "dates is an object of the holidays package, which lists none until it is given years=; "
                "give those, or use PublicHolidays"
            )
        self._set(dates=tuple(sorted({parse_date(day, "a holiday", InvalidCalendar) for day in given})))
        self._set(_edges=_edges(self._days_in(0)))

    def _days_in(self, year: int) -> Iterable[int]:
        return map(date.toordinal, self.dates)

    def _edges_around(self, day: int) -> tuple[tuple[int, ...], int]:
        return self._edges, LAST_DAY + 1

    def _phrase(self) -> str:
        return _some_of([date_text(day) for day in self.dates]) if self.dates else "nothing"

    def _arguments(self) -> dict[str, Any]:
        return {"dates": [day.isoformat() for day in self.dates], "timezone": self.timezone}


@register_calendar("weekly")
class WeeklyCalendar(DayCalendar):
    """Excludes days of the week, given by name."""

    __slots__ = ("_weekdays", "days")
    days: tuple[str, ...]
    _weekdays: tuple[int, ...]

    def __init__(self, days: Iterable[str], *, timezone: str | tzinfo | None = None) -> None:
        super().__init__(timezone)
        weekdays = parse_weekdays(days, "days", InvalidCalendar)
        self._set(days=weekday_names(weekdays), _weekdays=weekdays)

    def _days_in(self, year: int) -> Iterable[int]:
        return (day for day in _days_of_year(year) if weekday_of(day) in self._weekdays)

    def _weekly_part(self) -> Calendar:
        return self

    def _phrase(self) -> str:
        return listed([f"{WEEKDAYS[weekday]}s" for weekday in self._weekdays] or ["nothing"])

    def _arguments(self) -> dict[str, Any]:
        return {"days": list(self.days), "timezone": self.timezone}


@register_calendar("monthly")
class MonthlyCalendar(DayCalendar):
    """Excludes days of the month; -1 is the last."""

    __slots__ = ("days",)
    days: tuple[int, ...]

    def __init__(self, days: Iterable[int], *, timezone: str | tzinfo | None = None) -> None:
        super().__init__(timezone)
        given = items_of(days, "days", InvalidCalendar, "[1, 15]")
        for day in given:
            if not isinstance(day, int) or isinstance(day, bool) or not 1 <= abs(day) <= 31:
                raise InvalidCalendar(f"a day of the month is {day!r}; give 1 to 31, or -1 for the last")
        self._set(days=tuple(sorted(set(given), key=lambda day: (day < 0, day))))

    def _days_in(self, year: int) -> Iterable[int]:
        for month in range(1, 13):
            days = days_of_month(year, month)
            yield from (days[n - 1 if n > 0 else n] for n in self.days if abs(n) <= len(days))

    def _phrase(self) -> str:
        return f"the {listed(map(ordinal, self.days))} day of each month" if self.days else "nothing"

    def _arguments(self) -> dict[str, Any]:
        return {"days": list(self.days), "timezone": self.timezone}


@register_calendar("daily")
class DailyCalendar(BuiltinCalendar):
    """Excludes each day from `start` up to, but not including, `end`. It may cross midnight."""

    __slots__ = ("_begins", "_length", "end", "start")
    start: time
    end: time
    _begins: int
    _length: int

    def __init__(self, start: time | str, end: time | str, *, timezone: str | tzinfo | None = None) -> None:
        super().__init__(timezone)
        start, end = parse_time(start, "start", InvalidCalendar), parse_time(end, "end", InvalidCalendar)
        if start == end:
            raise InvalidCalendar(
                f"start and end are both {time_text(start)}, which could mean no time or all day; "
                "give two different times, or use WeeklyCalendar for whole days"
            )
        begins = since_midnight(start)
        self._set(start=start, end=end, _begins=begins, _length=(since_midnight(end) - begins) % DAY)

    def _stretch_end(self, instant: int, zone: ZoneInfo, excluded: bool) -> int:
        zone = self._zone(zone)
        wall = instant_to_wall(instant, zone)
        elapsed = (wall - self._begins) % DAY
        if (elapsed < self._length) != excluded:
            return instant
        return stretch_end(instant, wall, wall - elapsed + (self._length if excluded else DAY), zone)

    def _weekly_part(self) -> Calendar:
        return self

    def _phrase(self) -> str:
        return f"{time_text(self.start)} to {time_text(self.end)} each day"

    def _arguments(self) -> dict[str, Any]:
        return {"start": time_text(self.start), "end": time_text(self.end), "timezone": self.timezone}
