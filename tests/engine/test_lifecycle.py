"""Starting, standing by and shutting down."""

import asyncio
import logging
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import anyio
import pytest

from asyncsched import Cron, Interval, Managed, Once, Scheduler, SchedulerError, StoreError
from asyncsched.events import RunFinished, RunSucceeded, ScheduleFinished, SchedulerEvent
from tests.support.engine import (
    FOREVER,
    PATIENCE,
    heard,
    history,
    ids,
    in_memory,
    kinds,
    logged,
    on_sqlite,
    only_run,
    until,
)


def run_script(text, *arguments):
    command = [sys.executable, "-W", "error", "-c", text, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE, check=True)


def test_building_and_declaring_need_no_loop_and_touch_no_file(tmp_path):
    scheduler = Scheduler(f"sqlite:///{tmp_path}/jobs.db")
    scheduler.job(Cron("0 6 * * *"), name="alarm")(lambda: None)
    assert scheduler.state == "stopped"
    assert list(tmp_path.iterdir()) == []


def test_a_script_that_only_schedules_exits_and_its_schedule_is_kept(sqlite_url):
    script = """
import asyncio, sys
from asyncsched import Once, Scheduler
scheduler = Scheduler(sys.argv[1], standby=True)
asyncio.run(scheduler.schedule("mail", Once(60), id="first"))
asyncio.run(scheduler.schedule("mail", Once(60), id="second"))
"""
    assert run_script(script, sqlite_url).stderr == ""
    assert [schedule.id for schedule in Scheduler(sqlite_url).blocking.list_schedules()] == [
        "first",
        "second",
    ]


def test_stuck_jobs_hold_up_no_exit_and_a_failure_is_printed_with_no_set_up(sqlite_url):
    script = """
import asyncio, sys, threading, time
from asyncsched import Once, Scheduler
scheduler, stuck = Scheduler(sys.argv[1], shutdown_timeout=0), threading.Event()

@scheduler.job(Once())
def sleeper():
    stuck.set()
    time.sleep(1000)

@scheduler.job(Once())
async def stubborn():
    try:
        await asyncio.sleep(1000)
    finally:
        await asyncio.sleep(1000)

@scheduler.job()
async def divide():
    1 / 0

async def main():
    async with scheduler:
        await scheduler.wait((await divide.run_now()).id)
        await asyncio.to_thread(stuck.wait)

asyncio.run(main())
"""
    printed = run_script(script, sqlite_url).stderr
    assert "Traceback" in printed
    assert "ZeroDivisionError" in printed
    ends = {run.job: run.status for run in Scheduler(sqlite_url).blocking.list_runs()}
    assert ends == {"sleeper": "interrupted", "stubborn": "interrupted", "divide": "failed"}


@asynccontextmanager
async def by_run(scheduler):
    running = asyncio.create_task(scheduler.run())
    await until(lambda: scheduler.state == "running")
    yield
    await scheduler.stop()
    await running


@asynccontextmanager
async def by_cleanup_ctx_in_two_tasks(scheduler):
    halves = scheduler.cleanup_ctx(None)

    async def half():
        await anext(halves, None)

    await asyncio.create_task(half())
    yield
    await asyncio.create_task(half())


@in_memory
@pytest.mark.parametrize(
    "running",
    [
        by_run,
        by_cleanup_ctx_in_two_tasks,
        lambda scheduler: scheduler,
        lambda scheduler: scheduler.lifespan(None),
    ],
    ids=["run", "cleanup_ctx", "async_with", "lifespan"],
)
async def test_jobs_fire_for_exactly_as_long_as_it_runs_and_no_task_is_left(world, running):
    scheduler = world.scheduler()
    world.job(scheduler, Interval(seconds=1))
    tasks, handler = asyncio.all_tasks(), signal.getsignal(signal.SIGTERM)
    async with running(scheduler):
        await world.advance(2)
        assert signal.getsignal(signal.SIGTERM) == handler
    assert asyncio.all_tasks() == tasks
    await world.advance(5)
    assert world.started() == [0, 1, 2]


