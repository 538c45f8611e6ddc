"""The views of a node: as the store has it, and as it judges itself."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from asyncsched.model.records import NodeRecord
from asyncsched.timing import to_datetime


@dataclass(frozen=True, slots=True)
class Node:
    """A live scheduler."""

    id: str
    host: str
    pid: int
    active: bool
    started_at: datetime
    seen_at: datetime
    lease: timedelta


def node_snapshot(record: NodeRecord) -> Node:
    return Node(
        record.id,
        record.host,
        record.pid,
        record.manifest is not None,
        to_datetime(record.started_at),
        to_datetime(record.seen_at),
        timedelta(microseconds=record.lease),
    )


State = Literal["stopped", "starting", "standby", "running", "stopping"]


@dataclass(frozen=True, slots=True)
class Health:
    """How this node is doing. It is true when `ok`."""

    ok: bool
    state: State
    node: str | None
    problems: tuple[str, ...]
    """Why it is not ok."""
    warnings: tuple[str, ...]
    """What deserves a look, though work goes on."""
    running: int
    unwritten: int
    """Outcomes that wait to be written to the store."""
    lag: timedelta
    """How long the oldest due work has waited."""
    skipped: int
    dropped_events: int

    def __bool__(self) -> bool:
        return self.ok
