"""The application that the command is pointed at. Its jobs say what they do on standard output."""

import asyncio
import logging
import os
import time
from pathlib import Path

from asyncsched import AnnualCalendar, Cron, Jobs, Managed, Scheduler

YEARLY = Cron("0 0 6 1 1 ? 2090-2099")  # never during a test
jobs = Jobs()


@jobs.job(YEARLY, group="daily", title="Morning report")
def report():
    logging.getLogger("shop").info("reporting\nforged \x1b[2J")
    return {"pages": 3}


@jobs.job(YEARLY, group="daily")
async def broken():
    raise RuntimeError("[bold]no[/bold] \x1b[31m postgresql://ada:hunter2@db/shop")


@jobs.job(YEARLY, group="daily", managed=Managed(can_run_adhoc=False, can_disable=False))
async def locked():
    pass


@jobs.job(YEARLY, group="daily", managed=None)
async def secret():
    pass


@jobs.job()
async def wait_for_file():
    print("waiting")
    try:
        while not os.path.exists("release"):
            await asyncio.sleep(0.01)
    finally:
        print("cleaned up")


@jobs.job()
async def block_loop():
    print("blocking on", type(asyncio.get_running_loop()).__module__)
    time.sleep(600)


@jobs.job(executor="process")
def elsewhere():
    return os.getpid()


@jobs.job(executor="process")
def wait_elsewhere():
    Path("in a worker").touch()
    while not os.path.exists("release"):
        time.sleep(0.01)


def build(store=None, **settings):
    scheduler = Scheduler(
        store or os.environ.get("SHOP_STORE", "memory://"),
        timezone="Europe/Berlin",
        calendars={"holidays": AnnualCalendar(["12-25"])},
        **{"shutdown_timeout": 600, **settings},
    )
    scheduler.include(jobs)
    return scheduler
