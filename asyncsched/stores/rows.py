"""Records as rows and queries as conditions, for the SQL stores."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any, Protocol

from asyncsched.model.options import read_options
from asyncsched.model.records import DYNAMIC, ORPHAN, SEPARATOR, NodeRecord, RunRecord, ScheduleRecord
from asyncsched.stores.protocol import Due, RunQuery, ScheduleQuery, T
from asyncsched.timing import encode_trigger

# Columns are named after the records' fields, and read in their order.
SCHEDULE_COLUMNS = tuple(field.name for field in fields(ScheduleRecord) if field.compare)
RUN_COLUMNS = tuple(field.name for field in fields(RunRecord) if field.compare)
NODE_COLUMNS = tuple(field.name for field in fields(NodeRecord))
# These follow them in a written row, only for queries to filter on.
SCHEDULE_FILTER_COLUMNS = ("group_name", "calendar_name", "visible", "search")
RUN_FILTER_COLUMNS = ("schedule_id", "visible")

_trigger_text = lru_cache(maxsize=1024)(encode_trigger)


def search_text(record: ScheduleRecord) -> str:
    options = record.options
    return SEPARATOR.join((record.id, record.job, options.group or "", options.title or "")).casefold()


def schedule_row(record: ScheduleRecord) -> tuple[Any, ...]:
    options, trigger = record.options, record.trigger
    return (
        record.id,
        record.job,
        record.kind,
        options.text,
        trigger if isinstance(trigger, str) else _trigger_text(trigger),
        record.anchor,
        record.generation,
        record.lane,
        record.data,
        record.origin,
        record.slot,
        record.due,
        record.last_at,
        record.paused,
        record.state,
        record.declaration,
        record.fault,
        options.group,
        options.calendar_name,
        options.managed is not None,
        search_text(record),
    )


def run_row(run: RunRecord) -> tuple[Any, ...]:
    return (
        run.id,
        run.job,
        run.key,
        run.generation,
        run.options.text,
        run.data,
        run.origin,
        run.cause,
        run.scheduled_at,
        run.previous_at,
        run.missed_since,
        run.closes,
        run.plain,
        run.shelf,
        run.status,
        run.attempt,
        run.node,
        run.started_at,
        run.recover,
        run.finished_at,
        run.result,
        run.error,
        run.lane,
        run.due,
        run.failures,
        run.crashes,
        run.cancelling,
        run.earlier,
        run.schedule_id,
        run.options.managed is not None,
    )


def read_schedule(row: Sequence[Any]) -> ScheduleRecord:
    record = ScheduleRecord(*row)
    record.options = read_options(row[3])
    return record


def read_run(row: Sequence[Any]) -> RunRecord:
    run = RunRecord(*row)
    run.options = read_options(row[4])
    return run


def merge_heads(heads: Iterable[Sequence[Any]]) -> dict[str, int]:
    """The earliest of each lane's (lane, due) pairs, since schedules and runs may both have the lane."""
    return dict(sorted(((lane, due) for lane, due in heads if due is not None), reverse=True))


def lane_by_lane(
    take: Callable[[str, int, int], tuple[list[T], int | None]], lanes: Sequence[str], now: int, limit: int
) -> Due[T]:
    """`due_schedules` or `due_runs`, for a store that loses nothing by asking each lane apart."""
    found = []
    for lane in lanes:
        found.append(taken := take(lane, now, limit))
        if (limit := limit - len(taken[0])) <= 0:
            break
    return found


def earliest_by_lane(records: Sequence[ScheduleRecord] | Sequence[RunRecord], heads: dict[str, int]) -> None:
    """Lower `heads` to the earliest `due` of each lane that the records are in."""
    for record in records:
        due, lane = record.due, record.lane
        if due is not None and lane is not None and due <= heads.get(lane, due):
            heads[lane] = due


class Parameters(Protocol):
    """Collects a statement's values, and spells what differs between databases."""

    def bind(self, value: object) -> str:
        """A placeholder for the value."""

    def among(self, column: str, values: Collection[str]) -> str: ...

    def contains(self, column: str, text: str) -> str: ...


def schedule_conditions(query: ScheduleQuery, parameters: Parameters) -> list[str]:
    equal = {"group_name": query.group, "calendar_name": query.calendar, "paused": query.paused}
    conditions = _equalities(equal, parameters)
    if query.kinds is not None:
        conditions.append(parameters.among("kind", query.kinds))
        if DYNAMIC not in query.kinds:
            conditions.append(f"kind <> '{DYNAMIC}'")  # spelled out, to match a partial index
    if query.jobs is not None:
        conditions.append(parameters.among("job", query.jobs))
    if query.faulty:
        conditions.append("fault IS NOT NULL")
    if query.visible:
        conditions.append("visible")
    if query.search is not None:
        conditions.append(parameters.contains("search", query.search.casefold()))
    if query.known_jobs is not None:
        in_use = f"(kind <> '{ORPHAN}' AND {parameters.among('job', query.known_jobs)})"
        conditions.append(f"NOT {in_use}" if query.orphans else in_use)
    if query.slot_until is not None:
        conditions.append(f"slot <= {parameters.bind(query.slot_until)}")
    if query.after is not None:
        conditions.append(f"id > {parameters.bind(query.after)}")
    return conditions


def run_conditions(query: RunQuery, parameters: Parameters) -> list[str]:
    equal = {"schedule_id": query.schedule_id, "status": query.status, "node": query.node}
    conditions = _equalities(equal, parameters)
    if query.shelves is not None:
        listed = ", ".join(str(int(shelf)) for shelf in query.shelves)
        conditions.append(f"shelf IN ({listed or -1})")  # PostgreSQL has no empty list
    if query.jobs is not None:
        conditions.append(parameters.among("job", query.jobs))
    if query.cancelling:
        conditions.append("cancelling")
    if query.visible:
        conditions.append("visible")
    if query.after is not None:
        conditions.append(f"id < {parameters.bind(query.after)}")
    return conditions


def _equalities(wanted: dict[str, Any], parameters: Parameters) -> list[str]:
    return [f"{column} = {parameters.bind(value)}" for column, value in wanted.items() if value is not None]
