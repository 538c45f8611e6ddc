"""Functions that expect their data as arguments are refused, not run with other values."""

import pytest
from pydantic import BaseModel

from asyncsched import InvalidData, InvalidInput, InvalidTrigger, Once, Scheduler


async def purge(days=30, dry_run=False):
    return days


def test_an_untyped_parameter_is_the_context_only_by_its_name():
    scheduler = Scheduler()
    for number, function in enumerate([lambda ctx: 0, lambda context: 0, lambda _: 0, lambda ctx=None: 0]):
        assert scheduler.job(name=str(number))(function).spec.takes_context
    assert not scheduler.job(name="a")(lambda context="staging": 0).spec.takes_context
    with pytest.raises(InvalidInput, match=r"has the parameter 'user_id'.*named ctx"):
        scheduler.job(name="d")(lambda user_id: 0)


async def test_data_that_names_a_parameter_is_refused_however_it_is_given():
    scheduler, data = Scheduler(), {"dry_run": True}
    refusal = pytest.raises(InvalidData, match=r"'dry_run'.*not passed as arguments")
    with refusal:
        scheduler.job(data=data)(purge)
    job = scheduler.job()(purge)
    await job.schedule(Once(60), id="stored", data={"other": 1})
    with refusal:
        job.declare(Once(), id="declared", data=data)
    with refusal:
        job.variant("variant", data=data)
    with refusal:
        await job.schedule(Once(), data=data)
    with refusal:
        await job.run_now(data=data)
    with refusal:
        await scheduler.run_now("stored", data=data)
    assert (await scheduler.count_schedules(), await scheduler.count_runs()) == (1, 0)


async def test_a_key_that_the_model_takes_is_no_argument():
    class Purge(BaseModel):
        days: int

    async with Scheduler() as scheduler:

        @scheduler.job()
        async def typed(request: Purge, days=None):
            return request.days

        assert (await scheduler.wait(await typed.run_now(data={"days": 7}))).result == 7


def test_other_schedulers_spellings_get_advice():
    with pytest.raises(InvalidTrigger, match="the trigger is 'cron'"):
        Scheduler().job("cron", hour=6)
    with pytest.raises(InvalidInput, match="give it to the trigger"):
        Scheduler().job(timezone="UTC")
