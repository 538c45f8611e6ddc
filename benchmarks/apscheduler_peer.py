"""APScheduler 3, with no misfire limit and SQLite in WAL mode."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger
from sqlalchemy import create_engine

from benchmarks.measuring import Tally, bytes_each, cron_fields, from_callers, steady_state, timed

tally = Tally(0)
lateness = []


async def job():
    tally.add()


def plain_job():
    tally.add_from_thread()


async def steady_job(first):
    lateness.append((time.time() - first) % 1)


def _started(url, paused):
    stores = {}
    if url != "memory://":
        engine = create_engine(url)
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        stores["default"] = SQLAlchemyJobStore(engine=engine)
    scheduler = AsyncIOScheduler(jobstores=stores, timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.start(paused=paused)
    return scheduler


async def burst(url, count, in_thread=False):
    scheduler, tally.expected = _started(url, paused=True), count
    tally.loop = asyncio.get_running_loop()
    for _ in range(count):
        scheduler.add_job(plain_job if in_thread else job, DateTrigger(datetime.now(UTC), UTC))
    with timed(count) as result:
        scheduler.resume()
        await tally.done.wait()
    tally.check()
    return result


async def schedule(url, count, callers=1, paused=True):
    scheduler = _started(url, paused)  # paused, it isn't woken for each job

    async def add():
        scheduler.add_job(job, DateTrigger(datetime.now(UTC) + timedelta(1), UTC))

    result = await from_callers(callers, count, add)
    if len(scheduler.get_jobs()) != count:
        raise SystemExit("not every job was stored")
    return result


async def schedule_while_running(url, count):
    return await schedule(url, count, paused=False)


async def steady(count):
    scheduler, first = _started("memory://", paused=True), datetime.now(UTC) + timedelta(seconds=4)
    for number in range(count):
        start = first + timedelta(seconds=number / count)
        scheduler.add_job(
            steady_job, IntervalTrigger(seconds=1, start_date=start, timezone=UTC), [start.timestamp()]
        )
    scheduler.resume()
    result = await steady_state(first.timestamp(), lateness, count)
    scheduler.pause()
    await asyncio.sleep(0.1)  # or it logs each run that the loop's end cancels
    return result


async def cron_memory(count):
    scheduler = _started("memory://", paused=True)
    with bytes_each(count) as result:
        for number in range(count):
            minute, hour, days = cron_fields(number)
            scheduler.add_job(
                job, CronTrigger(minute=minute, hour=hour, day_of_week=days, timezone="Europe/Berlin")
            )
    return result
