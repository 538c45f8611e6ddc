"""What becomes of stored schedules when the code that declares them changes."""

import pytest

from asyncsched import Cron, Delay, Interval, Once, Retry
from tests.support.engine import DAY, FOREVER, HOUR, at, history, ids, logged, next_slot

TICK = Interval(seconds=10)


async def redeploy(world, old, trigger=None, **options):
    await world.stop(old)
    return await world.node(trigger, **options)


async def test_restarts_duplicate_and_reset_nothing(world):
    scheduler = await world.node(Interval(days=7))
    for day in range(1, 15):
        await world.set_clock(day * DAY)
        if day % 2 == 0:
            scheduler = await redeploy(world, scheduler, Interval(days=7))
    assert (world.started(), await ids(scheduler)) == ([0, 7 * DAY, 14 * DAY], ["job"])


@pytest.mark.parametrize(
    ("before", "after", "settings", "slot"),
    [
        (Cron("0 3 * * *"), Cron("0 4 * * *"), {}, 28),
        (Cron("0 3 * * *"), Cron("0 3 * * *"), {"timezone": "America/New_York"}, 32),
        (Interval(days=1), Interval(hours=2), {}, 17),
        (Interval(days=1), Interval(days=1), {"timezone": "Asia/Tokyo"}, 39),
        (Interval(days=1), Delay(HOUR), {}, 16),
    ],
    ids=["cron", "zone", "interval", "interval_and_zone", "delay"],
)
async def test_a_changed_trigger_or_zone_retimes_and_does_not_fire(world, before, after, settings, slot):
    await world.set_clock(15 * HOUR)
    scheduler = await world.node(before)
    earlier = world.started()
    scheduler = await redeploy(world, scheduler, after, settings=settings)
    assert (world.started(), await next_slot(scheduler)) == (earlier, slot * HOUR)


async def test_other_changes_apply_without_moving_the_timing(world):
    scheduler = await world.node(TICK, data={"version": 1})
    await world.advance(3)
    await redeploy(world, scheduler, TICK, data={"version": 2}, priority=5, group="mail", overlap="queue")
    await world.advance(7)
    assert (world.started(), world.contexts[1].data, world.contexts[1].group) == (
        [0, 10],
        {"version": 2},
        "mail",
    )


async def test_pause_and_state_survive_even_a_changed_trigger(world):
    scheduler = await world.node(TICK, counts=True)
    await scheduler.pause("job")
    scheduler = await redeploy(world, scheduler, Interval(seconds=5))
    await world.advance(20)
    schedule = await scheduler.get_schedule("job")
    assert (schedule.paused, schedule.state, world.started()) == (True, {"runs": 1}, [0])


async def test_declaring_it_paused_does_not_undo_an_operators_resume(world):
    scheduler = await world.node(Once(10), paused=True)
    assert await scheduler.resume("job") == 1
    await redeploy(world, scheduler, Once(10), paused=True, priority=1)
    await world.advance(10)
    assert world.started() == [10]


async def test_an_operators_edit_lasts_until_the_declared_trigger_changes(world):
    scheduler = await world.node(Cron("0 3 * * *"))
    await scheduler.reschedule("job", Cron("0 5 * * *"))
    scheduler = await redeploy(world, scheduler, Cron("0 3 * * *"), priority=1)
    assert ((await scheduler.get_schedule("job")).edited, await next_slot(scheduler)) == (True, 5 * HOUR)
    scheduler = await redeploy(world, scheduler, Cron("0 4 * * *"))
    assert ((await scheduler.get_schedule("job")).edited, await next_slot(scheduler)) == (False, 4 * HOUR)


async def test_restore_brings_back_the_declared_trigger(world):
    scheduler = await world.node(Cron("0 3 * * *"))
    await scheduler.reschedule("job", Cron("0 5 * * *", timezone="Asia/Tokyo"))
    assert (await scheduler.restore("job")).trigger == Cron("0 3 * * *")
    assert await next_slot(scheduler) == 3 * HOUR


