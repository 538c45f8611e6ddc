"""A node with a backlog takes turns side by side, and starts tasks a slice at a time."""

import asyncio
import sys
from collections import Counter
from itertools import pairwise

import pytest

from asyncsched import Interval, NewSchedule, Once, Scheduler
from asyncsched.clock import Clock
from asyncsched.engine.claiming import Claim
from asyncsched.events import RunSucceeded
from tests.support.engine import at, heard, history, in_memory, on_databases, until

BATCH = 4


async def node_with_backlog(world, count, settings=None, **options):
    """In standby, with `count` one-offs due."""
    scheduler = world.scheduler(standby=True, **settings or {})
    scheduler.store.batch, scheduler.store.writers = BATCH, 2
    job = world.job(scheduler, **options)
    await world.start(scheduler)
    await scheduler.schedule_many([NewSchedule(job, Once(), id=f"id{number}") for number in range(count)])
    return scheduler


def started_once_each(world):
    return set(Counter(ctx.schedule_id for ctx in world.contexts).values()) == {1}


class Gate:
    """Holds up the first transaction that is about to complete a run of the job, until it is opened."""

    def __init__(self, scheduler, job):
        self.holding = asyncio.Event()
        self.opened = asyncio.Event()
        self._scheduler = scheduler
        self._job = job
        scheduler.store.before_write = self._pass

    async def _pass(self):
        turns = self._scheduler._node.dispatcher._turns
        if not self.holding.is_set() and turns and any(a.job.name == self._job for a in turns[-1].successes):
            self.holding.set()
            await self.opened.wait()


async def test_each_run_happens_once_and_is_told_once(world):
    scheduler = await node_with_backlog(world, 101)
    events = heard(scheduler, RunSucceeded)
    await scheduler.activate()
    await world.advance(1)
    assert (len(world.starts), started_once_each(world)) == (101, True)
    assert len({event.run.id for event in events}) == len(events) == 101
    assert await scheduler.count_schedules() == await scheduler.count_runs(unfinished=True) == 0


async def test_claims_go_on_while_another_turn_waits(world):
    scheduler = await node_with_backlog(world, 60)
    gate = Gate(scheduler, "job")
    await scheduler.activate()
    await world.advance(1)
    assert gate.holding.is_set()
    assert len(world.starts) == 60
    gate.opened.set()
    await world.advance(1)
    assert await scheduler.count_runs(status="succeeded") == 60


@pytest.mark.parametrize(
    ("settings", "options"), [({"max_concurrent_runs": 10}, {}), ({}, {"max_concurrency": 10})]
)
async def test_turns_share_the_limits(world, settings, options):
    scheduler = await node_with_backlog(world, 60, settings, takes=1, **options)
    await scheduler.activate()
    await world.advance(10)
    assert (world.most_at_once["job"], len(world.starts), started_once_each(world)) == (10, 60, True)


@pytest.mark.parametrize("lost_after", range(4, 24, 4))
async def test_a_lost_reply_to_one_turn_doubles_nothing(world, lost_after):
    scheduler = await node_with_backlog(world, 40)
    events = heard(scheduler, RunSucceeded)

    async def lose_one():
        if len(world.starts) >= lost_after:
            scheduler.store.lose_reply_to, scheduler.store.before_write = "complete_runs", None

    scheduler.store.before_write = lose_one
    await scheduler.activate()
    await world.advance(5)
    assert scheduler.store.before_write is scheduler.store.lose_reply_to is None
    assert (len(world.starts), started_once_each(world)) == (40, True)
    assert len({event.run.id for event in events}) == len(events) == 40


async def test_a_slot_is_not_skipped_behind_a_run_whose_end_is_being_written(world):
    scheduler = await node_with_backlog(world, 200)
    urgent = world.job(scheduler, name="urgent", priority=1)
    await urgent.schedule(Interval(seconds=1, repeat_count=2))
    gate = Gate(scheduler, "urgent")

    @scheduler.middleware
    async def let_the_next_slot_come(ctx, call_next):
        if gate.holding.is_set() and world.now == 0:
            world.clock.step_wall_clock(1_000_000)
        await call_next()

    await scheduler.activate()
    await world.settle()
    assert (gate.holding.is_set(), world.now) == (True, 1)
    gate.opened.set()
    await world.advance(5)
    assert await history(scheduler, job="urgent") == [(slot, "succeeded") for slot in range(3)]


async def test_urgent_work_goes_first_while_another_turn_waits(world):
    scheduler = await node_with_backlog(world, 200)
    urgent = world.job(scheduler, name="urgent", priority=1)
    await scheduler.activate()
    gate = Gate(scheduler, "job")
    await gate.holding.wait()
    await urgent.schedule(Once())
    ahead = len(world.starts)
    await world.settle()
    assert [ctx.job for ctx in world.contexts].index("urgent") <= ahead + 2 * BATCH
    gate.opened.set()


