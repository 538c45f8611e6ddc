"""Triggers and calendars that users write."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pytest

from asyncsched.errors import InvalidCalendar, InvalidTrigger
from asyncsched.timing import (
    AnyOf,
    Calendar,
    Cron,
    Delay,
    Interval,
    Once,
    Timetable,
    Trigger,
    WeeklyCalendar,
    calendar_from_dict,
    decode_calendar,
    decode_trigger,
    encode_calendar,
    encode_trigger,
    register_calendar,
    register_trigger,
    to_instant,
)

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@register_trigger("test_listed")
@dataclass(frozen=True)
class Listed(Trigger):
    moments: tuple[datetime, ...]

    def next_after(self, moment):
        return min((listed for listed in self.moments if listed > moment), default=None)


@register_calendar("test_freeze")
@dataclass(frozen=True)
class Freeze(Calendar):
    until: date

    def excludes(self, moment):
        return moment.date() < self.until

    def next_change(self, moment):
        thaw = datetime.combine(self.until, datetime.min.time(), moment.tzinfo)
        return thaw if moment < thaw else None


@register_calendar("test_closed_days")
@dataclass(frozen=True)
class ClosedDays(Calendar):
    days: frozenset[int]

    def excludes(self, moment):
        return moment.day in self.days


@register_calendar("test_hours")
class Hours(Calendar):
    def __init__(self, hours):
        self.hours = hours

    def excludes(self, moment):
        return moment.hour in self.hours


class Answering(Trigger):
    def __init__(self, answer):
        self.answer = answer

    def next_after(self, moment):
        return self.answer(moment)


def test_a_dataclass_trigger_is_stored_by_name_and_combines():
    listed = Listed(tuple(NOON + timedelta(days) for days in (1, 2, 5)))
    assert encode_trigger(Listed((NOON,))) == '{"moments":["2026-01-01T12:00:00Z"],"type":"test_listed"}'
    union = decode_trigger(encode_trigger(AnyOf(listed, Once(60))))
    assert union.triggers[0] == listed
    assert [moment.day for moment in union.upcoming(NOON, 9, calendar=WeeklyCalendar(["SAT"]))] == [1, 2, 6]


def test_own_calendars_read_the_triggers_zone_and_combine():
    calendar = decode_calendar(encode_calendar(Freeze(date(2026, 2, 1)) | ~Hours([9])))
    assert calendar == Freeze(date(2026, 2, 1)) | ~Hours([9])
    (slot,) = Cron("0 * * * *", timezone="Asia/Tokyo").upcoming(NOON, 1, calendar=calendar)
    assert slot.isoformat() == "2026-02-01T09:00:00+09:00"


def test_next_change_lets_a_search_jump():
    slots = Interval(milliseconds=1).upcoming(NOON, 1, calendar=Freeze(date(2030, 1, 1)))
    assert slots == [datetime(2030, 1, 1, tzinfo=UTC)]


def test_a_delay_waits_out_a_calendar_that_cannot_jump():
    ended = to_instant(NOON) + 123
    resumes = Timetable(Delay(5), "UTC", Hours([12, 13])).after_run(ended)
    assert resumes == to_instant(NOON + timedelta(hours=2))


def test_a_set_is_stored_in_one_order():
    one, other = ClosedDays(frozenset([1, 9])), ClosedDays(frozenset([9, 1]))
    assert list(one.days) != list(other.days)
    assert encode_calendar(one) == encode_calendar(other) == '{"days":[1,9],"type":"test_closed_days"}'


def test_a_misspelt_field_is_refused():
    with pytest.raises(InvalidCalendar, match="no field 'untill'; use until"):
        calendar_from_dict({"type": "test_freeze", "until": "2026-01-01", "untill": "2027-01-01"})


def test_a_search_that_cannot_jump_says_so_instead_of_ending_the_schedule():
    with pytest.raises(InvalidCalendar, match="define next_change"):
        Interval(milliseconds=1).upcoming(NOON, 1, calendar=Hours([12]))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda moment: moment, "strictly later"),
        (lambda moment: datetime(2030, 1, 1), "naive"),
        (lambda moment: 5, "aware datetime"),
        (lambda moment: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_trigger_that_breaks_the_protocol(answer, cause):
    with pytest.raises(InvalidTrigger, match=f"Answering.*{cause}"):
        Answering(answer).upcoming(NOON, 2)


def test_a_calendar_that_breaks_the_protocol():
    class Stuck(Hours):
        def next_change(self, moment):
            return moment

    with pytest.raises(InvalidCalendar, match="return a later moment"):
        Interval(minutes=1).upcoming(NOON, 1, calendar=Stuck([12]))


def test_an_unregistered_class_is_not_stored():
    class Hourly(Interval):
        pass

    for trigger in Answering(None), AnyOf(Answering(None)), Hourly(hours=1):
        with pytest.raises(InvalidTrigger, match="@register_trigger"):
            encode_trigger(trigger)


@pytest.mark.parametrize("hours", [{9}, (9,)])
def test_fields_that_would_not_come_back_are_refused(hours):
    with pytest.raises(InvalidCalendar, match="to_dict"):
        encode_calendar(Hours(hours))


def test_an_unhashable_trigger_is_refused():
    with pytest.raises(InvalidTrigger, match="tuples for lists"):
        encode_trigger(Listed([NOON]))


def test_bad_registrations():
    with pytest.raises(InvalidTrigger, match="already belongs to Interval"):
        register_trigger("interval")(Answering)
    with pytest.raises(InvalidTrigger, match="derive it from Trigger"):
        register_trigger("test_other")(Hours)
    with pytest.raises(InvalidTrigger, match="as in @register_trigger"):
        register_trigger(Answering)
