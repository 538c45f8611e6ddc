"""Keeping history bounded, in small steps, and keeping in memory what must not be stored."""

import asyncio
from collections.abc import Collection

from asyncsched.engine.session import Session
from asyncsched.engine.settings import Settings
from asyncsched.engine.step import Step
from asyncsched.engine.timers import Timers
from asyncsched.model.records import NOTABLE, PINNED, REQUESTED, ROUTINE, RunRecord
from asyncsched.stores.memory import MemoryTables
from asyncsched.stores.protocol import Transaction
from asyncsched.timing.instants import HOUR, SECOND

_PAUSE = 2 * SECOND
_URGENT_AFTER_BATCHES = 9
_RUNS_PER_STEP = 4096
_JOBS_PER_STEP = 32
_SKIPPING_REMEMBERED = 100


class History:
    def __init__(self, session: Session, settings: Settings) -> None:
        self.private = MemoryTables()
        """The finished runs of schedules without `keeping_history`."""
        self.skipped: dict[str, tuple[RunRecord, int]] = {}
        """For each schedule, its last skipped run, and how many were skipped behind the same run."""
        self.skipped_total = 0
        self.busy = False
        self._session = session
        self._settings = settings
        self._grown: set[str] = set()
        self._growth = 0
        self._timers: Timers | None = None
        self._wanted = asyncio.Event()
        session.on_finished = self._record

    async def _record(self, runs: list[RunRecord]) -> None:
        await self.private.put_runs(
            [run for run in runs if not run.options.keeps_history and run.shelf != PINNED]
        )
        for run in runs:
            if run.status == "skipped":
                last, count = self.skipped.pop(run.key or "", (run, 0))
                self.skipped[run.key or ""] = (run, count + 1 if last.error == run.error else 1)
                if len(self.skipped) > _SKIPPING_REMEMBERED:
                    del self.skipped[next(iter(self.skipped))]
                self.skipped_total += 1
        self.count([run.job for run in runs])

    def count(self, jobs: Collection[str]) -> None:
        """Take note of finished runs, by the job of each."""
        if self._timers is None:
            return
        was_tidy = not self._grown
        self._grown.update(jobs)
        self._growth += len(jobs)
        if self._growth >= _URGENT_AFTER_BATCHES * self._session.store.batch * len(self._grown) > 0:
            self._want()
        elif was_tidy and self._grown:
            self._timers.after(_PAUSE, self._want)

    def _want(self) -> None:
        self.busy = True
        self._wanted.set()

    async def run(self, timers: Timers) -> None:
        """Prune until cancelled: the jobs whose history has grown, and once an hour all of them."""
        self._timers, self._wanted = timers, asyncio.Event()
        sweep_at = self._session.clock.monotonic()
        try:
            while True:
                self.busy = True
                self._wanted.clear()
                jobs, self._grown, self._growth = list(self._grown), set(), 0
                sweeping = self._session.clock.monotonic() >= sweep_at
                if sweeping:
                    jobs = await self._session.read(self._all_jobs)
                    sweep_at = self._session.clock.monotonic() + HOUR
                    timers.at(sweep_at, self._sweep)
                await self._prune_private(sweeping)
                while jobs:
                    jobs[:_JOBS_PER_STEP] = await self._session.write(
                        self._prune, jobs[:_JOBS_PER_STEP], sweeping
                    )
                    await asyncio.sleep(0)
                self.busy = self._wanted.is_set()
                await self._wanted.wait()
        finally:
            self._timers, self.busy = None, False

    async def _prune_private(self, by_age: bool) -> None:
        jobs = await self.private.history_jobs()
        while jobs:
            jobs = await self._delete_surplus(self.private, self._session.now(), jobs, by_age)

    def _sweep(self) -> None:  # a timer of its own, which the short one doesn't replace
        self._want()

    async def _all_jobs(self, step: Step) -> list[str]:
        return await step.tx.history_jobs()

    async def _prune(self, step: Step, jobs: list[str], by_age: bool) -> list[str]:
        return await self._delete_surplus(step.tx, step.now, jobs, by_age)

    async def _delete_surplus(self, tx: Transaction, now: int, jobs: list[str], by_age: bool) -> list[str]:
        """Delete a bounded number of runs, and return the jobs that are left to do."""
        keep, too_old = self._settings.history_runs, now - self._settings.history_age
        rules: list[tuple[int, int, int | None]] = [(ROUTINE, keep, None)]
        if by_age:
            rules += [(ROUTINE, 0, too_old), (REQUESTED, keep, now - HOUR)]
            rules += [(shelf, 0, min(too_old, now - HOUR)) for shelf in (REQUESTED, NOTABLE)]
        budget = _RUNS_PER_STEP
        for position, job in enumerate(jobs):
            for shelf, spared, before in rules:
                budget -= await tx.trim_runs(job, shelf, spared, before, budget)
                if budget <= 0:
                    return jobs[position:]
        return []
