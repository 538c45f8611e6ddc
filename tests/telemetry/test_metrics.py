import asyncio
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from asyncsched import Context, Interval, InvalidInput, Once, Retry, Scheduler
from asyncsched.events import RunFinished, RunSucceeded
from asyncsched.stores import SQLiteStore
from asyncsched.telemetry import instrument_prometheus
from asyncsched.testing import simulate


class Scrapes:
    """A registry, read through the text that Prometheus would fetch."""

    def __init__(self):
        self.registry = CollectorRegistry()

    def scheduler(self, *arguments, max_jobs=200, **keywords):
        scheduler = Scheduler(*arguments, **keywords)
        instrument_prometheus(scheduler, registry=self.registry, interval=0.02, max_jobs=max_jobs)
        return scheduler

    def samples(self):
        families = text_string_to_metric_families(generate_latest(self.registry).decode())
        return [sample for family in families for sample in family.samples]

    def value(self, name, **labels):
        wanted = (f"asyncsched_{name}", {"scheduler": "default", **labels})
        return next((s.value for s in self.samples() if (s.name, s.labels) == wanted), None)

    async def until(self, name, value):
        async with asyncio.timeout(60):
            while self.value(name) != value:
                await asyncio.sleep(0.01)


@pytest.fixture
def metrics():
    return Scrapes()


async def nothing():
    pass


async def test_outcomes_retries_lateness_and_duration(metrics, store):
    scheduler = metrics.scheduler(store)
    instrument_prometheus(scheduler, registry=metrics.registry)  # a second call counts nothing twice

    @scheduler.job(retry=Retry(attempts=2, backoff=0.001))
    async def flaky(ctx: Context):
        await asyncio.sleep(0.05)
        if ctx.attempt == 1:
            raise OSError

    began = time.time()
    await flaky.schedule(Once(datetime.now(UTC) - timedelta(seconds=100)))
    async with scheduler.events(RunSucceeded) as stream, scheduler:
        await anext(stream)

    job = {"job_name": "flaky"}
    assert metrics.value("runs_total", **job, status="succeeded") == 1
    assert metrics.value("runs_total", **job, status="failed") == 0
    assert metrics.value("retries_total", **job, status="failed") == 1
    assert metrics.value("run_lateness_seconds_count", **job) == 1
    assert 99 < metrics.value("run_lateness_seconds_sum", **job) < 101 + time.time() - began
    assert metrics.value("run_duration_seconds_count", **job) == 2
    assert 0.09 < metrics.value("run_duration_seconds_sum", **job) < time.time() - began
    assert began < metrics.value("last_success_timestamp_seconds", **job) < time.time()


async def test_a_missed_slot_is_counted_but_not_timed(metrics):
    scheduler = metrics.scheduler()
    await scheduler.job()(nothing).schedule(Once(datetime.now(UTC) - timedelta(hours=1)), misfire="skip")
    async with scheduler.events(RunFinished) as stream, scheduler:
        await anext(stream)
    assert metrics.value("runs_total", job_name="nothing", status="missed") == 1
    assert metrics.value("run_duration_seconds_count", job_name="nothing") is None


async def test_labels_are_bounded(metrics):
    scheduler = metrics.scheduler(max_jobs=2)
    jobs = [scheduler.job(name=f"job{n}")(nothing) for n in range(10)]
    async with scheduler:
        for job in jobs:
            await job.schedule(Once(3600), id=job.name, group=job.name)
            await scheduler.wait(await scheduler.run_now(job.name))
    samples = metrics.samples()
    assert {name for sample in samples for name in sample.labels} == {"scheduler", "job_name", "status", "le"}
    assert {sample.labels.get("job_name") for sample in samples} == {None, "job0", "job1", "(other)"}
    assert metrics.value("runs_total", job_name="(other)", status="succeeded") == 8


async def test_backlog_is_the_work_that_waits_for_room(metrics, store):
    scheduler, release = metrics.scheduler(store, max_concurrent_runs=1), asyncio.Event()

    @scheduler.job()
    async def hold():
        await release.wait()
        raise OSError

    await hold.schedule(Once(), id="paused")
    await scheduler.pause("paused")
    for _ in range(4):
        await hold.schedule(Once(datetime.now(UTC) - timedelta(seconds=50)))
    async with scheduler:
        await metrics.until("runs_running", 1)
        await hold.run_now()
        await metrics.until("runs_pending", 1)
        await metrics.until("schedules_due", 3)
        assert metrics.value("lag_seconds") >= 49
        release.set()
        await metrics.until("runs_unresolved", 4)  # the one-offs; a run_now is none
        await metrics.until("schedules_due", 0)


