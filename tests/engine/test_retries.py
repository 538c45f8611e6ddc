"""Trying again, by `Retry` and by hand."""

from itertools import pairwise

import pytest

from asyncsched import Interval, InvalidInput, Once, Retry
from asyncsched.events import RunFailed
from tests.support.engine import FOREVER, at, heard, history, ids, in_memory, only_run


async def test_attempts_back_off_under_one_run_id(world):
    scheduler = await world.node(Once(1), fails=3, retry=Retry(attempts=4, backoff=2))
    failures = heard(scheduler, RunFailed)
    await world.advance(2)
    waiting = await only_run(scheduler)
    assert (waiting.status, waiting.due_at, waiting.finished_at) == ("pending", at(3), None)
    await world.advance(30)
    run = await only_run(scheduler)
    assert world.started() == [1, 3, 7, 15]
    assert [(ctx.run_id, ctx.attempt) for ctx in world.contexts] == [(run.id, n) for n in (1, 2, 3, 4)]
    assert (run.status, run.error, run.scheduled_at) == ("succeeded", None, at(1))
    assert [earlier.status for earlier in run.earlier_attempts] == ["failed"] * 3
    assert [event.will_retry for event in failures] == [True] * 3


@in_memory
@pytest.mark.parametrize(
    ("retry", "starts"),
    [
        (None, [0]),
        (Retry(1), [0]),
        (Retry(3, 0), [0, 0, 0]),
        (Retry(5, 1, factor=3, max_backoff=5), [0, 1, 4, 9, 14]),
        (Retry(2, on=RuntimeError), [0, 1]),
        (Retry(2, on=(OSError, KeyError)), [0]),
        (Retry(9, on=lambda error: "attempt 1" in str(error)), [0, 1]),
        (Retry(2, on=lambda error: 1 / 0), [0]),
    ],
)
async def test_a_retry_rule_says_when_and_whether(world, retry, starts):
    scheduler = await world.node(Once(), fails=99, retry=retry)
    await world.advance(100)
    assert (world.started(), await history(scheduler)) == (starts, [(0, "failed")])


@in_memory
async def test_retry_jitter_is_fresh_and_bounded(world):
    await world.node(Once(), fails=99, retry=Retry(12, 10, factor=1, jitter=5))
    await world.advance(200)
    waits = [round(later - earlier, 3) for earlier, later in pairwise(world.started())]
    assert len(waits) == 11
    assert all(10 <= wait <= 5 + 10 for wait in waits)
    assert len(set(waits)) > 5


async def test_a_timeout_is_retried_with_a_fresh_timeout(world):
    scheduler = await world.node(Once(), takes=[FOREVER, 4], timeout=5, retry=Retry(2, on=TimeoutError))
    await world.advance(10)
    run = await only_run(scheduler)
    assert (run.status, run.earlier_attempts[0].status, world.started()) == ("succeeded", "timed_out", [0, 6])


async def test_a_waiting_retry_holds_no_room(world):
    limits = {"max_concurrency": 1, "settings": {"max_concurrent_runs": 1}}
    scheduler = await world.node(Once(), fails=1, retry=Retry(2, 100), **limits)
    await scheduler.schedule("job", Once(1))
    await world.advance(1)
    assert world.started() == [0, 1]


async def test_a_waiting_retry_and_its_count_survive_a_restart(world):
    options = {"fails": 99, "retry": Retry(3, 10)}
    await world.stop(await world.node(Once(), **options))
    await world.advance(3)
    scheduler = await world.node(Once(), **options)
    await world.advance(100)
    assert (world.started(), await history(scheduler)) == ([0, 10, 30], [(0, "failed")])


async def test_an_interruption_uses_up_no_attempt(world):
    await world.stop(await world.node(Once(), takes=FOREVER, retry=Retry(2)))
    await world.node(Once(), fails=99, retry=Retry(2))
    await world.advance(100)
    assert world.started() == [0, 0, 1]


async def test_unschedule_cancels_a_waiting_retry(world):
    scheduler = await world.node(Once(), fails=1, retry=Retry(2, 10))
    assert await scheduler.unschedule("job")
    await world.advance(20)
    assert (world.started(), await history(scheduler)) == ([0], [(0, "cancelled")])


