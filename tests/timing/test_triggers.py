import copy
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from asyncsched.errors import InvalidCalendar, InvalidInput, InvalidTrigger
from asyncsched.timing import (
    AnnualCalendar,
    AnyOf,
    BusinessDay,
    CalendarInterval,
    Cron,
    CronCalendar,
    DailyCalendar,
    DailyWindow,
    Delay,
    HolidayCalendar,
    Interval,
    MonthlyCalendar,
    Once,
    PublicHolidays,
    RRule,
    WeeklyCalendar,
    decode_calendar,
    decode_trigger,
    encode_trigger,
    to_datetime,
    to_duration,
    to_instant,
    trigger_from_dict,
)

NEW_YORK = ZoneInfo("America/New_York")
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
WEEKEND = WeeklyCalendar(["SAT", "SUN"])

DESCRIBED = [
    (Once(), "Once, straight away"),
    (Once(90), "Once, after 1 minute and 30 seconds"),
    (Once(NOON), "Once, on 1 January 2026 at 12:00 UTC"),
    (Interval(hours=1), "Every hour"),
    (Interval(milliseconds=1.5), "Every 1.5 milliseconds"),
    (
        Interval(minutes=5, repeat_count=2, start=NOON),
        "Every 5 minutes, 3 times in all, from 1 January 2026 at 12:00 UTC",
    ),
    (Delay(30, end=NOON), "30 seconds after each run ends, until 1 January 2026 at 12:00 UTC"),
    (
        CalendarInterval(months=3, timezone=NEW_YORK),
        "Every 3 months at the same time of day (America/New_York)",
    ),
    (
        DailyWindow(900, opens="9:00", closes=time(17, 0, 30), days=["mon-Fri"]),
        "Every 15 minutes from 09:00 to 17:00:30, Monday to Friday",
    ),
    (
        BusinessDay(-1, at="17:00", calendar=PublicHolidays("DE")),
        "At 17:00 on the last working day of each month, not counting public holidays in DE",
    ),
    (
        BusinessDay(2, at="08:00", weekend=["fri", "sat"]),
        "At 08:00 on the 2nd working day of each month, not counting Friday and Saturday",
    ),
    (
        RRule("FREQ=MONTHLY;INTERVAL=2;BYDAY=-1FR;BYHOUR=9;BYMINUTE=30;COUNT=4"),
        "Every 2 months on the last Friday at 09:30, 4 times in all",
    ),
    (
        RRule("DTSTART;TZID=Europe/Paris:20260101T090000\nRRULE:FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13"),
        "Every month on Friday if it is the 13th day of the month, starting 1 January 2026 at 09:00 "
        "(Europe/Paris)",
    ),
    (AnyOf(Interval(hours=2), Once(60)), "Every 2 hours; and once, after 1 minute"),
]
TRIGGERS = [trigger for trigger, _ in DESCRIBED]


def preview(trigger, after, count, **options):
    moments = trigger.upcoming(datetime.fromisoformat(after), count, **options)
    return [moment.isoformat(timespec="minutes") for moment in moments]


@pytest.mark.parametrize(("trigger", "text"), DESCRIBED)
def test_describe(trigger, text):
    assert trigger.describe() == text


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_triggers_are_values(trigger):
    for twin in pickle.loads(pickle.dumps(trigger)), copy.deepcopy(trigger):
        assert twin.describe() == trigger.describe()
        assert twin == trigger
    stored = decode_trigger(encode_trigger(trigger))
    assert (stored, hash(stored), encode_trigger(stored)) == (trigger, hash(trigger), encode_trigger(trigger))
    assert eval(repr(trigger), globals() | {"datetime": sys.modules["datetime"]}) == trigger
    assert TRIGGERS.count(trigger) == 1
    assert not hasattr(trigger, "__dict__")
    with pytest.raises(AttributeError, match="immutable"):
        trigger.timezone = "UTC"


def test_the_two_passes_of_a_repeated_hour_are_different_triggers():
    first = datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK)
    second = first.replace(fold=1)
    assert Once(first) != Once(second)
    assert Once(second) == Once(second.astimezone(UTC))
    assert Interval(days=1, start=first) != Interval(days=1, start=second)
    assert Interval(days=1, start=first.replace(minute=45), end=second).end is second


