"""The store protocol in SQLite's SQL.

Each step of a statement gives up the GIL, and takes up to 5 ms to win it back from a busy event loop, with
the write lock held. So many rows go in as one statement, and come out as one JSON value.
"""

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from pydantic_core import from_json, to_json

from asyncsched.model.records import (
    DYNAMIC,
    ROUTINE,
    RUNNING,
    SHELVES,
    WAITING,
    NodeRecord,
    RunRecord,
    ScheduleRecord,
)
from asyncsched.stores import rows
from asyncsched.stores.protocol import RunQuery, S, ScheduleQuery
from asyncsched.stores.sqlite import bulk

# A value can have a billion bytes, and a row 2 MiB of JSON, which quoting may double.
_ROWS_PER_VALUE = 128
_LAST = 2**62  # text sorts after every number, so this bound passes over a damaged `due`
_NUMBERS = {
    *("anchor", "generation", "slot", "due", "last_at", "scheduled_at", "previous_at", "missed_since"),
    *("shelf", "attempt", "started_at", "finished_at", "failures", "crashes", "pid", "lease", "seen_at"),
    "beats",
}
_FLAGS = {"paused", "closes", "plain", "recover", "cancelling"}


def _as_json(columns: Sequence[str]) -> str:
    # The casts keep one damaged value from making a whole batch unreadable.
    casts = (
        f"CASE WHEN {column} THEN json('true') ELSE json('false') END"
        if column in _FLAGS
        else f"CAST({column} AS {'INTEGER' if column in _NUMBERS else 'TEXT'})"
        for column in columns
    )
    return f"json_array({', '.join(casts)})"


_SCHEDULE = _as_json(rows.SCHEDULE_COLUMNS)
_RUN = _as_json(rows.RUN_COLUMNS)
_NODE = _as_json(rows.NODE_COLUMNS)
_WRITTEN = rows.SCHEDULE_COLUMNS + rows.SCHEDULE_FILTER_COLUMNS
_PUT_SCHEDULES = bulk.upsertion("schedules", _WRITTEN)
_ADD_SCHEDULES = bulk.insertion("schedules", _WRITTEN) + " ON CONFLICT DO NOTHING"
_PUT_RUNS = bulk.upsertion("runs", rows.RUN_COLUMNS + rows.RUN_FILTER_COLUMNS)
_PUT_NODE = bulk.upsertion("nodes", rows.NODE_COLUMNS)
_LISTED = "(SELECT value FROM json_each(?2))"
_ADVANCE = """
    UPDATE OR FAIL schedules SET slot = {1}, due = {2}, last_at = {3}
    FROM {rows} WHERE scheduler = ?1 AND id = {0}
"""
_COMPLETE = f"""
    UPDATE OR FAIL runs
    SET shelf = {ROUTINE}, status = 'succeeded', finished_at = {{1}}, result = {{2}}, data = NULL
    FROM {{rows}} WHERE runs.rowid = {{0}}
"""
_DELETE_SPENT = f"""
    DELETE FROM schedules WHERE rowid IN (
        SELECT schedules.rowid FROM {{rows}} CROSS JOIN schedules
        WHERE scheduler = ?1 AND id = {{0}} AND generation = {{1}} AND last_at = {{2}}
            AND slot IS NULL AND kind = '{DYNAMIC}'
    )
"""
_HEADS = f"""
    WITH RECURSIVE lanes(name) AS (
        SELECT min(lane) FROM {{table}} WHERE scheduler = ?1 AND due IS NOT NULL
        UNION ALL
        SELECT (SELECT min(lane) FROM {{table}} WHERE scheduler = ?1 AND due IS NOT NULL AND lane > name)
        FROM lanes WHERE name IS NOT NULL
    )
    SELECT CAST(name AS TEXT) AS name,
        (SELECT CAST(min(due) AS INTEGER) FROM {{table}}
         WHERE scheduler = ?1 AND lane = name AND due < {_LAST}) AS head
    FROM lanes
"""
_HISTORY_JOBS = """
    WITH RECURSIVE jobs(name) AS (
        SELECT min(job) FROM runs WHERE scheduler = ?1 AND shelf = ?2
        UNION ALL
        SELECT (SELECT min(job) FROM runs WHERE scheduler = ?1 AND shelf = ?2 AND job > name)
        FROM jobs WHERE name IS NOT NULL
    )
    SELECT name FROM jobs WHERE name IS NOT NULL
"""


def _listed(values: Collection[Any]) -> str:
    return to_json(list(values)).decode()


