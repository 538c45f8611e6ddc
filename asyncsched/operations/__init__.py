"""What operators may see and do, for the admin page, its API and the CLI alike."""

from asyncsched.operations.forms import (
    health_as_json,
    node_as_json,
    run_as_json,
    schedule_as_json,
    trigger_as_json,
)
from asyncsched.operations.operator import Forbidden, Operator, Preview, RunFilters, ScheduleFilters

__all__ = [
    "Forbidden",
    "Operator",
    "Preview",
    "RunFilters",
    "ScheduleFilters",
    "health_as_json",
    "node_as_json",
    "run_as_json",
    "schedule_as_json",
    "trigger_as_json",
]