def test_stored_form():
    assert encode_trigger(Interval(seconds=90.0, start=NOON.astimezone(NEW_YORK))) == (
        '{"minutes":1,"seconds":30,"start":"2026-01-01T12:00:00+00:00","type":"interval"}'
    )


@pytest.mark.parametrize(
    ("mapping", "trigger"),
    [
        ({"type": "interval", "minutes": 5}, Interval(timedelta(seconds=300))),
        ({"type": "once", "at": NOON}, Once(NOON)),
        ({"type": "delay", "minutes": 2}, Delay(120)),
        (
            {
                "type": "business_day",
                "n": 1,
                "at": time(9),
                "calendar": {"type": "weekly", "days": ["sat-sun"]},
            },
            BusinessDay(1, at="09:00", calendar=WEEKEND),
        ),
        ({"type": "any_of", "triggers": [{"type": "cron", "expression": "@daily"}]}, AnyOf(Cron("@daily"))),
    ],
)
def test_friendly_forms(mapping, trigger):
    assert trigger_from_dict(mapping) == trigger


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "give a table"),
        ('{"type":"os.system"}', "not known in this process"),
        ('{"type":["once"]}', "not known in this process"),
        ('{"type":"interval","minuts":5}', "no field 'minuts'; use .*minutes"),
        ('{"type":"daily_window","every":5}', "needs 'opens'"),
        ('{"type":"once","at":"tomorrow"}', "ISO time"),
        ('{"type":"once","at":"2026-01-01T00:00"}', "naive"),
        ('{"type":"any_of","triggers":5}', "give a list"),
        ('{"type":"business_day","n":1,"at":"09:00","calendar":{"type":"gone"}}', "'gone' is not known"),
    ],
    ids=lambda text: text[:30],
)
def test_unreadable_triggers(text, cause):
    with pytest.raises(InvalidTrigger, match=cause):
        decode_trigger(text)


