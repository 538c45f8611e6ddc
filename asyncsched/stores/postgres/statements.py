"""The store's fixed SQL. Where a statement needs the scheduler's name, it is $1."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache

from asyncsched.model.records import DYNAMIC, ROUTINE, RUNNING, WAITING, RunRecord, ScheduleRecord
from asyncsched.stores import rows
from asyncsched.stores.postgres.schema import STAGE

SCHEDULE = ", ".join(rows.SCHEDULE_COLUMNS)
RUN = ", ".join(rows.RUN_COLUMNS)
BY_SHELF = "job <> ''"  # asks for the index runs_shelf
WRITTEN_RUN_COLUMNS = ("address", "scheduler", *rows.RUN_COLUMNS, *rows.RUN_FILTER_COLUMNS)

_WRITTEN_SCHEDULE_COLUMNS = ("address", "scheduler", *rows.SCHEDULE_COLUMNS, *rows.SCHEDULE_FILTER_COLUMNS)
_SQL_TYPES: dict[object, str] = {int: "bigint", int | None: "bigint", bool: "boolean"}
_COLUMN_TYPES = {"visible": "boolean"} | {
    field.name: _SQL_TYPES.get(field.type, "text") for field in (*fields(ScheduleRecord), *fields(RunRecord))
}


class Insert:
    """One statement in two forms: for the values of one row, and for an array per column."""

    def __init__(self, table: str, columns: Sequence[str], tail: str = "") -> None:
        head = f"INSERT INTO {table} ({', '.join(columns)})"
        values = [f"${number}::{_COLUMN_TYPES.get(name, 'text')}" for number, name in enumerate(columns, 1)]
        self.one = f"{head} VALUES ({', '.join(values)}) {tail}"
        self.many = f"{head} SELECT {', '.join(f'unnest({value}[])' for value in values)} {tail}"


def _or_replace(key: str, columns: Sequence[str]) -> str:
    return f"ON CONFLICT ({key}) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}"


class TableStatements:
    """What is the same for schedules and runs."""

    def __init__(self, table: str, read: str, written: Sequence[str]) -> None:
        self.name = table
        self.get = f"SELECT {read} FROM {table} WHERE address = ANY($1::text[]) ORDER BY address"
        self.put = Insert(table, written, _or_replace("address", written[3:]))
        self.delete = f"DELETE FROM {table} WHERE address = ANY($1::text[])"
        queue = f"FROM {table} WHERE scheduler = $1 AND lane = wanted.lane AND due"
        # A lateral join goes through the lanes in order, and locks no row that the outer limit leaves out.
        due = f"""
            SELECT taken.* FROM unnest($2::text[]) wanted (lane), LATERAL (
                SELECT {read} {queue} <= $3 ORDER BY due LIMIT $4 {{locking}}
            ) taken LIMIT $4
        """
        self.claim = due.format(locking="FOR UPDATE SKIP LOCKED")
        self.peek = due.format(locking="")
        self.rest = f"""
            SELECT ARRAY(
                SELECT (SELECT due {queue} IS NOT NULL ORDER BY due OFFSET wanted.taken LIMIT 1)
                FROM unnest($2::text[], $3::integer[]) wanted (lane, taken)
            )
        """
        first = f"SELECT lane, due FROM {table} WHERE scheduler = $1 AND due IS NOT NULL"
        self.heads = f"""
            WITH RECURSIVE heads AS (
                ({first} ORDER BY lane, due LIMIT 1)
                UNION ALL
                SELECT next.* FROM heads,
                    LATERAL ({first} AND lane > heads.lane ORDER BY lane, due LIMIT 1) next
            ) SELECT lane, due FROM heads
        """


class Statements:
    def __init__(self, schema: str) -> None:
        schedules, runs, nodes, notes = (
            f'"{schema}".{table}' for table in ("schedules", "runs", "nodes", "notes")
        )
        self.schema = schema
        self.schedules = TableStatements(schedules, SCHEDULE, _WRITTEN_SCHEDULE_COLUMNS)
        self.runs = TableStatements(runs, RUN, WRITTEN_RUN_COLUMNS)
        self.tell_time = f'SELECT "{schema}".tell_time()'
        self.heads = f"({self.schedules.heads}) UNION ALL ({self.runs.heads})"
        named = f"SELECT id FROM {schedules} WHERE address = ANY($1::text[])"
        self.locked_schedules = (
            f"WITH free AS MATERIALIZED ({named} FOR UPDATE SKIP LOCKED) {named} EXCEPT TABLE free"
        )
        # An update of nothing still locks the row that was in the way, so it is there to be read next.
        self.add_schedules = Insert(
            schedules,
            _WRITTEN_SCHEDULE_COLUMNS,
            "ON CONFLICT (address) DO UPDATE SET paused = excluded.paused WHERE false RETURNING id",
        )
        # After the row come the channel, the payload, and how soon it must be due to be worth telling of.
        channel, payload, soon = (f"${len(_WRITTEN_SCHEDULE_COLUMNS) + number}" for number in (1, 2, 3))
        self.add_alone = Insert(
            schedules,
            _WRITTEN_SCHEDULE_COLUMNS,
            f"""ON CONFLICT (address) DO NOTHING RETURNING
            CASE WHEN due - {soon} <= date_part('epoch', now()) * 1e6
                THEN pg_notify({channel}, {payload})::text END
            """,
        ).one
        self.add_runs = Insert(runs, WRITTEN_RUN_COLUMNS)
        # Here and below, = ANY repeats the join's condition: that is what the index is searched by.
        self.advance_schedules = f"""
            UPDATE {schedules} old SET slot = new.slot, due = new.due, last_at = new.last_at
            FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[])
                new (address, slot, due, last_at)
            WHERE old.address = ANY($1) AND old.address = new.address
        """
        # It returns NULL if all qualify, and otherwise the ids of those that do. $5 begins every address.
        self.complete_runs = f"""
            WITH done AS (
                UPDATE {runs} old
                SET shelf = {ROUTINE}, status = 'succeeded', finished_at = new.at, result = new.result,
                    data = NULL
                FROM unnest($1::text[], $2::integer[], $3::bigint[], $4::text[])
                    new (address, attempt, at, result)
                WHERE old.address = ANY($1) AND old.address = new.address
                    AND old.attempt = new.attempt AND shelf = {RUNNING} AND plain
                RETURNING id, generation, scheduled_at, CASE WHEN closes THEN $5::text || key END AS closed
            ), spent AS (
                DELETE FROM {schedules} old USING done
                WHERE address = ANY(ARRAY(SELECT closed FROM done)) AND address = closed
                    AND old.generation = done.generation AND last_at = scheduled_at AND slot IS NULL
                    AND kind = '{DYNAMIC}'
            ) SELECT CASE WHEN count(*) < cardinality($1) THEN ARRAY(SELECT id FROM done) END FROM done
        """
        self.first_live_runs = f"""
            SELECT run.* FROM unnest($2::text[], $3::text[]) wanted (key, schedule_id), LATERAL (
                SELECT {RUN} FROM {runs}
                WHERE schedule_id = wanted.schedule_id AND scheduler = $1 AND {STAGE} = $4
                    AND key = wanted.key ORDER BY id LIMIT 1 {{locking}}
            ) run
        """
        shelved = f"FROM {runs} WHERE shelf = $3 AND scheduler = $1 AND job = $2 AND {BY_SHELF}"
        # Nodes trim at the same time, so each passes over what another is deleting.
        self.trim_runs = f"""
            DELETE FROM {runs} WHERE ctid = ANY(ARRAY(
                SELECT ctid {shelved} AND id <= (SELECT id {shelved} ORDER BY id DESC OFFSET $4 LIMIT 1)
                    AND ($5::bigint IS NULL OR finished_at < $5)
                ORDER BY id LIMIT $6 FOR UPDATE SKIP LOCKED
            ))
        """
        first_job = f"SELECT job FROM {runs} WHERE shelf = shelves.shelf AND scheduler = $1 AND {BY_SHELF}"
        self.history_jobs = f"""
            WITH RECURSIVE found AS (
                SELECT shelf, ({first_job} ORDER BY job LIMIT 1) FROM unnest($2::integer[]) shelves (shelf)
                WHERE shelf > {WAITING}
                UNION ALL
                SELECT shelf, ({first_job} AND job > shelves.job ORDER BY job LIMIT 1) FROM found shelves
                WHERE job IS NOT NULL
            ) SELECT DISTINCT job FROM found WHERE job IS NOT NULL
        """
        node_columns = ", ".join(rows.NODE_COLUMNS)
        self.nodes = f"SELECT {node_columns} FROM {nodes} WHERE scheduler = $1"
        self.put_node = f"""
            INSERT INTO {nodes} (scheduler, {node_columns})
            VALUES ($1, {", ".join(f"${number + 2}" for number in range(len(rows.NODE_COLUMNS)))})
            {_or_replace("scheduler, id", rows.NODE_COLUMNS[1:])}
        """
        self.hold_node = f'SELECT "{schema}".hold_node($1, $2, $3, $4)'
        self.beat = f"UPDATE {nodes} SET beats = beats + 1, seen_at = $3 WHERE scheduler = $1 AND id = $2"
        self.delete_node = f"DELETE FROM {nodes} WHERE scheduler = $1 AND id = $2"
        self.all_notes = f"SELECT name, text FROM {notes} WHERE scheduler = $1 AND topic = $2"
        self.named_notes = f"{self.all_notes} AND name = ANY($3::text[])"
        self.delete_notes = (
            f"DELETE FROM {notes} WHERE scheduler = $1 AND topic = $2 AND name = ANY($3::text[])"
        )
        self.put_notes = f"""
            INSERT INTO {notes} (scheduler, topic, name, text)
            SELECT $1, $2, unnest($3::text[]), unnest($4::text[])
            {_or_replace("scheduler, topic, name", ["text"])}
        """


statements_for = cache(Statements)
