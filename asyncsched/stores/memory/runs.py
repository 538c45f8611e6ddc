"""The memory store's runs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from heapq import merge
from itertools import chain, islice
from operator import attrgetter

from asyncsched.model.records import RUNNING, SEPARATOR, SHELVES, WAITING, RunRecord
from asyncsched.stores.memory.due_index import DueIndex
from asyncsched.stores.protocol import Due, RunQuery
from asyncsched.stores.rows import lane_by_lane

_id = attrgetter("id")


class RunTable:
    def __init__(self, announce: Callable[[str, int], None], on_change: Callable[[bool], None]) -> None:
        """`on_change` is told that a stored run was replaced, and whether it is to be cancelled."""
        self._on_change = on_change
        self._runs: dict[str, RunRecord] = {}
        self._due_runs: DueIndex[RunRecord] = DueIndex(announce)
        self._shelves: defaultdict[tuple[str, int], dict[str, RunRecord]] = defaultdict(dict)
        self._live: dict[bool, dict[str | None, dict[str, RunRecord]]] = {False: {}, True: {}}  # by held, key
        # Where each live run was filed, since the engine changes a record before it writes it back.
        self._filed: dict[str, tuple[str, int, str | None, bool]] = {}
        self._waiting: defaultdict[str | None, set[str]] = defaultdict(set)  # by schedule id
        # In order of id. Built when asked for, since keeping them up would slow every run.
        self._by_shelf: dict[tuple[str, int], list[RunRecord]] = {}
        self._by_schedule: dict[str | None, list[RunRecord]] = {}

    def _forget_order(self) -> None:
        self._by_shelf.clear()
        self._by_schedule.clear()

    async def due_runs(self, lanes: Sequence[str], now: int, limit: int) -> Due[RunRecord]:
        return lane_by_lane(self._due_runs.take, lanes, now, limit)

    async def get_runs(self, ids: Collection[str]) -> dict[str, RunRecord]:
        return {id: self._runs[id] for id in ids if id in self._runs}

    async def first_live_runs(self, keys: Collection[str], *, held: bool) -> dict[str, RunRecord]:
        live = self._live[held]
        return {key: live[key][min(live[key])] for key in keys if key in live} if live else {}

    async def find_runs(self, query: RunQuery) -> list[RunRecord]:
        return list(islice(merge(*self._matching_runs(query), key=_id, reverse=True), query.limit))

    async def count_runs(self, query: RunQuery) -> int:
        return sum(1 for _ in chain(*self._matching_runs(query)))

    def _matching_runs(self, query: RunQuery) -> list[Iterator[RunRecord]]:
        shelves = SHELVES if query.shelves is None else query.shelves
        places = (
            self._shelves if query.jobs is None else [(job, s) for job in set(query.jobs) for s in shelves]
        )
        if query.schedule_id is None:
            sources = [self._shelf_in_order(place) for place in places if place[1] in shelves]
        elif set(shelves) <= {RUNNING, WAITING}:
            sources = [self._shelf_in_order(place) for place in places if place[1] == RUNNING]
            sources.append([self._runs[id] for id in sorted(self._waiting.get(query.schedule_id, ()))])
        else:
            sources = [self._schedule_in_order(query.schedule_id)]
        return [_newest_matching(source, query) for source in sources]

    def _shelf_in_order(self, place: tuple[str, int]) -> list[RunRecord]:
        if place not in self._by_shelf:
            self._by_shelf[place] = sorted(self._shelves.get(place, {}).values(), key=_id)
        return self._by_shelf[place]

    def _schedule_in_order(self, id: str) -> list[RunRecord]:
        if not self._by_schedule:
            for run in sorted(self._runs.values(), key=_id):
                self._by_schedule.setdefault(run.schedule_id, []).append(run)
        return self._by_schedule.get(id, [])

    async def put_runs(self, records: Sequence[RunRecord]) -> None:
        self._forget_order()
        runs, shelves, filed = self._runs, self._shelves, self._filed
        for run in records:
            id, shelf, key = run.id, run.shelf, run.key
            if id in runs:
                self._unfile_run(runs[id])
                self._on_change(run.cancelling)
            runs[id] = shelves[run.job, shelf][id] = run
            if shelf <= WAITING:
                held = shelf == WAITING and run.due is None
                filed[id] = (run.job, shelf, key, held)
                live = self._live[held]
                if key in live:
                    live[key][id] = run
                else:
                    live[key] = {id: run}
                if shelf == WAITING:
                    self._waiting[run.schedule_id].add(id)
                    if run.due is not None and run.lane is not None:
                        self._due_runs.add(run, run.lane, run.due)

    def _unfile_run(self, run: RunRecord) -> None:
        id = run.id
        if (filed := self._filed.pop(id, None)) is None:
            for shelf in SHELVES:
                self._shelves.get((run.job, shelf), {}).pop(id, None)
            return
        job, shelf, key, held = filed
        del self._shelves[job, shelf][id]
        live = self._live[held]
        if len(live[key]) == 1:
            del live[key]
        else:
            del live[key][id]
        if shelf == WAITING:
            schedule_id = None if key is None else key.partition(SEPARATOR)[0]
            self._waiting[schedule_id].remove(id)
            if not self._waiting[schedule_id]:
                del self._waiting[schedule_id]
            if run.place is not None:
                self._due_runs.remove(run)

    async def delete_runs(self, ids: Collection[str]) -> None:
        self._forget_order()
        for id in ids:
            if (stored := self._runs.pop(id, None)) is not None:
                self._unfile_run(stored)

    async def trim_runs(self, job: str, shelf: int, keep: int, before: int | None, limit: int) -> int:
        self._forget_order()
        shelved = self._shelves.get((job, shelf), {})
        surplus = sorted(shelved)[: max(0, len(shelved) - keep)]
        if before is not None:
            surplus = [id for id in surplus if (shelved[id].finished_at or 0) < before]
        for id in surplus[:limit]:
            del shelved[id], self._runs[id]
        return min(limit, len(surplus))

    async def history_jobs(self) -> list[str]:
        return list({job for (job, shelf), runs in self._shelves.items() if runs and shelf > WAITING})


def _newest_matching(in_order: list[RunRecord], query: RunQuery) -> Iterator[RunRecord]:
    end = len(in_order) if query.after is None else bisect_left(in_order, query.after, key=_id)
    return (
        run
        for run in map(in_order.__getitem__, reversed(range(end)))
        if (query.schedule_id is None or run.schedule_id == query.schedule_id)
        and (query.shelves is None or run.shelf in query.shelves)
        and (query.jobs is None or run.job in query.jobs)
        and (query.status is None or run.status == query.status)
        and (query.node is None or run.node == query.node)
        and (not query.cancelling or run.cancelling)
        and (not query.visible or run.options.managed is not None)
    )
