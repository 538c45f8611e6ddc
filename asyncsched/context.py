"""What a job is told about its run."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast
from zoneinfo import ZoneInfo

from asyncsched.datamap import JobDataMap
from asyncsched.errors import NotFound, SchedulerError
from asyncsched.model.data import decode_data, encode_data
from asyncsched.model.records import RunRecord
from asyncsched.model.snapshots import moment_or_none
from asyncsched.timing import load_zone, to_datetime

if TYPE_CHECKING:
    from asyncsched.scheduler import Scheduler

T = TypeVar("T")


class Stoppable(Protocol):
    stop_reason: str | None


class Context:
    """One attempt's view of its run. Its maps are private deep copies, made when first read."""

    def __init__(
        self,
        run: RunRecord,
        job_data: str | None,
        state: str | None,
        next_at: int | None,
        stoppable: Stoppable | None,
        scheduler: "Scheduler | None",
        resources: Mapping[object, object],
    ) -> None:
        self._run = run
        self._job_text = job_data
        self._trigger_text = run.data
        self._state_text = state
        self._next_at = next_at
        self._stoppable = stoppable
        self._scheduler = scheduler
        self._resources = resources
        self.attempt = run.attempt
        """1 for the first attempt."""

    @property
    def run_id(self) -> str:
        """The same in every attempt: the key to make a job idempotent by."""
        return self._run.id

    @property
    def job(self) -> str:
        return self._run.job

    @property
    def schedule_id(self) -> str | None:
        """None for `run_now(job=...)`."""
        return self._run.schedule_id

    @property
    def group(self) -> str | None:
        return self._run.options.group

    @property
    def scheduled_at(self) -> datetime:
        """The slot, before jitter."""
        return to_datetime(self._run.scheduled_at)

    @property
    def timezone(self) -> ZoneInfo:
        """The schedule's zone. Times here are in UTC, so convert them to this before taking a date."""
        return load_zone(self._run.options.zone)

    @property
    def previous_at(self) -> datetime | None:
        """The slot of the schedule's run before this one."""
        return moment_or_none(self._run.previous_at)

    @property
    def next_at(self) -> datetime | None:
        return moment_or_none(self._next_at)

    @property
    def missed_since(self) -> datetime | None:
        """The earliest of the late slots that this run stands for; None when it is on time."""
        return moment_or_none(self._run.missed_since)

    @property
    def origin(self) -> str | None:
        """What the function given to `Scheduler.capture_origin` said when this was scheduled."""
        return self._run.origin

    @cached_property
    def job_data(self) -> JobDataMap:
        return JobDataMap(decode_data(self._job_text))

    @cached_property
    def trigger_data(self) -> JobDataMap:
        """The schedule's map, overlaid by what `run_now` was given."""
        return JobDataMap(decode_data(self._trigger_text))

    @cached_property
    def data(self) -> JobDataMap:
        """The job's map, overlaid by the trigger's."""
        data, overlay = JobDataMap(decode_data(self._job_text)), decode_data(self._trigger_text)
        for key in overlay if data else ():
            data.pop(key, None)  # the overlay's order stands, since a model takes a field's last spelling
        data.update(overlay)
        return data

    @cached_property
    def state(self) -> JobDataMap:
        """Kept per schedule, and stored together with a successful outcome."""
        return JobDataMap(decode_data(self._state_text))

    @property
    def stop_requested(self) -> bool:
        """The attempt was timed out, cancelled or interrupted. A thread should look, and return."""
        return self.stop_reason is not None

    @property
    def stop_reason(self) -> str | None:
        """Why it must stop: "timed_out", "cancelled", "interrupted", or "lost" to another node."""
        return None if self._stoppable is None else self._stoppable.stop_reason

    @property
    def scheduler(self) -> "Scheduler":
        if self._scheduler is None:
            raise SchedulerError("a job in another process can't reach the scheduler; use a thread")
        return self._scheduler

    def resource(self, kind: Callable[..., T]) -> T:
        """The value that `Scheduler.provide` was given for this type."""
        # A Callable, since type checkers refuse protocols and abstract classes for a type[T].
        if kind not in self._resources:
            name = getattr(kind, "__qualname__", repr(kind))
            if self._scheduler is None:
                raise NotFound(f"a job in another process can't reach the resource {name}; use a thread")
            raise NotFound(f"no resource of type {name} was provided; call scheduler.provide({name}, ...)")
        return cast(T, self._resources[kind])

    def __repr__(self) -> str:
        return f"Context(job={self.job!r}, run_id={self.run_id!r}, attempt={self.attempt})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stoppable": None, "_scheduler": None, "_resources": {}}


def data_layers(context: Context) -> tuple[str | None, ...]:
    """The maps that a job's model is filled from, with any change that middleware made."""
    if "data" in vars(context):
        return (encode_data(context.data),)
    return (context._job_text, context._trigger_text)


def final_state(context: Context) -> str | None:
    """The state as it should be stored."""
    return encode_data(context.state, "ctx.state") if "state" in vars(context) else context._state_text