async def test_a_restart_makes_a_new_node(world):
    scheduler = await world.node()
    [first] = await scheduler.list_nodes()
    await world.stop(scheduler)
    assert await scheduler.list_nodes() == []
    await world.start(scheduler)
    [second] = await scheduler.list_nodes()
    assert second.id != first.id
    assert second.active


@in_memory
async def test_a_second_start_is_refused_and_harms_nothing(world):
    scheduler = await world.node(Interval(seconds=1))
    with pytest.raises(SchedulerError, match="already running"):
        await scheduler.run()
    await world.advance(1)
    assert world.started() == [0, 1]


@in_memory
async def test_two_starts_at_once_give_one_node(world):
    scheduler = world.scheduler()
    both = asyncio.gather(scheduler.__aenter__(), scheduler.__aenter__(), return_exceptions=True)
    starts = await asyncio.wait_for(both, PATIENCE)
    assert [isinstance(start, SchedulerError) for start in starts] == [False, True]
    assert len(await scheduler.list_nodes()) == 1


async def test_a_start_that_failed_can_be_tried_again(world):
    scheduler = world.scheduler()
    world.job(scheduler, Once())
    scheduler.store.down = True
    with pytest.raises(StoreError, match="down"):
        await scheduler.run()
    assert scheduler.state == "stopped"
    scheduler.store.down = False
    await world.start(scheduler)
    assert world.started() == [0]


@in_memory
async def test_an_error_in_the_block_comes_out_as_itself(world):
    scheduler = world.scheduler()
    with pytest.raises(KeyError):
        async with scheduler:
            raise KeyError
    assert scheduler.state == "stopped"


@in_memory
async def test_one_line_says_that_the_memory_store_forgets(world, caplog):
    caplog.set_level(logging.INFO, "asyncsched")
    await world.node()
    [line] = logged(caplog, "memory store", logging.INFO)
    assert "per process" in line.getMessage()
    assert "forgets" in line.getMessage()


async def test_stop_is_idempotent(world):
    scheduler = world.scheduler()
    events = heard(scheduler, SchedulerEvent)
    await scheduler.stop()
    await world.start(scheduler)
    await asyncio.gather(scheduler.stop(), scheduler.stop())
    await scheduler.stop()
    assert kinds(events) == ["SchedulerStarted", "SchedulerStopping", "SchedulerStopped"]


@pytest.mark.parametrize("how", ["stop", "cancel", "cancel_scope"])
async def test_shutdown_claims_nothing_more_and_lets_runs_finish(world, how):
    scheduler = world.scheduler(shutdown_timeout=PATIENCE)
    world.job(scheduler, Interval(seconds=2), takes=5, overlap="allow")
    scope = anyio.CancelScope()

    async def run():
        with scope:
            await scheduler.run()

    running = asyncio.create_task(run())
    await until(world.started)
    if how == "stop":
        stopping = asyncio.create_task(scheduler.stop())
    else:
        stopping = running
        (running if how == "cancel" else scope).cancel()
    await world.advance(4)
    assert scheduler.state == "stopping"
    assert not stopping.done()
    await world.advance(1)
    await asyncio.wait([running, stopping])
    assert running.cancelled() == (how == "cancel")
    assert await history(scheduler) == [(0, "succeeded")]


@in_memory
async def test_a_second_cancellation_ends_the_wait_but_still_records(world):
    scheduler = world.scheduler(shutdown_timeout=FOREVER)
    world.job(scheduler, Once(), takes=FOREVER)
    running = asyncio.create_task(scheduler.run())
    await until(world.started)
    running.cancel()
    await world.settle()
    running.cancel()
    await asyncio.wait([running], timeout=PATIENCE)
    assert running.cancelled()
    assert await history(scheduler) == [(0, "interrupted")]


