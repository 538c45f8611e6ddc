import random
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from dateutil.rrule import rrulestr

from asyncsched.errors import InvalidTrigger
from asyncsched.timing import RRule
from tests.timing.support import at_most_calls

LONG_AGO = datetime(1990, 1, 1, tzinfo=UTC)
NOW = datetime(2026, 1, 1, 12, 34, 56, 789, tzinfo=UTC)

# Rules from RFC 5545, section 3.8.5.3, all at 09:00 in New York: start, rule and dates. "." marks the end.
RFC_DATES = [
    ("19970902", "DAILY;COUNT=10", "970902 03 04 05 06 07 08 09 10 11 ."),
    ("19970902", "DAILY;INTERVAL=2", "970902 04 06 08"),
    ("19970902", "DAILY;INTERVAL=10;COUNT=5", "970902 12 22 1002 12 ."),
    ("19970902", "WEEKLY;COUNT=10", "970902 09 16 23 30 1007 14 21 28 1104 ."),
    ("19970902", "WEEKLY;INTERVAL=2;WKST=SU", "970902 16 30 1014 28 1111 25 1209 23 980106"),
    (
        "19970902",
        "WEEKLY;UNTIL=19971007T000000Z;WKST=SU;BYDAY=TU,TH",
        "970902 04 09 11 16 18 23 25 30 1002 .",
    ),
    (
        "19970901",
        "WEEKLY;INTERVAL=2;UNTIL=19971224T000000Z;WKST=SU;BYDAY=MO,WE,FR",
        "970901 03 05 15 17 19 29 1001 03 13 15 17 27 29 31 1110 12 14 24 26 28 1208 10 12 22 .",
    ),
    ("19970902", "WEEKLY;INTERVAL=2;COUNT=8;WKST=SU;BYDAY=TU,TH", "970902 04 16 18 30 1002 14 16 ."),
    ("19970905", "MONTHLY;UNTIL=19971224T000000Z;BYDAY=1FR", "970905 1003 1107 1205 ."),
    (
        "19970907",
        "MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU",
        "970907 28 1102 30 980104 25 0301 29 0503 31 .",
    ),
    ("19970922", "MONTHLY;COUNT=6;BYDAY=-2MO", "970922 1020 1117 1222 980119 0216 ."),
    ("19970928", "MONTHLY;BYMONTHDAY=-3", "970928 1029 1128 1229 980129 0226"),
    ("19970930", "MONTHLY;COUNT=10;BYMONTHDAY=1,-1", "970930 1001 31 1101 30 1201 31 980101 31 0201 ."),
    (
        "19970910",
        "MONTHLY;INTERVAL=18;COUNT=10;BYMONTHDAY=10,11,12,13,14,15",
        "970910 11 12 13 14 15 990310 11 12 13 .",
    ),
    ("19970902", "MONTHLY;INTERVAL=2;BYDAY=TU", "970902 09 16 23 30 1104 11 18 25 980106"),
    ("19970310", "YEARLY;INTERVAL=2;COUNT=10;BYMONTH=1,2,3", "970310 990110 0210 0310 010110"),
    (
        "19970101",
        "YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200",
        "970101 0410 0719 000101 0409 0718 030101 0410 0719 060101 .",
    ),
    ("19970519", "YEARLY;BYDAY=20MO", "970519 980518 990517"),
    ("19970512", "YEARLY;BYWEEKNO=20;BYDAY=MO", "970512 980511 990517"),
    ("19970313", "YEARLY;BYMONTH=3;BYDAY=TH", "970313 20 27 980305 12 19 26"),
    ("19970902", "MONTHLY;BYDAY=FR;BYMONTHDAY=13", "980213 0313 1113 990813 001013"),
    ("19970913", "MONTHLY;BYDAY=SA;BYMONTHDAY=7,8,9,10,11,12,13", "970913 1011 1108 1213 980110"),
    ("19961105", "YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8", "961105 001107 041102"),
    ("19970904", "MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3", "970904 1007 1106 ."),
    ("19970929", "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2", "970929 1030 1127 1230 980129 0226 0330"),
    ("19970805", "WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO", "970805 10 19 24 ."),
    ("19970805", "WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU", "970805 17 19 31 ."),
    ("20070115", "MONTHLY;BYMONTHDAY=15,30;COUNT=5", "070115 30 0215 0315 30 ."),
]


def in_new_york(start, rule):
    return RRule(f"DTSTART;TZID=America/New_York:{start}T090000\nRRULE:FREQ={rule}")


def shown(trigger, count, form, after=LONG_AGO):
    return [moment.strftime(form) for moment in trigger.upcoming(after, count)]


