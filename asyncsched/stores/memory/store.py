"""The memory store, its connections, and the transaction that they share."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import anyio

from asyncsched.model.records import DYNAMIC, ROUTINE, RUNNING, NodeRecord, ScheduleRecord
from asyncsched.stores.memory.runs import RunTable
from asyncsched.stores.memory.schedules import ScheduleTable
from asyncsched.stores.protocol import Connection, S, Store, T, Watcher, Work
from asyncsched.stores.rows import merge_heads


class MemoryStore(Store):
    """Forgets everything when the process ends. Schedulers on one event loop can share an instance."""

    shared = False
    # So few that what a batch allocates is freed again before it sets off the garbage collector.
    batch = 56

    def __init__(self) -> None:
        self._tables: defaultdict[str, MemoryTables] = defaultdict(MemoryTables)

    async def connect(self, name: str) -> Connection:
        return _MemoryConnection(self._tables[name])

    def describe(self) -> str:
        return "the memory store, which is per process and forgets everything at exit"


class _MemoryConnection(Connection):
    def __init__(self, tables: "MemoryTables") -> None:
        self._tables = tables
        tables.connections.append(self)

    async def transact(self, work: Work[T], *, write: bool = True) -> T:
        # Work never suspends here, so it is atomic; and it refuses bad input before it changes anything.
        return await work(self._tables)

    async def add_schedule(self, record: ScheduleRecord) -> bool:
        return self._tables.add_schedule(record)

    async def watch(self, watcher: Watcher) -> None:
        await anyio.sleep_forever()

    async def close(self) -> None:
        if self in self._tables.connections:
            self._tables.connections.remove(self)


class MemoryTables(ScheduleTable, RunTable):
    """The records of one scheduler name, and the transaction on them. It hands out the records it keeps."""

    now: int | None = None

    def __init__(self) -> None:
        ScheduleTable.__init__(self, self._announce)
        RunTable.__init__(self, self._announce, self._tell_of_change)
        self.connections: list[Connection] = []
        self._nodes: dict[str, NodeRecord] = {}
        self._notes: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def _announce(self, lane: str, due: int) -> None:
        for connection in self.connections:
            if connection.watcher is not None:
                connection.watcher.due(lane, due)

    def _tell_of_change(self, even_the_writer: bool = False) -> None:
        if even_the_writer or len(self.connections) > 1:
            for connection in self.connections:
                if connection.watcher is not None:
                    connection.watcher.changed()

    async def lock(self, name: str) -> None:
        return

    async def heads(self) -> dict[str, int]:
        return merge_heads(chain(self._due_schedules.heads(), self._due_runs.heads()))

    async def complete_runs(self, successes: Sequence[S]) -> list[S]:
        others = []
        self._forget_order()
        self._tell_of_change()  # there may be room now under a max_concurrency
        runs, schedules, shelves = self._runs, self._schedules, self._shelves
        for success in successes:
            run = runs.get(success.run.id)
            if run is None or run.shelf != RUNNING or not run.plain or run.attempt != success.number:
                others.append(success)
                continue
            self._unfile_run(run)
            run.succeed(success.finished_at, success.result)
            shelves[run.job, ROUTINE][run.id] = run
            record = schedules.get(run.key or "") if run.closes else None
            if record is not None and record.kind == DYNAMIC and record.is_spent_by(run):
                del schedules[record.id]
        return others

    async def nodes(self) -> list[NodeRecord]:
        return [replace(node) for node in self._nodes.values()]

    async def put_node(self, record: NodeRecord) -> None:
        self._nodes[record.id] = replace(record)

    async def hold_node(self, node: str, *, shared: bool = False) -> bool:
        return node in self._nodes

    async def beat(self, node: str, now: int) -> bool:
        if (record := self._nodes.get(node)) is not None:
            record.beats += 1
            record.seen_at = now
        return record is not None

    async def delete_node(self, node: str) -> None:
        self._nodes.pop(node, None)
        self._tell_of_change(even_the_writer=True)

    async def notes(self, topic: str, names: Collection[str] | None = None) -> dict[str, str]:
        notes = self._notes[topic]
        return dict(notes) if names is None else {name: notes[name] for name in names if name in notes}

    async def put_notes(self, topic: str, notes: Mapping[str, str | None]) -> None:
        for name, text in notes.items():
            if text is None:
                self._notes[topic].pop(name, None)
            else:
                self._notes[topic][name] = text
