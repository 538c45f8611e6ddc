"""What a store keeps. Times are microseconds since the Unix epoch; maps are JSON text."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final

from asyncsched.errors import InvalidTrigger
from asyncsched.model.options import Options
from asyncsched.timing import Timetable, Trigger, decode_trigger

SEPARATOR: Final = "\x1f"
"""Joins the parts of lanes and keys. No name can hold it."""


class RunStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"
    MISSED = "missed"
    VETOED = "vetoed"


# What a schedule record is.
DYNAMIC: Final = "dynamic"
TEMPLATE: Final = "template"  # dynamic and per process: its copies fire
DECLARED: Final = "declared"
ORPHAN: Final = "orphan"  # was declared, and no live node declares it
COPY: Final = "copy"  # one node's progress through a per-process schedule

# The shelf that a run is on. The first two are live; the others say how long history keeps it.
RUNNING: Final = 0
WAITING: Final = 1
ROUTINE: Final = 2  # the last so many of each job
REQUESTED: Final = 3  # the same, but for at least an hour
NOTABLE: Final = 4  # until it is too old
PINNED: Final = 5  # until it is retried or dismissed
SHELVES: Final = range(RUNNING, PINNED + 1)

# Why a run exists.
RECURRING: Final = "recurring"
ONE_OFF: Final = "one_off"
MANUAL: Final = "manual"


@dataclass(slots=True)
class ScheduleRecord:
    id: str
    """A copy's is its schedule's id, SEPARATOR and its node's id."""
    job: str
    kind: str
    options: Options
    trigger: Trigger | str
    """Stays the stored text until `read_trigger` needs it, so an unreadable one is written back as it was."""
    anchor: int
    generation: int
    lane: str
    data: str | None = None
    origin: str | None = None
    slot: int | None = None
    due: int | None = None
    """The slot plus its jitter; None while the schedule must not be claimed."""
    last_at: int | None = None
    paused: bool = False
    state: str | None = None
    declaration: str | None = None
    fault: str | None = None
    timetable: Timetable | None = field(default=None, compare=False, repr=False)
    """The engine's cache; not stored."""
    place: Any = field(default=None, compare=False, repr=False)
    """Free for a store's own use."""

    def read_trigger(self) -> Trigger:
        if isinstance(self.trigger, str):
            self.trigger = decode_trigger(self.trigger)
        if not isinstance(self.trigger, Trigger):
            raise InvalidTrigger(f"the stored trigger is {self.trigger!r}")
        return self.trigger

    def is_spent_by(self, run: "RunRecord") -> bool:
        """Whether the run took this schedule's last slot, and nothing has given it another since."""
        return self.slot is None and self.generation == run.generation and self.last_at == run.scheduled_at


@dataclass(slots=True)
class RunRecord:
    id: str
    """Ids sort by the time they were made."""
    job: str
    key: str | None
    """The id of the schedule record that it belongs to."""
    generation: int
    options: Options
    data: str | None
    origin: str | None
    cause: str
    scheduled_at: int
    previous_at: int | None = None
    missed_since: int | None = None
    closes: bool = False
    """It took the last slot that its schedule knew of."""
    plain: bool = True
    """Nothing but `Transaction.complete_runs` needs doing if it succeeds."""
    shelf: int = WAITING
    status: str = "pending"
    attempt: int = 0
    node: str | None = None
    started_at: int | None = None
    recover: bool = True
    finished_at: int | None = None
    result: str | None = None
    error: str | None = None
    lane: str | None = None
    due: int | None = None
    """When a waiting run may start. A waiting run without one is held behind another run of its key."""
    failures: int = 0
    crashes: int = 0
    cancelling: bool = False
    earlier: str | None = None
    """A JSON list of the attempts that ended without ending the run."""
    place: Any = field(default=None, compare=False, repr=False)
    """Free for a store's own use."""

    @property
    def schedule_id(self) -> str | None:
        return None if self.key is None else self.key.partition(SEPARATOR)[0]

    @property
    def bound_to(self) -> str:
        """The node whose copy of a per-process schedule it belongs to, and which it ends with; or empty."""
        return (self.key or "").partition(SEPARATOR)[2]

    @property
    def held(self) -> bool:
        return self.shelf == WAITING and self.due is None

    def succeed(self, finished_at: int, result: str | None) -> None:
        self.shelf = ROUTINE
        self.status = "succeeded"
        self.finished_at = finished_at
        self.result = result
        self.data = None  # nothing can run it again


@dataclass(slots=True)
class NodeRecord:
    id: str
    host: str
    pid: int
    lease: int
    started_at: int
    seen_at: int
    beats: int = 0
    manifest: str | None = None
    """The digest of what it declares; None in standby."""
