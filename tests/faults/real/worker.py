"""One node in a process of its own. Its argument is a JSON object of `Plan`'s fields."""

import asyncio
import itertools
import json
import os
import signal
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from asyncsched import Context, Once, Scheduler, StoreError
from asyncsched.clock import Clock
from asyncsched.events import NodeDied, SchedulerStarted, StoreFailed, StoreRecovered
from asyncsched.timing import SECOND, to_datetime, to_instant
from tests.faults.real.ledger import Ledger

TICK_SECONDS = 0.02


@dataclass
class Plan:
    url: str
    ledger: str
    settings: dict = field(default_factory=dict)
    names: list = field(default_factory=lambda: ["former"])
    """The name and aliases of the job that releases rename."""
    produces: bool = False
    """It schedules one-offs itself, until there is a file named "enough" beside the ledger."""
    gated: bool = False
    """It waits for its input to close before it opens the store."""


class SettableClock(Clock):
    ahead = 0

    def now(self):
        return super().now() + self.ahead


def build(plan, clock=None):
    ledger, clock = Ledger(plan.ledger), clock or Clock()
    scheduler = Scheduler(plan.url, clock=clock, **plan.settings)
    if os.getpid() % 2:
        scheduler.store.batch = 4  # so that faults also meet turns that are taken side by side

    @contextmanager
    def recorded(ctx):
        facts = {"token": ctx.data["token"], "slot": to_instant(ctx.scheduled_at)}
        facts |= {"run_id": ctx.run_id, "attempt": ctx.attempt}
        ledger.append("start", now=clock.now(), count=ctx.state.get("count", 0), **facts)
        try:
            yield ctx.data.get("seconds", 0) if ctx.attempt == 1 else ctx.data.get("again", 0)
        except asyncio.CancelledError:
            ledger.append("cancelled", **facts)
            raise
        ledger.append("end", **facts)

    async def work(ctx: Context):
        with recorded(ctx) as seconds:
            await asyncio.sleep(seconds)
            if ctx.data.get("counts"):
                ctx.state["count"] = ctx.state.get("count", 0) + 1

    def block(ctx: Context):
        with recorded(ctx) as seconds:
            time.sleep(seconds)

    async def block_loop(ctx: Context):
        block(ctx)

    async def killer(ctx: Context):
        with recorded(ctx) as seconds:
            await asyncio.sleep(seconds)
            os.kill(os.getpid(), signal.SIGKILL)

    for job in (work, block, block_loop, killer):
        scheduler.job()(job)
    scheduler.job(name="fragile", recover=False)(work)
    scheduler.job(name=plan.names[0], aliases=plan.names[1:])(work)

    @scheduler.on(SchedulerStarted, NodeDied, StoreFailed, StoreRecovered)
    async def note(event):
        ledger.append(type(event).__name__, node=event.node)

    return scheduler


async def watch_loop(ledger):
    """Note the longest that the loop was held up, and end the process if the rig has gone."""
    parent, longest = os.getppid(), 0
    while os.getppid() == parent:
        began = time.monotonic()
        await asyncio.sleep(TICK_SECONDS)
        if (lag := time.monotonic() - began - TICK_SECONDS) > longest:
            ledger.append("lag", seconds=(longest := lag))
    os._exit(1)


async def produce(scheduler, ledger):
    enough = ledger.path.with_name("enough")
    for serial in itertools.count():
        if enough.exists():
            ledger.append("produced")
            return
        token, slot = f"{os.getpid()}-{serial}", time.time_ns() // 1000
        with suppress(StoreError):
            await scheduler.schedule("work", Once(to_datetime(slot)), data={"token": token})
            ledger.append("accepted", token=token, slot=slot)
        await asyncio.sleep(TICK_SECONDS)


async def main(plan):
    ledger, clock = Ledger(plan.ledger), SettableClock()
    scheduler, stopping = build(plan, clock), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    signal.signal(signal.SIGUSR1, lambda *_: setattr(clock, "ahead", 3600 * SECOND))
    if plan.gated:
        ledger.append("at the gate")
        sys.stdin.read()
    async with scheduler, asyncio.TaskGroup() as group:
        tasks = [group.create_task(watch_loop(ledger))]
        if plan.produces:
            tasks.append(group.create_task(produce(scheduler, ledger)))
        await stopping.wait()
        for task in tasks:
            task.cancel()


def web_application():
    """For `uvicorn --factory`."""
    from starlette.applications import Starlette

    return Starlette(lifespan=build(Plan(**json.loads(os.environ["WORKER_PLAN"]))).lifespan)


if __name__ == "__main__":
    asyncio.run(main(Plan(**json.loads(sys.argv[1]))))
