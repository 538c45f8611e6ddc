"""Cron triggers and calendars against walks that share no code with them."""

import calendar
import random
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from asyncsched.errors import InvalidCalendar
from asyncsched.timing import Interval, decode_calendar, encode_calendar
from asyncsched.timing.cron import Cron, CronCalendar

at = datetime.fromisoformat
QUARTER = timedelta(minutes=15)
ZONE_YEARS = [
    *(("America/New_York", 2024), ("Europe/Dublin", 2041), ("Australia/Lord_Howe", 2025)),
    *(("America/Santiago", 2022), ("America/Havana", 2023), ("Antarctica/Troll", 2024)),
    *(("Pacific/Apia", 2011), ("Africa/Casablanca", 2023), ("America/Boa_Vista", 2000)),
    ("Pacific/Kwajalein", 1969),
]
MINUTES = {"0": {0}, "30": {30}, "15,45": {15, 45}, "*/15": {0, 15, 30, 45}, "0/30": {0, 30}}
HOURS = {
    **{str(hour): {hour} for hour in (0, 1, 2, 3, 12, 23)},
    "23-2": {23, 0, 1, 2},
    "*/2": set(range(0, 24, 2)),
    "0-23": set(range(24)),
    "*": set(range(24)),
}
WEEKDAYS = {"*": set(range(7)), "SUN": {6}, "FRI-SUN": {4, 5, 6}, "MON,THU": {0, 3}}


@cache
def walks_across_changes(name: str, year: int) -> list[list[tuple[datetime, datetime]]]:
    """For each clock change of the year, (instant, wall time) every quarter hour for five days each way."""
    zone = ZoneInfo(name)
    days = [datetime(year, 1, 1, tzinfo=UTC) + timedelta(day) for day in range(366)]
    eves = [a for a, b in pairwise(days) if a.astimezone(zone).utcoffset() != b.astimezone(zone).utcoffset()]
    assert eves
    walks = [[eve + step * QUARTER for step in range(-480, 480)] for eve in eves]
    return [[(moment, moment.astimezone(zone).replace(tzinfo=None)) for moment in walk] for walk in walks]


