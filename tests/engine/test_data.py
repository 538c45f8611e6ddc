"""Data maps, models and state."""

from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    RootModel,
    SecretStr,
    create_model,
    field_validator,
)

from asyncsched import Context, Interval, InvalidData, JobDataMap, Once, Retry
from tests.support.engine import START, at, history, in_memory, only_run


class Invoice(BaseModel):
    amount: Decimal
    due: datetime
    currency: str = "EUR"
    key: UUID = Field(default_factory=uuid4)
    lines: tuple[int, ...] = Field(default=(), alias="Lines")


def invoicing(scheduler, **options):
    received = []

    @scheduler.job(**options)
    async def bill(invoice: Invoice):
        received.append(invoice)

    return bill, received


async def delivered(world, model, data, /, **options):
    """The model that a job is called with."""
    scheduler, received = world.scheduler(), []

    @scheduler.job(**options)
    async def job(argument: model):
        received.append(argument)

    await job.schedule(Once(), data=data)
    await world.start(scheduler)
    [argument] = received
    return argument


async def state_of(scheduler, id="job"):
    return (await scheduler.get_schedule(id)).state


async def test_the_schedule_overlays_the_job_and_run_now_overlays_both(world):
    scheduler = await world.node(data={"a": "job", "b": "job", "c": "job"})
    await scheduler.schedule("job", Once(10), id="later", data={"b": "schedule", "c": "schedule"})
    await scheduler.run_now("later", data={"c": "now"})
    await world.advance(10)
    manual, timed = world.contexts
    assert manual.data == {"a": "job", "b": "schedule", "c": "now"}
    assert timed.data == {"a": "job", "b": "schedule", "c": "schedule"}
    assert timed.job_data == {"a": "job", "b": "job", "c": "job"}
    assert timed.trigger_data == {"b": "schedule", "c": "schedule"}
    assert isinstance(timed.data, JobDataMap)


async def test_a_nested_change_is_seen_by_no_other_view_attempt_or_run(world):
    scheduler, seen = world.scheduler(), []

    @scheduler.job(data={"of_job": [[]]}, retry=Retry(2, 1))
    async def job(ctx: Context):
        for view in (ctx.data, ctx.job_data, ctx.trigger_data):
            for nested in view.values():
                seen.append(list(nested[0]))
                nested[0].append("changed")
        assert ctx.attempt == 2

    given = {"of_schedule": [[]]}
    schedule = await job.schedule(Interval(seconds=10), data=given)
    given["of_schedule"][0].append("changed by the caller")
    schedule.data["of_schedule"][0].append("changed in a snapshot")
    await world.start(scheduler)
    await world.advance(11)
    assert seen == [[]] * 16


async def test_json_comes_back_from_every_store_as_it_went_in(world):
    data = {"z": "nul\x00 \N{SNOWMAN}", "a": [2**70, 1e22, -0.0, 1.0, True, None], "": {"\x00": {}}}
    scheduler = await world.node()
    await scheduler.schedule("job", Once(1), id="odd", data=data)
    stored = (await scheduler.get_schedule("odd")).data
    await world.advance(1)
    assert repr(stored) == repr(dict(world.contexts[0].data)) == repr(data)


async def test_data_just_within_the_limits_is_taken(world):
    deep = {}
    for _ in range(63):
        deep = {"in": deep}
    large = {"text": "x" * (2**20 - 20)}
    scheduler = await world.node()
    await scheduler.schedule("job", Once(1), id="d" * 200, data=deep)
    await scheduler.schedule("job", Once(2), data=large)
    await world.advance(2)
    assert [ctx.data for ctx in world.contexts] == [deep, large]


def test_typed_getters_read_the_strings_of_config_files():
    data = JobDataMap(
        count=" 42 ", ratio="0.5", on="TRUE", off="false", when="2027-01-04T00:00:00Z", word="x"
    )
    assert (data.get_int("count"), data.get_float("ratio"), data.get_str("word")) == (42, 0.5, "x")
    assert (data.get_bool("on"), data.get_bool("off"), data.get_datetime("when")) == (True, False, START)
    assert data.get_int("absent", 7) == 7
    with pytest.raises(KeyError):
        data.get_int("absent")
    with pytest.raises(InvalidData, match=r"'word'.*whole number"):
        data.get_int("word")


@pytest.mark.parametrize("value", [20300101, "20300101", 1.5, "2030-01-01", "2030-01-01T09:00"])
def test_only_a_time_with_its_offset_is_read_as_a_datetime(value):
    with pytest.raises(InvalidData, match="ISO time with its offset"):
        JobDataMap(when=value).get_datetime("when")


async def test_a_model_arrives_with_its_types_and_its_generated_values(world):
    scheduler = world.scheduler()
    bill, received = invoicing(scheduler)
    invoice = Invoice(amount=Decimal("1.10"), due=at(5), Lines=(1, 2))
    await bill.schedule(Once(), data=invoice)
    await world.start(scheduler)
    assert received == [invoice]