async def test_a_schedule_no_longer_declared_lies_dormant_until_its_code_returns(world, caplog):
    scheduler = await world.node(TICK, counts=True)
    await scheduler.schedule("job", Once(15), id="dynamic")
    scheduler = await redeploy(world, scheduler)
    await world.advance(35)
    assert (await ids(scheduler, orphaned=True), world.started()) == (["job"], [0, 15])
    assert len(logged(caplog, "'job'")) == 1
    scheduler = await redeploy(world, scheduler, TICK, counts=True)
    await world.advance(5)
    schedule = await scheduler.get_schedule("job")
    assert (schedule.orphaned, schedule.state, world.started()) == (False, {"runs": 3}, [0, 15, 35, 40])


async def test_schedules_of_an_unknown_job_are_reported_once_and_kept(world, caplog):
    scheduler = await world.node()
    await scheduler.schedule_many([("job", Once(5))] * 3)
    scheduler = await redeploy(world, scheduler, TICK, name="other")
    await world.advance(30)
    assert [schedule.orphaned for schedule in await scheduler.list_schedules(job="job")] == [True] * 3
    assert (len(logged(caplog, "'job'")), await scheduler.list_runs(job="job")) == (1, [])
    await redeploy(world, scheduler)
    assert world.started("job") == [30] * 3


async def test_a_job_that_a_rolling_deploy_removes_is_reported_once(world, caplog):
    old = await world.node()
    await old.schedule("job", Once(100))
    await world.node(TICK, name="other")
    assert logged(caplog, "'job'") == []
    await world.stop(old)
    await world.advance(200)
    assert len(logged(caplog, "'job'")) == 1


async def test_standby_and_unstarted_schedulers_change_and_orphan_nothing(world):
    scheduler = await world.node(TICK)
    before = await scheduler.get_schedule("job")
    await world.stop(scheduler)
    await world.node(Interval(seconds=3), settings={"standby": True})
    unstarted = world.scheduler()
    world.job(unstarted, TICK, name="other")
    assert await unstarted.list_schedules() == [before]


async def test_only_a_node_that_declares_a_schedule_claims_it(world):
    await world.node()
    declaring = await world.node(TICK)
    await world.node()
    await world.advance(30)
    assert [ctx.scheduler for ctx in world.contexts] == [declaring] * 4


async def test_a_removed_declared_schedule_comes_back_only_with_a_start(world):
    first, second = await world.node(TICK), await world.node(TICK)
    await first.unschedule("job")
    await world.stop(second)
    assert await ids(first) == []
    assert await ids(await world.node(TICK)) == ["job"]


@pytest.mark.parametrize(("survivor", "hour"), [("new", 4), ("old", 3)], ids=["rollout", "rollback"])
async def test_the_version_introduced_last_wins_until_its_nodes_have_left(world, survivor, hour):
    nodes = {"old": [await world.node(Cron("0 3 * * *"))], "new": [await world.node(Cron("0 4 * * *"))]}
    nodes["old"].append(await world.node(Cron("0 3 * * *")))
    assert await next_slot(nodes["old"][0]) == 4 * HOUR
    for node in nodes["old" if survivor == "new" else "new"]:
        await world.stop(node)
    for hours in (3, 4):
        await world.set_clock(hours * HOUR)
    assert world.started() == [hour * HOUR]


async def test_a_rolling_deploy_loses_and_doubles_no_slot(world):
    nodes = [await world.node(TICK, title="old") for _ in range(2)]
    for old in list(nodes):
        await world.advance(7)
        nodes.append(await world.node(TICK, title="new"))
        await world.advance(7)
        await world.stop(old)
    await world.advance(12)
    assert world.started() == [0, 10, 20, 30, 40]


async def test_a_renamed_job_adopts_its_schedules_state_retries_and_history(world):
    scheduler = await world.node(TICK, name="former", counts=True)
    await scheduler.schedule("former", Once(5), id="dynamic")
    await world.advance(3)
    scheduler = await redeploy(world, scheduler, TICK, aliases=["former"], counts=True)
    await world.advance(7)
    assert (await ids(scheduler), world.started("job")) == (["job"], [5, 10])
    assert (await scheduler.get_schedule("job")).state == {"runs": 2}
    assert len(await scheduler.list_runs(job="job")) == 3


async def test_a_waiting_retry_follows_a_rename(world):
    scheduler = await world.node(TICK, name="former", fails=1, retry=Retry(2, 15))
    scheduler = await redeploy(world, scheduler, TICK, aliases=["former"])
    await world.advance(20)
    assert await history(scheduler) == [(0, "succeeded"), (10, "skipped"), (20, "succeeded")]


