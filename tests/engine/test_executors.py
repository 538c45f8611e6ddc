"""Jobs in threads and in other processes."""

import asyncio
import os
import threading

import pytest

from asyncsched import Interval, Once, Retry
from asyncsched.events import RunFinished
from tests.engine.process_jobs import in_another_process
from tests.support.engine import FOREVER, PATIENCE, heard, history, in_memory, kinds, logged, only_run, until


class Gate:
    """A plain job that stays in its thread until the gate is opened."""

    def __init__(self):
        self.contexts = []
        self.opened = threading.Event()

    def job(self, ctx):
        self.contexts.append(ctx)
        ctx.state["passed"] = self.opened.wait(PATIENCE)

    async def entered(self, times=1):
        await until(lambda: len(self.contexts) >= times)


@pytest.fixture
def gate(world):
    gate = Gate()
    yield gate
    gate.opened.set()


async def no_runs_in_flight(world, scheduler):
    async def none():
        await world.settle()
        return not (await scheduler.health()).running

    await until(none)
    await world.settle()


@pytest.mark.parametrize("status", ["timed_out", "cancelled"])
async def test_a_stopped_thread_is_told_so_and_holds_its_place_until_it_returns(world, gate, status):
    scheduler = world.scheduler()
    scheduler.job(Interval(seconds=10), timeout=5)(gate.job)
    events = heard(scheduler, RunFinished)
    await world.start(scheduler)
    await gate.entered()
    assert not gate.contexts[0].stop_requested
    if status == "cancelled":
        await scheduler.cancel_run(gate.contexts[0].run_id)
    await world.advance(10)
    assert gate.contexts[0].stop_requested
    assert await history(scheduler) == [(0, status), (10, "skipped")]
    gate.opened.set()
    await no_runs_in_flight(world, scheduler)
    assert (await scheduler.get_schedule("job")).state == {}
    await world.advance(10)
    await no_runs_in_flight(world, scheduler)
    assert await history(scheduler) == [(0, status), (10, "skipped"), (20, "succeeded")]
    assert kinds(events)[1:] == ["RunSkipped", "RunSucceeded"]


async def test_a_timed_out_thread_is_logged_at_once_and_retried_only_when_it_has_returned(
    world, gate, caplog
):
    scheduler = world.scheduler()
    scheduler.job(Once(), timeout=5, retry=Retry(2, 0))(gate.job)
    await world.start(scheduler)
    await gate.entered()
    await world.advance(50)
    assert (len(gate.contexts), len(logged(caplog, "'job'"))) == (1, 1)
    gate.opened.set()
    run = await scheduler.wait(gate.contexts[0].run_id)
    assert (run.status, run.attempt) == ("succeeded", 2)


@in_memory
async def test_room_is_counted_per_executor(world, gate):
    scheduler = world.scheduler(max_threads=2)
    await scheduler.schedule_many([(scheduler.job(priority=9)(gate.job), Once())] * 3)
    world.job(scheduler, Once(), name="on_loop")
    await world.start(scheduler)
    await gate.entered(2)
    assert await history(scheduler, job="job") == [(0, "running")] * 2
    assert world.started("on_loop") == [0]
    gate.opened.set()
    await gate.entered(3)
    await no_runs_in_flight(world, scheduler)
    assert await history(scheduler, job="job") == [(0, "succeeded")] * 3


@in_memory
async def test_a_thread_that_looks_is_not_left_behind_at_shutdown(world, caplog):
    scheduler, inside, tick = world.scheduler(), threading.Event(), threading.Event()

    @scheduler.job(Once())
    def job(ctx):
        inside.set()
        while not ctx.stop_requested:
            tick.wait(0.001)

    await world.start(scheduler)
    await until(inside.is_set)
    await scheduler.stop()
    assert (await history(scheduler), logged(caplog, "left behind")) == ([(0, "interrupted")], [])


@in_memory
async def test_a_process_job_returns_results_state_and_errors_and_may_die_alone(world):
    scheduler = world.scheduler()
    scheduler.job(Once(FOREVER), name="job", executor="process")(in_another_process)
    await world.start(scheduler)
    first, raised, interrupted, died, last = [
        await scheduler.wait((await scheduler.run_now("job", data={"do": do})).id)
        for do in (None, "raise", "interrupt", "die", None)
    ]
    assert (first.status, last.status) == ("succeeded", "succeeded")
    assert (raised.status, interrupted.status, died.status) == ("failed", "failed", "failed")
    assert len({first.result, last.result, os.getpid()}) == 3
    assert 'raise KeyError("from the worker")' in raised.error
    assert (await scheduler.get_schedule("job")).state == {"runs": 2}


@in_memory
async def test_a_process_job_and_its_children_may_print(world, capsys):
    scheduler = world.scheduler()
    job = scheduler.job(executor="process", data={"do": "print"})(in_another_process)
    await world.start(scheduler)
    runs = [await scheduler.wait(await job.run_now(), timeout=PATIENCE) for _ in range(2)]
    assert [run.status for run in runs] == ["succeeded"] * 2
    assert capsys.readouterr().err == f"from the job é\n{'x' * 200_000}from its child b''\n" * 2


@in_memory
async def test_a_timeout_kills_the_process(world, tmp_path):
    def is_gone(pid):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        return False

    scheduler = world.scheduler()
    data = {"do": "hang", "folder": str(tmp_path)}
    scheduler.job(Once(), executor="process", timeout=5, data=data)(in_another_process)
    await world.start(scheduler)
    await until(lambda: os.listdir(tmp_path))
    await world.advance(5)
    run = await asyncio.wait_for(scheduler.wait((await only_run(scheduler)).id), PATIENCE)
    assert run.status == "timed_out"
    await until(lambda: is_gone(int(os.listdir(tmp_path)[0])))
