from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from asyncsched import CalendarInterval, Cron, Interval, Jobs, Once, WeeklyCalendar
from asyncsched.testing import VirtualClock
from asyncsched.timing import decode_trigger, encode_trigger
from tests.config.files import data_map, elements, job, quartz, scheduler_with, trigger

NOON = datetime(2090, 1, 1, 12, tzinfo=UTC)
DAILY = "0 0 2 * * ?"


@pytest.fixture
def scheduler():
    return scheduler_with("work", timezone="Europe/Berlin", calendars={"weekend": WeeklyCalendar(["SUN"])})


def every(amount, unit, kind="calendar-interval"):
    return trigger(kind, repeat_interval=amount, repeat_interval_unit=unit)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (trigger(), Once()),
        (trigger(repeat_count=0, repeat_interval=0, start_time="2090-01-01T12:00:00.0Z"), Once(NOON)),
        (trigger(start_time="2090-01-01T13:00:00"), Once(NOON)),
        (trigger(start_time_seconds_in_future=90), Once(90)),
        (
            trigger(repeat_count=2, repeat_interval=500, end_time="2090-01-01T15:00:00+03:00"),
            Interval(milliseconds=500, repeat_count=2, end=NOON),
        ),
        (
            trigger("cron", cron_expression=DAILY, time_zone="Asia/Tokyo", start_time="2090-01-01T21:00:00"),
            Cron(DAILY, timezone="Asia/Tokyo", start=NOON),
        ),
        (trigger("cron", cron_expression=DAILY, time_zone="GMT+08:00"), Cron(DAILY, timezone="Etc/GMT-8")),
        (trigger("cron", cron_expression=DAILY, time_zone="GMT-5"), Cron(DAILY, timezone="Etc/GMT+5")),
        (trigger("cron", cron_expression=DAILY, time_zone="JST"), Cron(DAILY, timezone="Asia/Tokyo")),
        (every(3, "MONTH"), CalendarInterval(months=3)),
        (every(2, "Week", "date-interval"), CalendarInterval(weeks=2)),
        (every(36, "HOUR"), Interval(hours=36)),
    ],
)
def test_triggers(declared, written, expected):
    assert declared(quartz(job(), written)).trigger == expected


@pytest.mark.parametrize(
    ("kind", "timing", "seconds"),
    [
        ("simple", {"repeat_count": 1, "repeat_interval": 1000}, [90, 91]),
        ("cron", {"cron_expression": "0/30 * * * * ?"}, [90, 120, 150]),
        ("calendar-interval", {"repeat_interval": 1, "repeat_interval_unit": "DAY"}, [90, 86_490, 172_890]),
    ],
)
def test_a_repeating_trigger_can_start_some_seconds_after_it_is_scheduled(declared, kind, timing, seconds):
    postponed = declared(quartz(job(), trigger(kind, start_time_seconds_in_future=90, **timing))).trigger
    assert [(slot - NOON).total_seconds() for slot in postponed.upcoming(NOON, 3)] == seconds
    assert postponed.describe().endswith(", from 1 minute and 30 seconds after it is first scheduled")
    assert decode_trigger(encode_trigger(postponed)) == postponed


async def test_a_restart_does_not_postpone_the_start_again(sqlite_url, tmp_path):
    file = tmp_path / "jobs.xml"
    file.write_text(
        quartz(job(), trigger(start_time_seconds_in_future=90, repeat_count=-1, repeat_interval=1))
    )
    for now in NOON, NOON + timedelta(seconds=30):
        scheduler = scheduler_with("work", store=sqlite_url, clock=VirtualClock(now))
        scheduler.load(file)
        async with scheduler:
            assert (await scheduler.get_schedule("s")).next_at == NOON + timedelta(seconds=90)


@pytest.mark.parametrize(
    ("instruction", "count", "misfire"),
    [
        (None, -1, "skip"),
        (None, 3, "once"),
        ("MISFIRE_INSTRUCTION_SMART_POLICY", -1, "skip"),
        ("MISFIRE_INSTRUCTION_IGNORE_MISFIRE_POLICY", -1, "all"),
        ("MISFIRE_INSTRUCTION_FIRE_NOW", -1, "once"),
        ("MISFIRE_INSTRUCTION_RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT", -1, "once"),
        ("MISFIRE_INSTRUCTION_RESCHEDULE_NEXT_WITH_REMAINING_COUNT", 3, "skip"),
        ("DoNothing", 3, "skip"),
    ],
)
def test_misfire_instructions(declared, instruction, count, misfire):
    written = trigger(misfire_instruction=instruction, repeat_count=count, repeat_interval=1000)
    assert declared(quartz(job(), written)).options.misfire == misfire


def test_a_triggers_options(declared):
    written = trigger(group="DEFAULT", calendar_name="weekend", description="\n  Two\n  lines ")
    schedule = declared(quartz(job(group="DEFAULT"), written))
    options = schedule.options
    assert (schedule.id, schedule.job, options.group) == ("s", "j", None)
    assert (options.calendar_name, options.title, options.priority) == ("weekend", "Two lines", 5)


def test_a_long_description_is_cut_to_a_title(declared):
    assert declared(quartz(job(), trigger(description="x" * 500))).options.title == "x" * 197 + "..."


def test_a_trigger_can_name_a_job_of_the_code(declared):
    assert declared(quartz(trigger(job_name="work"))).job == "work"