async def test_a_run_that_outlasts_the_shutdown_timeout_gets_to_clean_up(world):
    scheduler, cleaned = world.scheduler(shutdown_timeout=0.01), []

    @scheduler.job(Once())
    async def job(ctx):
        try:
            await world.sleep(FOREVER)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(ctx.stop_requested)

    await world.stop(await world.start(scheduler))
    assert cleaned == [True]
    assert await history(scheduler) == [(0, "interrupted")]


async def test_an_interrupted_run_is_tried_again_under_its_id(world):
    await world.stop(await world.node(Once(), takes=[FOREVER]))
    run = await only_run(await world.node(Once()))
    assert (run.status, run.attempt) == ("succeeded", 2)
    assert [earlier.status for earlier in run.earlier_attempts] == ["interrupted"]
    assert [ctx.run_id for ctx in world.contexts] == [run.id, run.id]


async def test_without_recover_an_interrupted_run_is_not_tried_again(world):
    await world.stop(await world.node(Once(), takes=FOREVER, recover=False))
    run = await only_run(await world.node(Once(), recover=False))
    assert (run.status, run.attempt, run.unresolved) == ("interrupted", 1, True)
    assert world.started() == [0]


async def test_shutdowns_are_not_taken_for_crashes(world):
    for _ in range(5):
        await world.stop(await world.node(Once(), takes=FOREVER))
    assert await history(await world.node(Once())) == [(0, "succeeded")]


@pytest.mark.parametrize("managed", [Managed(), Managed(keeping_history=False)], ids=["kept", "unkept"])
@pytest.mark.parametrize(
    ("patience", "expected"), [(0, ["RunInterrupted"]), (PATIENCE, ["RunSucceeded", "ScheduleFinished"])]
)
async def test_shutdown_publishes_every_outcome_once(world, managed, patience, expected):
    scheduler = await world.node(Once(), takes=5, managed=managed, settings={"shutdown_timeout": patience})
    events = heard(scheduler, RunFinished, ScheduleFinished)
    stopping = asyncio.create_task(scheduler.stop())
    if patience:
        await world.advance(5)
    await stopping
    assert kinds(events) == expected
    assert len(await scheduler.list_runs()) == 1


@in_memory
@pytest.mark.parametrize("caller", ["job", "thread", "listener"])
async def test_stop_from_inside_only_asks_for_it(world, caller):
    scheduler, seen = world.scheduler(shutdown_timeout=FOREVER), []

    async def ask(*_):
        await scheduler.stop()
        seen.append(scheduler.state)

    def ask_from_thread():
        scheduler.blocking.stop()
        seen.append(scheduler.state)

    if caller == "listener":
        world.job(scheduler, Once())
        scheduler.on(RunSucceeded)(ask)
    else:
        scheduler.job(Once())(ask if caller == "job" else ask_from_thread)
    await asyncio.wait_for(scheduler.run(), PATIENCE)
    assert seen in (["running"], ["stopping"])
    assert await history(scheduler) == [(0, "succeeded")]


@on_sqlite
async def test_calls_in_flight_survive_a_shutdown(world):
    scheduler = await world.node()

    async def keep_reading():
        while scheduler.state != "stopped":
            await scheduler.list_schedules()

    outcomes = await asyncio.gather(
        *[keep_reading() for _ in range(8)], scheduler.stop(), return_exceptions=True
    )
    assert outcomes == [None] * 9


async def test_standby_fires_and_declares_nothing_until_activated(world, caplog):
    scheduler = await world.node(Interval(seconds=10), settings={"standby": True})
    await scheduler.schedule("job", Once(), id="early")
    await world.advance(25)
    assert (scheduler.state, world.started(), await ids(scheduler)) == ("standby", [], ["early"])
    assert [node.active for node in await scheduler.list_nodes()] == [False]
    await scheduler.activate()
    await world.advance(10)
    assert world.started() == [25, 25, 35]
    assert logged(caplog, "") == []


