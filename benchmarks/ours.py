"""asyncsched's side of each comparison, with default settings."""

import asyncio
import os
import subprocess
import time
from datetime import UTC, datetime, timedelta

from asyncsched import Context, Cron, Interval, Once, Scheduler
from benchmarks.cron_peer import cron_cases
from benchmarks.measuring import (
    Tally,
    bytes_each,
    cron_fields,
    from_callers,
    percentile,
    steady_state,
    timed,
    watch_stalls,
)

_LOAD_BATCH = 5000


def counting_scheduler(url, tally, **settings):
    scheduler = Scheduler(url, **settings)

    @scheduler.job()
    async def job():
        tally.add()

    return scheduler, job


async def load(scheduler, count, entry):
    for start in range(0, count, _LOAD_BATCH):
        await scheduler.schedule_many(map(entry, range(start, min(count, start + _LOAD_BATCH))))


async def drain(scheduler, tally):
    """From activation until the last run, with the loop's stalls meanwhile."""
    stalls, tally.loop = [], asyncio.get_running_loop()
    watcher = asyncio.create_task(watch_stalls(stalls))
    await asyncio.sleep(0.002)
    with timed(tally.expected) as result:
        await scheduler.activate()
        await tally.done.wait()
    await asyncio.sleep(0.002)
    watcher.cancel()
    return result | {"stall_p99_ms": percentile(stalls, 0.99), "stall_max_ms": max(stalls)}


async def burst(url, count, in_thread=False):
    tally = Tally(count)
    scheduler, job = counting_scheduler(url, tally, standby=True)
    if in_thread:
        job = scheduler.job(name="plain")(tally.add_from_thread)
    async with scheduler:
        await load(scheduler, count, lambda _: (job, Once()))
        result = await drain(scheduler, tally)
    tally.check()
    if await scheduler.count_schedules() or await scheduler.count_runs(unfinished=True):
        raise SystemExit("not every outcome was recorded")
    return result


async def schedule(url, count, callers=1):
    scheduler, job = counting_scheduler(url, Tally(0))
    async with scheduler:
        result = await from_callers(
            callers, count, lambda: job.schedule(Once(datetime.now(UTC) + timedelta(1)))
        )
        if await scheduler.count_schedules() != count:
            raise SystemExit("not every schedule was stored")
    return result


async def steady(count):
    scheduler, lateness = Scheduler(), []

    @scheduler.job()
    async def job(ctx: Context):
        lateness.append(time.time() - ctx.scheduled_at.timestamp())

    first = datetime.now(UTC) + timedelta(seconds=4)
    async with scheduler:
        await load(
            scheduler, count, lambda n: (job, Interval(seconds=1, start=first + timedelta(seconds=n / count)))
        )
        return await steady_state(first.timestamp(), lateness, count)


async def cron_memory(count):
    scheduler, job = counting_scheduler("memory://", Tally(0), timezone="Europe/Berlin", standby=True)
    async with scheduler:
        await job.schedule(Cron("0 0 * * *"))
        with bytes_each(count) as result:
            for number in range(count):
                await job.schedule(Cron("{} {} * * {}".format(*cron_fields(number))))
    return result


def next_instant(count):
    cases = [(Cron(expression, timezone=moment.tzinfo), moment) for expression, moment in cron_cases(count)]
    with timed(count) as result:
        found = [cron.next_after(moment) for cron, moment in cases]
    return result | {"checksum": sum(int(moment.timestamp()) for moment in found)}


async def fill(url, waiting):
    scheduler, job = counting_scheduler(url, Tally(0))
    await _add_waiting(scheduler, job, waiting)
    return {}


async def _add_waiting(scheduler, job, waiting):
    await load(scheduler, waiting, lambda number: (job, Once(86_400 + number * 7919 % waiting)))


def _resident_megabytes():
    # Not getrusage, whose peak a process inherits from its parent.
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024


async def crowded(url, waiting, runs, calls):
    """Start-up, idle CPU, a burst and calls, beside many waiting schedules. A database has them."""
    tally = Tally(runs)
    scheduler, job = counting_scheduler(url, tally)
    if url == "memory://":
        await _add_waiting(scheduler, job, waiting)
    began = time.perf_counter()
    async with scheduler:
        result = {"start_ms": (time.perf_counter() - began) * 1000}
        await asyncio.sleep(0.5)
        with timed(1) as idle:
            await asyncio.sleep(10)
        result["idle_percent"] = idle["cpu_us"] * idle["rate"] / 1e4
        result["resident_mb"] = _resident_megabytes()
        result["schedule_us"] = (
            1e6 / (await from_callers(1, calls, lambda: job.schedule(Once(90_000))))["rate"]
        )
        await scheduler.standby()
        await load(scheduler, runs, lambda _: (job, Once()))
        result["run_us"] = 1e6 / (await drain(scheduler, tally))["rate"]
    tally.check()
    return result