def test_the_files_data_overlays_the_codes(scheduler, load):
    scheduler.job(name="mail", data={"from": "ada", "to": "nobody"})(lambda: None)
    load(quartz(job(job_class="Mail", job_data_map=data_map(("to", " grace "), ("cc", "")))))
    assert scheduler.jobs.find("j").data == {"from": "ada", "to": "grace", "cc": ""}
    assert scheduler.jobs.find("mail").data == {"from": "ada", "to": "nobody"}


async def test_a_job_named_as_its_runner_configures_it_in_this_scheduler_only(scheduler, load):
    shared = Jobs()

    @shared.job(aliases=["post"])
    async def mail(letter: Letter) -> int:
        return letter.pages

    scheduler.include(shared)
    load(quartz(job(name="mail", job_class="a.Mail", job_data_map=data_map(("pages", "3")))))
    load(quartz(job(name="other", job_class="a.Mail")))

    async with scheduler:
        runs = [await mail.run_now(), *[await scheduler.run_now(job=name) for name in ("post", "other")]]
        assert [(await scheduler.wait(run.id)).result for run in runs] == [3, 3, 1]
    assert shared.find("mail").data == {}


class Letter(BaseModel):
    pages: int = 1


def test_a_second_file_cannot_define_the_same_job(load, refusal):
    load(quartz(job(name="work")))
    assert "the scheduler has another job of this name" in refusal(quartz(job(name="work")))


def test_data_must_fit_the_jobs_model(scheduler, refusal):
    @scheduler.job()
    async def mail(letter: Letter) -> None: ...

    message = refusal(quartz(job(job_class="Mail"), trigger(job_data_map=data_map(("pages", "many")))))
    assert message.startswith("f.xml:6: trigger 's': ")
    assert "pages" in message


def test_the_dot_net_spelling(scheduler, declared):
    written = job(job_class=None, job_type="Shop.Jobs+Work, Shop.Core", durable="true")
    assert declared(quartz(written, trigger())).job == "j"
    assert scheduler.jobs.find("j").function is scheduler.jobs.find("work").function


def test_the_format_before_1_8(scheduler, load):
    detail = elements(name="j", group="g", job_class="a.Work", volatility="false")
    triggers = trigger(job_name=None) + trigger("cron", name="t", cron_expression=DAILY)
    report = load(f"<quartz><calendar/><job><job-detail>{detail}</job-detail>{triggers}</job></quartz>")
    assert [scheduler.jobs.declarations[name].job for name in report.schedules] == ["g.j", "g.j"]
    assert report.notes == ("f.xml:1: <calendar> was ignored, since it names a Java class",)


def test_a_file_without_a_schedule(load):
    assert load('<job-scheduling-data version="9"/>').notes == ("f.xml: it declares no schedules",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            quartz(job(job_class="a.Wrok"), trigger()),
            ":4: job 'j': no job is registered as 'a.Wrok' or 'wrok'",
        ),
        (quartz(job(job_class=None), trigger()), ":2: job 'j': <job> has no <job-class>"),
        (quartz(job(), job()), ":6: job 'j': line 2 has a job of the same name"),
        (quartz(job(), trigger(), trigger()), "line 6 has a schedule of the same name"),
        (quartz(job(group="night", name="run"), trigger(job_name="run")), "no <job> has this name and group"),
        (quartz(job(), trigger(job_name=None)), "<simple> has no <job-name>"),
        (quartz(job(recovery="true")), "can't hold <recovery>; did you mean 'recover'?"),
        (quartz(job(job_data_map=data_map(("a", "1"), ("a", "2")))), "the data map has 'a' twice"),
        (quartz(job(job_data_map=data_map(("a", "${home}/x")))), "unresolved placeholder ${home}"),
        (quartz(job(job_data_map=data_map(("a", "<b>1</b>")))), "<value> holds other elements"),
        (quartz(job(), "<trigger/>"), "<trigger> is empty"),
        (quartz(job(), trigger("corn")), "did you mean 'cron'?"),
        (quartz(job(), trigger("cron")), "<cron> has no <cron-expression>"),
        (quartz(job(), trigger(repeat_interval=5)), "has no <repeat-count> beside it"),
        (quartz(job(), trigger(repeat_count=5)), "<simple> has no <repeat-interval>"),
        (quartz(job(), trigger(repeat_count="ever", repeat_interval=5)), "<repeat-count> is 'ever'"),
        (quartz(job(), trigger(start_time="01/02/2030")), ":9: trigger 's': <start-time> is '01/02/2030'"),
        (quartz(job(), trigger(start_time="2090-01-02", end_time="2090-01-01")), "is before start"),
        (quartz(job(), trigger(start_time="2090-01-02", start_time_seconds_in_future=1)), "keep one"),
        (quartz(job(), trigger(time_zone="Europe/Berln")), "did you mean 'Europe/Berlin'"),
        (quartz(job(), trigger(misfire_instruction="DO_NOTING")), "did you mean 'DO_NOTHING'?"),
        (quartz(job(), trigger(calendar_name="weekends")), "did you mean 'weekend'?"),
        (quartz(job(), every(1, "MONTHS")), "did you mean 'MONTH'?"),
    ],
)
def test_one_mistake_is_one_problem(refusal, content, message):
    (line,) = refusal(content).splitlines()
    assert message in line
