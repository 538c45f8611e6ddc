"""The calls that make, change and read schedules."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from asyncsched import (
    Cron,
    Delay,
    Interval,
    InvalidTrigger,
    Managed,
    NewSchedule,
    Once,
    UnknownCalendar,
    WaitTimeout,
)
from asyncsched.events import ScheduleEvent
from tests.support.engine import (
    DAY,
    HOUR,
    START,
    at,
    heard,
    history,
    ids,
    in_memory,
    kinds,
    next_slot,
    on_databases,
    only_run,
)


async def test_a_slot_fires_at_its_time_and_never_early(world):
    scheduler = await world.node()
    await scheduler.schedule("job", Once(at(10.0005)))
    await world.advance(10.0004)
    assert world.started() == []
    await world.advance(0.0006)
    assert await history(scheduler) == [(10.0005, "succeeded")]


async def test_the_slot_is_consumed_and_recorded_before_user_code_starts(world):
    scheduler = await world.node(Interval(seconds=10), takes=5)
    schedule, run = await scheduler.get_schedule("job"), await only_run(scheduler)
    assert (schedule.last_at, schedule.next_at) == (at(0), at(10))
    assert (run.status, run.started_at, run.finished_at, run.attempt) == ("running", at(0), None, 1)
    assert run.node == (await scheduler.list_nodes())[0].id
    await world.advance(5)
    assert (await scheduler.get_run(run.id)).finished_at == at(5)
    assert run.status == "running"


async def test_a_schedule_inherits_the_options_of_its_job_and_is_a_frozen_snapshot(world):
    scheduler = await world.node(group="mail", priority=3, overlap="queue")
    made = await scheduler.schedule("job", Cron("0 6 * * *"), priority=5, title="Digest", data={"to": "all"})
    assert (made.job, made.group, made.priority, made.overlap) == ("job", "mail", 5, "queue")
    assert (made.trigger, made.data, made.title) == (Cron("0 6 * * *"), {"to": "all"}, "Digest")
    assert (made.next_at, made.last_at, made.paused) == (at(6 * HOUR), None, False)
    assert await scheduler.get_schedule(made.id) == made
    await scheduler.pause(made.id)
    assert not made.paused
    with pytest.raises(AttributeError):
        made.paused = True


async def test_a_process_without_the_job_schedules_it_with_the_jobs_options(world):
    await world.node(group="mail")
    made = await world.scheduler().schedule("job", Once(5))
    await world.advance(5)
    assert (made.group, world.started()) == ("mail", [5])


async def test_in_standby_a_job_that_nobody_has_seen_can_be_scheduled(world):
    await world.scheduler(standby=True).schedule("job", Once())
    await world.node()
    assert world.started() == [0]


async def test_the_zone_is_fixed_by_the_scheduler_that_schedules(world):
    await world.node(settings={"timezone": "America/New_York"})
    berlin = world.scheduler(timezone="Europe/Berlin")
    await berlin.schedule("job", Cron("0 2 * * *"))
    await berlin.schedule("job", Cron("0 11 * * *", timezone="Asia/Tokyo"))
    for day in (0, DAY):
        await world.set_clock(day + HOUR)
        await world.set_clock(day + 2 * HOUR)
    assert world.started() == [HOUR, 2 * HOUR, DAY + HOUR, DAY + 2 * HOUR]


async def test_a_finished_dynamic_schedule_is_removed_and_a_declared_one_remembered(world):
    scheduler = await world.node(Once())
    await scheduler.schedule("job", Interval(seconds=1, repeat_count=2), id="thrice")
    await world.advance(5)
    await world.stop(scheduler)
    scheduler = await world.node(Once())
    assert world.started() == [0, 0, 1, 2]
    assert (await ids(scheduler), await next_slot(scheduler)) == (["job"], None)


async def test_unschedule_says_whether_there_was_one_and_lets_its_run_end(world):
    scheduler = await world.node(takes=5)
    await scheduler.schedule("job", Interval(seconds=10), id="tick")
    await world.settle()
    assert [await scheduler.unschedule("tick"), await scheduler.unschedule("tick")] == [True, False]
    await world.advance(30)
    assert await scheduler.get_schedule("tick") is None
    assert await history(scheduler) == [(0, "succeeded")]


async def test_reschedule_keeps_data_state_and_pause(world):
    scheduler = await world.node(counts=True)
    await scheduler.schedule("job", Interval(seconds=10), id="job", data={"a": 1})
    await world.settle()
    await scheduler.pause("job")
    moved = await scheduler.reschedule("job", Cron("1 0 * * *"))
    assert (moved.data, moved.state, moved.paused, moved.next_at) == ({"a": 1}, {"runs": 1}, True, at(60))
    await scheduler.resume("job")
    await world.advance(90)
    assert world.started() == [0, 60]


async def test_a_one_off_that_is_rescheduled_while_it_runs_runs_again(world):
    scheduler = await world.node(takes=5)
    await scheduler.schedule("job", Once(), id="job")
    await world.settle()
    await scheduler.reschedule("job", Once(20))
    await world.advance(30)
    assert (world.started(), await ids(scheduler)) == ([0, 20], [])


@pytest.mark.parametrize("misfire", ["once", "all", "skip"])
async def test_a_pause_holds_no_missed_slots(world, misfire):
    scheduler = await world.node(Interval(seconds=100), misfire=misfire)
    assert [await scheduler.pause("job"), await scheduler.pause("job")] == [1, 0]
    await world.advance(350)
    await scheduler.resume("job")
    await world.advance(50)
    assert await history(scheduler) == [(0, "succeeded"), (400, "succeeded")]
    assert world.contexts[-1].missed_since is None


@pytest.mark.parametrize(("trigger", "starts"), [(Once(10), [50]), (Delay(10), [0, 50])])
async def test_a_one_off_or_delay_that_fell_due_in_a_pause_runs_on_resume(world, trigger, starts):
    scheduler = await world.node(trigger)
    await scheduler.pause("job")
    await world.advance(50)
    await scheduler.resume("job")
    await world.settle()
    assert world.started() == starts


async def test_pause_and_resume_by_job_or_group(world):
    scheduler = await world.node()
    other = world.job(scheduler, name="other")
    for id, job, group in [("a", "job", "mail"), ("b", "job", None), ("c", other, "mail")]:
        await scheduler.schedule(job, Once(10), id=id, group=group)
    assert await scheduler.pause(group="mail") == 2
    assert await ids(scheduler, paused=True) == ["a", "c"]
    assert await scheduler.pause(job="job") == 1
    assert await scheduler.resume(job=other) == 1
    await world.advance(10)
    assert [ctx.schedule_id for ctx in world.contexts] == ["c"]


async def test_pausing_and_listing_reach_past_one_page(world):
    scheduler = await world.node()
    made = await scheduler.schedule_many([NewSchedule("job", Once(10), group="many")] * 1100)
    assert await scheduler.pause(group="many") == 1100
    assert await ids(scheduler, paused=True) == sorted(schedule.id for schedule in made)


async def test_run_now_moves_nothing_and_works_while_paused(world):
    scheduler = await world.node(Cron("1 0 * * *"))
    await scheduler.pause("job")
    before = await scheduler.get_schedule("job")
    run = await scheduler.wait((await scheduler.run_now("job")).id)
    assert (run.status, run.schedule_id, run.manual) == ("succeeded", "job", True)
    assert await scheduler.get_schedule("job") == before


async def test_run_now_of_a_job_makes_no_schedule_and_waits_for_a_node(world):
    scheduler = world.scheduler()
    run = await world.job(scheduler).run_now(data={"a": 1})
    assert (run.status, run.schedule_id, await ids(scheduler)) == ("pending", None, [])
    await world.start(scheduler)
    assert [ctx.data for ctx in world.contexts] == [{"a": 1}]


async def test_wait_gives_up_without_harming_the_run_and_sees_it_end_on_another_node(world):
    await world.node(takes=5, fails=1)
    client = world.scheduler()
    run = await client.run_now(job="job")
    with pytest.raises(WaitTimeout, match=run.id):
        await client.wait(run.id, timeout=0.01)
    waiting = asyncio.create_task(client.wait(run.id))
    await world.advance(5)
    assert (await waiting).status == "failed"


async def test_schedule_many_takes_each_form_and_answers_in_order(world):
    scheduler = await world.node()
    made = await scheduler.schedule_many(
        iter([NewSchedule("job", Once(3), id="z"), ("job", Once(1)), {"job": "job", "trigger": Once(2)}])
    )
    assert [schedule.next_at for schedule in made] == [at(3), at(1), at(2)]
    assert await scheduler.schedule_many([]) == []
    await world.advance(3)
    assert world.started() == [1, 2, 3]


@on_databases
async def test_concurrent_calls_share_commits(world):
    scheduler = await world.node()
    before = scheduler.store.transactions
    await asyncio.gather(*(scheduler.schedule("job", Once(10)) for _ in range(200)))
    assert scheduler.store.transactions - before <= 5
    assert await scheduler.count_schedules() == 200


async def test_among_concurrent_calls_a_mistake_or_a_cancellation_is_nobody_elses(world):
    scheduler = await world.node()
    calls = [
        asyncio.create_task(scheduler.schedule("job", trigger, id=id, **options))
        for id, trigger, options in [
            ("cancelled", Once(10), {}),
            ("a", Once(10), {}),
            ("bad", Once(10), {"calendar": "typo"}),
            ("a", Once(20), {}),
            ("ended", Interval(seconds=1, start=at(-20), end=at(-10)), {}),
            ("b", Once(10), {}),
        ]
    ]
    asyncio.get_running_loop().call_soon(calls[0].cancel)
    answers = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(answers[2], UnknownCalendar)
    assert isinstance(answers[4], InvalidTrigger)
    assert set(await ids(scheduler)) - {"cancelled"} == {"a", "b"}
    assert await next_slot(scheduler, "a") == 20


async def test_schedules_are_listed_by_filter_and_page(world):
    scheduler = await world.node()
    other = world.job(scheduler, name="other")
    for id, job, group in [("c", "job", "mail"), ("a", "job", None), ("b", other, "mail")]:
        await scheduler.schedule(job, Once(10), id=id, group=group)
    assert await ids(scheduler, job="job") == ["a", "c"]
    assert await ids(scheduler, job=other, group="mail") == ["b"]
    assert await ids(scheduler, limit=2) == ["a", "b"]
    assert await ids(scheduler, limit=2, after="b") == ["c"]
    assert await ids(scheduler, limit=0) == []


async def test_runs_are_listed_newest_first_by_filter_and_page(world):
    scheduler = await world.node(Interval(seconds=10))
    world.job(scheduler, Once(5), name="failing", id="once", fails=1)
    await world.advance(20)
    runs = await scheduler.list_runs()
    assert [run.scheduled_at for run in runs] == [at(20), at(10), at(5), at(0)]
    assert await scheduler.list_runs(limit=2, after=runs[0].id) == runs[1:3]
    for filters in ({"job": "failing"}, {"schedule_id": "once"}, {"status": "failed"}):
        assert await scheduler.list_runs(**filters) == [runs[2]]
    assert await scheduler.get_run("absent") is None


@pytest.mark.parametrize("trigger", [Interval(seconds=10), Once(at(10)), Delay(10), Cron("10 * * * * ?")])
async def test_an_identical_schedule_changes_nothing(world, trigger):
    scheduler = await world.node(counts=True)
    await scheduler.schedule("job", trigger, id="job", data={"a": 1, "b": 2})
    await world.advance(4)
    await scheduler.pause("job")
    before, events = await scheduler.get_schedule("job"), heard(scheduler, ScheduleEvent)
    assert await scheduler.schedule("job", trigger, id="job", data={"b": 2, "a": 1}) == before
    await world.settle()
    assert (await scheduler.get_schedule("job"), events) == (before, [])


async def test_a_relative_once_pushes_the_run_back(world):
    scheduler = await world.node()
    for _ in range(3):
        await scheduler.schedule("job", Once(timedelta(seconds=10)), id="debounce")
        await world.advance(6)
    await world.advance(20)
    assert world.started() == [22]


@pytest.mark.parametrize(
    "change", [{"trigger": Interval(seconds=99)}, {"data": {"a": 1}}, {"priority": 1}], ids=", ".join
)
async def test_any_difference_replaces_and_an_older_run_writes_no_state(world, change):
    scheduler = await world.node(takes=5, counts=True)
    arguments = {"job": "job", "id": "job", "trigger": Interval(seconds=100)}
    await scheduler.schedule(**arguments)
    await world.advance(101)
    await scheduler.pause("job")
    events = heard(scheduler, ScheduleEvent)
    await scheduler.schedule(**arguments | change)
    await world.advance(10)
    schedule = await scheduler.get_schedule("job")
    assert (schedule.state, schedule.paused, kinds(events)) == ({}, False, ["ScheduleUpdated"])


async def test_a_job_can_schedule_its_own_id_again(world):
    scheduler, starts = world.scheduler(), []

    @scheduler.job()
    async def poll(ctx):
        starts.append(world.now)
        if ctx.data["delays"]:
            delay, *rest = ctx.data["delays"]
            await poll.schedule(Once(delay), id="poll", data={"delays": rest})

    await poll.schedule(Once(), id="poll", data={"delays": [5, 0, 0, 5]})
    await world.start(scheduler)
    await world.advance(20)
    assert (starts, await ids(scheduler)) == ([0, 5, 5, 5, 10], [])


@pytest.mark.parametrize("takes", [0, 5])
async def test_an_id_can_be_used_again_for_the_very_same_instant(world, takes):
    scheduler = await world.node(takes=takes)
    for _ in range(2):
        await scheduler.schedule("job", Once(START), id="again")
        await world.settle()
    await world.advance(10)
    assert (world.started(), await ids(scheduler)) == ([0, takes], [])


async def test_an_older_run_does_not_remove_the_schedule_that_took_its_id(world):
    scheduler = await world.node(takes=5)
    await scheduler.schedule("job", Once(), id="job")
    await world.settle()
    await scheduler.unschedule("job")
    await scheduler.schedule("job", Once(20), id="job")
    await world.advance(10)
    assert await next_slot(scheduler) == 20


@in_memory
async def test_an_idle_scheduler_leaves_the_store_alone(world):
    scheduler = await world.node(Cron("0 12 * * *"))
    await scheduler.schedule("job", Interval(seconds=1), id="paused")
    await scheduler.pause("paused")
    await world.scheduler(standby=True).schedule("unknown", Interval(seconds=1))
    await world.advance(10)
    before = scheduler.store.transactions
    await world.advance(HOUR / 2)
    assert scheduler.store.transactions == before


@in_memory
async def test_the_hosts_zone_plays_no_part(world, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/New_York")
            time.tzset()
            assert await next_slot(await world.node(Cron("46 19 * * *"))) == 19 * HOUR + 46 * 60
    finally:
        time.tzset()


@in_memory
@pytest.mark.parametrize("managed", [None, Managed(editable=False, can_run_adhoc=False, can_disable=False)])
async def test_managed_does_not_bind_the_applications_own_calls(world, managed):
    scheduler = await world.node(Cron("0 6 * * *"), managed=managed)
    assert await scheduler.pause("job") == 1
    assert (await scheduler.reschedule("job", Cron("0 7 * * *"))).next_at == at(7 * HOUR)
    assert (await scheduler.wait((await scheduler.run_now("job")).id)).status == "succeeded"
    assert (await ids(scheduler), await ids(scheduler, managed=True)) == (["job"], ["job"] if managed else [])


async def test_an_identical_schedule_whose_last_slots_are_overdue_is_left_as_it_is(world):
    scheduler = await world.node(settings={"standby": True})
    trigger = Interval(seconds=10, start=at(10), repeat_count=1)
    first = await scheduler.schedule("job", trigger, id="job")
    await world.advance(60)
    assert await scheduler.schedule("job", trigger, id="job") == first
    with pytest.raises(InvalidTrigger, match="can never fire"):
        await scheduler.schedule("job", trigger, id="job", priority=1)


@in_memory
async def test_a_slot_that_the_zone_cannot_hold_is_previewed_in_utc(world):
    scheduler, never = await world.node(settings={"timezone": "Asia/Tokyo"}), datetime.max.replace(tzinfo=UTC)
    assert await scheduler.upcoming(await scheduler.schedule("job", Once(never)), 2) == [never]
