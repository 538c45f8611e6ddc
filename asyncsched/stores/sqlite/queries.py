"""The SQL for a `ScheduleQuery` or a `RunQuery`: what follows FROM, and its values from ?2 on."""

from collections.abc import Collection
from typing import Any

from pydantic_core import to_json

from asyncsched.model.records import DYNAMIC, SHELVES
from asyncsched.stores import rows
from asyncsched.stores.protocol import RunQuery, ScheduleQuery


def listed(values: Collection[Any]) -> str:
    return to_json(list(values)).decode()


class _Parameters:
    def __init__(self) -> None:
        self.values: list[object] = []

    def bind(self, value: object) -> str:
        self.values.append(value)
        return f"?{len(self.values) + 1}"

    def among(self, column: str, values: Collection[str]) -> str:
        return f"{column} IN (SELECT value FROM json_each({self.bind(listed(values))}))"

    def contains(self, column: str, text: str) -> str:
        return f"instr({column}, {self.bind(text)})"


def schedule_source(query: ScheduleQuery) -> tuple[str, list[object]]:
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


def run_source(query: RunQuery) -> tuple[str, list[object]]:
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


def limit_clause(limit: int | None) -> str:
    return f"LIMIT {-1 if limit is None else int(limit)}"
