"""The forms in which the admin page, its API and the CLI all show things."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any

from asyncsched import Calendar, Cron, Health, Node, Run, Schedule, Trigger


def cron_expression(trigger: Trigger | None) -> str | None:
    return trigger.expression if isinstance(trigger, Cron) else None


def _fields(source: object, names: Iterable[str]) -> dict[str, Any]:
    values = {name: getattr(source, name) for name in names}
    return {
        name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()
    }


def trigger_as_json(trigger: Trigger | None) -> dict[str, Any] | None:
    if trigger is None:
        return None
    return {
        "kind": type(trigger).__name__,
        "description": trigger.describe(),
        "cron": cron_expression(trigger),
    }


def schedule_as_json(schedule: Schedule) -> dict[str, Any]:
    calendar = schedule.calendar
    return {
        **_fields(schedule, ("id", "job", "group", "title", "next_at", "last_at", "timezone")),
        "trigger": trigger_as_json(schedule.trigger),
        "declared_trigger": trigger_as_json(schedule.declared_trigger),
        "calendar": calendar.describe() if isinstance(calendar, Calendar) else calendar,
        **_fields(schedule, ("paused", "orphaned", "declared", "edited", "error")),
        **_fields(schedule, ("priority", "misfire", "overlap", "per", "data")),
        "jitter": schedule.jitter.total_seconds(),
        "managed": None if schedule.managed is None else asdict(schedule.managed),
    }


def run_as_json(run: Run) -> dict[str, Any]:
    attempt = ("attempt", "status", "node", "started_at", "finished_at", "error")
    return {
        **_fields(run, ("id", "job", "schedule_id", "scheduled_at", *attempt)),
        "duration": None if run.duration is None else run.duration.total_seconds(),
        **_fields(run, ("due_at", "missed_since", "manual", "unresolved", "result", "data")),
        "earlier_attempts": [_fields(earlier, attempt) for earlier in run.earlier_attempts],
    }


def node_as_json(node: Node) -> dict[str, Any]:
    return {
        **_fields(node, ("id", "host", "pid", "active", "started_at", "seen_at")),
        "lease": node.lease.total_seconds(),
    }


def health_as_json(health: Health) -> dict[str, Any]:
    return {
        **_fields(health, ("ok", "state", "node", "running", "unwritten", "skipped", "dropped_events")),
        "problems": list(health.problems),
        "warnings": list(health.warnings),
        "lag": health.lag.total_seconds(),
    }
