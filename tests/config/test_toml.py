from datetime import UTC, datetime

import pytest

from asyncsched import AnyOf, ConfigError, Cron, Delay, Interval, Once, RRule, Scheduler, WeeklyCalendar
from asyncsched.config import read_settings
from tests.config.files import SAMPLES, scheduler_with

NOON = datetime(2090, 1, 1, 12, tzinfo=UTC)
WORK = "[schedules.work]\n"
HOURLY = f"{WORK}interval = 3600\n"


@pytest.fixture
def scheduler():
    return scheduler_with("work", timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("interval = 0.5", Interval(milliseconds=500)),
        ("interval = { hours = 1, minutes = 30 }\nrepeat_count = 2", Interval(minutes=90, repeat_count=2)),
        ("delay = { minutes = 1 }\nend = 2090-01-01T12:00:00Z", Delay(60, end=NOON)),
        ("once = 2090-01-01T13:00:00", Once(NOON)),
        ('once = "2090-01-01T12:00:00Z"', Once(NOON)),
        ('once = "2090-01-01 13:00"', Once(NOON)),
        ('once = 2090-01-01T21:00:00\ntimezone = "Asia/Tokyo"', Once(NOON)),
        ('cron = "@daily"\nend = "2090-01-01T13:00:00"', Cron("@daily", end=NOON)),
        ('rrule = "FREQ=DAILY;BYHOUR=9"', RRule("FREQ=DAILY;BYHOUR=9")),
        (
            'cron = "@daily"\ntimezone = "Asia/Tokyo"\nstart = 2090-01-01T21:00:00',
            Cron("@daily", timezone="Asia/Tokyo", start=NOON),
        ),
        (
            'trigger.type = "any_of"\ntrigger.timezone = "Asia/Tokyo"\n'
            'trigger.triggers = [{ type = "cron", expression = "@daily" }, '
            '{ type = "once", at = 2090-01-01T21:00:00 }]',
            AnyOf(Cron("@daily"), Once(NOON), timezone="Asia/Tokyo"),
        ),
    ],
)
def test_triggers(declared, written, expected):
    assert declared(WORK + written).trigger == expected


def test_options_are_inherited_unless_given_or_cleared(scheduler, declared):
    scheduler.job(name="tuned", group="g", title="T", priority=4, overlap="queue")(lambda: None)
    written = 'job = "tuned"\ngroup = false\npriority = 0\ncalendar = { type = "weekly", days = ["SUN"] }'
    options = declared(HOURLY + written).options
    assert (options.group, options.title, options.priority, options.overlap) == (None, "T", 0, "queue")
    assert options.calendar == WeeklyCalendar(["SUN"])


def test_pyproject(load, refusal):
    others = '[project]\nname = "shop"\n[tool.other]\npath = "${HOME}"\n'
    assert "no [tool.asyncsched] table" in refusal(others, name="pyproject.toml")
    ours = '[tool.asyncsched]\nname = "x"\n[tool.asyncsched.schedules.work]\ninterval = 5\n'
    assert load(others + ours, name="pyproject.toml").schedules == ("work",)
    assert read_settings("pyproject.toml") == {"name": "x"}


def test_a_byte_order_mark_and_crlf(declared):
    assert declared(HOURLY.replace("\n", "\r\n").encode("utf-8-sig")).trigger == Interval(hours=1)


def test_settings_build_a_scheduler_and_keywords_win():
    path = SAMPLES / "schedules.toml"
    settings = {"store": "memory://", "name": "shop", "timezone": "Europe/Berlin", "max_concurrent_runs": 50}
    assert read_settings(path) == settings
    scheduler = Scheduler.from_config(path, name="test")
    assert (scheduler.name, scheduler.timezone) == ("test", "Europe/Berlin")
    assert read_settings(SAMPLES / "job-config.xml") == {}


