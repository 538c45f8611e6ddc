"""What the cases share: counting runs, watching the loop, and running one case in a fresh process."""

import asyncio
import gc
import importlib
import inspect
import json
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager

import uvloop

STEADY_SECONDS = 6


class Tally:
    """Counts runs, so that a case ends with its last one and can prove that each happened once."""

    def __init__(self, expected):
        self.expected = expected
        self.count = 0
        self.done = asyncio.Event()
        self.loop = None

    def add(self):
        self.count += 1
        if self.count == self.expected:
            self.done.set()

    def add_from_thread(self):
        self.loop.call_soon_threadsafe(self.add)

    def check(self):
        if self.count != self.expected:
            raise SystemExit(f"{self.count} runs happened, not {self.expected}")


@contextmanager
def timed(count):
    """Fills the result with the rate, and with the CPU time of each of `count` operations."""
    result = {}
    began, cpu = time.perf_counter(), time.process_time()
    yield result
    result["rate"] = count / (time.perf_counter() - began)
    result["cpu_us"] = (time.process_time() - cpu) / count * 1e6


async def from_callers(callers, count, call):
    """The rate of `count` calls, shared among concurrent callers."""

    async def caller():
        for _ in range(count // callers):
            await call()

    with timed(count) as result:
        await asyncio.gather(*(caller() for _ in range(callers)))
    return result


@contextmanager
def bytes_each(count):
    result = {}
    tracemalloc.start()
    yield result
    gc.collect()
    result["bytes"] = tracemalloc.get_traced_memory()[0] / count
    tracemalloc.stop()


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


async def watch_stalls(stalls):
    """Records, in milliseconds, how late the loop wakes a task that sleeps a millisecond at a time."""
    while True:
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        stalls.append(max(0, (time.perf_counter() - began) * 1000 - 1))


async def steady_state(first_fire, lateness, per_second):
    """Lateness and CPU use over whole seconds of steady firing, after a second to warm up."""
    await asyncio.sleep(first_fire + 1 - time.time())
    if time.time() > first_fire + 1.5:
        raise SystemExit("setting up took so long that firing began late")
    lateness.clear()
    with timed(1) as result:
        await asyncio.sleep(STEADY_SECONDS)
    seen = list(lateness)
    return {
        "p99_ms": percentile(seen, 0.99) * 1000,
        "early": sum(late < 0 for late in seen),
        "cpu_percent": result["cpu_us"] * result["rate"] / 1e4,
        "fired_percent": 100 * len(seen) * result["rate"] / per_second,
    }


def cron_fields(number):
    """Varied minute, hour and weekday fields, as a service with a schedule for each customer has."""
    return str(number % 60), str(number // 60 % 24), ("*", "MON-FRI", "SAT", "MON,THU")[number // 1440 % 4]


def in_fresh_process(case, **arguments):
    command = [sys.executable, "-m", "benchmarks.measuring", case, json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=600).stdout)


def _run_case(case, arguments):
    module, name = case.split(".")
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    if not inspect.iscoroutinefunction(function):
        return function(**arguments)
    run = asyncio.run if arguments.pop("loop", None) == "asyncio" else uvloop.run
    return run(function(**arguments))


if __name__ == "__main__":
    print(json.dumps(_run_case(sys.argv[1], json.loads(sys.argv[2]))))
