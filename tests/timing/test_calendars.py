import pickle
import sys
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import holidays
import pytest

from asyncsched.errors import InvalidCalendar, MissingExtra
from asyncsched.timing import (
    AnnualCalendar,
    AnyOf,
    BusinessDay,
    CalendarInterval,
    Cron,
    CronCalendar,
    DailyCalendar,
    DailyWindow,
    HolidayCalendar,
    Interval,
    MonthlyCalendar,
    PublicHolidays,
    RRule,
    WeeklyCalendar,
    decode_calendar,
    encode_calendar,
)
from tests.timing.support import at_most_calls

SATURDAY = datetime(2026, 1, 3, tzinfo=UTC)
WEEKEND = WeeklyCalendar(["SAT", "SUN"])
NIGHT = DailyCalendar("22:00", "06:00")
CHRISTMAS = AnnualCalendar(["12-25"])
EVERY_MILLISECOND = Interval(milliseconds=1)

DESCRIBED = [
    (AnnualCalendar(["12-25", date(2020, 1, 1)]), "Excludes 1 January and 25 December every year"),
    (HolidayCalendar([date(2026, 4, 3)], timezone="Asia/Tokyo"), "Excludes 3 April 2026 (Asia/Tokyo)"),
    (
        HolidayCalendar(f"2026-08-{day}" for day in range(10, 20)),
        "Excludes 10 dates from 10 August 2026 to 19 August 2026",
    ),
    (HolidayCalendar([]), "Excludes nothing"),
    (WeeklyCalendar(["sunday", "Sat"]), "Excludes Saturdays and Sundays"),
    (MonthlyCalendar([-1, 15, 1]), "Excludes the 1st, 15th and last day of each month"),
    (PublicHolidays("de", subdivision="Berlin"), "Excludes public holidays in DE-BE"),
    (~NIGHT, "Excludes all but 22:00 to 06:00 each day"),
    (WEEKEND | NIGHT, "Excludes Saturdays and Sundays, and 22:00 to 06:00 each day"),
    (~(WEEKEND | CHRISTMAS), "Excludes all but (Saturdays and Sundays, and 25 December every year)"),
]


@pytest.mark.parametrize(("calendar", "text"), DESCRIBED)
def test_calendars_are_described_values(calendar, text):
    assert calendar.describe() == text
    stored = decode_calendar(encode_calendar(calendar))
    assert stored == calendar == pickle.loads(pickle.dumps(calendar)) == eval(repr(calendar)) == ~~calendar
    assert hash(stored) == hash(calendar)
    assert calendar != ~calendar
    with pytest.raises(AttributeError, match="immutable"):
        calendar.timezone = "UTC"


