"""The RRule trigger: a rule's wall times as instants, with RDATE added and EXDATE left out."""

from bisect import bisect_right
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from asyncsched.errors import InvalidTrigger
from asyncsched.timing.instants import DAY, FOREVER, LAST_INSTANT, SECOND, day_of, midnight_of, to_datetime
from asyncsched.timing.offsets import instant_to_wall, wall_to_instant
from asyncsched.timing.rrule.days import picks_any_day
from asyncsched.timing.rrule.describe import describe_rule
from asyncsched.timing.rrule.parser import Rule, parse_rule
from asyncsched.timing.rrule.recurrence import SECONDS_IN, Recurrence, day_parts
from asyncsched.timing.trigger import Trigger, WallClockTrigger, register_trigger
from asyncsched.timing.wall_clock import fixed_time_after, real_time_after


@register_trigger("rrule")
class RRule(WallClockTrigger):
    """Fires by an RFC 5545 recurrence rule, with any DTSTART, RDATE and EXDATE lines.

    The rule counts from DTSTART, or else from `start`, or else from when it is first scheduled.
    """

    __slots__ = ("_given_timezone", "_rule", "text")
    text: str
    _rule: Rule
    _given_timezone: str | None

    def __init__(
        self,
        text: str,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        super().__init__(start, end, timezone)
        rule = parse_rule(text)
        self._set(text=text.strip(), _rule=rule, _given_timezone=self.timezone)
        written = rule.start and rule.start.zone and rule.start.zone.key
        if self.timezone is None:
            self._set(timezone=written)
        elif written not in (None, "UTC", self.timezone):
            raise InvalidTrigger(
                f"RRule's DTSTART is in {written}, but timezone is {self.timezone}; leave timezone out"
            )

    def why_never(self) -> str | None:
        rule = self._rule
        if rule.added:
            return None
        if rule.start is not None and rule.until is not None and rule.until.wall + DAY < rule.start.wall:
            return "UNTIL is before DTSTART"
        # Without DTSTART, a day that is taken from the start could be any: the 1st fits every month.
        start = to_datetime(0 if rule.start is None else rule.start.wall)
        return None if picks_any_day(day_parts(rule, start)) else "no date fits all of the rule's BY parts"

    def _search(self, moment: int, zone: ZoneInfo, anchor: int, seed: str) -> int | None:
        return self._occurrences(zone, anchor).after(moment)

    def _occurrences(self, zone: ZoneInfo, anchor: int) -> "_Occurrences":
        # An anchor that plays no part is dropped, so that schedules share what has been worked out.
        return _occurrences(self, zone, anchor if self._rule.start is None and self._start is None else 0)

    def _starts(self, zone: ZoneInfo, anchor: int) -> tuple[int, ...]:
        written = () if self._rule.start is None else (self._rule.start.instant(zone),)
        return written + super()._starts(zone, anchor)

    def _steady_parts(self, zone: ZoneInfo, anchor: int) -> list[tuple[Trigger, ZoneInfo, int]] | None:
        rule = self._rule
        drifts = SECONDS_IN["DAILY"] % _step(rule) and _step(rule) % SECONDS_IN["HOURLY"]
        return None if drifts or rule.added else super()._steady_parts(zone, anchor)

    def _phrase(self) -> str:
        return describe_rule(self._rule)

    def _arguments(self) -> dict[str, Any]:
        return {"text": self.text, **super()._arguments(), "timezone": self._given_timezone}


class _Occurrences:
    """An RRule bound to a zone and an anchor."""

    def __init__(self, trigger: RRule, zone: ZoneInfo, anchor: int) -> None:
        rule = trigger._rule
        # A rule has whole seconds only.
        if rule.start is not None:
            start = rule.start.wall_in(zone)
        elif trigger._start is not None:
            start = instant_to_wall(trigger._start + -trigger._start % SECOND, zone)
        else:
            start = instant_to_wall(anchor - anchor % SECOND, zone)
        start = min(max(start, midnight_of(1)), LAST_INSTANT + 1)
        is_written = rule.start is not None or trigger._start is not None
        self._zone = zone
        self._walls = Recurrence(rule, start, start_is_written=is_written)
        self._search = real_time_after if _follows_real_time(rule) else fixed_time_after
        self._until = FOREVER
        if rule.until is not None:
            whole_day = DAY - 1 if rule.until.is_date else 0
            self._until = rule.until._replace(wall=rule.until.wall + whole_day).instant(zone)
        self._removed = {stamp.instant(zone) for stamp in rule.removed if not stamp.is_date}
        self._removed_days = {day_of(stamp.wall) for stamp in rule.removed if stamp.is_date}
        self._added = sorted(
            wall_to_instant(stamp.wall + start % DAY, zone) if stamp.is_date else stamp.instant(zone)
            for stamp in rule.added
        )

    def after(self, moment: int) -> int | None:
        while True:
            slot = self._search(moment, self._zone, self._walls.wall_from)
            slots = [] if slot is None or slot > self._until else [slot]
            following = bisect_right(self._added, moment)
            slots += self._added[following : following + 1]
            if not slots:
                return None
            moment = min(slots)
            day = day_of(instant_to_wall(moment, self._zone))
            if day in self._removed_days:
                moment = max(moment, wall_to_instant(midnight_of(day + 1), self._zone) - 1)
            elif moment not in self._removed:
                return moment


_occurrences = lru_cache(maxsize=1_024)(_Occurrences)


def _step(rule: Rule) -> int:
    """The seconds from one period to the next, if a period is a day or less; else a number of days."""
    return SECONDS_IN.get(rule.frequency, SECONDS_IN["DAILY"]) * rule.interval


def _follows_real_time(rule: Rule) -> bool:
    """Whether the rule is a pace, like cron's `*/15` and `0 *`, and not a list of fixed times."""
    hour = SECONDS_IN["HOURLY"]
    if rule.count is not None:  # a second pass would add to the count
        return False
    return _step(rule) < hour and not rule.minutes if rule.hours else _step(rule) <= hour
