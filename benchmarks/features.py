"""The cost of each feature, through the calls that users make. Every case returns a rate."""

import asyncio
import logging
import subprocess
import sys
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from asyncsched import Context, Cron, NewSchedule, Once, PublicHolidays, Retry, Scheduler, WeeklyCalendar
from asyncsched.events import RunEvent, RunSucceeded
from asyncsched.stores import store_from_url
from benchmarks.measuring import Tally, timed
from benchmarks.ours import counting_scheduler, drain, load


class Order(BaseModel):
    number: int
    placed: datetime
    items: list[str]


async def _burst(url, count, code, *, trigger=Once, data=None, prepare=None, attempts=1, **options):
    """A burst of `count` runs of what `code(tally)` returns."""
    scheduler, tally = Scheduler(url, standby=True), Tally(count * attempts)
    job = scheduler.job(name="job", **options)(code(tally))
    if prepare is not None:
        prepare(scheduler)
    async with scheduler:
        await load(scheduler, count, lambda _: NewSchedule(job, trigger(), data=data))
        if (first := (await scheduler.list_schedules(limit=1))[0].next_at) > scheduler.now():
            await asyncio.sleep((first - scheduler.now()).total_seconds())
        result = await drain(scheduler, tally)
    tally.check()
    return result


def _plain(tally):
    async def job():
        tally.add()

    return job


def _reading_data(tally):
    async def job(ctx: Context):
        if ctx.data:
            tally.add()

    return job


