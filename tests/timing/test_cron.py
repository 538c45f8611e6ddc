import copy
import json
import pickle
import re
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from asyncsched.errors import InvalidCron, InvalidInput
from asyncsched.timing import Timetable, decode_trigger, encode_trigger, to_datetime, to_instant
from asyncsched.timing.cron import Cron

at = datetime.fromisoformat
NEW_YEAR = at("2026-01-01T00:00Z")


def vectors(name: str) -> list[dict]:
    lines = (Path(__file__).parent / "vectors" / f"cron_{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def fires(expression: str, count: int = 40) -> list[datetime]:
    return Cron(expression).upcoming(NEW_YEAR, count)


@pytest.mark.parametrize("name", ["quartz", "crontab", "dst"])
def test_vectors(name):
    for row in vectors(name):
        cron, moment = Cron(row["expr"], timezone=row["tz"]), at(row["after"])
        count = 8 if name == "quartz" else len(row["next"])
        assert [slot.isoformat() for slot in cron.upcoming(moment, count)] == row["next"], row
        for expected in [*row["next"], None][:count]:
            moment = cron.next_after(moment)
            assert (moment and moment.isoformat()) == expected, row


def test_invalid_vectors_are_refused_and_name_the_field():
    for row in vectors("invalid"):
        with pytest.raises(InvalidCron) as refusal:
            Cron(row["expr"])
        if field := re.match(r"(second|minute|hour|day of month|month|day of week) outside", row["why"]):
            assert f"the {field[1].replace(' ', '-')} field" in str(refusal.value), row
        if "Interval" in row["why"]:
            assert "Interval" in str(refusal.value), row


@pytest.mark.parametrize(
    ("expression", "zone", "after", "expected"),
    [
        ("0 0 * * *", "America/Los_Angeles", "2022-03-13T00:00:07-08:00", "2022-03-14T00:00-07:00"),
        (
            "0 2 * * *",
            "America/New_York",
            "2013-03-09T12:00-05:00",
            "2013-03-10T03:00-04:00 2013-03-11T02:00-04:00",
        ),
        (
            "0 1 * * *",
            "America/Los_Angeles",
            "2014-11-02T00:00-07:00",
            "2014-11-02T01:00-07:00 2014-11-03T01:00-08:00",
        ),
        (
            "0 20 * * *",
            "Europe/Paris",
            "2022-10-30T00:00+02:00",
            "2022-10-30T20:00+01:00 2022-10-31T20:00+01:00 2022-11-01T20:00+01:00",
        ),
        (
            "0 10 * * *",
            "America/New_York",
            "2022-03-12T10:00-05:00",
            "2022-03-13T10:00-04:00 2022-03-14T10:00-04:00",
        ),
        ("30 7 * * 4", "UTC", "2018-02-05T00:00Z", "2018-02-08T07:30Z"),
        (
            "15 10,12 * * 1,7",
            "UTC",
            "2018-12-08T00:00Z",
            "2018-12-09T10:15Z 2018-12-09T12:15Z 2018-12-10T10:15Z",
        ),
        (
            "0 9 13 * FRI",
            "UTC",
            "2026-01-01T00:00Z",
            "2026-01-02T09:00Z 2026-01-09T09:00Z 2026-01-13T09:00Z 2026-01-16T09:00Z",
        ),
        ("0 0 12 15W * ?", "UTC", "2024-05-15T12:00Z", "2024-06-14T12:00Z 2024-07-15T12:00Z"),
        ("0 0 12 10W * ?", "UTC", "2026-01-01T00:00Z", "2026-01-09T12:00Z"),
        ("0 0 11 L * ?", "UTC", "2017-02-28T05:00Z", "2017-02-28T11:00Z"),
        ("0 9 29 2 *", "UTC", "2016-02-29T09:00Z", "2020-02-29T09:00Z"),
        ("46 19 * * *", None, "2018-11-30T07:00-05:00", "2018-11-30T19:46Z"),
        ("0 0 0 ? 2 MON#5", "UTC", "2072-03-01T00:00Z", "2112-02-29T00:00Z"),
        (
            "0 12 * * *",
            "Pacific/Apia",
            "2011-12-29T13:00-10:00",
            "2011-12-31T00:00+14:00 2011-12-31T12:00+14:00",
        ),
        ("0 12 1 * *", "UTC", "1969-11-02T00:00Z", "1969-12-01T12:00Z 1970-01-01T12:00Z"),
        ("* * * * * ?", "UTC", "2026-01-01T00:00:00.999999Z", "2026-01-01T00:00:01Z"),
    ],
)
def test_cases_that_other_schedulers_got_wrong(expression, zone, after, expected):
    cron, moment = Cron(expression, timezone=zone), at(after)
    for text in expected.split():
        moment = cron.next_after(moment)
        assert moment.isoformat() == at(text).isoformat()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("\u00a00\u20039\t*\u3000* *\r\n", "0 9 * * *"),
        ("00 009 01 01 *", "0 9 1 1 *"),
        ("0 9 * january-March Monday-FRIDAY", "0 9 * 1-3 1-5"),
        ("0 0 9 ? * MONDAY-FRIDAY/2", "0 9 * * 1,3,5"),
        ("0 0 9 * * mon", "0 0 9 ? * 2"),
        ("0 0 9 15 * *", "0 0 9 15 * ?"),
        ("0 0 9 ? * fridayL", "0 9 * * 5L"),
        ("0 9 * * 7#2", "0 0 9 ? * 1#2"),
        ("0 9 L,15W * *", "0 0 9 15W,L * ?"),
        ("4-4 9 * * *", "4 9 * * *"),
        ("59/15 9 * * *", "59 9 * * *"),
        ("0 22-3/2 * * *", "0 22,0,2 * * *"),
        ("0 9 * * MON-SUN", "0 9 * * *"),
        ("0 9 * * FRI-TUE/2", "0 9 * * 5,0,2"),
        ("0 9 * * 7-2", "0 9 * * 0-2"),
        ("0 9 * * 3/2", "0 9 * * WED,FRI,SUN"),
        ("0 9 * * 7-7", "0 9 * * 0"),
        ("0 9 1-31 * MON", "0 9 * * *"),
        ("0 9 31 4 0-7", "0 9 * 4 *"),
        ("*/60 */24 * * *", "0 0 * * *"),
        (" @Midnight ", "0 0 * * *"),
        ("@annually", "0 0 0 1 1 ?"),
    ],
)
def test_spellings_of_the_same_times(written, meant):
    assert fires(written) == fires(meant)
    assert Cron(written).expression == written


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("0 9 * * 1\u20135", "day-of-week.*EN DASH"),
        ("\u0663 9 * * *", "minute.*ARABIC-INDIC DIGIT THREE"),
        ("\ufeff0 9 * * *", r"minute.*U\+FEFF"),
        ("0 0 9 * * \u0663", "day-of-week.*not ASCII"),
        ("0 9 * * \u017fun", "not ASCII"),
        ("0 9 * * * /usr/bin/backup", r"keep only '0 9 \* \* \*', without the command"),
        ("17 * * * * root cd / && run-parts", "without the command"),
        ("@daily backup.sh", "drop 'backup.sh'"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "timezone='Asia/Tokyo'"),
        ("0 9 * * MON, WED", "no spaces"),
        ("0 12 * * ? *", r"AWS.*'0 0 12 \* \* \? \*'"),
        ("0 0 9 * * 1-5", "'SUN-THU' for what Quartz means, or 'MON-FRI' for what Spring means"),
        ("0 0 9 * * 6#3", "'FRI#3' for what Quartz means, or 'SAT#3'"),
        ("0 0 9 * * */2", "'SUN,TUE,THU,SAT' for what Quartz means, or 'MON,WED,FRI,SUN'"),
        ("0 0 9 * * 0", "write 'SUN' for what Spring means"),
        ("0 0 9 * * 1-7", "'SUN-SAT' for what Quartz means, or 'MON-SUN'"),
        ("0 0 9 * * 0-7", "'SUN,MON,TUE,WED,THU,FRI,SAT' for what Spring means"),
        ("0 0/60 * * * ?", "minute.*write 0 or another single value.*Interval"),
        ("0 0 0/24 * * ?", "hour.*write 0 or another single value"),
        ("/5 * * * *", r"\*/5"),
        ("0 9 * * L", "FRIL"),
        ("R 9 * * *", "minute.*'R'"),
        ("0 H 9 * * ?", "five-field"),
        ("H,30 9 * * *", "whole field"),
        ("H(30-10) 9 * * *", "ascending"),
        ("H(0-60) 9 * * *", "0-59"),
        ("H/0 9 * * *", "step"),
        ("9" * 900 + " * * * *", "out of range"),
        ("0," * 500 + "0 * * * *", "1,000 characters"),
        (None, "is text"),
        (["0 9 * * *"], "is text"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_refusals_say_what_would_work(expression, message):
    with pytest.raises(InvalidCron, match=message):
        Cron(expression)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("0 12 31 4 *", "April has 30 days"),
        ("H H 31 4 *", "April has 30 days"),
        ("0 0 0 30 2 ?", "February has at most 29 days"),
        ("0 0 0 L-30,31W 6 ?", "June has 30 days"),
        ("0 0 0 29 2 ? 2025-2027", "no date falls on the 29th of the month in February in 2025 through 2027"),
    ],
)
def test_an_impossible_date_previews_as_nothing_and_gives_its_cause(expression, cause):
    assert fires(expression) == []
    assert Cron(expression).why_never() == cause