@pytest.mark.parametrize(
    ("calendar", "moment", "excluded"),
    [
        (NIGHT, "2026-01-01T22:00Z", True),
        (NIGHT, "2026-01-01T05:59:59.999999Z", True),
        (NIGHT, "2026-01-01T06:00Z", False),
        (WEEKEND, "2026-01-03T00:10+05:30", True),
        (WeeklyCalendar(["SAT"], timezone="UTC"), "2026-01-03T00:10+05:30", False),
        (CronCalendar("* 0 * * *"), "2026-01-03T00:10+05:30", True),
        (AnnualCalendar(["02-29"]), "2026-03-01T12:00Z", False),
        (MonthlyCalendar([31]), "2026-04-30T12:00Z", False),
        (MonthlyCalendar([-1]), "2026-04-30T12:00Z", True),
        (PublicHolidays("DE", subdivision="BE"), "2027-03-08T12:00Z", True),
        (PublicHolidays("DE"), "2027-03-08T12:00Z", False),
        (PublicHolidays("SE"), "2024-04-07T12:00Z", False),  # an ordinary Sunday
        (PublicHolidays("US"), "2021-12-31T12:00Z", True),  # New Year's Day, observed
    ],
)
def test_excludes(calendar, moment, excluded):
    assert calendar.excludes(datetime.fromisoformat(moment)) is excluded
    assert (~calendar).excludes(datetime.fromisoformat(moment)) is not excluded


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: AnnualCalendar("12-25"), "give a list"),
        (lambda: AnnualCalendar(["25-12"]), "month and then the day"),
        (lambda: AnnualCalendar(["04-31"]), "April has days 1 to 30"),
        (lambda: AnnualCalendar(["2026-12-25"]), "HolidayCalendar"),
        (lambda: HolidayCalendar(["2026-02-30"]), "ISO text"),
        (lambda: HolidayCalendar([SATURDAY]), r"\.date\(\)"),
        (lambda: HolidayCalendar(holidays.country_holidays("US")), "years=.*PublicHolidays"),
        (lambda: WeeklyCalendar([5, 6]), "day names"),
        (lambda: WeeklyCalendar(["SATURN"]), "SATURN"),
        (lambda: MonthlyCalendar([0]), "1 to 31"),
        (lambda: DailyCalendar("06:00", "06:00"), "two different times"),
        (lambda: DailyCalendar("25:00", "06:00"), "start is '25:00'"),
        (lambda: PublicHolidays("XX"), "ISO country code"),
        (lambda: PublicHolidays("DE", subdivision="ZZ"), "use one of BB, BE"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(InvalidCalendar, match=cause):
        build()


def test_public_holidays_without_the_extra(monkeypatch):
    stored = encode_calendar(PublicHolidays("DE"))
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(MissingExtra, match=r"asyncsched\[holidays\]"):
        PublicHolidays("DE")
    with pytest.raises(InvalidCalendar, match=r"asyncsched\[holidays\]"):
        decode_calendar(stored)


def test_a_yearly_exclusion_that_once_fell_on_a_weekend_still_counts():
    calendar = decode_calendar(encode_calendar(WEEKEND | AnnualCalendar([date(2015, 7, 4)])))
    slots = Cron("0 9 * * *").upcoming(datetime(2016, 7, 1, 9, tzinfo=UTC), 1, calendar=calendar)
    assert slots == [datetime(2016, 7, 5, 9, tzinfo=UTC)]


def test_a_calendar_without_a_zone_takes_the_triggers():
    (slot,) = Cron("0 1 * * *", timezone="Asia/Tokyo").upcoming(SATURDAY, 1, calendar=WEEKEND)
    assert slot == datetime(2026, 1, 5, 1, tzinfo=ZoneInfo("Asia/Tokyo"))


def test_a_clock_set_back_leaves_the_excluded_hours():
    calendar = DailyCalendar("01:30", "03:00", timezone="America/New_York")
    slots = EVERY_MILLISECOND.upcoming(datetime.fromisoformat("2026-11-01T01:45-04:00"), 1, calendar=calendar)
    assert slots == [datetime.fromisoformat("2026-11-01T01:00-05:00")]


LEAP_MONDAYS = ~AnnualCalendar(["02-29"]) | ~WeeklyCalendar(["MON"])
TEN_YEARS = HolidayCalendar(SATURDAY.date() + timedelta(days) for days in range(3652))


@pytest.mark.parametrize(
    ("trigger", "calendar", "expected"),
    [
        (EVERY_MILLISECOND, WEEKEND, "2026-01-05T00:00Z"),
        (EVERY_MILLISECOND, TEN_YEARS, "2036-01-03T00:00Z"),
        (EVERY_MILLISECOND, LEAP_MONDAYS, "2044-02-29T00:00Z"),
        (Cron("0 9 * * *", start=datetime(2072, 3, 1, tzinfo=UTC)), LEAP_MONDAYS, "2112-02-29T09:00Z"),
        (Cron("0 9 29 2 *"), ~WeeklyCalendar(["MON"]), "2044-02-29T09:00Z"),
        (Cron("0 9 * * *"), ~HolidayCalendar(["2500-01-01"]), "2500-01-01T09:00Z"),
        (AnyOf(Cron("0 23 * * *"), Cron("0 9 29 2 *")), NIGHT, "2028-02-29T09:00Z"),
        (Interval(days=1, seconds=30), NIGHT, "2027-12-24T06:00Z"),
        (Interval(days=1), DailyCalendar("00:00", "00:30", timezone="Europe/London"), "2026-03-30T00:00Z"),
        (Interval(minutes=1), CronCalendar("0 * * * 1-6 ?"), "2026-07-01T00:00Z"),
        (Interval(minutes=5), CronCalendar("0 0/5 * * * ? 2026-2029"), "2030-01-01T00:00Z"),
        (Cron("*/2 * * * * ?"), CronCalendar("0/2 * * ? * SAT-THU"), "2026-01-09T00:00Z"),
        (
            DailyWindow(10, opens="01:00", closes="23:00"),
            CronCalendar("0/10 * * * 1-6 ?"),
            "2026-07-01T01:00Z",
        ),
        (Interval(minutes=1), CronCalendar("0 * * * * ?"), None),
        (Interval(minutes=1), ~CronCalendar("30 * * * * ?"), None),
        (AnyOf(Cron("*/5 * * * *"), Interval(minutes=10)), CronCalendar("*/5 * * * *") | CHRISTMAS, None),
        (EVERY_MILLISECOND, WeeklyCalendar(["MON-SUN"]), None),
        (EVERY_MILLISECOND, NIGHT | ~NIGHT, None),
        (EVERY_MILLISECOND, CHRISTMAS | ~CHRISTMAS, None),
        (EVERY_MILLISECOND, ~MonthlyCalendar([31]) | ~AnnualCalendar(["04-30"]), None),
        (EVERY_MILLISECOND, CronCalendar("* * * * * ?"), None),
        (EVERY_MILLISECOND, ~HolidayCalendar(["2020-01-01"]), None),
        (Interval(weeks=1), WEEKEND, None),
        (Cron("0 9 * * SAT"), WEEKEND, None),
        (Cron("0 9 25 12 *"), PublicHolidays("DE"), None),
        (Cron("* 23 * * *", timezone="Europe/Berlin"), NIGHT | CHRISTMAS, None),
        (AnyOf(Cron("0 23 * * *"), Cron("0 9 * * SUN")), NIGHT | WEEKEND, None),
        (CalendarInterval(months=1), MonthlyCalendar([3]), None),
        (DailyWindow(1, opens="23:00", closes="01:00"), NIGHT, None),
        (BusinessDay(1, at="09:00"), ~WEEKEND, None),
        (RRule("FREQ=DAILY"), NIGHT, None),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_searches_are_quick_whether_a_slot_is_rare_or_never_comes(trigger, calendar, expected):
    with at_most_calls(500_000):
        slots = trigger.upcoming(SATURDAY, 1, calendar=calendar)
    assert slots == ([datetime.fromisoformat(expected)] if expected else [])


def test_slots_that_are_excluded_one_by_one():
    every_other_second = Interval(seconds=2)
    slots = every_other_second.upcoming(SATURDAY, 1, calendar=CronCalendar("0/2 * * ? * SAT"))
    assert slots == [SATURDAY + timedelta(days=1)]
    assert every_other_second.upcoming(SATURDAY, 1, calendar=CronCalendar("0/2 * * * * ?")) == []


def test_a_search_that_gives_up_does_not_claim_that_no_slot_is_left():
    with pytest.raises(InvalidCalendar, match="100,000 slots in a row"):
        RRule("FREQ=MINUTELY").upcoming(SATURDAY, 1, calendar=CronCalendar("0 * * * 1-6 ?"))
