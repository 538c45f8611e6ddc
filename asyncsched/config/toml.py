"""The TOML form: a file of its own, or the table `[tool.asyncsched]`."""

import dataclasses
import reprlib
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from asyncsched.config.findings import WHOLE_FILE, Findings, Place, placeholder_complaint
from asyncsched.config.model import ConfigFile, Runner, ScheduleEntry, Settings
from asyncsched.errors import InvalidInput
from asyncsched.model.checks import check_flag, check_keywords, check_name
from asyncsched.model.options import DEFAULT_OPTIONS, SCHEDULE_KEYWORDS, Managed
from asyncsched.timing import Trigger, calendar_from_dict, load_zone, trigger_from_dict

# The keys that give a trigger in short, each with the field that it fills.
_SHORT_TRIGGERS = {
    "cron": "expression",
    "interval": "period",
    "delay": "duration",
    "once": "at",
    "rrule": "text",
}
_TRIGGER_KEYS = (*_SHORT_TRIGGERS, "trigger")
_TRIGGER_FIELDS = ("timezone", "start", "end", "repeat_count")
_SCHEDULE_KEYS = frozenset(("job", "data", "paused", *_TRIGGER_KEYS, *_TRIGGER_FIELDS, *SCHEDULE_KEYWORDS))
_TOP_KEYS = (*Settings.model_fields, "calendars", "schedules")
_MOMENTS = ("start", "end", "at")
_UNITS = ("weeks", "days", "hours", "minutes", "seconds", "milliseconds")
_MANAGED_FLAGS = tuple(flag.name for flag in dataclasses.fields(Managed))


class _Table:
    """A table that knows its dotted key, which stands in for the line that tomllib doesn't give."""

    def __init__(self, values: dict[str, Any], key: str, findings: Findings) -> None:
        self.values = values
        self.key = key
        self.findings = findings

    def place(self, name: str | None = None) -> Place:
        return Place(key=".".join(filter(None, (self.key, name))))

    def check_keys(self, known: Collection[str]) -> None:
        for name in self.values:
            if name not in known:
                self.findings.attempt(self.place(name), check_keywords, [name], known)

    def read(self, name: str, convert: Callable[[Any], Any], default: Any = None) -> Any:
        """The converted value, `default` if there is none, or None if it is refused."""
        if name not in self.values:
            return default
        value = self.values[name]
        if complaint := next(filter(None, map(placeholder_complaint, _texts_in(value))), None):
            self.findings.problem(self.place(name), f"it {complaint}")
            return None
        return self.findings.attempt(self.place(name), convert, value)

    def table(self, name: str) -> "_Table | None":
        values, place = self.values.get(name, {}), self.place(name)
        if isinstance(values, dict):
            return _Table(values, place.key, self.findings)
        self.findings.problem(
            place, "it is not a table; write each entry as [schedules.<id>] or [calendars.<name>]"
        )
        return None


def read_toml(content: bytes, findings: Findings, zone: ZoneInfo) -> ConfigFile:
    top = _parse(content, findings)
    calendars, schedules = {}, []
    if named := top.table("calendars"):
        calendars = {name: named.read(name, calendar_from_dict) for name in named.values}
    if by_id := top.table("schedules"):
        tables = {schedule_id: by_id.table(schedule_id) for schedule_id in by_id.values}
        schedules = [
            _read_schedule(key, table, zone)
            for key, table in tables.items()
            if table and not _refuse_dotted_id(key, table)
        ]
    return ConfigFile(settings=_read_settings(top), calendars=calendars, schedules=schedules)


def read_toml_settings(content: bytes, findings: Findings) -> Settings:
    """Leaves the rest unread: the kinds of trigger and calendar that it names may not be registered yet."""
    return _read_settings(_parse(content, findings))


def _parse(content: bytes, findings: Findings) -> _Table:
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        place = Place(content.count(b"\n", 0, error.start) + 1)
        raise findings.refusal(place, "this is not UTF-8, as TOML must be; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise findings.refusal(WHOLE_FILE, f"this is not valid TOML: {error}") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and isinstance(tools.get("asyncsched"), dict):
        top = _Table(tools["asyncsched"], "tool.asyncsched", findings)
    elif PurePath(findings.path).name == "pyproject.toml":
        raise findings.refusal(WHOLE_FILE, "it has no [tool.asyncsched] table; add one")
    else:
        top = _Table(document, "", findings)
    top.check_keys(_TOP_KEYS)
    return top


def _texts_in(value: object) -> Iterator[str]:
    waiting = [value]  # no recursion: dotted keys can nest without limit
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, (dict, list)):
            waiting += value.values() if isinstance(value, dict) else value


def _read_settings(top: _Table) -> Settings:
    given = {name: top.read(name, lambda value: value) for name in Settings.model_fields}
    try:
        return Settings(**given)
    except ValidationError as error:
        for problem in error.errors():
            message = problem.get("ctx", {}).get("error", problem["msg"])
            top.findings.problem(top.place(str(problem["loc"][0])), str(message))
        return Settings()


