"""A job, and the calls that schedule it with its data's type checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, Protocol, TypeVar, Unpack, overload

from pydantic import BaseModel

from asyncsched.context import Context
from asyncsched.datamap import fill_model
from asyncsched.engine.attempts import CURRENT
from asyncsched.errors import InvalidTrigger, SchedulerError
from asyncsched.model.catalog import Declaration, JobSpec
from asyncsched.model.checks import check_flag, check_name
from asyncsched.model.data import Data, decode_data, encode_data
from asyncsched.model.options import Duration, Retry, ScheduleOptions
from asyncsched.model.snapshots import Run, Schedule
from asyncsched.timing import Trigger, encode_trigger

if TYPE_CHECKING:
    from asyncsched.registry import Jobs
    from asyncsched.scheduler import Scheduler

P = ParamSpec("P")
R = TypeVar("R")
M = TypeVar("M", bound=BaseModel)
M_contra = TypeVar("M_contra", bound=BaseModel, contravariant=True)


class JobOptions(ScheduleOptions, total=False):
    """The keywords of the `job` decorator."""

    name: str
    aliases: Sequence[str]
    id: str
    data: Data | None
    timeout: Duration | None
    retry: Retry | None
    recover: bool
    max_concurrency: int | None
    executor: Literal["thread", "process"]
    paused: bool


class SchedulingOptions(ScheduleOptions, total=False):
    """The keywords of `schedule`, other than `data`."""

    id: str | None
    connection: object


class DeclaringOptions(ScheduleOptions, total=False):
    paused: bool


class _TakesModel(Protocol[M_contra]):
    def __call__(self, model: M_contra, /) -> object: ...


class _TakesBoth(Protocol[M_contra]):
    def __call__(self, context: Context, model: M_contra, /) -> object: ...


class _TakesContext(Protocol):
    def __call__(self, context: Context, /) -> object: ...


class _TakesNothing(Protocol):
    def __call__(self) -> object: ...


class Job(Generic[P, R]):
    """Named code and its options. Calling it calls the function, with no scheduler involved."""

    def __init__(self, spec: JobSpec, jobs: "Jobs", original: "Job[P, R] | None" = None) -> None:
        update_wrapper(self, spec.function, updated=())
        self.spec = spec
        self.original = original or self
        """The decorated job that this is a variant of, or else itself."""
        self._jobs = jobs

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.spec.aliases

    @property
    def function(self) -> Callable[P, R]:
        return self.spec.function

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the job's own map."""
        return decode_data(self.spec.data)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Job({self.name!r})"

    @overload
    async def schedule(
        self: _TakesModel[M],
        trigger: Trigger,
        *,
        data: M | Mapping[str, Any] | None = None,
        **options: Unpack[SchedulingOptions],
    ) -> Schedule: ...
    @overload
    async def schedule(
        self: _TakesBoth[M],
        trigger: Trigger,
        *,
        data: M | Mapping[str, Any] | None = None,
        **options: Unpack[SchedulingOptions],
    ) -> Schedule: ...
    @overload
    async def schedule(
        self: _TakesContext | _TakesNothing,
        trigger: Trigger,
        *,
        data: Data | None = None,
        **options: Unpack[SchedulingOptions],
    ) -> Schedule: ...
    def schedule(self: Any, trigger: Trigger, **options: Any) -> Any:
        """`Scheduler.schedule` for this job, with the type of `data` checked."""
        return self._scheduler().schedule(self, trigger, **options)

    @overload
    async def run_now(self: _TakesModel[M], *, data: M | Mapping[str, Any] | None = None) -> Run: ...
    @overload
    async def run_now(self: _TakesBoth[M], *, data: M | Mapping[str, Any] | None = None) -> Run: ...
    @overload
    async def run_now(self: _TakesContext | _TakesNothing, *, data: Data | None = None) -> Run: ...
    def run_now(self: Any, *, data: Data | None = None) -> Any:
        """Run the job once, outside any schedule."""
        return self._scheduler().run_now(job=self, data=data)

    def declare(
        self, trigger: Trigger, *, id: str, data: Data | None = None, **options: Unpack[DeclaringOptions]
    ) -> None:
        """Declare one more schedule. Declaring it on every start duplicates and resets nothing."""
        self._jobs.add(declarations=[self.declaration(trigger, id=id, data=data, **options)])

    def declaration(
        self, trigger: Trigger, *, id: str, data: Data | None = None, **options: Unpack[DeclaringOptions]
    ) -> Declaration:
        """A checked declaration for `Jobs.add`."""
        check_trigger(trigger)
        if (cause := trigger.why_never()) is not None:
            raise InvalidTrigger(f"schedule {id!r} can never fire: {cause}")
        return Declaration(
            check_name(id, "id"),
            self.name,
            trigger,
            self.spec.options.updated({key: value for key, value in options.items() if key != "paused"}),
            checked_data(self.spec, data),
            check_flag(options.get("paused", False), "paused"),
            self.aliases if id == self.name else (),
        )

    def variant(self, name: str, *, data: Data | None = None, recover: bool | None = None) -> "Job[P, R]":
        """The same code under another name, for `Jobs.add`. `data` overlays this job's map.

        A variant that keeps the name takes the original's place in the collection that it is added to.
        """
        merged = self.data | decode_data(encode_data(data))
        spec = replace(
            self.spec,
            name=check_name(name, "name"),
            aliases=self.aliases if name == self.name else (),
            data=encode_data(merged),
            data_keys=frozenset(merged),
            recover=self.spec.recover if recover is None else check_flag(recover, "recover"),
        )
        spec.check_keys(spec.data)
        return Job(spec, self._jobs, self.original)

    def _scheduler(self) -> "Scheduler":
        # A job can be included in several schedulers: within a run, that run's is meant.
        attempt = CURRENT.get()
        if attempt is not None and attempt.host.catalog.jobs.get(self.spec.name) is self.spec:
            return attempt.host.scheduler
        jobs = self._jobs
        while jobs.scheduler is None and jobs.parents:
            jobs = jobs.parents[-1]
        if jobs.scheduler is None:
            raise SchedulerError(f"job {self.name!r} is in no scheduler yet; call scheduler.include(jobs)")
        return jobs.scheduler


def check_trigger(trigger: object) -> None:
    if not isinstance(trigger, Trigger):
        wrapper = "Once(...), Interval(...) or Cron(...)"
        if isinstance(trigger, str) and (" " in trigger or trigger.startswith("@")):
            wrapper = f"Cron({trigger!r})"
        raise InvalidTrigger(f"the trigger is {trigger!r}; give one such as {wrapper}")
    encode_trigger(trigger)


def checked_data(spec: JobSpec, data: Data | None) -> str | None:
    """A schedule's map as text, once it is known to fit the job's model."""
    text = encode_data(data, inherited=spec.data_keys)
    spec.check_keys(text)
    if spec.model is not None and (type(data) is not spec.model or spec.data is not None):
        fill_model(spec.model, spec.data, text)
    return text