async def test_standby_lets_runs_finish_and_activate_catches_up_once(world, caplog):
    scheduler = await world.node(Interval(seconds=10), takes=5)
    events = heard(scheduler, SchedulerEvent)
    await scheduler.standby()
    await scheduler.standby()
    await world.advance(34)
    assert await history(scheduler) == [(0, "succeeded")]
    await scheduler.activate()
    await scheduler.activate()
    await world.advance(6)
    assert world.started() == [0, 34, 40]
    assert kinds(events) == ["SchedulerStandby", "SchedulerActivated"]
    assert logged(caplog, "") == []


@in_memory
async def test_activate_works_after_a_cancelled_standby(world):
    scheduler = await world.node(Interval(seconds=10))
    scheduler.store.flowing.clear()
    await world.advance(10)
    standing_by = asyncio.create_task(scheduler.standby())
    await world.settle()
    standing_by.cancel()
    scheduler.store.flowing.set()
    await world.settle()
    await scheduler.activate()
    await world.advance(10)
    assert world.started()[-1] == 20


async def test_schedulers_of_different_names_do_not_see_each_other(world):
    billing = await world.node(Interval(seconds=10), settings={"name": "billing"})
    mail = await world.node(Interval(seconds=10), settings={"name": "mail"})
    await mail.unschedule("job")
    await world.advance(10)
    assert await history(billing) == [(0, "succeeded"), (10, "succeeded")]
    assert await history(mail) == [(0, "succeeded")]
    assert len(await billing.list_nodes()) == 1


@in_memory
async def test_standby_that_is_called_during_an_activation_has_the_last_word(world):
    scheduler = await world.node(Interval(seconds=10), settings={"standby": True})
    scheduler.store.flowing.clear()
    calls = []
    for call in (scheduler.activate, scheduler.standby):
        calls.append(asyncio.create_task(call()))
        await world.settle()
    scheduler.store.flowing.set()
    await asyncio.gather(*calls)
    assert scheduler.state == "standby"


def test_a_loop_that_ends_without_a_stop_still_records_its_runs(empty_store):
    scheduler, tasks = Scheduler(empty_store, shutdown_timeout=0), []

    @scheduler.job(Once())
    async def job():
        tasks.append(asyncio.current_task())
        await asyncio.Event().wait()

    async def main():
        tasks.append(asyncio.create_task(scheduler.run()))
        await until(lambda: len(tasks) == 2)

    asyncio.run(main())
    assert [run.status for run in scheduler.blocking.list_runs()] == ["interrupted"]
    assert scheduler.blocking.list_nodes() == []


def test_a_scheduler_that_was_built_and_used_before_a_fork_works_after_it(sqlite_url):
    script = """
import asyncio, os, sys
from asyncsched import Scheduler
scheduler = Scheduler(sys.argv[1])
job = scheduler.job(name="job")(lambda: None)
scheduler.blocking.list_runs()

async def work():
    async with scheduler:
        await scheduler.wait((await job.run_now()).id)

for _ in range(2):
    if not os.fork():
        asyncio.run(work())
        os._exit(0)
os.wait(), os.wait()
print(*(run.status for run in scheduler.blocking.list_runs()))
"""
    assert run_script(script, sqlite_url).stdout == "succeeded succeeded\n"


async def test_jobs_and_heartbeats_go_on_beside_a_loop_that_is_never_idle(database_url):
    scheduler, runs, beats = Scheduler(database_url, lease=0.5), [], set()

    @scheduler.job(Interval(milliseconds=20))
    async def job():
        runs.append(True)

    async with scheduler:
        deadline = time.monotonic() + PATIENCE
        while len(runs) < 20 or len(beats) < 20:
            assert time.monotonic() < deadline, f"{len(runs)} runs and {len(beats)} beats"
            beats.add(scheduler._node.heartbeat.last_beat)
            sum(range(20_000))
            await asyncio.sleep(0)