def test_rare_and_past_dates_are_not_impossible():
    for expression in ("0 9 29 2 *", "0 9 31 4 MON", "0 0 0 ? 2 MON#5", "0 0 0 1 1 ? 1970"):
        assert Cron(expression).why_never() is None


def test_a_rhythm_that_only_names_skipped_hours_ends_its_search():
    assert Cron("0 */20 2 ? 3 SUN#2", timezone="America/New_York").next_after(NEW_YEAR) is None


def test_the_ends_of_time():
    for zone in ("Pacific/Kiritimati", "America/Los_Angeles"):
        for expression in ("* * * * *", "0 9 1 * *"):
            cron = Cron(expression, timezone=zone)
            assert cron.next_after(datetime.max.replace(tzinfo=UTC)) is None
            assert cron.next_after(datetime.min.replace(tzinfo=UTC)).year == 1


def test_start_and_end_are_inclusive():
    start, end = at("2026-03-01T09:00Z"), at("2026-03-03T09:00Z")
    cron = Cron.daily(9, start=start, end=end)
    assert cron.upcoming(NEW_YEAR, 9) == [start, start + timedelta(days=1), end]
    assert cron.next_after(NEW_YEAR) == start
    assert cron.next_after(end - timedelta(microseconds=1)) == end
    assert cron.next_after(end) is None


