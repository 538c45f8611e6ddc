"""The store protocol in SQLite's SQL.

Each step of a statement gives up the GIL, and takes up to 5 ms to win it back from a busy event loop, with
the write lock held. So many rows go in as one statement, and come out as one JSON value.
"""

import sqlite3
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

from pydantic_core import from_json

from asyncsched.model.records import RUNNING, SHELVES, WAITING, NodeRecord, RunRecord, ScheduleRecord
from asyncsched.stores import rows
from asyncsched.stores.protocol import Due, RunQuery, S, ScheduleQuery, T
from asyncsched.stores.sqlite import bulk
from asyncsched.stores.sqlite import statements as sql
from asyncsched.stores.sqlite.queries import limit_clause, listed, run_source, schedule_source

# A value can have a billion bytes, and a row 2 MiB of JSON, which quoting may double.
_ROWS_PER_VALUE = 128


class SQLiteTransaction:
    """In every statement, ?1 is the scheduler's name."""

    now: int | None = None

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database = database
        self._name = name
        self.heads_written: dict[str, int] = {}

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        unnumbered, in_order = bulk.without_numbers(statement)
        return self._database.execute(unnumbered, in_order((self._name, *values)))

    def _gather(self, row: str, source: str, *values: object) -> list[Any]:
        (text,) = self._execute(
            f"SELECT CAST(json_group_array({row}) AS BLOB) FROM {source}", *values
        ).fetchone()
        gathered: list[Any] = from_json(text.decode(errors="replace"))
        return gathered

    def _gather_where(self, row: str, table: str, column: str, values: Collection[Any]) -> list[Any]:
        scheduler = "+scheduler" if column == "rowid" else "scheduler"  # the + rules out an index scan
        source = f"{table} WHERE {scheduler} = ?1 AND {column} IN {sql.LISTED}"
        values = list(values)
        return [
            found
            for start in range(0, len(values), _ROWS_PER_VALUE)
            for found in self._gather(row, source, listed(values[start : start + _ROWS_PER_VALUE]))
        ]

    def _write(self, template: str, written: Sequence[tuple[Any, ...]]) -> int:
        """Returns how many rows it changed."""
        return sum(
            self._execute(text, *values).rowcount for text, values in bulk.statements(template, written)
        )

    async def lock(self, name: str) -> None:
        return  # a writing transaction has the whole file

    async def heads(self) -> dict[str, int]:
        return rows.merge_heads(
            head
            for table in ("schedules", "runs")
            for head in self._gather("json_array(name, head)", f"({sql.HEADS.format(table=table)})")
        )

    def _due(
        self, table: str, row: str, read: Callable[[Any], T], lane: str, now: int, limit: int
    ) -> tuple[list[T], int | None]:
        queue = f"{table} WHERE scheduler = ?1 AND lane = ?2 AND due <= ?3 ORDER BY due"
        found: list[Any] = []
        for start in range(0, limit, _ROWS_PER_VALUE):
            page = f"(SELECT * FROM {queue} LIMIT ?4 OFFSET ?5)"
            found += self._gather(row, page, lane, now, min(_ROWS_PER_VALUE, limit - start), start)
            if len(found) < start + _ROWS_PER_VALUE:
                break
        head = self._execute(
            f"SELECT CAST(due AS INTEGER) FROM {queue} LIMIT 1 OFFSET ?4", lane, sql.LAST, len(found)
        ).fetchone()
        return list(map(read, found)), None if head is None else head[0]

    async def due_schedules(self, lanes: Sequence[str], now: int, limit: int) -> Due[ScheduleRecord]:
        take = partial(self._due, "schedules", sql.SCHEDULE, rows.read_schedule)
        return rows.lane_by_lane(take, lanes, now, limit)

    async def due_runs(self, lanes: Sequence[str], now: int, limit: int) -> Due[RunRecord]:
        return rows.lane_by_lane(partial(self._due, "runs", sql.RUN, rows.read_run), lanes, now, limit)

    async def get_schedules(self, ids: Collection[str], *, lock: bool = True) -> dict[str, ScheduleRecord]:
        return {
            row[0]: rows.read_schedule(row)
            for row in self._gather_where(sql.SCHEDULE, "schedules", "id", ids)
        }

    async def locked_schedules(self, ids: Collection[str]) -> set[str]:
        return set()

    async def find_schedules(self, query: ScheduleQuery) -> list[ScheduleRecord]:
        source, values = schedule_source(query)
        order = "id" if query.slot_until is None else "slot, id"
        ids = self._gather(
            "id", f"(SELECT id FROM {source} ORDER BY {order} {limit_clause(query.limit)})", *values
        )
        found = await self.get_schedules(ids)
        return [found[id] for id in ids if id in found]

    async def count_schedules(self, query: ScheduleQuery) -> int:
        source, values = schedule_source(query)
        return int(self._execute(f"SELECT count(*) FROM {source}", *values).fetchone()[0])

    async def add_schedules(self, records: Sequence[ScheduleRecord]) -> list[ScheduleRecord]:
        if len(records) == 1:  # one statement tells
            added = self._write(sql.ADD_SCHEDULES, [rows.schedule_row(records[0])])
            rows.earliest_by_lane(records[:added], self.heads_written)
            return list(records[added:])
        taken = set(self._gather_where("id", "schedules", "id", [record.id for record in records]))
        await self.put_schedules([record for record in records if record.id not in taken])
        return [record for record in records if record.id in taken]

    async def put_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        self._write(sql.PUT_SCHEDULES, list(map(rows.schedule_row, records)))
        rows.earliest_by_lane(records, self.heads_written)

    async def advance_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        self._write(sql.ADVANCE, [(record.id, record.slot, record.due, record.last_at) for record in records])
        rows.earliest_by_lane(records, self.heads_written)

    async def delete_schedules(self, ids: Collection[str]) -> None:
        self._execute(f"DELETE FROM schedules WHERE scheduler = ?1 AND id IN {sql.LISTED}", listed(ids))

    async def get_runs(self, ids: Collection[str]) -> dict[str, RunRecord]:
        return {row[0]: rows.read_run(row) for row in self._gather_where(sql.RUN, "runs", "id", ids)}

    async def first_live_runs(self, keys: Collection[str], *, held: bool) -> dict[str, RunRecord]:
        found = filter(None, self._gather("found", f"({sql.FIRST_LIVE_RUNS})", listed(keys), held))
        return {
            row[2]: rows.read_run(row) for row in self._gather_where(sql.RUN, "runs", "rowid", list(found))
        }

    async def find_runs(self, query: RunQuery) -> list[RunRecord]:
        source, values = run_source(query)
        ids = self._gather(
            "id", f"(SELECT id FROM {source} ORDER BY id DESC {limit_clause(query.limit)})", *values
        )
        found = await self.get_runs(ids)
        return [found[id] for id in ids if id in found]

    async def count_runs(self, query: RunQuery) -> int:
        source, values = run_source(query)
        return int(self._execute(f"SELECT count(*) FROM {source}", *values).fetchone()[0])

    async def put_runs(self, records: Sequence[RunRecord]) -> None:
        self._write(sql.PUT_RUNS, list(map(rows.run_row, records)))
        rows.earliest_by_lane(records, self.heads_written)

    async def complete_runs(self, successes: Sequence[S]) -> list[S]:
        owned = f"json_array(id, CASE WHEN shelf = {RUNNING} AND plain THEN attempt END, rowid)"
        found = self._gather_where(owned, "runs", "id", [success.run.id for success in successes])
        places = {(id, attempt): rowid for id, attempt, rowid in found}
        ends, spent, others = [], [], []
        for success in successes:
            run = success.run
            if (rowid := places.get((run.id, success.number))) is None:
                others.append(success)
                continue
            ends.append((rowid, success.finished_at, success.result))
            if run.closes:
                spent.append((run.key, run.generation, run.scheduled_at))
        self._write(sql.COMPLETE, ends)
        self._write(sql.DELETE_SPENT, spent)
        return others

    async def delete_runs(self, ids: Collection[str]) -> None:
        self._execute(f"DELETE FROM runs WHERE scheduler = ?1 AND id IN {sql.LISTED}", listed(ids))

    async def trim_runs(self, job: str, shelf: int, keep: int, before: int | None, limit: int) -> int:
        return self._execute(sql.TRIM_RUNS, shelf, job, keep, before, limit).rowcount

    async def history_jobs(self) -> list[str]:
        source = f"({sql.HISTORY_JOBS})"
        return list(
            {job for shelf in SHELVES if shelf > WAITING for job in self._gather("name", source, shelf)}
        )

    async def nodes(self) -> list[NodeRecord]:
        return [NodeRecord(*row) for row in self._gather(sql.NODE, "nodes WHERE scheduler = ?1")]

    async def put_node(self, record: NodeRecord) -> None:
        self._write(sql.PUT_NODE, [astuple(record)])

    async def hold_node(self, node: str, *, shared: bool = False) -> bool:
        return bool(self._execute("SELECT 1 FROM nodes WHERE scheduler = ?1 AND id = ?2", node).fetchone())

    async def beat(self, node: str, now: int) -> bool:
        statement = "UPDATE nodes SET beats = beats + 1, seen_at = ?3 WHERE scheduler = ?1 AND id = ?2"
        return self._execute(statement, node, now).rowcount == 1

    async def delete_node(self, node: str) -> None:
        self._execute("DELETE FROM nodes WHERE scheduler = ?1 AND id = ?2", node)

    async def notes(self, topic: str, names: Collection[str] | None = None) -> dict[str, str]:
        source = "notes WHERE scheduler = ?1 AND topic = ?3" + (
            "" if names is None else f" AND name IN {sql.LISTED}"
        )
        return dict(self._gather(sql.as_json(("name", "text")), source, listed(names or ()), topic))

    async def put_notes(self, topic: str, notes: Mapping[str, str | None]) -> None:
        statement = f"DELETE FROM notes WHERE scheduler = ?1 AND name IN {sql.LISTED} AND topic = ?3"
        self._execute(statement, listed(notes), topic)
        kept = [(topic, name, text) for name, text in notes.items() if text is not None]
        self._write(bulk.insertion("notes", ("topic", "name", "text")), kept)
