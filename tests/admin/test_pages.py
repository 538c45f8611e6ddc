import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from lxml import html

from asyncsched import Cron, Delay, Interval, Managed, NewSchedule, Once, Scheduler
from asyncsched.admin import charts, wording
from asyncsched.admin.listings import TIMELINE_SPAN, Timeline
from asyncsched.events import RunSucceeded
from tests.admin.support import FAR, MARKUP, client_of, failed_one_off, make_scheduler

NOW = datetime(2030, 1, 1, tzinfo=UTC)


async def read(client, path, **parameters):
    response = await client.get(path, params=parameters or None)
    return html.fromstring(response.raise_for_status().text)


def words(element):
    return " ".join(element.text_content().split())


async def test_names_data_and_tracebacks_stay_text(client, scheduler):
    options = {"title": MARKUP, "group": MARKUP, "data": {MARKUP: MARKUP, "message": MARKUP}}
    await scheduler.schedule("work", Cron("0 * * * *"), id=MARKUP, **options)
    succeeded = await scheduler.wait(await scheduler.run_now(MARKUP))
    failed = await failed_one_off(scheduler, f"{MARKUP}2", **options)
    pages = [
        await read(client, "", search=MARKUP, group=MARKUP),
        await read(client, "schedule", id=MARKUP),
        await read(client, "timeline", group=MARKUP),
        await read(client, "runs"),
        await read(client, "run", id=succeeded.id),
        await read(client, "run", id=failed.id),
    ]
    for page in pages:
        assert MARKUP in page.text_content()
        assert page.xpath("//main//img | //*[@onerror]") == []
    assert f"RuntimeError: {MARKUP}" in pages[-1].get_element_by_id("error").text_content()
    missing = await client.get("schedule", params={"id": f"{MARKUP}3"})
    assert missing.status_code == 404 and "<img src=x" not in missing.text


async def test_a_row_says_what_will_run_and_what_ran(client, scheduler):
    await scheduler.wait(await scheduler.run_now("nightly"))
    nightly, retired = map(words, (await read(client, "")).xpath("//tbody"))
    for expected in ("Nightly report", FAR.describe(), "Sun 1 Jan 2090, 06:00:00", "Succeeded"):
        assert expected in nightly
    assert "Orphaned" in retired and "(UTC)" in retired and "1 Jan 2090," not in retired


async def test_paging_keeps_the_filters(client, scheduler):
    await scheduler.schedule_many(NewSchedule("work", FAR, id=f"a&{n:02}", group="g&h") for n in range(60))
    first = await read(client, "", group="g&h")
    second = await read(client, first.xpath("//a[@rel='next']/@href")[0])
    assert first.xpath("//tbody/@data-key") + second.xpath("//tbody/@data-key") == [
        f"a&{n:02}" for n in range(60)
    ]
    assert words(second.get_element_by_id("total")) == "60"
    assert second.xpath("//a[@rel='next']") == []


async def test_history_is_filtered_and_paged(client, scheduler):
    runs = [(await scheduler.wait(await scheduler.run_now("nightly"))).id for _ in range(25)]
    await failed_one_off(scheduler)
    for path in ("schedule?id=nightly", "runs?status=succeeded&limit=20"):
        first = await read(client, path)
        second = await read(client, first.xpath("//a[@rel='next']/@href")[0])
        assert [
            id for page in (first, second) for id in page.xpath("//*[@id='history']//tbody/@data-key")
        ] == runs[::-1]


async def test_the_chart_has_a_bar_for_each_finished_run(client, scheduler):
    await scheduler.schedule("fail_once", FAR, id="s")
    await scheduler.wait(await scheduler.retry_run((await scheduler.wait(await scheduler.run_now("s"))).id))
    await scheduler.wait(await scheduler.run_now("s"))
    chart = (await read(client, "schedule", id="s")).get_element_by_id("durations")
    assert chart.xpath(".//svg/a/@class") == ["good", "bad"]
    assert "100.0%" in chart.xpath(".//rect/@height")
    assert "1 of 2 succeeded" in words(chart)


