"""How long each command takes, from the start of its process to its end, on small and large stores.

python -m benchmarks cli_timings
"""

import asyncio
import statistics
import subprocess
import sys
import time
from itertools import product

from asyncsched import Cron, NewSchedule, Scheduler
from benchmarks.stores import empty_store, servers

COLUMNS = list(product(("SQLite", "PostgreSQL"), (100, 100_000)))
ROUNDS = 3
COMMANDS = (
    "list",
    "list --search s000099",
    "history",
    "pause s000050",
    "trigger s000050",
    "health",
    "list --all",
    "list --json",
)
WITHOUT_STORE = ("--help", "next @daily")
SLOW_SECONDS = 2
"""A command that takes longer is timed once."""


async def seconds(arguments: list[str]) -> float:
    command, times = [sys.executable, "-m", "asyncsched", *arguments], []
    while len(times) < ROUNDS and max(times, default=0) < SLOW_SECONDS:
        began = time.perf_counter()
        await asyncio.to_thread(subprocess.run, command, capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


async def measure(url: str, size: int) -> list[float]:
    scheduler = Scheduler(url)

    @scheduler.job()
    async def export() -> None:
        pass

    await scheduler.schedule_many(
        NewSchedule(export, Cron(f"{n % 60} {n // 60 % 24} 29 2 *"), id=f"s{n:06}", data={"account": n})
        for n in range(size)
    )
    async with scheduler:
        for n in range(100):
            await scheduler.wait(await scheduler.run_now(f"s{n:06}"))
        return [await seconds([*command.split(), "--store", url]) for command in COMMANDS]


async def main() -> None:
    columns = []
    with servers:
        for store, size in COLUMNS:
            with empty_store(store) as where:
                columns.append(await measure(where["url"], size))
    print("| Command |", " | ".join(f"{store}, {size:,}" for store, size in COLUMNS), "|")
    print("|---|" + "---:|" * len(COLUMNS))
    for command in WITHOUT_STORE:
        print(f"| `{command}` | {await seconds(command.split()):.2f} s |" + " |" * (len(COLUMNS) - 1))
    for command, *times in zip(COMMANDS, *columns, strict=True):
        print(f"| `{command}` |", " | ".join(f"{taken:.2f} s" for taken in times), "|")


if __name__ == "__main__":
    asyncio.run(main())