def _rows(size):
    return {"rows": [{"id": number, "name": "x" * 30} for number in range(size // 50)]}


def _soon(count):
    """A cron trigger whose next slot is a few seconds away, and the one after that a day."""
    moment = datetime.now(UTC) + timedelta(seconds=2 + count // 10_000)
    return lambda: Cron(f"{moment.second} {moment.minute} {moment.hour} * * ?")


async def one_offs(url, count):
    return await _burst(url, count, _plain)


async def cron(url, count):
    return await _burst(url, count, _plain, trigger=_soon(count))


async def cron_with_calendar(url, count):
    today = datetime.now(UTC)
    calendar = WeeklyCalendar([(today + timedelta(2)).strftime("%a")]) | PublicHolidays("DE")
    if calendar.excludes(today):
        calendar = ~calendar
    return await _burst(url, count, _plain, trigger=_soon(count), calendar=calendar)


async def data_1_kb(url, count):
    return await _burst(url, count, _reading_data, data=_rows(1000))


async def data_100_kb(url, count):
    return await _burst(url, count // 20, _reading_data, data=_rows(100_000))


async def typed_model(url, count):
    def code(tally):
        async def job(order: Order):
            tally.add()

        return job

    return await _burst(url, count, code, data=Order(number=1, placed=datetime.now(UTC), items=["a", "b"]))


async def listener(url, count):
    async def listen(event): ...

    return await _burst(url, count, _plain, prepare=lambda scheduler: scheduler.on(RunEvent)(listen))


async def listener_in_thread(url, count):
    return await _burst(url, count, _plain, prepare=lambda scheduler: scheduler.on(RunEvent)(lambda _: None))


async def middleware(url, count):
    async def wrap(ctx, call_next):
        return await call_next()

    return await _burst(url, count, _plain, prepare=lambda scheduler: scheduler.middleware(wrap))


async def timeout(url, count):
    return await _burst(url, count, _plain, timeout=60)


async def retries(url, count):
    def code(tally):
        async def job(ctx: Context):
            tally.add()
            if ctx.attempt == 1:
                raise ConnectionError

        return job

    logging.disable()  # the cost of printing tracebacks is the terminal's
    return await _burst(url, count // 2, code, attempts=2, retry=Retry(2, backoff=0))


async def state(url, count):
    def code(tally):
        async def job(ctx: Context):
            ctx.state["cursor"] = ctx.run_id
            tally.add()

        return job

    return await _burst(url, count, code, trigger=_soon(count))


async def threads(url, count):
    return await _burst(url, count // 2, lambda tally: tally.add_from_thread)


def _in_process():
    return None


async def processes(url, count):
    scheduler, tally = Scheduler(url, standby=True), Tally(count // 10)
    job = scheduler.job(executor="process")(_in_process)

    @scheduler.on(RunSucceeded)
    async def add(event):
        tally.add()

    async with scheduler:
        await load(scheduler, tally.expected, lambda _: (job, Once()))
        return await drain(scheduler, tally)


async def per_process(url, count):
    return await _burst(url, count // 10, _plain, per="process")


async def max_concurrency_10(url, count):
    return await _burst(url, count, _plain, max_concurrency=10)


async def thousand_jobs(url, count, kinds=1000):
    scheduler, tally = Scheduler(url, standby=True), Tally(count)
    jobs = [scheduler.job(name=f"job{number}")(_plain(tally)) for number in range(kinds)]
    async with scheduler:
        await load(scheduler, count, lambda number: (jobs[number % kinds], Once()))
        result = await drain(scheduler, tally)
    tally.check()
    return result


async def a_job_for_each_run(url, count):
    return await thousand_jobs(url, count // 5, count // 5)


async def run_now_on_one_schedule(url, count):
    tally = Tally(count // 10)
    scheduler, job = counting_scheduler(url, tally, standby=True)
    async with scheduler:
        await job.schedule(Once(3600), id="one")
        for _ in range(tally.expected):
            await scheduler.run_now("one")
        return await drain(scheduler, tally)


async def _calls(url, count, operations, work):
    """The rate of `work`, beside `count` waiting schedules."""
    scheduler, job = counting_scheduler(url, Tally(0))
    async with scheduler:
        await load(
            scheduler, count, lambda number: NewSchedule(job, Once(3600), id=f"id{number}", group="all")
        )
        with timed(operations) as result:
            await work(scheduler, job)
    return result


async def schedule_many(url, count):
    return await _calls(
        url, 0, count, lambda scheduler, job: load(scheduler, count, lambda _: (job, Once(60)))
    )


async def _one_by_one(url, count, call, calls=500):
    """The rate of `call(scheduler, number)`, which must give something true."""

    async def work(scheduler, job):
        for number in range(calls):
            assert await call(scheduler, number)

    return await _calls(url, count, calls, work)


async def same_id_again(url, count):
    return await _one_by_one(
        url, count, lambda scheduler, n: scheduler.schedule("job", Once(1800), id=f"id{n % 50}")
    )


async def unschedule(url, count):
    return await _one_by_one(url, count, lambda scheduler, n: scheduler.unschedule(f"id{n}"))


async def blocking_schedule(url, count):
    async def work(scheduler, job):
        await asyncio.to_thread(lambda: [scheduler.blocking.schedule(job, Once(60)) for _ in range(500)])

    return await _calls(url, count, 500, work)


async def reschedule(url, count):
    return await _one_by_one(url, count, lambda scheduler, n: scheduler.reschedule(f"id{n}", Once(1800)))


async def get_schedule(url, count):
    return await _one_by_one(url, count, lambda scheduler, n: scheduler.get_schedule(f"id{n}"))


async def run_now_and_wait(url, count):
    async def succeeds(scheduler, number):
        return (await scheduler.wait(await scheduler.run_now(f"id{number}"))).status == "succeeded"

    return await _one_by_one(url, count, succeeds, 200)


async def list_in_pages(url, count):
    async def work(scheduler, job):
        seen, page = 0, [None]
        while page := await scheduler.list_schedules(limit=100, after=page[-1]):
            seen += len(page)
        assert seen == count

    return await _calls(url, count, count, work)


async def pause_a_group(url, count):
    async def work(scheduler, job):
        assert await scheduler.pause(group="all") == count

    return await _calls(url, count, count, work)


async def replace_a_calendar(url, count):
    scheduler, job = counting_scheduler(url, Tally(0), calendars={"days off": WeeklyCalendar(["SUN"])})
    async with scheduler:
        await load(scheduler, count, lambda _: NewSchedule(job, Cron("0 0 29 2 *"), calendar="days off"))
        [before] = await scheduler.list_schedules(limit=1)
        with timed(count) as result:
            await scheduler.set_calendar("days off", WeeklyCalendar([before.next_at.strftime("%a")]))
        assert await scheduler.count_schedules(due_by=before.next_at) == 0
    return result


async def _with_history(url, count):
    """A store that holds `count` finished runs."""
    store, tally = store_from_url(url), Tally(count)
    scheduler, job = counting_scheduler(store, tally, standby=True, history_runs=count)
    async with scheduler:
        await load(scheduler, count, lambda _: (job, Once()))
        await drain(scheduler, tally)
    return store


async def list_runs_in_pages(url, count):
    scheduler = Scheduler(await _with_history(url, count))
    with timed(count) as result:
        seen, page = 0, [None]
        while page := await scheduler.list_runs(limit=100, after=page[-1]):
            seen += len(page)
    assert seen == count
    return result


async def pruning(url, count):
    async with Scheduler(await _with_history(url, count), standby=True, history_runs=0) as scheduler:
        [newest] = await scheduler.list_runs(limit=1)
        with timed(count) as result:
            await scheduler.activate()
            while await scheduler.get_run(newest.id):  # it goes last
                await asyncio.sleep(0.001)
        assert await scheduler.count_runs() == 0
    return result


async def start_with_declared(url, count):
    scheduler, job = counting_scheduler(url, Tally(0))
    for number in range(count // 2):
        job.declare(Cron(f"0 {number % 60} {number % 24} 29 2 ?"), id=f"id{number}")
    with timed(count // 2) as result:
        await scheduler.__aenter__()
    await scheduler.stop()
    return result


def import_time():
    program = (
        "import time; began = time.perf_counter(); import asyncsched; print(time.perf_counter() - began)"
    )
    return {
        "ms": 1000 * float(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE).stdout)
    }


CASES = (
    *(one_offs, cron, cron_with_calendar, data_1_kb, data_100_kb, typed_model, listener, listener_in_thread),
    *(middleware, timeout, retries, state, threads, processes, per_process, max_concurrency_10),
    *(thousand_jobs, a_job_for_each_run, run_now_on_one_schedule, schedule_many, same_id_again, unschedule),
    *(blocking_schedule, reschedule, get_schedule, run_now_and_wait, list_in_pages, pause_a_group),
    *(replace_a_calendar, list_runs_in_pages, pruning, start_with_declared),
)