def _refuse_dotted_id(schedule_id: str, table: _Table) -> bool:
    """TOML reads [schedules.a.b] as a table b within the schedule a."""
    inner = [name for name, value in table.values.items() if isinstance(value, dict)]
    if not inner or len(inner) < len(table.values) or not _SCHEDULE_KEYS.isdisjoint(inner):
        return False
    example = f'[schedules."{schedule_id}.{inner[0]}"]'
    table.findings.problem(table.place(), f"it has no trigger; quote an id that has dots, as in {example}")
    return True


def _read_schedule(schedule_id: str, table: _Table, zone: ZoneInfo) -> ScheduleEntry:
    table.check_keys(_SCHEDULE_KEYS)
    options: dict[str, Any] = {}
    for name in table.values:
        if name in SCHEDULE_KEYWORDS:
            options |= table.read(name, partial(_option, name)) or {}
    job = table.read("job", lambda name: check_name(name, "the job's name"), schedule_id)
    return ScheduleEntry(
        place=table.place(),
        id=schedule_id,
        runner=None if job is None else Runner(table.place("job"), job),
        trigger=_read_trigger(table, zone),
        data=table.read("data", _as_table) or {},
        paused=table.read("paused", lambda flag: check_flag(flag, "it")) or False,
        options=options,
    )


def _option(name: str, value: Any) -> dict[str, Any]:
    if name == "managed":
        value = _managed(value)
    elif name in ("jitter", "misfire_grace"):
        value = _duration(value)
    elif name == "calendar" and isinstance(value, dict):
        value = calendar_from_dict(value)
    elif name in ("calendar", "group", "title") and value is False:  # TOML has no null
        value = None
    DEFAULT_OPTIONS.updated({name: value})  # one by one, so that a bad option hides no other
    return {name: value}


def _managed(value: object) -> Managed | None:
    if isinstance(value, bool):
        return Managed() if value else None
    flags = _as_table(value)
    check_keywords(flags, _MANAGED_FLAGS)
    return Managed(**flags)


def _as_table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput(f"it is {reprlib.repr(value)}; give a table, written {{ key = value }}")
    return value


def _duration(value: Any) -> timedelta:
    amounts = value if isinstance(value, dict) else {"seconds": value}
    if amounts.keys() & {"month", "months", "year", "years"}:
        raise InvalidInput(
            'months and years vary in length; for a trigger, write { type = "calendar_interval", months = 1 }'
        )
    check_keywords(amounts, _UNITS)
    try:
        if not any(isinstance(amount, bool) for amount in amounts.values()):
            return timedelta(**amounts)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidInput(f"it is {reprlib.repr(value)}; give seconds, or a table such as {{ minutes = 5 }}")


def _read_trigger(table: _Table, zone: ZoneInfo) -> Trigger | None:
    keys = [key for key in _TRIGGER_KEYS if key in table.values]
    if len(keys) != 1:
        found = " and ".join(keys) or "no trigger"
        table.findings.problem(table.place(), f"it has {found}; give one of {', '.join(_TRIGGER_KEYS)}")
        return None
    beside = {name: table.read(name, lambda value: value) for name in _TRIGGER_FIELDS if name in table.values}
    trigger: Trigger | None = table.read(keys[0], lambda value: _trigger(keys[0], value, beside, zone))
    return trigger


def _trigger(key: str, value: Any, beside: dict[str, Any], default_zone: ZoneInfo) -> Trigger:
    if key == "trigger":
        fields = _as_table(value)
    else:
        fields = {
            "type": key,
            _SHORT_TRIGGERS[key]: _duration(value) if key in ("interval", "delay") else value,
        }
    if twice := sorted(fields.keys() & beside.keys()):
        raise InvalidInput(f"{twice[0]} is given both in the trigger and beside it; keep one")
    return trigger_from_dict(_localised(fields | beside, default_zone))


def _localised(fields: dict[str, Any], zone: ZoneInfo) -> dict[str, Any]:
    """A trigger's fields, with TOML's local times read in its zone."""
    if isinstance(name := fields.get("timezone"), str):
        zone = load_zone(name)
        if fields.get("type") == "once":  # an instant keeps no zone, but its local time is read in one
            del fields["timezone"]
    for name, value in fields.items():
        if name in _MOMENTS and isinstance(value, str):
            with suppress(ValueError):  # a time of day, or a mistake that the trigger explains
                value = datetime.fromisoformat(value) if ":" in value else date.fromisoformat(value)
        if isinstance(value, datetime) and value.tzinfo is None:
            fields[name] = value.replace(tzinfo=zone)
        elif type(value) is date and name in _MOMENTS:
            raise InvalidInput(f"{name} is the day {value}; add a time of day, as in {value}T09:00:00")
        elif name == "triggers" and isinstance(value, list):
            fields[name] = [
                _localised(dict(part), zone) if isinstance(part, dict) else part for part in value
            ]
    return fields
