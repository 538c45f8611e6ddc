"""What a node's code defines: jobs, declared schedules, calendars, resources and middleware."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from asyncsched.errors import InvalidData
from asyncsched.model.data import decode_data
from asyncsched.model.options import Options, Retry
from asyncsched.timing import Calendar, Trigger


@dataclass(frozen=True, slots=True, eq=False)
class JobSpec:
    name: str
    aliases: tuple[str, ...]
    function: Callable[..., Any]
    """A function, or a class with `execute`."""
    takes_context: bool
    model: type[BaseModel] | None
    unfilled: frozenset[str]
    """Its other parameters, which always have their defaults."""
    executor: str
    """"loop", "thread" or "process"."""
    bare: bool
    """A coroutine function without parameters."""
    data: str | None
    data_keys: frozenset[str]
    timeout: int | None
    retry: Retry | None
    recover: bool
    max_concurrency: int | None
    options: Options
    """What its schedules inherit."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    def check_keys(self, data: str | None) -> None:
        """Refuse a map that looks like arguments, since the job would run with its defaults instead."""
        if self.unfilled and (keys := self.unfilled.intersection(decode_data(data))):
            raise InvalidData(
                f"data has the key {min(keys)!r}, but data is not passed as arguments, so job {self.name!r} "
                "would get that parameter's default; read ctx.data, or take a pydantic model"
            )


@dataclass(frozen=True, slots=True)
class Declaration:
    """A checked schedule that the code or a file declares."""

    id: str
    job: str
    trigger: Trigger
    options: Options
    data: str | None
    paused: bool
    """Paused when it is first stored."""
    former_ids: tuple[str, ...]


@dataclass(slots=True)
class Catalog:
    jobs: dict[str, JobSpec] = field(default_factory=dict)
    """By name and by alias."""
    declarations: dict[str, Declaration] = field(default_factory=dict)
    calendars: dict[str, Calendar] = field(default_factory=dict)
    resources: dict[object, object] = field(default_factory=dict)
    middleware: list[Callable[..., Any]] = field(default_factory=list)