async def test_a_run_that_fails_after_its_schedule_was_removed_is_not_retried(world):
    scheduler = await world.node(Once(), takes=5, fails=1, retry=Retry(2, 10))
    await scheduler.unschedule("job")
    await world.advance(30)
    assert world.started() == [0]
    assert (await only_run(scheduler)).finished_at == at(5)


async def test_a_failed_one_off_keeps_its_data_and_is_retried_with_a_fresh_budget(world):
    scheduler = await world.node(fails=3, retry=Retry(2, 1))
    await scheduler.schedule("job", Once(), data={"order": 7})
    await world.advance(10)
    failed = await only_run(scheduler, unresolved=True)
    assert (failed.status, failed.data, await ids(scheduler)) == ("failed", {"order": 7}, [])
    assert (await scheduler.retry_run(failed.id)).status == "pending"
    await world.advance(10)
    run = await only_run(scheduler)
    assert (run.id, run.status, run.unresolved) == (failed.id, "succeeded", False)
    assert (world.started(), world.contexts[-1].data) == ([0, 1, 10, 11], {"order": 7})


async def test_retry_run_ends_a_wait_and_refuses_what_is_running_or_has_succeeded(world):
    scheduler = await world.node(Once(), takes=1, fails=1, retry=Retry(2, 1000))
    run = await only_run(scheduler)
    with pytest.raises(InvalidInput, match="running"):
        await scheduler.retry_run(run.id)
    await world.advance(5)
    await scheduler.retry_run(run.id)
    await world.advance(5)
    with pytest.raises(InvalidInput, match="succeeded"):
        await scheduler.retry_run(run.id)
    assert world.started() == [0, 5]


async def test_a_run_retried_by_hand_does_not_overlap_its_schedules_next(world):
    scheduler = await world.node(Interval(seconds=20), takes=5, fails=1)
    first = await only_run(scheduler)
    await world.advance(21)
    await scheduler.retry_run(first.id)
    await world.advance(10)
    assert world.started() == [0, 20, 25]


async def test_a_retried_one_off_leaves_alone_the_schedule_that_took_its_id(world):
    scheduler = await world.node(fails=1, counts=True)
    await scheduler.schedule("job", Once(), id="job")
    await world.settle()
    successor = await scheduler.schedule("job", Once(100), id="job")
    await scheduler.retry_run((await only_run(scheduler)).id)
    await world.settle()
    assert await history(scheduler) == [(0, "succeeded")]
    assert await scheduler.get_schedule("job") == successor


async def test_dismissing_resolves_a_failed_one_off_once(world):
    scheduler = await world.node(Once(), fails=1)
    run = await only_run(scheduler)
    assert [await scheduler.dismiss_run(run.id), await scheduler.dismiss_run(run.id)] == [True, False]
    assert await scheduler.list_runs(unresolved=True) == []
    assert await history(scheduler) == [(0, "failed")]


@in_memory
@pytest.mark.parametrize(
    ("error", "line"),
    [
        (ValueError("no such order\nsee the manual"), "ValueError: no such order"),
        (ExceptionGroup("two", [KeyError(1), KeyError(2)]), "ExceptionGroup: two (2 sub-exceptions)"),
    ],
)
async def test_an_earlier_attempt_keeps_the_line_that_names_its_exception(world, error, line):
    scheduler = world.scheduler()

    @scheduler.job(Once(), retry=Retry(2, backoff=0))
    async def job():
        raise error

    await world.start(scheduler)
    assert [earlier.error for earlier in (await only_run(scheduler)).earlier_attempts] == [line]


async def test_a_run_cancelled_between_attempts_and_retried_lists_each_attempt_once(world):
    scheduler = await world.node(Once(), fails=1, retry=Retry(2, backoff=60))
    run = await only_run(scheduler)
    await scheduler.cancel_run(run)
    await scheduler.retry_run(run)
    await world.settle()
    run = await only_run(scheduler)
    assert (run.status, run.attempt) == ("succeeded", 2)
    assert [(earlier.attempt, earlier.status) for earlier in run.earlier_attempts] == [(1, "failed")]
