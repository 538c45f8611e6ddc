"""What the engine asks of a store.

A store keeps records and promises atomicity. It computes no fire time and publishes no event: the engine
hands it a piece of *work*, a coroutine function that reads and writes through a `Transaction`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from asyncsched.errors import InvalidInput
from asyncsched.model.records import NodeRecord, RunRecord, ScheduleRecord

T = TypeVar("T")
Work = Callable[["Transaction"], Coroutine[Any, Any, T]]
Due = list[tuple[list[T], int | None]]
"""For each lane that was reached: the records taken from it, earliest first, and the head of the rest."""


@dataclass(frozen=True, slots=True)
class ScheduleQuery:
    """Conditions that must all hold. Results come in order of id, by code point."""

    kinds: Collection[str] | None = None
    jobs: Collection[str] | None = None
    group: str | None = None
    calendar: str | None = None
    paused: bool | None = None
    faulty: bool = False
    """Only those with a `fault`."""
    visible: bool = False
    """Only those whose `options.managed` is not None."""
    search: str | None = None
    """Found in the id, job, group or title, once all are casefolded. No character in it is special."""
    known_jobs: Collection[str] | None = None
    """Only orphans: of kind ORPHAN, or with a job that is not among these."""
    orphans: bool = True
    """False turns `known_jobs` around: only those that are no orphans."""
    slot_until: int | None = None
    """Only those with a slot at or before this, in order of slot and then id."""
    after: str | None = None
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class RunQuery:
    """Conditions that must all hold. Results come in falling order of id: newest first."""

    shelves: Collection[int] | None = None
    jobs: Collection[str] | None = None
    schedule_id: str | None = None
    status: str | None = None
    node: str | None = None
    cancelling: bool = False
    """Only those marked `cancelling`."""
    visible: bool = False
    """Only those whose `options.managed` is not None."""
    after: str | None = None
    """Only lower ids than this."""
    limit: int | None = None


class Success(Protocol):
    """An attempt that returned."""

    run: RunRecord
    number: int
    finished_at: int
    result: str | None


S = TypeVar("S", bound=Success)


class Transaction(Protocol):
    """One atomic step, within one scheduler name.

    In a writing transaction, no other transaction can change a schedule or run that this one was given,
    until it ends. The engine may change the records it is given, and then always writes them back.
    """

    now: int | None
    """The store's own time, where nodes may not share a clock."""

    async def lock(self, name: str) -> None:
        """Keep every other transaction that asks for this name waiting, until this one ends."""

    async def heads(self) -> dict[str, int]:
        """The earliest `due` in each lane, of schedules and of runs. It may be too early, never too late."""

    async def due_schedules(self, lanes: Sequence[str], now: int, limit: int) -> Due[ScheduleRecord]:
        """Take the schedules with `due <= now` from one lane after another, until there are `limit` in all.

        Those that another transaction holds may be passed over.
        """

    async def due_runs(self, lanes: Sequence[str], now: int, limit: int) -> Due[RunRecord]:
        """The same for runs."""

    async def get_schedules(self, ids: Collection[str], *, lock: bool = True) -> dict[str, ScheduleRecord]:
        """Those that exist, by id. Without `lock` they are only read."""

    async def locked_schedules(self, ids: Collection[str]) -> set[str]:
        """Without waiting, the ids of those that another transaction holds. This one then holds the rest."""

    async def find_schedules(self, query: ScheduleQuery) -> list[ScheduleRecord]: ...

    async def count_schedules(self, query: ScheduleQuery) -> int: ...

    async def add_schedules(self, records: Sequence[ScheduleRecord]) -> list[ScheduleRecord]:
        """Store those whose ids are new, and return the others. No id is given twice."""

    async def put_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        """Store or replace each. No id is given twice."""

    async def advance_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        """Like `put_schedules`, for stored records in which only `slot`, `due` and `last_at` changed."""

    async def delete_schedules(self, ids: Collection[str]) -> None: ...

    async def get_runs(self, ids: Collection[str]) -> dict[str, RunRecord]:
        """Those that exist, by id."""

    async def first_live_runs(self, keys: Collection[str], *, held: bool) -> dict[str, RunRecord]:
        """For each key that has one, the oldest RUNNING or WAITING run that is, or is not, `held`."""

    async def find_runs(self, query: RunQuery) -> list[RunRecord]: ...

    async def count_runs(self, query: RunQuery) -> int: ...

    async def put_runs(self, records: Sequence[RunRecord]) -> None:
        """Store or replace each. No id is given twice."""

    async def complete_runs(self, successes: Sequence[S]) -> list[S]:
        """Record the common end of a run without reading it, and return the successes that don't qualify.

        One qualifies if its stored run is RUNNING, `plain`, and at attempt `number`. The stored run then
        changes as by `RunRecord.succeed`. If it `closes`, its schedule is deleted too, provided that is
        DYNAMIC, of the run's generation, has no slot, and has the run's `scheduled_at` as `last_at`.
        """

    async def delete_runs(self, ids: Collection[str]) -> None: ...

    async def trim_runs(self, job: str, shelf: int, keep: int, before: int | None, limit: int) -> int:
        """Delete up to `limit` of a job's runs on a shelf, and say how many.

        It spares the `keep` with the highest ids and, given `before`, all that finished at or after it.
        """

    async def history_jobs(self) -> list[str]:
        """Every job that has a finished run."""

    async def nodes(self) -> list[NodeRecord]: ...

    async def put_node(self, record: NodeRecord) -> None: ...

    async def hold_node(self, node: str, *, shared: bool = False) -> bool:
        """Whether the node exists. Until this transaction ends no other can hold it, but `beat` goes on.

        A store with several `writers` lets the transactions that say `shared` hold it together.
        """

    async def beat(self, node: str, now: int) -> bool:
        """Add one to the node's `beats` and set its `seen_at`, if it exists; say whether it does."""

    async def delete_node(self, node: str) -> None: ...

    async def notes(self, topic: str, names: Collection[str] | None = None) -> dict[str, str]:
        """Named texts, such as calendars: those asked for that exist, or all of the topic."""

    async def put_notes(self, topic: str, notes: Mapping[str, str | None]) -> None:
        """Store or replace each; None deletes."""