@pytest.mark.parametrize(
    "trigger", [Delay(60), Interval(milliseconds=10**9), Once(timedelta(hours=1))], ids=repr
)
async def test_other_kinds_of_trigger_are_shown(client, scheduler, trigger):
    options = {"per": "process", "jitter": 5, "managed": Managed(keeping_history=False)}
    schedule = await scheduler.schedule("hang", trigger, id="s", **options)
    for path in ("", "schedule?id=s"):
        assert schedule.trigger.describe() in words(await read(client, path))
    assert (await client.get("timeline")).status_code == 200


async def test_an_unreadable_schedule_is_shown_and_holds_up_no_page(sqlite_url, tmp_path):
    scheduler = make_scheduler(sqlite_url)
    await scheduler.schedule("work", Cron("0 * * * *"), id="damaged")
    with closing(sqlite3.connect(tmp_path / "jobs.db")) as database, database:
        database.execute("UPDATE schedules SET trigger = 'nonsense'")
    async with client_of(scheduler) as client:
        for path in ("", "schedule?id=damaged"):
            assert "Unreadable" in words(await read(client, path))
        assert "Nothing is due" in words(await read(client, "timeline"))
        assert (await client.get("api/schedules/damaged")).json()["trigger"] is None
    await scheduler.stop()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver"])
async def test_a_time_that_the_zone_cannot_hold_breaks_no_page(zone):
    scheduler = Scheduler(timezone=zone)
    job = scheduler.job(name="job")(lambda: None)
    await job.schedule(Once(datetime.max.replace(tzinfo=UTC)), id="never")
    await job.schedule(Once(datetime.min.replace(tzinfo=UTC)), id="overdue")
    async with client_of(scheduler) as client:
        assert "31 Dec 9999" in words(await read(client, ""))
        for path in ("schedule?id=never", "schedule?id=overdue", "timeline", "api/schedules/never"):
            assert (await client.get(path)).status_code == 200
        async with scheduler.events(RunSucceeded) as successes, scheduler:
            await anext(successes)
            assert "1 Jan 1," in words(await read(client, "runs"))


async def test_empty_states_say_what_to_do():
    async with client_of(Scheduler()) as client:
        for path, expected in {
            "": "Declare one with",
            "?search=x": "show every schedule",
            "timeline": "Nothing is due in the next 24 hours",
            "runs": "Nothing is running",
            "nodes": "Nothing fires until a process starts the scheduler",
        }.items():
            assert expected in words(await read(client, path))


@pytest.mark.parametrize(
    ("seconds", "as_duration", "as_relative"),
    [
        (0, "<1 ms", "now"),
        (0.25, "250 ms", "now"),
        (0.9999, "1.0 s", "in 1 s"),
        (59.7, "1 min", "in 1 min"),
        (125, "2 min 5 s", "in 2 min"),
        (3601, "1 h", "in 1 h"),
        (90_000, "1 d 1 h", "in 1 d 1 h"),
        (40 * 86_400 + 3600, "40 d", "in 40 d"),
    ],
)
def test_spans_in_words(seconds, as_duration, as_relative):
    span = timedelta(seconds=seconds)
    assert (wording.duration(span), wording.relative(NOW + span, NOW)) == (as_duration, as_relative)


@pytest.mark.parametrize(
    ("error", "summary"),
    [
        (ValueError("first\nsecond"), "ValueError: first"),
        (ExceptionGroup("both", [KeyError(1), KeyError(2)]), "ExceptionGroup: both (2 sub-exceptions)"),
    ],
)
def test_a_traceback_is_summed_up_by_its_exception(error, summary):
    try:
        raise error from OSError("the cause")
    except Exception:
        assert wording.error_summary(traceback.format_exc()) == summary


@pytest.mark.parametrize(("zone", "six_o_clock"), [("Europe/Berlin", 9), ("Asia/Kathmandu", 4.25)])
def test_the_timelines_labels_follow_the_zone_through_a_clock_change(zone, six_o_clock):
    start = datetime(2030, 10, 26, 20, tzinfo=UTC)
    ticks = charts.timeline_ticks(Timeline(start, start + TIMELINE_SPAN, [], False), ZoneInfo(zone))
    assert {tick.label: tick.x for tick in ticks}["06:00"] == round(100 * six_o_clock / 24, 2)
