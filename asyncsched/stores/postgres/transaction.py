"""The store protocol on one link's open transaction."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from asyncsched.model.records import SEPARATOR, SHELVES, NodeRecord, RunRecord, ScheduleRecord
from asyncsched.stores import rows
from asyncsched.stores.postgres.links import Link
from asyncsched.stores.postgres.queries import Search
from asyncsched.stores.postgres.schema import FREE, HELD, lock_key
from asyncsched.stores.postgres.statements import WRITTEN_RUN_COLUMNS, Insert, Statements, TableStatements
from asyncsched.stores.protocol import Due, RunQuery, S, ScheduleQuery

_Item = TypeVar("_Item")
_ROWS_PER_STATEMENT = 1000  # at the limit of 1 MiB a row, a column of them still fits in a message
_ROWS_WORTH_A_COPY = 64


def _slices(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + _ROWS_PER_STATEMENT] for start in range(0, len(items), _ROWS_PER_STATEMENT))


class PostgresTransaction:
    """With `hasty`, a run that this transaction has not met is taken to be new, which saves a search for it.

    If it is not, the statement fails with a unique violation, and the work must be run again without haste.
    """

    def __init__(
        self, link: Link, sql: Statements, name: str, now: int | None, *, write: bool, hasty: bool
    ) -> None:
        self.now = now
        self.heads_written: dict[str, int] = {}
        self.asked_to_cancel = False
        self._link = link
        self._sql = sql
        self._name = name
        self._prefix = name + SEPARATOR
        self._locking = "FOR UPDATE" if write else ""
        self._hasty = hasty
        self._runs_met: set[str] = set()

    def _addresses(self, ids: Iterable[str]) -> list[str]:
        return [self._prefix + id for id in ids]

    def _placed(self, written: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Rows with their address and scheduler, in the order in which every transaction takes locks."""
        prefix, name = self._prefix, self._name
        return sorted([(prefix + row[0], name, *row) for row in written])

    def _read_runs(self, found: Iterable[Sequence[Any]]) -> list[RunRecord]:
        runs = list(map(rows.read_run, found))
        self._runs_met.update([run.id for run in runs])
        return runs

    async def _insert(self, insert: Insert, placed: Sequence[tuple[Any, ...]]) -> list[Any]:
        if len(placed) == 1:
            return await self._link.rows(insert.one, *placed[0])
        return await self._by_columns(insert.many, placed)

    async def _by_columns(self, statement: str, values: Sequence[tuple[Any, ...]]) -> list[Any]:
        returned = []
        for some in _slices(values):
            returned += await self._link.rows(statement, *zip(*some, strict=True))
        return returned

    async def _by_ids(self, statement: str, ids: Collection[str]) -> list[Any]:
        return await self._by_columns(statement, [(address,) for address in sorted(self._addresses(ids))])

    async def lock(self, name: str) -> None:
        key = lock_key(self._sql.schema, self._name, "lock", name)
        await self._link.run("SELECT pg_advisory_xact_lock($1)", key)

    async def heads(self) -> dict[str, int]:
        return rows.merge_heads(await self._link.rows(self._sql.heads, self._name))

    async def _due(self, table: TableStatements, lanes: Sequence[str], now: int, limit: int) -> Due[Any]:
        """Two round trips, however many lanes there are."""
        statement = table.claim if self._locking else table.peek
        found = await self._link.rows(statement, self._name, lanes, now, limit)
        by_lane = {lane: list(some) for lane, some in groupby(found, itemgetter("lane"))}
        last: Due[Any] = []
        if found and len(found) == limit:
            # There is likely more in this lane, and asking again costs no more than looking.
            lane = found[-1]["lane"]
            lanes, last = lanes[: lanes.index(lane)], [(by_lane[lane], found[-1]["due"])]
        taken = [by_lane.get(lane, []) for lane in lanes]
        # What was passed over counts: its holder may let go of it without a word.
        heads = await self._link.value(table.rest, self._name, lanes, list(map(len, taken))) if lanes else []
        return [*zip(taken, heads, strict=True), *last]

    async def due_schedules(self, lanes: Sequence[str], now: int, limit: int) -> Due[ScheduleRecord]:
        due = await self._due(self._sql.schedules, lanes, now, limit)
        return [(list(map(rows.read_schedule, found)), head) for found, head in due]

    async def due_runs(self, lanes: Sequence[str], now: int, limit: int) -> Due[RunRecord]:
        due = await self._due(self._sql.runs, lanes, now, limit)
        return [(self._read_runs(found), head) for found, head in due]

    async def get_schedules(self, ids: Collection[str], *, lock: bool = True) -> dict[str, ScheduleRecord]:
        found = await self._by_ids(f"{self._sql.schedules.get} {self._locking if lock else ''}", ids)
        return {row[0]: rows.read_schedule(row) for row in found}

    async def locked_schedules(self, ids: Collection[str]) -> set[str]:
        return {id for (id,) in await self._by_ids(self._sql.locked_schedules, ids)}

    async def find_schedules(self, query: ScheduleQuery) -> list[ScheduleRecord]:
        search = Search(self._sql.schedules.name, self._name)
        found = await self._link.rows(search.find_schedules(query, self._locking), *search.values)
        return list(map(rows.read_schedule, found))

    async def count_schedules(self, query: ScheduleQuery) -> int:
        search = Search(self._sql.schedules.name, self._name)
        return int(await self._link.value(search.count_schedules(query), *search.values))

    async def add_schedules(self, records: Sequence[ScheduleRecord]) -> list[ScheduleRecord]:
        returned = await self._insert(self._sql.add_schedules, self._placed(map(rows.schedule_row, records)))
        added = {row[0] for row in returned}
        rows.earliest_by_lane([record for record in records if record.id in added], self.heads_written)
        return [record for record in records if record.id not in added]

    async def put_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        await self._insert(self._sql.schedules.put, self._placed(map(rows.schedule_row, records)))
        rows.earliest_by_lane(records, self.heads_written)

    async def advance_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        prefix = self._prefix
        progress = [(prefix + record.id, record.slot, record.due, record.last_at) for record in records]
        await self._by_columns(self._sql.advance_schedules, progress)
        rows.earliest_by_lane(records, self.heads_written)

    async def delete_schedules(self, ids: Collection[str]) -> None:
        await self._by_ids(self._sql.schedules.delete, ids)

    async def get_runs(self, ids: Collection[str]) -> dict[str, RunRecord]:
        found = await self._by_ids(f"{self._sql.runs.get} {self._locking}", ids)
        return {run.id: run for run in self._read_runs(found)}

    async def first_live_runs(self, keys: Collection[str], *, held: bool) -> dict[str, RunRecord]:
        if not keys:
            return {}
        ordered = sorted(keys)
        found = await self._link.rows(
            self._sql.first_live_runs.format(locking=self._locking),
            *(self._name, ordered, [key.partition(SEPARATOR)[0] for key in ordered], HELD if held else FREE),
        )
        return {row["key"]: run for row, run in zip(found, self._read_runs(found), strict=True)}

    async def find_runs(self, query: RunQuery) -> list[RunRecord]:
        search = Search(self._sql.runs.name, self._name)
        return self._read_runs(await self._link.rows(search.find_runs(query, self._locking), *search.values))

    async def count_runs(self, query: RunQuery) -> int:
        search = Search(self._sql.runs.name, self._name)
        return int(await self._link.value(search.count_runs(query), *search.values))

    async def put_runs(self, records: Sequence[RunRecord]) -> None:
        met = self._runs_met
        stored = [run for run in records if run.id in met] if self._hasty else records
        await self._insert(self._sql.runs.put, self._placed(map(rows.run_row, stored)))
        if len(stored) < len(records):
            new = self._placed([rows.run_row(run) for run in records if run.id not in met])
            if len(new) < _ROWS_WORTH_A_COPY:
                await self._insert(self._sql.add_runs, new)
            else:
                for some in _slices(new):
                    await self._link.copy(self._sql.schema, "runs", WRITTEN_RUN_COLUMNS, some)
            met.update([run.id for run in records])
        rows.earliest_by_lane(records, self.heads_written)
        self.asked_to_cancel = self.asked_to_cancel or any(run.cancelling for run in records)

    async def complete_runs(self, successes: Sequence[S]) -> list[S]:
        prefix, others = self._prefix, []
        for some in _slices(successes):
            ends = [(prefix + end.run.id, end.number, end.finished_at, end.result) for end in some]
            qualified = await self._link.value(self._sql.complete_runs, *zip(*ends, strict=True), prefix)
            if qualified is not None:
                done = set(qualified)
                others += [end for end in some if end.run.id not in done]
        return others

    async def delete_runs(self, ids: Collection[str]) -> None:
        await self._by_ids(self._sql.runs.delete, ids)

    async def trim_runs(self, job: str, shelf: int, keep: int, before: int | None, limit: int) -> int:
        status = await self._link.run(self._sql.trim_runs, self._name, job, shelf, keep, before, limit)
        return int(status.removeprefix("DELETE "))

    async def history_jobs(self) -> list[str]:
        return [job for (job,) in await self._link.rows(self._sql.history_jobs, self._name, list(SHELVES))]

    async def nodes(self) -> list[NodeRecord]:
        return [NodeRecord(*row) for row in await self._link.rows(self._sql.nodes, self._name)]

    async def put_node(self, record: NodeRecord) -> None:
        await self._link.run(self._sql.put_node, self._name, *astuple(record))

    async def hold_node(self, node: str, *, shared: bool = False) -> bool:
        key = lock_key(self._sql.schema, self._name, "node", node)
        return bool(await self._link.value(self._sql.hold_node, self._name, node, key, shared))

    async def beat(self, node: str, now: int) -> bool:
        return await self._link.run(self._sql.beat, self._name, node, now) == "UPDATE 1"

    async def delete_node(self, node: str) -> None:
        await self._link.run(self._sql.delete_node, self._name, node)

    async def notes(self, topic: str, names: Collection[str] | None = None) -> dict[str, str]:
        if names is None:
            return dict(await self._link.rows(self._sql.all_notes, self._name, topic))
        return dict(await self._link.rows(self._sql.named_notes, self._name, topic, list(names)))

    async def put_notes(self, topic: str, notes: Mapping[str, str | None]) -> None:
        if gone := [name for name, text in notes.items() if text is None]:
            await self._link.run(self._sql.delete_notes, self._name, topic, gone)
        if kept := sorted((name, text) for name, text in notes.items() if text is not None):
            await self._link.run(self._sql.put_notes, self._name, topic, *zip(*kept, strict=True))
