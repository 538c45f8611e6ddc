"""How long the admin pages and API take at 100 and 100,000 schedules: python -m benchmarks admin_timings

Requests go straight to the ASGI app, on the loop of a running scheduler. It exits with 1 if a median is
over the limit.
"""

import logging
import sys
import time
from datetime import timedelta
from itertools import product
from statistics import median

import httpx
import uvloop

from asyncsched import Context, Cron, Interval, NewSchedule, Once, Scheduler, Trigger
from asyncsched.admin import create_app
from benchmarks.stores import STORES, empty_store, servers

LIMIT_MS = 200
SIZES = (100, 100_000)
REPEATS = 5
RUNS = 1000
FIRST = "customer/000000"
REQUESTS = {
    "Schedules": "GET /",
    "Schedules, a later page": "GET /?after=customer/000049",
    "Search that all match": "GET /?search=customer",
    "Search that one matches": "GET /?search=000077",
    "Paused only": "GET /?show=paused",
    "Orphans only": "GET /?show=orphaned",
    "One schedule": f"GET /schedule?id={FIRST}",
    "Timeline": "GET /timeline",
    "Runs": "GET /runs",
    "Nodes": "GET /nodes",
    "`GET api/schedules`": "GET /api/schedules",
    "`GET api/schedules/{id}`": f"GET /api/schedules/{FIRST}",
    "`GET api/runs`": "GET /api/runs",
    "`POST api/schedules/{id}/run`": f"POST /api/schedules/{FIRST}/run",
}


def trigger_for(number: int, scheduler: Scheduler) -> Trigger:
    """All are due within the timeline's day, and none while it is measured."""
    start = scheduler.now() + timedelta(minutes=10, seconds=number % 3600)
    if number % 3 == 0:
        return Cron(f"{number % 60} * * * *", start=start)
    return Interval(minutes=5, start=start) if number % 3 == 1 else Once(start)


async def measure(url: str, size: int) -> dict[str, float]:
    scheduler = Scheduler(url, timezone="Europe/Berlin")

    @scheduler.job(overlap="allow")
    async def report(ctx: Context) -> None:
        if ctx.data.get("fail"):
            raise ConnectionError("the mail server refused")

    await scheduler.schedule_many(
        NewSchedule(report, trigger_for(number, scheduler), id=f"customer/{number:06}")
        for number in range(size)
    )
    transport = httpx.ASGITransport(create_app(scheduler, authorize=lambda request: True))
    async with scheduler, httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        for number in range(RUNS):
            run = await scheduler.run_now(f"customer/{number % 20:06}", data={"fail": number % 7 == 0})
        await scheduler.wait(run)
        medians = {}
        for name, request in REQUESTS.items():
            method, path = request.split()
            timings = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                (await client.request(method, path)).raise_for_status()
                timings.append(1000 * (time.perf_counter() - began))
            medians[name] = median(timings)
        return medians


def main() -> int:
    logging.getLogger("asyncsched").setLevel(logging.CRITICAL)
    columns = {}
    with servers:
        for size, store in product(SIZES, STORES):
            with empty_store(store) as where:
                columns[f"{store}, {size:,}"] = uvloop.run(measure(where["url"], size))
    print(f"| Median of {REPEATS}, in ms | {' | '.join(columns)} |")
    print(f"|---|{'---:|' * len(columns)}")
    for name in REQUESTS:
        print(f"| {name} | {' | '.join(f'{column[name]:.1f}' for column in columns.values())} |")
    return int(any(timing > LIMIT_MS for column in columns.values() for timing in column.values()))


if __name__ == "__main__":
    sys.exit(main())
