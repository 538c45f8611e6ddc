"""The memory store's schedules."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from heapq import nsmallest
from itertools import islice
from operator import attrgetter

from asyncsched.model.records import DYNAMIC, ORPHAN, ScheduleRecord
from asyncsched.stores.memory.due_index import DueIndex
from asyncsched.stores.protocol import Due, ScheduleQuery
from asyncsched.stores.rows import lane_by_lane, search_text


class ScheduleTable:
    def __init__(self, announce: Callable[[str, int], None]) -> None:
        self._schedules: dict[str, ScheduleRecord] = {}
        self._uncommon: dict[str, ScheduleRecord] = {}  # not DYNAMIC, or faulty
        self._sorted_ids: list[str] | None = None
        self._due_schedules: DueIndex[ScheduleRecord] = DueIndex(announce)

    async def due_schedules(self, lanes: Sequence[str], now: int, limit: int) -> Due[ScheduleRecord]:
        return lane_by_lane(self._due_schedules.take, lanes, now, limit)

    async def get_schedules(self, ids: Collection[str], *, lock: bool = True) -> dict[str, ScheduleRecord]:
        return {id: self._schedules[id] for id in ids if id in self._schedules}

    async def locked_schedules(self, ids: Collection[str]) -> set[str]:
        return set()

    async def find_schedules(self, query: ScheduleQuery) -> list[ScheduleRecord]:
        found = self._matching_schedules(query)
        if query.slot_until is None:
            return list(islice(found, query.limit))
        return nsmallest(query.limit or len(self._schedules), found, key=attrgetter("slot", "id"))

    async def count_schedules(self, query: ScheduleQuery) -> int:
        return sum(1 for _ in self._matching_schedules(query))

    def _matching_schedules(self, query: ScheduleQuery) -> Iterator[ScheduleRecord]:
        if query.faulty or (query.kinds is not None and DYNAMIC not in query.kinds):
            ids = sorted(self._uncommon)
        else:
            ids = self._sorted_ids = self._sorted_ids or sorted(self._schedules)
        known = query.known_jobs
        search = None if query.search is None else query.search.casefold()
        for position in range(0 if query.after is None else bisect_right(ids, query.after), len(ids)):
            record = self._schedules.get(ids[position])
            if (
                record is not None
                and (query.kinds is None or record.kind in query.kinds)
                and (query.jobs is None or record.job in query.jobs)
                and (query.group is None or record.options.group == query.group)
                and (query.calendar is None or record.options.calendar_name == query.calendar)
                and (query.paused is None or record.paused == query.paused)
                and (not query.faulty or record.fault is not None)
                and (not query.visible or record.options.managed is not None)
                and (known is None or query.orphans == (record.kind == ORPHAN or record.job not in known))
                and (
                    query.slot_until is None or (record.slot is not None and record.slot <= query.slot_until)
                )
                and (search is None or search in search_text(record))
            ):
                yield record

    async def add_schedules(self, records: Sequence[ScheduleRecord]) -> list[ScheduleRecord]:
        return [record for record in records if not self.add_schedule(record)]

    def add_schedule(self, record: ScheduleRecord) -> bool:
        if record.id in self._schedules:
            return False
        self._sorted_ids = None
        self._file_schedule(record)
        return True

    async def put_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        for record in records:
            if (stored := self._schedules.get(record.id)) is None:
                self._sorted_ids = None
            else:
                self._unfile_schedule(stored)
            self._file_schedule(record)

    async def advance_schedules(self, records: Sequence[ScheduleRecord]) -> None:
        index = self._due_schedules
        for record in records:
            if record.place is not None:
                index.remove(record)
            if record.due is not None:
                index.add(record, record.lane, record.due)

    async def delete_schedules(self, ids: Collection[str]) -> None:
        for id in ids:
            if (stored := self._schedules.pop(id, None)) is not None:
                self._unfile_schedule(stored)

    def _file_schedule(self, record: ScheduleRecord) -> None:
        self._schedules[record.id] = record
        if record.kind != DYNAMIC or record.fault is not None:
            self._uncommon[record.id] = record
        if record.due is not None:
            self._due_schedules.add(record, record.lane, record.due)

    def _unfile_schedule(self, record: ScheduleRecord) -> None:
        self._uncommon.pop(record.id, None)
        if record.place is not None:
            self._due_schedules.remove(record)