@pytest.mark.parametrize(("start", "rule", "dates"), RFC_DATES)
def test_rfc_dates(start, rule, dates):
    expected, day = [], ""
    for changed in dates.removesuffix(".").split():
        day = day[: 6 - len(changed)] + changed
        expected.append(f"{day} 09:00")
    assert shown(in_new_york(start, rule), len(expected) + dates.endswith("."), "%y%m%d %H:%M") == expected


def test_rfc_times():
    quarters = in_new_york("19970902", "MINUTELY;INTERVAL=15;COUNT=6")
    assert shown(quarters, 9, "%H%M") == ["0900", "0915", "0930", "0945", "1000", "1015"]
    assert shown(in_new_york("19970902", "MINUTELY;INTERVAL=90;COUNT=4"), 9, "%H%M") == [
        "0900",
        "1030",
        "1200",
        "1330",
    ]
    hours = "BYHOUR=9,10,11,12,13,14,15,16"
    expected = [
        f"0{day} {hour:02}{minute:02}" for day in (2, 3) for hour in range(9, 17) for minute in (0, 20, 40)
    ]
    for rule in f"DAILY;{hours};BYMINUTE=0,20,40", f"MINUTELY;INTERVAL=20;{hours}":
        assert shown(in_new_york("19970902", rule), 48, "%d %H%M") == expected


@pytest.mark.parametrize(
    "text",
    [
        "DTSTART;TZID=Europe/Berlin:20260105T090000\r\nRRULE:FREQ=WEEKLY;BYDAY=MO,\r\n WE;COUNT=3\r\n",
        "dtstart;tzid=europe/berlin:20260105t090000\nrrule:freq=weekly;byday=mo,we;count=3;",
        'DTSTART;VALUE=DATE-TIME;TZID="Europe/Berlin":20260105T090000 RRULE:FREQ=WEEKLY;BYDAY=MO, WE;COUNT=3',
        """
        DTSTART;TZID=Europe/Berlin:20260105T090000
        FREQ=WEEKLY;BYDAY=MO,WE;UNTIL=20260112
        """,
        "RRULE:FREQ=WEEKLY;BYDAY=MO,WE;UNTIL=20260112T080000Z\nDTSTART;TZID=Europe/Berlin:20260105T090000",
        "DTSTART;TZID=Europe/Berlin:20260105T090000\nRRULE:FREQ=DAILY;COUNT=5\nRDATE;VALUE=DATE:20260112\n"
        "EXDATE:20260106T080000Z,20260108T090000\nEXDATE;VALUE=DATE:20260109",
    ],
)
def test_text_as_people_paste_it(text):
    assert shown(RRule(text), 9, "%d %H:%M%z") == ["05 09:00+0100", "07 09:00+0100", "12 09:00+0100"]


def test_without_a_start_the_rule_counts_from_when_it_is_scheduled():
    assert shown(RRule("FREQ=DAILY;COUNT=2"), 9, "%d %T", NOW) == ["02 12:34:56", "03 12:34:56"]
    assert shown(RRule("FREQ=DAILY;BYHOUR=9"), 1, "%d %T", NOW) == ["02 09:00:00"]
    assert shown(RRule("FREQ=DAILY;COUNT=2", start=NOW), 9, "%d %T") == ["01 12:34:57", "02 12:34:57"]


def test_plain_and_numbered_weekdays_add_up():
    assert shown(RRule("FREQ=MONTHLY;BYDAY=MO,1FR"), 3, "%d", NOW) == ["02", "05", "12"]


def test_an_hourly_rule_follows_real_time():
    hourly = RRule("DTSTART;TZID=America/New_York:20260101T003000\nRRULE:FREQ=HOURLY")
    for day in datetime(2026, 3, 8, tzinfo=UTC), datetime(2026, 11, 1, tzinfo=UTC):
        expected = [day + timedelta(hours=hours + 0.5) for hours in range(12)]
        assert [moment.astimezone(UTC) for moment in hourly.upcoming(day, 12)] == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=SECONDLY", "2026-01-01T12:34:57Z"),
        ("FREQ=SECONDLY;COUNT=999999999999", "2026-01-01T12:34:57Z"),
        ("FREQ=SECONDLY;COUNT=1000000", None),
        ("FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", "2044-02-29T00:00Z"),
        ("FREQ=YEARLY;INTERVAL=500", "2400-01-01T00:00Z"),
        ("FREQ=DAILY;INTERVAL=100000", "2173-10-16T00:00Z"),
        ("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", None),
        ("FREQ=SECONDLY;INTERVAL=2;BYSECOND=1", None),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=TU", None),
        ("FREQ=MONTHLY;INTERVAL=12;BYMONTH=2", None),
        ("FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6", None),
    ],
)
def test_old_and_impossible_rules_answer_quickly(rule, expected):
    trigger = RRule(f"DTSTART:19000101T000000Z\nRRULE:{rule}")
    with at_most_calls(1_000_000):
        slot = trigger.next_after(NOW)
    assert slot == (expected and datetime.fromisoformat(expected))