@pytest.mark.parametrize("moment", [datetime(2026, 1, 1), date(2026, 1, 1), "2026-01-01", timedelta(1), None])
def test_next_after_needs_an_aware_datetime(moment):
    with pytest.raises(InvalidInput, match="aware"):
        Cron("@daily").next_after(moment)


@pytest.mark.parametrize(("hour", "minute"), [(24, 0), (6, 60), (-1, 0), ("6", 0), (6.5, 0), (True, 0)])
def test_daily_checks_its_time(hour, minute):
    with pytest.raises(InvalidCron, match="whole number"):
        Cron.daily(hour, minute)


def first_slot(expression: str, schedule_id: str) -> datetime:
    now = to_instant(NEW_YEAR) - 1
    return to_datetime(Timetable(Cron(expression), "UTC", None).after(now, now, schedule_id))


def test_h_spreads_schedules_by_id_within_its_range():
    slots = [first_slot("H(10-19) H H * *", f"report-{n}") for n in range(200)]
    assert {slot.minute for slot in slots} == set(range(10, 20))
    assert {slot.hour for slot in slots} == set(range(24))
    assert max(slot.day for slot in slots) == 28
    assert {first_slot("h/15 * * * *", f"report-{n}").minute for n in range(200)} == set(range(15))


def test_h_is_the_same_in_every_process_and_leaves_nicknames_alone():
    assert first_slot("H H * * *", "hello") == at("2026-01-01T11:10Z")
    assert first_slot("@daily", "hello") == NEW_YEAR