def test_bad_settings_build_no_scheduler(tmp_path):
    path = tmp_path / "f.toml"
    path.write_text('timzone = "UTC"\nmax_concurrent_runs = 0\nname = 7')
    with pytest.raises(ConfigError, match="has 3 problems"):
        Scheduler.from_config(path)


def test_load_reports_settings_that_the_scheduler_lacks(load, caplog):
    settings = 'store = "postgresql://ada:secret@db/jobs"\nname = "default"\ntimezone = "Asia/Tokyo"\n'
    store, zone = load(settings + HOURLY).notes
    assert store.startswith("f.toml: store: this setting was not applied")
    assert "the scheduler has 'Europe/Berlin', not 'Asia/Tokyo'" in zone
    assert caplog.messages == [store, zone]
    assert "secret" not in caplog.text


def test_a_calendar_may_be_repeated_but_not_changed(load, refusal):
    sundays = '[calendars.off]\ntype = "weekly"\ndays = ["SUN"]\n'
    assert load(sundays).calendars == load(sundays).calendars == ("off",)
    assert "another calendar of this name" in refusal(sundays.replace("SUN", "SAT"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WORK, "schedules.work: it has no trigger; give one of cron, interval"),
        (HOURLY + 'cron = "@daily"', "it has cron and interval"),
        (
            HOURLY + "jiter = 1",
            "schedules.work.jiter: there is no option 'jiter' here; did you mean 'jitter'",
        ),
        (HOURLY + "timeout = 60", "it belongs to the job"),
        (HOURLY + "coalesce = true", "give misfire="),
        (HOURLY + 'end = "2090-01-01"', "add a time of day"),
        (WORK + "interval = { months = 1 }", "calendar_interval"),
        ("[schedules.billing.work]\ninterval = 5", 'as in [schedules."billing.work"]'),
        (
            HOURLY + 'job = "wrok"',
            "schedules.work.job: no job is registered as 'wrok' (did you mean 'work'?)",
        ),
        (HOURLY + 'misfire = "never"', "schedules.work.misfire: misfire is 'never'; give one of"),
        (HOURLY + 'paused = "yes"', "schedules.work.paused: it is 'yes'"),
        (HOURLY + "managed = { editible = true }", "did you mean 'editable'"),
        (HOURLY + "data = [1]", "schedules.work.data: it is [1]; give a table"),
        (HOURLY + "data = { day = 2030-01-01 }", "data['day'] is a date"),
        (HOURLY + 'data = { a = ["${b}"] }', "schedules.work.data: it has the unresolved placeholder ${b}"),
        (HOURLY + 'calendar = "off"', "no calendar is named 'off'"),
        (
            HOURLY + 'calendar = "off"\n[calendars.off]\ntype = "weekly"',
            "calendars.off: the 'weekly' calendar",
        ),
        (HOURLY + "end = 2090-01-01", "add a time of day"),
        (HOURLY + HOURLY, "not valid TOML: Cannot declare ('schedules', 'work') twice (at line 3"),
        (WORK + 'interval = "5m"', "give seconds, or a table such as { minutes = 5 }"),
        (WORK + "interval = true", "give seconds"),
        (WORK + "interval = { minute = 5 }", "did you mean 'minutes'?"),
        (WORK + 'trigger = { type = "os.system" }', "the trigger type 'os.system' is not known"),
        ("[[schedules]]\ninterval = 5", "write each entry as [schedules.<id>]"),
        ("[schedule.work]\ninterval = 5", "did you mean 'schedules'?"),
        (
            'timezone = "Berlin"',
            "f.toml: timezone: unknown time zone 'Berlin'; did you mean 'Europe/Berlin'?",
        ),
        ('store = "postgresql://a:${PASSWORD}@db/jobs"', "store: it has the unresolved placeholder"),
        ('\nname = "Köln"'.encode("latin-1"), "f.toml:2: this is not UTF-8"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_one_mistake_is_one_problem(refusal, content, message):
    (line,) = refusal(content).splitlines()
    assert message in line
