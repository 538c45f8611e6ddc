"""Seeded stories on each store, and proof that their checks can fail.

ASYNCSCHED_TEST_SEEDS=500 runs that many on each store, and ASYNCSCHED_TEST_SEEDS=120-130 that range.
A seed fixes the calls and faults. Jitter, node ids and the order of a database's replies still vary.
"""

import os

import pytest

from asyncsched.stores import MemoryStore
from tests.faults.virtual.oracle import Violation
from tests.faults.virtual.story import tell_story


def seeds(default):
    first, _, end = os.environ.get("ASYNCSCHED_TEST_SEEDS", str(default)).rpartition("-")
    return range(int(first or 0), int(end))


@pytest.mark.parametrize("seed", seeds(40))
async def test_on_memory(seed):
    await tell_story(MemoryStore(), seed)


@pytest.mark.parametrize("seed", seeds(5))
async def test_on_sqlite(sqlite_url, seed):
    await tell_story(sqlite_url, seed)


@pytest.mark.parametrize("seed", seeds(3))
async def test_on_postgres(postgres_url, seed):
    await tell_story(postgres_url, seed)


class Broken:
    """A transaction that passes on all that a subclass leaves alone."""

    def __init__(self, tx, done):
        self.tx = tx
        self._done = done

    def __getattr__(self, name):
        return getattr(self.tx, name)

    def first_time(self):
        self._done.append(True)
        return len(self._done) == 1


class LeavesOneSlotDue(Broken):
    async def advance_schedules(self, records):
        if not self.first_time():
            await self.tx.advance_schedules(records)


class JumpsOneSlot(Broken):
    async def advance_schedules(self, records):
        for record in records:
            if record.id == "report" and record.last_at > record.anchor and self.first_time():
                record.slot = record.due = record.slot + 7_000_000
        await self.tx.advance_schedules(records)


class ClaimsAhead(Broken):
    async def due_schedules(self, lanes, now, limit):
        return await self.tx.due_schedules(lanes, now + 3_000_000, limit)


class SeesNoLiveRun(Broken):
    async def first_live_runs(self, keys, *, held):
        return {}


class CountsNoRuns(Broken):
    async def count_runs(self, query):
        return 0


class DropsState(Broken):
    async def put_schedules(self, records):
        for record in records:
            record.state = None
        await self.tx.put_schedules(records)


@pytest.mark.parametrize(
    ("broken", "invariant"),
    [
        (LeavesOneSlotDue, "claimed twice"),
        (JumpsOneSlot, "slot lost"),
        (ClaimsAhead, "early"),
        (SeesNoLiveRun, "overlap"),
        (CountsNoRuns, "max_concurrency"),
        (DropsState, "state and outcomes differ"),
    ],
)
async def test_a_broken_store_is_caught(sqlite_url, broken, invariant):
    done = []
    # The memory store hands out the records it keeps, so leaving out a write doesn't undo a change there.
    store = sqlite_url if broken is LeavesOneSlotDue else MemoryStore()
    with pytest.raises(Violation, match=f"(?m)^{invariant}:"):
        for seed in range(20):
            await tell_story(store, seed, tamper=lambda tx: broken(tx, done))
