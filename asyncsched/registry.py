"""The collections that jobs, their schedules and calendars are declared in."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, Unpack, overload

from asyncsched.errors import InvalidInput
from asyncsched.jobs import Job, JobOptions, check_trigger
from asyncsched.model.catalog import Catalog, Declaration
from asyncsched.model.checks import check_keywords, check_name
from asyncsched.signatures import spec_of
from asyncsched.timing import Calendar, Trigger, encode_calendar

if TYPE_CHECKING:
    from asyncsched.scheduler import Scheduler

P = ParamSpec("P")
R = TypeVar("R")


class _Executable(Protocol):
    @property
    def execute(self) -> Callable[..., Any]: ...


E = TypeVar("E", bound=_Executable)


class JobDecorator(Protocol):
    @overload
    def __call__(self, code: type[E], /) -> type[E]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, code: Callable[P, R], /) -> Job[P, R]: ...


class Declaring:
    """The calls that a `Jobs` collection and a `Scheduler` share."""

    jobs: "Jobs"

    @overload
    def job(self, trigger: Trigger | None = None, /, **options: Unpack[JobOptions]) -> JobDecorator: ...
    @overload
    def job(self, code: type[E], /) -> type[E]: ...  # type: ignore[overload-overlap]
    @overload
    def job(self, code: Callable[P, R], /) -> Job[P, R]: ...
    def job(self, trigger: Any = None, /, **options: Any) -> Any:
        """Make a function or class a job and, given a trigger, declare its schedule."""
        used_bare = callable(trigger) and not isinstance(trigger, Trigger)
        if trigger is not None and not used_bare:
            check_trigger(trigger)
        check_keywords(options, JobOptions.__optional_keys__)
        local_names = sys._getframe(1).f_locals

        def register(code: Any) -> Any:
            function = code.function if isinstance(code, Job) else code
            job: Job[..., Any] = Job(spec_of(function, options, local_names), self.jobs)
            declarations = []
            if trigger is not None and not used_bare:
                id, paused = options.get("id", job.name), options.get("paused", False)
                declarations.append(job.declaration(trigger, id=id, paused=paused))
            elif "id" in options or "paused" in options:
                raise InvalidInput(f"job {job.name!r} has no trigger, so no schedule for id= or paused=")
            self.jobs.add([job], declarations)
            return function if isinstance(function, type) else job

        return register(trigger) if used_bare else register

    def include(self, jobs: "Jobs") -> None:
        """Take in a collection: what it has now, and what is declared in it later."""
        if not isinstance(jobs, Jobs):
            raise InvalidInput(f"include was given {jobs!r}; give a Jobs() collection")
        if jobs in self.jobs.lineage():
            raise InvalidInput("a Jobs() collection can't include itself")
        if self.jobs not in jobs.parents:
            self.jobs.add(jobs, jobs.declarations.values(), jobs.calendars)
            jobs.parents.append(self.jobs)


class Jobs(Declaring):
    """Jobs declared apart from any scheduler, to be given to `Scheduler.include`."""

    def __init__(self) -> None:
        self.jobs = self
        self.catalog = Catalog()
        self.parents: list[Jobs] = []
        self.scheduler: Scheduler | None = None
        self._by_name: dict[str, Job[..., Any]] = {}
        self._by_code: dict[object, Job[..., Any]] = {}

    def __iter__(self) -> Iterator[Job[..., Any]]:
        return iter(dict.fromkeys(self._by_name.values()))

    @property
    def declarations(self) -> Mapping[str, Declaration]:
        return self.catalog.declarations

    @property
    def calendars(self) -> Mapping[str, Calendar]:
        return self.catalog.calendars

    def find(self, job: object) -> Job[..., Any] | None:
        """The job with this name or alias, or of this function or class."""
        if isinstance(job, Job):
            found = self._by_name.get(job.spec.name)
            return found if found is job or (found is not None and found.original is job) else None
        if isinstance(job, str):
            return self._by_name.get(job)
        return self.find(self._by_code.get(job)) if callable(job) else None

    def add(
        self,
        jobs: Iterable[Job[..., Any]] = (),
        declarations: Iterable[Declaration] = (),
        calendars: Mapping[str, Calendar] | None = None,
    ) -> None:
        """Add all of these, or on a clash, none."""
        jobs, declarations, calendars = list(jobs), list(declarations), dict(calendars or {})
        for name, calendar in calendars.items():
            check_calendar(name, calendar)
        lineage = self.lineage()
        for collection in lineage:
            collection._refuse_clashes(jobs, declarations, calendars)
            if collection.scheduler is not None:
                collection.scheduler._check_declarations(declarations, calendars)
        for collection in lineage:
            for job in jobs:
                collection._by_name.update(dict.fromkeys(job.spec.names, job))
                collection.catalog.jobs.update(dict.fromkeys(job.spec.names, job.spec))
                collection._by_code.setdefault(job.function, job)
            collection.catalog.declarations.update((declared.id, declared) for declared in declarations)
            collection.catalog.calendars.update(calendars)
            if collection.scheduler is not None:
                collection.scheduler._declarations_changed()

    def lineage(self) -> list["Jobs"]:
        """This collection, and all that include it."""
        return list(dict.fromkeys([self, *(jobs for parent in self.parents for jobs in parent.lineage())]))

    def _refuse_clashes(
        self, jobs: list[Job[..., Any]], declarations: list[Declaration], calendars: dict[str, Calendar]
    ) -> None:
        names: dict[str, Job[..., Any]] = {}
        for job in jobs:
            for name in job.spec.names:
                holder = self._by_name.get(name, job)
                if holder is job.original and holder.name == job.name:
                    holder = job
                if names.setdefault(name, holder) is not job:
                    raise InvalidInput(
                        f"two jobs are named {name!r}; give one another name=, or use job.declare"
                    )
        ids: dict[str, Declaration] = {}
        for declared in declarations:
            if ids.setdefault(declared.id, self.declarations.get(declared.id, declared)) is not declared:
                raise InvalidInput(f"two schedules have the id {declared.id!r}; give one of them another id")
        for name, calendar in calendars.items():
            if self.calendars.get(name, calendar) != calendar:
                raise InvalidInput(f"two calendars are named {name!r}; give one of them another name")


def check_calendar(name: object, calendar: object) -> None:
    check_name(name, "a calendar's name")
    if not isinstance(calendar, Calendar):
        raise InvalidInput(f"calendar {name!r} is {calendar!r}; give one such as AnnualCalendar(['12-25'])")
    encode_calendar(calendar)