@in_memory
async def test_only_the_fields_that_were_set_override_the_jobs_map(world):
    scheduler = world.scheduler()
    bill, received = invoicing(scheduler, data={"currency": "CHF"})
    await bill.schedule(Once(1), data=Invoice(amount=1, due=START))
    await bill.schedule(Once(2), data=Invoice(amount=1, due=START, currency="EUR"))
    await bill.schedule(Once(3), data={"amount": "1", "due": START.isoformat()})
    await world.start(scheduler)
    await world.advance(3)
    assert [invoice.currency for invoice in received] == ["CHF", "EUR", "CHF"]


@in_memory
async def test_data_that_does_not_fit_the_model_is_refused_when_scheduled(world):
    scheduler = world.scheduler()
    bill, _ = invoicing(scheduler)
    await bill.schedule(Once(9), id="fine", data=Invoice(amount=1, due=START))
    for call in (
        lambda: bill.schedule(Once()),
        lambda: bill.run_now(data={"due": START.isoformat()}),
        lambda: scheduler.run_now("fine", data={"amount": "much"}),
    ):
        with pytest.raises(InvalidData, match="amount"):
            await call()
    assert await scheduler.list_runs() == []


@in_memory
@pytest.mark.parametrize(
    ("alias", "of_job"),
    [
        ("Size", {"Size": 1, "copies": 3}),
        (AliasChoices("Size", "SIZE"), {"SIZE": 1, "copies": 3}),
        (AliasPath("page", "size"), {"page": {"size": 1, "copies": 3}}),
    ],
)
async def test_a_field_overrides_the_jobs_map_however_that_spells_it(world, alias, of_job):
    class Print(BaseModel, validate_by_name=True, extra="forbid"):
        size: int = Field(validation_alias=alias)
        copies: int = Field(0, validation_alias=AliasPath("page", "copies"))

    assert await delivered(world, Print, Print(size=2), data=of_job) == Print(size=2, copies=3)


@in_memory
async def test_run_now_overrides_a_field_that_the_schedule_spells_by_its_alias(world):
    scheduler = world.scheduler()
    bill, received = invoicing(scheduler)
    await bill.schedule(Once(9), id="later", data={"amount": 1, "due": START.isoformat(), "Lines": [1]})
    await scheduler.run_now("later", data=Invoice(amount=1, due=START, Lines=(2,)))
    await world.start(scheduler)
    assert [invoice.lines for invoice in received] == [(2,)]


@in_memory
async def test_the_last_map_wins_for_a_model_after_middleware_has_read_the_data(world):
    class Print(BaseModel):
        size: int = Field(alias="Size")

    scheduler, sizes = world.scheduler(), []

    @scheduler.job(data={"Size": 1})
    async def job(request: Print):
        sizes.append(request.size)

    @scheduler.middleware
    async def look(ctx, call_next):
        assert ctx.data
        await call_next()

    await job.schedule(Once(9), id="later", data={"size": 2})
    await scheduler.run_now("later", data={"Size": 3})
    await world.start(scheduler)
    assert sizes == [3]


@in_memory
async def test_a_subclass_keeps_its_own_defaults_where_the_job_takes_the_base(world):
    class SwissInvoice(Invoice):
        currency: str = "CHF"

    assert (await delivered(world, Invoice, SwissInvoice(amount=1, due=START))).currency == "CHF"


@in_memory
async def test_a_default_that_was_changed_in_place_is_kept_and_an_untouched_one_is_not(world):
    class Mail(BaseModel):
        to: list[str] = Field(default_factory=list)
        cc: list[str] = Field(default_factory=lambda: ["ada"])
        bcc: list[str] = Field(default_factory=lambda: ["ada"])
        folder: Path = Field("sent", validate_default=True)

    mail = Mail()
    mail.to.append("grace")
    mail.cc.append("grace")
    of_job = {"to": ["job"], "cc": ["job"], "bcc": ["job"], "folder": "job"}
    expected = Mail(to=["grace"], cc=["ada", "grace"], bcc=["job"], folder="job")
    assert await delivered(world, Mail, mail, data=of_job) == expected


@in_memory
async def test_defaults_are_not_stored_so_they_need_not_survive_json(world):
    class Fetch(BaseModel):
        url: str
        proxy: str = None
        folder: Path = "downloads"
        limit: float = float("inf")
        token: SecretStr = SecretStr("anonymous")
        headers: dict[str, str] = Field(default_factory=dict)

    scheduler = await world.node()
    assert (await scheduler.schedule("job", Once(1), data=Fetch(url="x"))).data == {"url": "x"}


