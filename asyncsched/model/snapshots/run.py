"""The view of a run."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import from_json

from asyncsched.model.records import MANUAL, PINNED, SEPARATOR, RunRecord, RunStatus
from asyncsched.model.snapshots.base import Snapshot, moment_or_none
from asyncsched.timing import to_datetime


@dataclass(frozen=True, slots=True)
class EarlierAttempt:
    """An attempt that ended without ending its run."""

    attempt: int
    status: RunStatus
    node: str | None
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None


class Run(Snapshot):
    """A run, as it was when it was read. Its times, node and error are those of its latest attempt."""

    __slots__ = (
        *("_key", "_cause", "_scheduled_at", "_missed_since", "_shelf", "_status", "_attempt"),
        *("_node", "_started_at", "_finished_at", "_result", "_error", "_due", "_earlier"),
    )
    _shown = ("id", "job", "schedule_id", "status", "scheduled_at", "attempt")

    def __init__(self, record: RunRecord) -> None:
        self._id = record.id
        self._job = record.job
        self._key = record.key
        self._options = record.options
        self._data = record.data
        self._cause = record.cause
        self._scheduled_at = record.scheduled_at
        self._missed_since = record.missed_since
        self._shelf = record.shelf
        self._status = record.status
        self._attempt = record.attempt
        self._node = record.node
        self._started_at = record.started_at
        self._finished_at = record.finished_at
        self._result = record.result
        self._error = record.error
        self._due = record.due
        self._earlier = record.earlier

    @property
    def schedule_id(self) -> str | None:
        return None if self._key is None else self._key.partition(SEPARATOR)[0]

    @property
    def manual(self) -> bool:
        """It came from `run_now`."""
        return self._cause == MANUAL

    @property
    def scheduled_at(self) -> datetime:
        return to_datetime(self._scheduled_at)

    @property
    def missed_since(self) -> datetime | None:
        """The earliest of the late slots that it stands for."""
        return moment_or_none(self._missed_since)

    @property
    def unresolved(self) -> bool:
        """It is a one-off that failed for good, and waits for `retry_run` or `dismiss_run`."""
        return self._shelf == PINNED

    @property
    def status(self) -> RunStatus:
        return RunStatus(self._status)

    @property
    def attempt(self) -> int:
        """How many attempts have started."""
        return self._attempt

    @property
    def node(self) -> str | None:
        return self._node

    @property
    def started_at(self) -> datetime | None:
        return moment_or_none(self._started_at)

    @property
    def finished_at(self) -> datetime | None:
        """None until the run has ended for good."""
        return moment_or_none(self._finished_at)

    @property
    def duration(self) -> timedelta | None:
        started, finished = self.started_at, self.finished_at
        return None if started is None or finished is None else finished - started

    @property
    def result(self) -> Any:
        return None if self._result is None else from_json(self._result)

    @property
    def error(self) -> str | None:
        """The traceback of a failure, or the reason for any other end but success."""
        return self._error

    @property
    def due_at(self) -> datetime | None:
        """When the next attempt may start."""
        return moment_or_none(self._due)

    @property
    def earlier_attempts(self) -> list[EarlierAttempt]:
        """The latest attempts that failed or were interrupted and led to another, oldest first."""
        return [
            EarlierAttempt(
                number, RunStatus(status), node, moment_or_none(started), moment_or_none(finished), error
            )
            for number, status, node, started, finished, error in json.loads(self._earlier or "[]")
        ]