class Watcher(Protocol):
    """Told of commits, on the loop that the connection was made in. Needless calls do no harm."""

    def due(self, lane: str, at: int) -> None:
        """A record with this lane and `due` was committed."""

    def changed(self) -> None:
        """Someone else may have committed anything."""


class Connection(ABC):
    """A store, opened for one scheduler name and one event loop. Many tasks use it at once."""

    watcher: Watcher | None = None
    """Gets `due` for what this connection commits, unless the lane already had an earlier record."""

    @abstractmethod
    async def transact(self, work: Work[T], *, write: bool = True) -> T:
        """Run the work atomically, and return its result once it is durable.

        The work awaits nothing but the transaction, and may be run on another thread, or again after a
        conflict. What it raises passes through. Any fault of the store is a `StoreError`, within a bounded
        time; the work may then have been committed or not.
        """

    async def add_schedule(self, record: ScheduleRecord) -> bool:
        """`add_schedules` for one record, as a transaction of its own; a store may know a quicker way."""
        return not await self.transact(lambda tx: tx.add_schedules([record]))

    async def transact_within(self, connection: object, work: Work[T]) -> T:
        """Run the work inside a transaction that the application has open."""
        raise InvalidInput("connection= needs the PostgreSQL store; leave it out with any other")

    @abstractmethod
    async def watch(self, watcher: Watcher) -> None:
        """Until cancelled, tell the watcher within 150 ms of what other connections make due or cancel."""

    @abstractmethod
    async def close(self) -> None: ...


class Store(ABC):
    """Where schedules and runs are kept. Building one does no I/O."""

    shared: bool = True
    """Other processes can reach it, so nodes need heartbeats."""
    clustered: bool = False
    """Other hosts can reach it."""
    batch: int = 512
    """The most that one transaction claims. It bounds how long a burst holds up the host's event loop."""
    writers: int = 1
    """How many such transactions a node runs side by side, while it has a backlog."""

    @abstractmethod
    async def connect(self, name: str) -> Connection:
        """Open the store, creating or migrating it if need be. It is called from more than one thread."""

    @abstractmethod
    def describe(self) -> str:
        """Which store this is, for logs. It holds no secret."""