@in_memory
async def test_a_set_in_another_order_is_the_same_schedule(world):
    class Shards(BaseModel):
        own: set[int]
        others: dict[str, list[RootModel[frozenset[int]]]]

    one, other = (Shards(own=order, others={"a": [order]}) for order in ([1, 9], [9, 1]))
    assert list(one.own) != list(other.own)
    scheduler = await world.node()
    await scheduler.schedule("job", Interval(seconds=60), id="shards", data=one)
    await world.advance(10)
    again = await scheduler.schedule("job", Interval(seconds=60), id="shards", data=other)
    assert (again.next_at, again.data) == (at(60), {"own": [1, 9], "others": {"a": [[1, 9]]}})


class Tagged(BaseModel):
    tags: list[str]

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, text):
        return text.split(",")


class Crossed(BaseModel):
    name: str = Field(alias="title")
    title: str = Field(alias="heading")


@in_memory
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (Tagged(tags="a,b"), "would not come back from JSON: AttributeError"),
        ({"tags": ["a"]}, "doesn't fit Tagged: AttributeError"),
        (Crossed(title="a", heading="b"), r"data\['name'\] would not come back"),
        (
            create_model("Alarm", at=time)(at=time(9, tzinfo=ZoneInfo("Asia/Tokyo"))),
            r"data\['at'\] would not",
        ),
        (RootModel[list[int]]([1]), "give a model with named fields"),
    ],
)
async def test_a_model_that_would_not_be_read_back_is_refused_with_the_cause(world, data, cause):
    with pytest.raises(InvalidData, match=cause):
        await delivered(world, Tagged if isinstance(data, dict) else type(data), data)


async def test_stored_data_that_no_longer_fits_fails_the_run_and_is_kept(world):
    old = world.scheduler()
    await world.job(old, name="bill").schedule(Once(), data={"sum": 3})
    new = world.scheduler()
    _, received = invoicing(new)
    run = await only_run(await world.start(new))
    assert (run.status, run.data, run.unresolved, received) == ("failed", {"sum": 3}, True, [])
    assert "amount" in run.error


async def test_state_is_kept_per_schedule_across_restarts(world):
    scheduler = await world.node(Interval(seconds=10), counts=True)
    await scheduler.schedule("job", Interval(seconds=20), id="slower")
    await world.advance(10)
    await world.stop(scheduler)
    scheduler = await world.node(Interval(seconds=10), counts=True)
    await world.advance(10)
    assert (await state_of(scheduler), await state_of(scheduler, "slower")) == ({"runs": 3}, {"runs": 2})


@pytest.mark.parametrize("end", [{"fails": 1}, {"takes": 5, "timeout": 1}], ids=["failed", "timed_out"])
async def test_state_is_not_kept_without_success(world, end):
    scheduler = await world.node(Interval(seconds=10), counts=True, **end)
    await world.advance(15)
    assert [ctx.state for ctx in world.contexts] == [{"runs": 1}] * 2
    assert await state_of(scheduler) == {}


async def test_state_can_be_changed_in_depth_and_emptied(world):
    scheduler, seen = world.scheduler(), []

    @scheduler.job(Interval(seconds=1))
    async def job(ctx: Context):
        cursor = ctx.state.setdefault("cursor", [])
        seen.append(len(cursor))
        cursor.append(1)
        if len(cursor) == 3:
            ctx.state.clear()

    await world.start(scheduler)
    await world.advance(3)
    assert seen == [0, 1, 2, 0]


async def test_state_that_cannot_be_stored_fails_the_run(world):
    scheduler = world.scheduler()

    @scheduler.job(Interval(seconds=10))
    async def job(ctx: Context):
        ctx.state["since"] = START

    await world.start(scheduler)
    assert await history(scheduler) == [(0, "failed")]
    assert "ctx.state['since']" in (await only_run(scheduler)).error
    assert await state_of(scheduler) == {}


@pytest.mark.parametrize(("slow_run_writes", "kept"), [(True, "slow"), (False, "quick")])
async def test_of_overlapping_runs_the_last_to_change_the_state_wins(world, slow_run_writes, kept):
    scheduler = world.scheduler()

    @scheduler.job(Interval(seconds=10, repeat_count=1), overlap="allow")
    async def job(ctx: Context):
        if ctx.previous_at is not None:
            ctx.state["by"] = "quick"
        elif not ctx.state:
            await world.sleep(15)
            if slow_run_writes:
                ctx.state["by"] = "slow"

    await world.start(scheduler)
    await world.advance(15)
    assert await state_of(scheduler) == {"by": kept}


async def test_a_run_that_waited_sees_the_state_of_the_run_before_it(world):
    scheduler = await world.node(Interval(seconds=100), takes=5, counts=True)
    await scheduler.run_now("job")
    await world.advance(10)
    assert await state_of(scheduler) == {"runs": 2}