def test_a_cron_is_a_value():
    cron = Cron.daily(6, 30, timezone="Europe/Berlin", end=at("2030-01-01T00:00Z"))
    assert cron.expression == "30 6 * * *"
    for twin in (decode_trigger(encode_trigger(cron)), copy.deepcopy(cron), pickle.loads(pickle.dumps(cron))):
        assert twin == cron
        assert twin.next_after(NEW_YEAR) == at("2026-01-01T05:30Z")
    assert cron != Cron.daily(6, 30)


def test_distinct_expressions_stay_small():
    expressions = [f"{n % 60} {n // 60 % 60} {n // 3600} ? * MON-FRI" for n in range(10_000)]
    tracemalloc.start()
    try:
        crons = [Cron(expression) for expression in expressions]
        used = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert used / len(crons) < 400


def test_quartz_expressions_load_neither_croniter_nor_cron_descriptor():
    script = (
        "import sys; from asyncsched.timing.cron import Cron; Cron('0 0 9 * * ?');"
        "assert not {'croniter', 'cron_descriptor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


DESCRIPTIONS = {
    "0 9 * * 1-5": "At 09:00, on Monday through Friday",
    "0 0 9 ? * 1-5": "At 09:00, on Sunday through Thursday",
    "0 9 * * 7": "At 09:00, on Sunday",
    "0 0 9 ? * 7": "At 09:00, on Saturday",
    "0 9 * * 5L": "At 09:00, on the last Friday of the month",
    "0 0 9 ? * 5L": "At 09:00, on the last Thursday of the month",
    "15 0 21 ? * 3#2": "At 21:00:15, on the 2nd Tuesday of the month",
    "0 9 13 * FRI": "At 09:00, on the 13th of the month or on Friday",
    "0 9 */10 * FRI": "At 09:00, on the 1st, 11th, 21st and 31st of the month, if it falls on Friday",
    "0 9 1-31 * FRI": "At 09:00, every day",
    "0 9 */2 * *": "At 09:00, on every 2nd day of the month from the 1st to the 31st",
    "0 0 9 LW * ?": "At 09:00, on the last weekday of the month",
    "0 0 9 L-3W * ?": "At 09:00, on the weekday nearest the 4th to last day of the month",
    "*/15 22-2 * NOV-FEB FRI-MON": (
        "Every 15 minutes, between 22:00 and 02:59, on Friday through Monday, in November through February"
    ),
    "*/25 * * * *": "At 0, 25, and 50 minutes past the hour",
    "0 */2 * * *": "Every 2 hours",
    "30 */2 * * *": "At 30 minutes past the hour, every 2 hours from midnight",
    "* 9,12,15 * * *": "Every minute, in the hours that begin at 09:00, 12:00 and 15:00",
    "0 0 0 1 1 ? 2030": "At 00:00, on the 1st of the month, in January, in 2030",
    "H 9 * * H": (
        "At one fixed minute, between 09:00 and 09:59, on one fixed day of the week "
        "(hashed from the schedule's id)"
    ),
}


def test_descriptions_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    monkeypatch.setattr("locale.getlocale", lambda *category: ("de_DE", "UTF-8"))
    assert {expression: Cron(expression).describe() for expression in DESCRIPTIONS} == DESCRIPTIONS
    assert Cron.daily(18, timezone="Asia/Tokyo").describe() == "At 18:00, every day (Asia/Tokyo)"


def test_every_kind_of_expression_has_a_description():
    for row in vectors("quartz")[::5] + vectors("crontab")[::5]:
        assert re.fullmatch(r"[A-Z][\w ,:]+", Cron(row["expr"]).describe()), row