@on_databases
async def test_a_slot_is_not_skipped_behind_a_run_whose_end_waits_for_the_other_turn(world):
    scheduler = await node_with_backlog(world, 200, fails=1)
    holding, opened = asyncio.Event(), asyncio.Event()

    @scheduler.job(priority=1)
    async def counting(ctx):
        await holding.wait()
        ctx.state["last"] = ctx.run_id
        if world.now == 0:
            world.clock.step_wall_clock(1_000_000)

    async def hold_a_turn_that_writes_failures():
        turns = scheduler._node.dispatcher._turns
        if not holding.is_set() and len(turns) == 2 and turns[-1].endings:
            holding.set()
            await opened.wait()

    await counting.schedule(Interval(seconds=1, repeat_count=2))
    scheduler.store.before_write = hold_a_turn_that_writes_failures
    await scheduler.activate()
    await world.settle()
    assert (holding.is_set(), world.now) == (True, 1)
    opened.set()
    await world.advance(5)
    assert await history(scheduler, job="counting") == [(slot, "succeeded") for slot in range(3)]


async def test_a_lane_that_turns_out_empty_gives_no_room_to_lower_priorities(world):
    scheduler, ran = world.scheduler(max_concurrent_runs=2, max_threads=1), []
    low = world.job(scheduler, name="low", takes=100)
    gone = scheduler.job(name="gone", priority=9)(lambda: None)
    high = scheduler.job(name="high", priority=8)(lambda: ran.append(world.now))
    await world.start(scheduler)
    await gone.schedule(Once(at(1)), id="gone")
    await scheduler.schedule_many([(job, Once(at(1))) for job in (high, low, low)])
    await world.settle()
    await scheduler.unschedule("gone")
    await world.advance(1)
    await until(lambda: ran)
    assert ran == [1]


async def test_lag_counts_the_work_that_a_turn_is_claiming(world):
    scheduler = await node_with_backlog(world, 200)
    await world.advance(30)
    gate = Gate(scheduler, "job")
    await scheduler.activate()
    await gate.holding.wait()
    assert (await scheduler.health()).lag.total_seconds() == 30
    gate.opened.set()


async def test_a_run_that_shutdown_stops_before_it_begins_is_kept_even_without_recovery(world):
    scheduler = await node_with_backlog(world, 0, recover=False)
    scheduler.store.batch = 1000
    await scheduler.schedule_many([("job", Once())] * 1000)

    @scheduler.middleware
    async def stop_at_once(ctx, call_next):
        await scheduler.stop()
        await call_next()

    await scheduler.activate()
    await until(lambda: scheduler.state == "stopped")
    assert 0 < len(world.starts) < 1000
    await world.node(recover=False)
    await until(lambda: len(world.starts) == 1000)
    assert started_once_each(world)


@pytest.fixture(params=["lazy", "eager"])
async def task_factory(request):
    loop = asyncio.get_running_loop()
    if request.param == "eager":
        if sys.version_info < (3, 12) or type(loop).__module__ == "uvloop":
            pytest.skip("this Python or loop has no eager tasks")
        loop.set_task_factory(asyncio.eager_task_factory)
    yield
    loop.set_task_factory(None)


async def test_a_job_can_cancel_its_run_in_its_first_step(task_factory):
    async with Scheduler() as scheduler:

        @scheduler.job()
        async def job(ctx):
            await scheduler.cancel_run(ctx.run_id)
            try:
                await asyncio.Event().wait()
            finally:
                seen.append(sys.exc_info()[0])

        seen = []
        run = await scheduler.wait(await job.run_now())
    assert (run.status, seen) == ("cancelled", [asyncio.CancelledError])


@in_memory
async def test_jobs_that_compute_are_started_a_few_at_a_time(empty_store, task_factory):
    class BusyClock(Clock):
        spent = 0

        def monotonic(self):
            return super().monotonic() + self.spent

    clock, seen, done = BusyClock(), [], asyncio.Event()
    scheduler = Scheduler(empty_store, clock=clock, standby=True)

    @scheduler.job()
    async def job():
        clock.spent += 1000
        if clock.spent == 300_000:
            done.set()

    async with scheduler:
        await scheduler.schedule_many([(job, Once())] * 300)
        await scheduler.activate()
        while not done.is_set():
            seen.append(clock.spent)
            await asyncio.sleep(0)
    assert 0 < max(after - before for before, after in pairwise(seen)) <= 8000


@in_memory
async def test_slots_that_come_faster_than_a_turn_share_one_for_each_tick(world, monkeypatch):
    scheduler, take, claims = await world.node(), Claim.take, []

    async def slow_take(claim, *arguments):
        await take(claim, *arguments)
        claims.append(claim.taken)
        world.clock._elapsed += 100

    monkeypatch.setattr(Claim, "take", slow_take)
    await scheduler.schedule_many([("job", Once(at(1 + number / 20_000))) for number in range(400)])
    await world.advance(2)
    assert sum(claims) == 400
    assert len(claims) <= 21