def walked_fires(walk, minute: str, hour: str, weekday: str) -> list[datetime]:
    def matches(wall: datetime) -> bool:
        return (
            wall.minute in MINUTES[minute]
            and wall.hour in HOURS[hour]
            and wall.weekday() in WEEKDAYS[weekday]
        )

    if "/" in minute or hour.startswith("*") or len(HOURS[hour]) == 24:
        return [moment for moment, wall in walk if matches(wall)]
    found, reached = [], walk[0][1] - QUARTER
    for moment, wall in walk:
        newly_reached = [reached + QUARTER * (n + 1) for n in range((wall - reached) // QUARTER)]
        if any(map(matches, newly_reached)):
            found.append(moment)
        reached = max(reached, wall)
    return found


@pytest.mark.parametrize(("zone", "year"), ZONE_YEARS)
def test_triggers_agree_with_a_walk_across_clock_changes(zone, year):
    rng = random.Random(zone)
    for walk in walks_across_changes(zone, year):
        for _ in range(25):
            minute, hour, weekday = (rng.choice(list(field)) for field in (MINUTES, HOURS, WEEKDAYS))
            expression = rng.choice([f"{minute} {hour} * * {weekday}", f"0 {minute} {hour} ? * {weekday}"])
            cron, expected = Cron(expression, timezone=zone), walked_fires(walk, minute, hour, weekday)
            for moment, _ in walk[1:480:37] + walk[480:590]:
                moment -= timedelta(seconds=rng.choice([0, 1]))
                following = next((slot for slot in expected if slot > moment), None)
                found = cron.next_after(moment).astimezone(UTC)
                assert found == following if following else found > walk[-1][0], (expression, moment)


@pytest.mark.parametrize(("zone", "year"), ZONE_YEARS)
def test_calendars_agree_with_a_walk_across_clock_changes(zone, year):
    rng = random.Random(zone)
    for walk in walks_across_changes(zone, year):
        quarters = Interval(minutes=15, start=walk[0][0], end=walk[-1][0])
        for _ in range(4):
            hour, weekday = rng.choice(list(HOURS)), rng.choice(list(WEEKDAYS))
            text, minutes = rng.choice([("*", range(60)), ("20-50", range(20, 51))])
            expression = rng.choice([f"{text} {hour} * * {weekday}", f"* {text} {hour} ? * {weekday}"])
            excluded = CronCalendar(expression, timezone=zone)
            inside = {
                moment
                for moment, wall in walk
                if wall.minute in minutes and wall.hour in HOURS[hour] and wall.weekday() in WEEKDAYS[weekday]
            }
            outside = {moment for moment, _ in walk} - inside
            for rule, expected in ((excluded, outside), (~excluded, inside)):
                assert quarters.upcoming(walk[0][0] - QUARTER, 999, calendar=rule) == sorted(expected), rule


def picked_days(year: int, month: int) -> dict[str, list[date]]:
    """What each special day form means in one month."""
    days = [date(year, month, day + 1) for day in range(calendar.monthrange(year, month)[1])]
    working = [day for day in days if day.weekday() < 5]
    fridays = [day for day in days if day.weekday() == 4]

    def nearest(targets: list[date]) -> list[date]:
        return [min(working, key=lambda day: abs(day - target)) for target in targets]

    return {
        **{f"{n}W * ?": nearest(days[n - 1 : n]) for n in (1, 10, 28, 30, 31)},
        **{f"L-{n} * ?": days[::-1][n : n + 1] for n in (0, 3, 29)},
        **{f"L-{n}W * ?": nearest(days[::-1][n : n + 1]) for n in (0, 2, 30)},
        **{f"? * 6#{n}": fridays[n - 1 : n] for n in (1, 5)},
        "? * 6L": fridays[-1:],
        "30-2 * ?": days[:2] + days[29:],
    }


def test_special_days_agree_with_a_walk_through_every_kind_of_month():
    months = [picked_days(year, month) for year in range(2085, 2115) for month in range(1, 13)]
    for form in months[0]:
        expected = [day for month in months for day in month[form]]
        found = Cron(f"0 0 12 {form}").upcoming(at("2085-01-01T00:00Z"), len(expected))
        assert [slot.date() for slot in found] == expected, form


def test_a_calendar_excludes_a_quartz_second_but_a_crontab_minute():
    moments = [at(f"2026-01-01T{time}Z") for time in ("08:59:59.9", "09:00:00.9", "09:00:59.9", "09:01")]
    assert [CronCalendar("0 0 9 * * ?").excludes(moment) for moment in moments] == [False, True, False, False]
    assert [CronCalendar("0 9 * * *").excludes(moment) for moment in moments] == [False, True, True, False]
    assert CronCalendar("0 9 * * *").excludes(at("2026-01-01T09:00+05:30"))


@pytest.mark.parametrize(
    ("expression", "resumes"),
    [
        ("0-29 * * * * ?", "2026-01-03T00:00:30Z"),
        ("* * * * SAT,SUN", "2026-01-05T00:00Z"),
        ("* * 1-30 * *", "2026-01-31T00:00Z"),
        ("* * * * JAN-NOV ?", "2026-12-01T00:00Z"),
        ("* * * * * ? 2020-2099", "2100-01-01T00:00Z"),
        ("* * * * *", None),
        ("* * 1-31 * MON", None),
    ],
)
def test_a_millisecond_interval_jumps_over_what_is_excluded(expression, resumes):
    start = at("2026-01-03T00:00Z")
    found = Interval(milliseconds=1, start=start).upcoming(start, 1, calendar=CronCalendar(expression))
    assert found == ([at(resumes)] if resumes else [])


def test_a_calendar_is_a_value():
    nights = CronCalendar("* * 0-7,18-23 ? * *", timezone="Europe/Berlin")
    assert decode_calendar(encode_calendar(nights)) == nights
    assert nights.describe() == "Excludes every second, between 18:00 and 07:59 (Europe/Berlin)"


def test_a_calendar_has_no_id_to_hash():
    with pytest.raises(InvalidCalendar, match="no id"):
        CronCalendar("H 9 * * *")