class _Parameters:
    def __init__(self) -> None:
        self.values: list[object] = []

    def bind(self, value: object) -> str:
        self.values.append(value)
        return f"?{len(self.values) + 1}"

    def among(self, column: str, values: Collection[str]) -> str:
        return f"{column} IN (SELECT value FROM json_each({self.bind(_listed(values))}))"

    def contains(self, column: str, text: str) -> str:
        return f"instr({column}, {self.bind(text)})"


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
        source = f"{table} WHERE {scheduler} = ?1 AND {column} IN {_LISTED}"
        values = list(values)
        return [
            found
            for start in range(0, len(values), _ROWS_PER_VALUE)
            for found in self._gather(row, source, _listed(values[start : start + _ROWS_PER_VALUE]))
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
            for head in self._gather("json_array(name, head)", f"({_HEADS.format(table=table)})")
        )

    def _due(self, row: str, table: str, lane: str, now: int, limit: int) -> tuple[list[Any], int | None]:
        queue = f"{table} WHERE scheduler = ?1 AND lane = ?2 AND due <= ?3 ORDER BY due"
        found: list[Any] = []
        for start in range(0, limit, _ROWS_PER_VALUE):
            page = f"(SELECT * FROM {queue} LIMIT ?4 OFFSET ?5)"
            found += self._gather(row, page, lane, now, min(_ROWS_PER_VALUE, limit - start), start)
            if len(found) < start + _ROWS_PER_VALUE:
                break
        head = self._execute(
            f"SELECT CAST(due AS INTEGER) FROM {queue} LIMIT 1 OFFSET ?4", lane, _LAST, len(found)
        ).fetchone()
        return found, None if head is None else head[0]

    async def due_schedules(self, lane: str, now: int, limit: int) -> tuple[list[ScheduleRecord], int | None]:
        found, head = self._due(_SCHEDULE, "schedules", lane, now, limit)
        return list(map(rows.read_schedule, found)), head

    async def due_runs(self, lane: str, now: int, limit: int) -> tuple[list[RunRecord], int | None]:
        found, head = self._due(_RUN, "runs", lane, now, limit)
        return list(map(rows.read_run, found)), head

    async def get_schedules(self, ids: Collection[str], *, lock: bool = True) -> dict[str, ScheduleRecord]:
        return {
            row[0]: rows.read_schedule(row) for row in self._gather_where(_SCHEDULE, "schedules", "id", ids)
        }

    def _schedule_source(self, query: ScheduleQuery) -> tuple[str, list[object]]:
        parameters = _Parameters()
        conditions = rows.schedule_conditions(query, parameters)
        # Without statistics the planner prefers the index on id, and would walk every row.
        table = "schedules"
        if query.faulty:
            table += " INDEXED BY schedules_fault"
        elif query.kinds is not None and DYNAMIC not in query.kinds:
            table += " INDEXED BY schedules_kind"
        elif query.group is not None:
            table += " INDEXED BY schedules_group"
        return " AND ".join([f"{table} WHERE scheduler = ?1", *conditions]), parameters.values

    async def find_schedules(self, query: ScheduleQuery) -> list[ScheduleRecord]:
        source, values = self._schedule_source(query)
        order = "id" if query.slot_until is None else "slot, id"
        ids = self._gather("id", f"(SELECT id FROM {source} ORDER BY {order} {_limit(query.limit)})", *values)
        found = await self.get_schedules(ids)
        return [found[id] for id in ids if id in found]

    async def count_schedules(self, query: ScheduleQuery) -> int:
        source, values = self._schedule_source(query)
        return int(self._execute(f"SELECT count(*) FROM {source}", *values).fetchone()[0])

    async def add_schedules(self, records: Sequence[ScheduleRecord]) -> list[ScheduleRecord]:
        if len(records) == 1:  # one statement tells
            added = self._write(_ADD_SCHEDULES, [rows.schedule_row(records[0])])
            rows.earliest_by_lane(records[:added], self.heads_written)
            return list(records[added:])
        taken = set(self._gather_where("id", "schedules", "id", [record.id for record in records]))
        await self.put_schedules([record for record in records if record.id not in taken])
        return [record for record in records if record.id in taken]

    async def put_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        self._write(_PUT_SCHEDULES, list(map(rows.schedule_row, records)))
        rows.earliest_by_lane(records, self.heads_written)

    async def advance_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        self._write(_ADVANCE, [(record.id, record.slot, record.due, record.last_at) for record in records])
        rows.earliest_by_lane(records, self.heads_written)

    async def delete_schedules(self, ids: Collection[str]) -> None:
        self._execute(f"DELETE FROM schedules WHERE scheduler = ?1 AND id IN {_LISTED}", _listed(ids))

    async def get_runs(self, ids: Collection[str]) -> dict[str, RunRecord]:
        return {row[0]: rows.read_run(row) for row in self._gather_where(_RUN, "runs", "id", ids)}

    async def first_live_runs(self, keys: Collection[str], *, held: bool) -> dict[str, RunRecord]:
        first = f"""
            SELECT (
                SELECT rowid FROM runs INDEXED BY runs_live WHERE scheduler = ?1 AND runs.key = wanted.value
                    AND (shelf = {WAITING} AND due IS NULL) = ?3 AND shelf <= {WAITING}
                ORDER BY runs.id LIMIT 1
            ) AS found FROM json_each(?2) AS wanted
        """
        found = filter(None, self._gather("found", f"({first})", _listed(keys), held))
        return {row[2]: rows.read_run(row) for row in self._gather_where(_RUN, "runs", "rowid", list(found))}

    def _run_source(self, query: RunQuery) -> tuple[str, list[object]]:
        parameters = _Parameters()
        conditions = rows.run_conditions(query, parameters)
        if query.schedule_id is not None:
            index = "runs_schedule"
        elif query.shelves is not None or query.jobs is not None:
            index = "runs_shelf"
            conditions.append(f"shelf IN {tuple(SHELVES)}" if query.shelves is None else "1")
        else:
            index = "runs_id"
        return " AND ".join([f"runs INDEXED BY {index} WHERE scheduler = ?1", *conditions]), parameters.values

    async def find_runs(self, query: RunQuery) -> list[RunRecord]:
        source, values = self._run_source(query)
        ids = self._gather("id", f"(SELECT id FROM {source} ORDER BY id DESC {_limit(query.limit)})", *values)
        found = await self.get_runs(ids)
        return [found[id] for id in ids if id in found]

    async def count_runs(self, query: RunQuery) -> int:
        source, values = self._run_source(query)
        return int(self._execute(f"SELECT count(*) FROM {source}", *values).fetchone()[0])

    async def put_runs(self, records: Sequence[RunRecord]) -> None:
        self._write(_PUT_RUNS, list(map(rows.run_row, records)))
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
        self._write(_COMPLETE, ends)
        self._write(_DELETE_SPENT, spent)
        return others

    async def delete_runs(self, ids: Collection[str]) -> None:
        self._execute(f"DELETE FROM runs WHERE scheduler = ?1 AND id IN {_LISTED}", _listed(ids))

    async def trim_runs(self, job: str, shelf: int, keep: int, before: int | None, limit: int) -> int:
        shelved = "runs INDEXED BY runs_shelf WHERE scheduler = ?1 AND shelf = ?2 AND job = ?3"
        return self._execute(
            f"""
            DELETE FROM runs WHERE rowid IN (
                SELECT rowid FROM {shelved}
                    AND id <= (SELECT id FROM {shelved} ORDER BY id DESC LIMIT 1 OFFSET ?4)
                    AND (?5 IS NULL OR finished_at < ?5) ORDER BY id LIMIT ?6
            )
            """,
            *(shelf, job, keep, before, limit),
        ).rowcount

    async def history_jobs(self) -> list[str]:
        source = f"({_HISTORY_JOBS})"
        return list(
            {job for shelf in SHELVES if shelf > WAITING for job in self._gather("name", source, shelf)}
        )

    async def nodes(self) -> list[NodeRecord]:
        return [NodeRecord(*row) for row in self._gather(_NODE, "nodes WHERE scheduler = ?1")]

    async def put_node(self, record: NodeRecord) -> None:
        self._write(_PUT_NODE, [astuple(record)])

    async def hold_node(self, node: str, *, shared: bool = False) -> bool:
        return bool(self._execute("SELECT 1 FROM nodes WHERE scheduler = ?1 AND id = ?2", node).fetchone())

    async def beat(self, node: str, now: int) -> bool:
        statement = "UPDATE nodes SET beats = beats + 1, seen_at = ?3 WHERE scheduler = ?1 AND id = ?2"
        return self._execute(statement, node, now).rowcount == 1

    async def delete_node(self, node: str) -> None:
        self._execute("DELETE FROM nodes WHERE scheduler = ?1 AND id = ?2", node)

    async def notes(self, topic: str, names: Collection[str] | None = None) -> dict[str, str]:
        source = "notes WHERE scheduler = ?1 AND topic = ?3" + (
            "" if names is None else f" AND name IN {_LISTED}"
        )
        return dict(self._gather(_as_json(("name", "text")), source, _listed(names or ()), topic))

    async def put_notes(self, topic: str, notes: Mapping[str, str | None]) -> None:
        statement = f"DELETE FROM notes WHERE scheduler = ?1 AND name IN {_LISTED} AND topic = ?3"
        self._execute(statement, _listed(notes), topic)
        kept = [(topic, name, text) for name, text in notes.items() if text is not None]
        self._write(bulk.insertion("notes", ("topic", "name", "text")), kept)


def _limit(limit: int | None) -> str:
    return f"LIMIT {-1 if limit is None else int(limit)}"