async def test_a_run_retried_after_a_rename_waits_for_its_schedule_and_keeps_state(world):
    scheduler = await world.node(TICK, name="former", fails=1)
    [failed] = await scheduler.list_runs()
    scheduler = await redeploy(world, scheduler, TICK, aliases=["former"], takes=3, counts=True)
    await world.advance(11)
    await scheduler.retry_run(failed)
    await world.advance(7)
    assert world.started() == [0, 10, 13]
    assert (await scheduler.get_schedule("job")).state == {"runs": 2}


@pytest.mark.parametrize("leaves", ["former", "job"], ids=["rollout", "rollback"])
async def test_a_rolling_rename_keeps_one_schedule_on_its_grid(world, leaves):
    nodes = {"former": await world.node(TICK, name="former", takes=[12])}
    await world.advance(3)
    nodes["job"] = await world.node(TICK, aliases=["former"])
    await world.advance(20)
    await world.stop(nodes.pop(leaves))
    await world.advance(10)
    [(name, survivor)] = nodes.items()
    assert (await ids(survivor), world.started()) == ([name], [0, 20, 30])


async def test_a_run_interrupted_under_the_new_name_is_recovered_after_a_rollback(world):
    await world.stop(await world.node(Cron("0/10 * * * * ?"), name="former"))
    scheduler = await world.node(Cron("0/10 * * * * ?"), aliases=["former"], takes=FOREVER)
    await world.advance(12)
    await redeploy(world, scheduler, Cron("0/10 * * * * ?"), name="former")
    await world.advance(20)
    assert world.started("former")[-2:] == [20, 30]


async def test_a_schedule_given_to_another_job_is_not_stuck_behind_the_former_jobs_run(world):
    scheduler = await world.node(TICK, name="retired", id="nightly", takes=FOREVER)
    await redeploy(world, scheduler, TICK, id="nightly")
    await world.advance(20)
    assert world.started("job")[-2:] == [10, 20]


@pytest.mark.parametrize("declared", [True, False], ids=["declared", "dynamic"])
async def test_an_orphans_id_that_is_taken_later_is_not_stuck_behind_its_waiting_run(world, declared):
    scheduler = await world.node(TICK if declared else None, name="retired", takes=FOREVER)
    if not declared:
        await scheduler.schedule("retired", TICK, id="retired")
        await world.settle()
    scheduler = await redeploy(world, scheduler)
    if declared:
        await redeploy(world, scheduler, TICK, id="retired")
    else:
        await scheduler.schedule("job", TICK, id="retired")
    await world.advance(20)
    assert world.started("job")[-2:] == [10, 20]


async def test_a_declaration_takes_over_a_dynamic_schedule_of_its_id(world):
    scheduler = await world.node(Cron("0 3 * * *"))
    await scheduler.schedule("job", Cron("0 5 * * *"), id="job")
    assert await next_slot(scheduler) == 5 * HOUR
    [schedule] = await (await redeploy(world, scheduler, Cron("0 3 * * *"))).list_schedules()
    assert (schedule.declared, schedule.trigger) == (True, Cron("0 3 * * *"))


@pytest.mark.parametrize("trigger", [Once(), Interval(seconds=1, repeat_count=1)], ids=["once", "interval"])
async def test_a_finished_schedule_stays_finished_through_changes_and_orphanhood(world, trigger):
    scheduler = await world.node(trigger)
    await world.advance(5)
    before = world.started()
    scheduler = await redeploy(world, scheduler, trigger, priority=1, settings={"timezone": "Asia/Tokyo"})
    scheduler = await redeploy(world, scheduler)
    await redeploy(world, scheduler, trigger)
    await world.advance(5)
    assert world.started() == before


async def test_a_delay_that_is_interrupted_by_a_deploy_goes_on(world):
    scheduler = await world.node(Delay(10), takes=FOREVER)
    await world.advance(3)
    await redeploy(world, scheduler, Delay(10), takes=1, priority=1)
    await world.advance(15)
    assert world.started() == [0, 3, 14]


async def test_a_rollback_does_not_run_a_finished_one_off_again(world):
    scheduler = await world.node(Once(at(5)))
    await world.advance(10)
    newer = await world.node(Once(at(100)))
    await world.advance(10)
    await world.stop(newer)
    await world.advance(10)
    assert await history(scheduler) == [(5, "succeeded")]