async def test_orphans_and_per_process_schedules_are_no_backlog(metrics, store):
    await (producer := Scheduler(store, standby=True)).schedule("gone", Once())
    await producer.stop()
    scheduler = metrics.scheduler(store)
    job = scheduler.job(Interval(hours=1), per="process")(nothing)
    await job.schedule(Interval(hours=1), per="process")
    async with scheduler.events(RunSucceeded) as stream, scheduler:
        await anext(stream)
        await anext(stream)
        late = CollectorRegistry()
        instrument_prometheus(
            scheduler, registry=late
        )  # after the start, so its first look is after the runs
        metrics.registry = late
        await metrics.until("schedules_due", 0)


async def test_health_follows_the_node_and_no_task_outlives_it(metrics):
    scheduler, before = metrics.scheduler(), asyncio.all_tasks()
    assert metrics.value("healthy") == 0
    for _ in range(2):
        async with scheduler:
            await metrics.until("healthy", 1)
            await metrics.until("active", 1)
            await scheduler.standby()
            await metrics.until("active", 0)
            await scheduler.activate()
        assert (metrics.value("healthy"), metrics.value("active")) == (0, 0)
        assert asyncio.all_tasks() == before


async def test_a_blocked_loop_stops_looking_healthy(metrics):
    async with metrics.scheduler():
        await metrics.until("healthy", 1)
        time.sleep(2.1)
        assert metrics.value("healthy") == 0
        await metrics.until("healthy", 1)


async def test_a_failing_store_is_unhealthy_until_it_is_back(metrics, tmp_path):
    scheduler = metrics.scheduler(SQLiteStore(tmp_path / "jobs.db", timeout=0.2), lease=1)
    async with scheduler:
        await metrics.until("healthy", 1)
        with closing(sqlite3.connect(tmp_path / "jobs.db", timeout=60)) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            await metrics.until("healthy", 0)
        await metrics.until("healthy", 1)


async def test_a_simulation_is_measured_in_its_own_time(metrics):
    scheduler = metrics.scheduler()

    @scheduler.job(Interval(hours=1))
    async def hourly():
        await asyncio.sleep(600)

    async with simulate(scheduler) as simulation:
        await simulation.advance(minutes=150)
    assert metrics.value("run_duration_seconds_sum", job_name="hourly") == 3 * 600


def test_multiprocess_mode_sees_counters_and_health(metrics, tmp_path):
    worker = """
import asyncio
from prometheus_client import CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector
from asyncsched import Once, Scheduler
from asyncsched.telemetry import instrument_prometheus

scheduler = Scheduler()
instrument_prometheus(scheduler)
MultiProcessCollector(merged := CollectorRegistry())

@scheduler.job(Once())
async def only():
    while merged.get_sample_value("asyncsched_healthy", {"scheduler": "default"}) != 1:
        await asyncio.sleep(0.01)
    await scheduler.stop()

asyncio.run(scheduler.run())
"""
    env = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", worker], env=env, check=True, timeout=60)
    MultiProcessCollector(metrics.registry, str(tmp_path))
    assert metrics.value("runs_total", job_name="only", status="succeeded") == 1
    assert metrics.value("healthy") == 0


async def test_schedulers_share_a_registry(metrics):
    first, second = metrics.scheduler(), metrics.scheduler(name="billing")
    first.job()(nothing)
    job = second.job()(nothing)
    async with first, second:
        await second.wait(await job.run_now())
    succeeded = {"job_name": "nothing", "status": "succeeded"}
    assert metrics.value("runs_total", **succeeded) == 0
    assert metrics.value("runs_total", **succeeded, scheduler="billing") == 1


@pytest.mark.parametrize("setting", [{"interval": 0}, {"interval": "often"}, {"max_jobs": -1}])
def test_bad_settings_are_refused(metrics, setting):
    with pytest.raises(InvalidInput, match=next(iter(setting))):
        instrument_prometheus(Scheduler(), registry=metrics.registry, **setting)
