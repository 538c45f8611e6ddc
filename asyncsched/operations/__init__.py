"""What operators may see and do, for the admin page, its API and the CLI alike."""

from asyncsched.operations.forms import (
    exception_line,
    health_as_json,
    local_time,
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
    "exception_line",
    "health_as_json",
    "local_time",
    "node_as_json",
    "run_as_json",
    "schedule_as_json",
    "trigger_as_json",
]
