"""The store's fixed SQL. In every statement, ?1 is the scheduler's name."""

from collections.abc import Sequence

from asyncsched.model.records import DYNAMIC, ROUTINE, WAITING
from asyncsched.stores import rows
from asyncsched.stores.sqlite import bulk

LAST = 2**62  # text sorts after every number, so this bound passes over a damaged `due`
_NUMBERS = {
    *("anchor", "generation", "slot", "due", "last_at", "scheduled_at", "previous_at", "missed_since"),
    *("shelf", "attempt", "started_at", "finished_at", "failures", "crashes", "pid", "lease", "seen_at"),
    "beats",
}
_FLAGS = {"paused", "closes", "plain", "recover", "cancelling"}


def as_json(columns: Sequence[str]) -> str:
    # The casts keep one damaged value from making a whole batch unreadable.
    casts = (
        f"CASE WHEN {column} THEN json('true') ELSE json('false') END"
        if column in _FLAGS
        else f"CAST({column} AS {'INTEGER' if column in _NUMBERS else 'TEXT'})"
        for column in columns
    )
    return f"json_array({', '.join(casts)})"


SCHEDULE = as_json(rows.SCHEDULE_COLUMNS)
RUN = as_json(rows.RUN_COLUMNS)
NODE = as_json(rows.NODE_COLUMNS)
_WRITTEN = rows.SCHEDULE_COLUMNS + rows.SCHEDULE_FILTER_COLUMNS
PUT_SCHEDULES = bulk.upsertion("schedules", _WRITTEN)
ADD_SCHEDULES = bulk.insertion("schedules", _WRITTEN) + " ON CONFLICT DO NOTHING"
PUT_RUNS = bulk.upsertion("runs", rows.RUN_COLUMNS + rows.RUN_FILTER_COLUMNS)
PUT_NODE = bulk.upsertion("nodes", rows.NODE_COLUMNS)
LISTED = "(SELECT value FROM json_each(?2))"
ADVANCE = """
    UPDATE OR FAIL schedules SET slot = {1}, due = {2}, last_at = {3}
    FROM {rows} WHERE scheduler = ?1 AND id = {0}
"""
COMPLETE = f"""
    UPDATE OR FAIL runs
    SET shelf = {ROUTINE}, status = 'succeeded', finished_at = {{1}}, result = {{2}}, data = NULL
    FROM {{rows}} WHERE runs.rowid = {{0}}
"""
DELETE_SPENT = f"""
    DELETE FROM schedules WHERE rowid IN (
        SELECT schedules.rowid FROM {{rows}} CROSS JOIN schedules
        WHERE scheduler = ?1 AND id = {{0}} AND generation = {{1}} AND last_at = {{2}}
            AND slot IS NULL AND kind = '{DYNAMIC}'
    )
"""
HEADS = f"""
    WITH RECURSIVE lanes(name) AS (
        SELECT min(lane) FROM {{table}} WHERE scheduler = ?1 AND due IS NOT NULL
        UNION ALL
        SELECT (SELECT min(lane) FROM {{table}} WHERE scheduler = ?1 AND due IS NOT NULL AND lane > name)
        FROM lanes WHERE name IS NOT NULL
    )
    SELECT CAST(name AS TEXT) AS name,
        (SELECT CAST(min(due) AS INTEGER) FROM {{table}}
         WHERE scheduler = ?1 AND lane = name AND due < {LAST}) AS head
    FROM lanes
"""
HISTORY_JOBS = """
    WITH RECURSIVE jobs(name) AS (
        SELECT min(job) FROM runs WHERE scheduler = ?1 AND shelf = ?2
        UNION ALL
        SELECT (SELECT min(job) FROM runs WHERE scheduler = ?1 AND shelf = ?2 AND job > name)
        FROM jobs WHERE name IS NOT NULL
    )
    SELECT name FROM jobs WHERE name IS NOT NULL
"""
FIRST_LIVE_RUNS = f"""
    SELECT (
        SELECT rowid FROM runs INDEXED BY runs_live WHERE scheduler = ?1 AND runs.key = wanted.value
            AND (shelf = {WAITING} AND due IS NULL) = ?3 AND shelf <= {WAITING}
        ORDER BY runs.id LIMIT 1
    ) AS found FROM json_each(?2) AS wanted
"""
_SHELVED = "runs INDEXED BY runs_shelf WHERE scheduler = ?1 AND shelf = ?2 AND job = ?3"
TRIM_RUNS = f"""
    DELETE FROM runs WHERE rowid IN (
        SELECT rowid FROM {_SHELVED}
            AND id <= (SELECT id FROM {_SHELVED} ORDER BY id DESC LIMIT 1 OFFSET ?4)
            AND (?5 IS NULL OR finished_at < ?5) ORDER BY id LIMIT ?6
    )
"""
