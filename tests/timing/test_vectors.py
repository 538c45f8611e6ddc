"""Triggers and calendars against answers that Quartz and an independent model agree on."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from asyncsched.timing import (
    Timetable,
    calendar_from_dict,
    decode_calendar,
    decode_trigger,
    encode_calendar,
    encode_trigger,
    to_instant,
    trigger_from_dict,
)

ROWS = [
    json.loads(line) for line in (Path(__file__).parent / "vectors/triggers.jsonl").read_text().splitlines()
]
MOST_FIRES = 12


def build_trigger(row):
    fields = {"type": row["type"], "start": row["start"], "end": row["end"]}
    if row["type"] == "interval":
        return trigger_from_dict(
            fields | {"milliseconds": row["interval_ms"], "repeat_count": row["repeat_count"]}
        )
    if row["type"] == "calendar_interval":
        fields[row["unit"]] = row["interval"]
    elif row["type"] == "daily_window":
        fields |= {"every": row["interval_ms"] / 1000, "days": row["days"]}
        fields |= {"opens": row["from"], "closes": row["to"]}
    else:
        fields["expression"] = row["expr"]
    return trigger_from_dict(fields | {"timezone": row["tz"]})


def build_calendar(row):
    fields = {"type": row["type"], "timezone": row["tz"]}
    if row["type"] == "daily":
        calendar = calendar_from_dict(fields | {"start": row["from"], "end": row["to"]})
        return ~calendar if row["invert"] else calendar
    name = {"holiday": "dates", "cron": "expression"}.get(row["type"], "days")
    return calendar_from_dict(fields | {name: row["exclude"]})


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["trigger"]["type"])
def test_vector(row):
    trigger, calendar = build_trigger(row["trigger"]), None
    for member in map(build_calendar, row["calendars"]):
        calendar = member if calendar is None else calendar | member
    expected = [to_instant(datetime.fromisoformat(text)) for text in row["fires"]]

    preview = trigger.upcoming(trigger.start - timedelta(days=3), MOST_FIRES, calendar=calendar)
    assert [to_instant(moment) for moment in preview] == expected

    stored_calendar = calendar and decode_calendar(encode_calendar(calendar))
    timetable = Timetable(decode_trigger(encode_trigger(trigger)), "Asia/Tokyo", stored_calendar)
    now = to_instant(trigger.start)
    anchor, slots = trigger.anchor_for(now), []
    slot = timetable.first(now, anchor, "id")
    while slot is not None and len(slots) < MOST_FIRES:
        slots.append(slot)
        slot = timetable.after(slot, anchor, "id")
    assert slots == expected