def test_a_trigger_is_no_calendar():
    with pytest.raises(InvalidCalendar, match="'once' is not known"):
        decode_calendar(encode_trigger(Once()))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Once(datetime(2026, 1, 1)), "naive"),
        (lambda: Once("2026-01-01"), "aware datetime"),
        (lambda: Once(date(2026, 1, 1)), "aware datetime"),
        (lambda: Once(-1), "not negative"),
        (lambda: Once(True), "number of seconds"),
        (lambda: Once(datetime.max.replace(tzinfo=NEW_YORK)), "years 1 to 9999"),
        (lambda: Interval(), "at least 1 millisecond"),
        (lambda: Interval(hours=1, minutes=-5), "minutes is -5"),
        (lambda: Interval(seconds=float("nan")), "seconds is nan"),
        (lambda: Interval(days=10**400), "1,000 years"),
        (lambda: Interval(minutes="5"), "give a number"),
        (lambda: Interval(days=1, repeat_count=-1), "None to repeat for ever"),
        (lambda: Interval(days=1, start=datetime(2026, 1, 1)), "start is the naive"),
        (lambda: Interval(days=1, start=NOON, end=NOON - timedelta(1)), "before start"),
        (lambda: Delay(0), "at least 1 millisecond"),
        (lambda: CalendarInterval(), "no length"),
        (lambda: CalendarInterval(months=1.5), "whole number"),
        (lambda: CalendarInterval(days=1, timezone="Berlin"), "Europe/Berlin"),
        (lambda: DailyWindow(60, opens="9am", closes="17:00"), "opens is '9am'"),
        (lambda: DailyWindow(60, opens="00:00", closes="24:00"), "23:59:59"),
        (lambda: DailyWindow(60, opens=time(9, tzinfo=UTC), closes="17:00"), "has a zone"),
        (lambda: DailyWindow(60, opens="09:00", closes="17:00", days=[]), "days is empty"),
        (lambda: DailyWindow(60, opens="09:00", closes="17:00", days=[1]), "day names"),
        (lambda: DailyWindow(timedelta(days=2), opens="09:00", closes="17:00"), "afresh each day"),
        (lambda: BusinessDay(0, at="09:00"), "n is 0"),
        (lambda: BusinessDay(1, at="09:00", calendar="holidays"), "not a name"),
        (lambda: AnyOf(), "at least one"),
        (lambda: AnyOf([Once()]), r"AnyOf\(first, second\)"),
        (lambda: AnyOf(Once(), Delay(5)), "schedule of its own"),
        (lambda: Once().next_after(datetime(2026, 1, 1)), "naive"),
        (lambda: Once().upcoming(NOON, -1), "count is -1"),
        (lambda: Once().upcoming(NOON, 1, calendar="holidays"), "give a Calendar"),
        (lambda: to_duration(float("inf"), "timeout"), "timeout is inf"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()


@pytest.mark.parametrize(
    "moment",
    [datetime(1, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)],
)
def test_instants_are_exact(moment):
    assert to_datetime(to_instant(moment.replace(tzinfo=UTC))) == moment.replace(tzinfo=UTC)


def test_a_trigger_without_start_previews_as_if_scheduled_then():
    assert Interval(minutes=5).upcoming(NOON, 2) == [NOON + timedelta(minutes=n) for n in (5, 10)]
    assert Once(60).upcoming(NOON, 2) == [NOON + timedelta(seconds=60)]
    assert CalendarInterval(months=1).next_after(NOON) == NOON.replace(month=2)
    assert Once(NOON).next_after(NOON) is None
    assert Delay(5).upcoming(NOON, 2) == []


def test_elapsed_and_calendar_intervals_part_at_a_clock_change():
    start = datetime.fromisoformat("2019-03-26T16:00+01:00")
    assert Interval(days=7, start=start).next_after(start) == datetime.fromisoformat("2019-04-02T17:00+02:00")
    weekly = CalendarInterval(days=7, start=start, timezone="Europe/Brussels")
    assert weekly.next_after(start).isoformat() == "2019-04-02T16:00:00+02:00"


def test_the_31st_returns_after_february():
    monthly = CalendarInterval(months=1, start=datetime(2024, 1, 31, tzinfo=UTC))
    assert [moment.day for moment in monthly.upcoming(monthly.start, 4)] == [29, 31, 30, 31]


def daily_at(text, zone):
    hour, minute = map(int, text.split(":"))
    start = datetime(2012, 1, 1, hour, minute, tzinfo=ZoneInfo(zone))
    return [
        CalendarInterval(days=1, start=start, timezone=zone),
        DailyWindow(60, opens=text, closes=text, timezone=zone),
        RRule("FREQ=DAILY", start=start, timezone=zone),
    ]


@pytest.mark.parametrize(
    ("at", "zone", "after", "expected"),
    [
        ("00:00", "America/Los_Angeles", "2022-03-13T00:00:07-08:00", ["2022-03-14T00:00-07:00"]),
        (
            "02:00",
            "America/New_York",
            "2013-03-09T12:00-05:00",
            ["2013-03-10T03:00-04:00", "2013-03-11T02:00-04:00"],
        ),
        (
            "02:30",
            "America/New_York",
            "2013-03-09T12:00-05:00",
            ["2013-03-10T03:00-04:00", "2013-03-11T02:30-04:00"],
        ),
        (
            "01:00",
            "America/Los_Angeles",
            "2014-11-02T00:00-07:00",
            ["2014-11-02T01:00-07:00", "2014-11-03T01:00-08:00"],
        ),
        ("01:30", "America/Los_Angeles", "2014-11-02T01:10-08:00", ["2014-11-03T01:30-08:00"]),
        (
            "20:00",
            "Europe/Paris",
            "2022-10-30T00:00+02:00",
            ["2022-10-30T20:00+01:00", "2022-10-31T20:00+01:00"],
        ),
        (
            "10:00",
            "America/New_York",
            "2022-03-12T10:00-05:00",
            ["2022-03-13T10:00-04:00", "2022-03-14T10:00-04:00"],
        ),
    ],
)
def test_a_fixed_time_fires_once_across_a_clock_change(at, zone, after, expected):
    for trigger in daily_at(at, zone):
        assert preview(trigger, after, len(expected)) == expected


def test_a_quick_window_keeps_its_pace_through_a_repeated_hour():
    window = DailyWindow(1800, opens="00:30", closes="02:00", timezone=NEW_YORK)
    times = [text[11:] for text in preview(window, "2026-11-01T00:00-04:00", 6)]
    assert times == ["00:30-04:00", "01:00-04:00", "01:30-04:00", "01:00-05:00", "01:30-05:00", "02:00-05:00"]


def test_a_window_that_a_gap_swallows_fires_at_its_end():
    window = DailyWindow(600, opens="02:10", closes="02:40", timezone=NEW_YORK)
    assert preview(window, "2026-03-08T00:00-05:00", 2) == [
        "2026-03-08T03:00-04:00",
        "2026-03-09T02:10-04:00",
    ]


def test_a_window_across_midnight_belongs_to_the_day_it_opens():
    window = DailyWindow(timedelta(hours=2), opens="22:00", closes="02:00", days=["Friday"])
    days_and_hours = [text[8:13] for text in preview(window, "2026-01-01T12:00Z", 4)]
    assert days_and_hours == ["02T22", "03T00", "03T02", "09T22"]


@pytest.mark.parametrize(
    ("options", "first_of_may_2026"),
    [
        ({}, 1),  # a Friday
        ({"calendar": PublicHolidays("DE")}, 4),
        ({"calendar": WEEKEND | PublicHolidays("DE")}, 4),
        ({"calendar": WeeklyCalendar(["FRI", "SAT"]) | AnnualCalendar(["12-25"])}, 3),
        ({"calendar": ~WeeklyCalendar(["SUN-THU"])}, 3),
        ({"calendar": CronCalendar("* * * ? * FRI,SAT")}, 3),
        ({"calendar": PublicHolidays("DE"), "weekend": ["SUN"]}, 2),
        ({"calendar": WeeklyCalendar(["FRI"]), "weekend": ["SAT", "SUN"]}, 4),
        ({"calendar": DailyCalendar("22:00", "06:00") | MonthlyCalendar([1])}, 4),
        ({"calendar": HolidayCalendar(["2026-05-01"]), "weekend": []}, 2),
    ],
)
def test_what_a_working_day_is(options, first_of_may_2026):
    slot = BusinessDay(1, at="09:00", **options).next_after(datetime(2026, 4, 20, tzinfo=UTC))
    assert slot == datetime(2026, 5, first_of_may_2026, 9, tzinfo=UTC)


def test_a_month_with_too_few_working_days_is_skipped():
    assert [moment.month for moment in BusinessDay(23, at="09:00").upcoming(NOON, 2)] == [7, 12]
    assert BusinessDay(23, at="09:00").why_never() is None
    assert BusinessDay(24, at="09:00").why_never() == "no month has more than 23 working days"
    assert BusinessDay(24, at="09:00").next_after(NOON) is None


def test_any_of_gives_each_instant_once_and_each_member_its_zone():
    union = AnyOf(
        Cron("0 13 * * *"), Cron("0 8 * * *", timezone=NEW_YORK), Cron("0 9 * * *", timezone=NEW_YORK)
    )
    assert union.timezone is None
    assert [moment.hour for moment in union.upcoming(NOON, 4)] == [13, 14, 13, 14]
    assert AnyOf(*union.triggers[1:], Once(5)).timezone == "America/New_York"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_nothing_overflows_at_the_ends_of_time(zone):
    calendars = [
        None,
        WEEKEND,
        ~AnnualCalendar(["12-31"]),
        PublicHolidays("US"),
        DailyCalendar("01:00", "23:00"),
    ]
    late, last = datetime(9999, 12, 20, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    first = datetime.min.replace(tzinfo=UTC)
    rules = ["FREQ=HOURLY", "FREQ=WEEKLY;BYDAY=FR,SU;BYSETPOS=-1;WKST=SU", "FREQ=YEARLY;BYWEEKNO=1,52"]
    for trigger in [
        Once(last),
        Interval(days=1, end=last),
        CalendarInterval(days=1, timezone=zone),
        CalendarInterval(years=10**20, timezone=zone),
        DailyWindow(1800, opens="23:00", closes="01:00", timezone=zone),
        BusinessDay(-1, at="23:00", calendar=WEEKEND, timezone=zone),
        *(RRule(rule, timezone=zone) for rule in rules),
    ]:
        for calendar in calendars:
            assert len(trigger.upcoming(late, 500, calendar=calendar)) < 500
            assert trigger.upcoming(last, 1, calendar=calendar) == []
        assert all(moment > first for moment in trigger.upcoming(first, 2, calendar=WEEKEND))


def test_importing_loads_no_heavy_package():
    code = "import sys, asyncsched.timing; print({'dateutil', 'holidays', 'croniter'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