def test_why_never():
    assert "no date fits" in RRule("FREQ=YEARLY;BYMONTH=4;BYMONTHDAY=31").why_never()
    assert "before DTSTART" in RRule("DTSTART:20260101\nRRULE:FREQ=DAILY;UNTIL=20250101").why_never()
    assert RRule("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29").why_never() is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "RFC 5545 text"),
        ("", "0 rules"),
        ("every day", "unknown part"),
        ("BYDAY=MO", "no FREQ"),
        ("FREQ=FORTNIGHTLY", "FREQ=FORTNIGHTLY"),
        ("FREQ=DAILY;FREQ=WEEKLY", "twice"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL=0"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20300101", "both COUNT and UNTIL"),
        ("FREQ=DAILY;UNTIL=20300230", "real date"),
        ("FREQ=DAILY;BYHOUR=24", "0 to 23"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "1 to 31"),
        ("FREQ=MONTHLY;BYWEEKNO=1", "FREQ=YEARLY"),
        ("FREQ=WEEKLY;BYDAY=MON", "use MO, TU"),
        ("FREQ=WEEKLY;BYDAY=2MO", "numbered day"),
        ("FREQ=MONTHLY;BYDAY=6MO", "1 to 5"),
        ("FREQ=WEEKLY;WKST=XX", "WKST=XX"),
        ("RRULE:FREQ=DAILY\nRRULE:FREQ=WEEKLY", "AnyOf"),
        ("RRULE:FREQ=DAILY\nEXRULE:FREQ=WEEKLY", "use a calendar"),
        ("DTSTART;TZID=Mars/Olympus:20260101T000000\nRRULE:FREQ=DAILY", "unknown time zone"),
        ("DTSTART;TZID=Europe/Paris:20260101T000000\nRRULE:FREQ=DAILY", "leave timezone out"),
    ],
)
def test_bad_text(text, cause):
    with pytest.raises(InvalidTrigger, match=cause):
        RRule(text, timezone="Asia/Tokyo")


def random_rule(rng):
    """A rule that is sure to have occurrences, since dateutil would search for ever."""

    def some(name, values):
        return f"{name}={','.join(map(str, rng.sample(list(values), rng.randint(1, 3))))}"

    frequency = rng.choice(["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY", "SECONDLY"])
    weekdays = some("BYDAY", ["MO", "TU", "WE", "TH", "FR", "SA", "SU"])
    days = ["", weekdays, some("BYMONTHDAY", [1, 13, 28, -1, -20])]
    if frequency in ("YEARLY", "MONTHLY"):
        days.append(some("BYDAY", ["1MO", "-1FR", "3SU", "-2WE"]))
    if frequency == "YEARLY":
        days += [some("BYYEARDAY", [1, 60, 366, -1, -300]), f"{some('BYWEEKNO', [1, 20, 53, -1])};{weekdays}"]
    parts = [f"FREQ={frequency}", f"INTERVAL={rng.choice([1, 1, 11, 13])}", rng.choice(days)]
    optional = [some("BYHOUR", range(24)), some("BYMINUTE", range(60)), some("BYSECOND", range(60))]
    optional += [f"COUNT={rng.randint(1, 30)}", f"WKST={rng.choice(['SU', 'TH'])}"]
    if frequency != "WEEKLY":  # dateutil counts the first week's positions from DTSTART
        optional.append(f"BYSETPOS={rng.choice([1, -1])},{rng.choice([2, -3])}")
    if frequency != "YEARLY":
        optional.append(some("BYMONTH", range(1, 13)))
    return ";".join(filter(None, parts + rng.sample(optional, rng.randint(0, 2))))


@pytest.mark.parametrize("seed", range(150))
def test_agrees_with_a_walk_by_dateutil(seed):
    rng = random.Random(seed)
    start = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**9))
    text = random_rule(rng)
    expected = list(islice(rrulestr(text, dtstart=start), 25))
    trigger = RRule(text, start=start)
    assert trigger.upcoming(LONG_AGO, 25) == expected, text
    for moment in rng.sample(expected, min(3, len(expected))):
        assert trigger.next_after(moment - timedelta(microseconds=1)) == moment
