"""Each sample, loaded into a real scheduler and watched as it fires."""

from datetime import UTC, datetime, timedelta

import pytest

from asyncsched import Managed, Once
from asyncsched.config import read_settings
from asyncsched.events import RunSucceeded
from asyncsched.testing import VirtualClock, simulate
from tests.config.files import SAMPLE_JOBS, SAMPLES, job, quartz, scheduler_with, trigger

MONDAY = datetime(2030, 3, 4, tzinfo=UTC)


def loaded(sample, **settings):
    scheduler = scheduler_with(*SAMPLE_JOBS, **settings)
    return scheduler, scheduler.load(SAMPLES / sample)


def runs_of(simulation, schedule_id):
    runs = [run for run in simulation.runs() if run.schedule_id == schedule_id]
    assert all(run.status == "succeeded" for run in runs)
    return runs


def slots_of(simulation, schedule_id):
    return [f"{run.scheduled_at.astimezone(UTC):%a %H:%M}" for run in runs_of(simulation, schedule_id)]


async def test_job_config_in_a_cluster():
    scheduler, report = loaded("job-config.xml", clustered=True)
    assert (report.schedules, report.notes) == (("digestSchedule",), ())
    async with simulate(scheduler, start=MONDAY) as simulation:
        await simulation.advance(hours=3, minutes=1)
        schedule = await scheduler.get_schedule("digestSchedule")
    assert (schedule.job, schedule.title, schedule.per) == ("digestRunner", "Hourly digest", "cluster")
    assert (schedule.managed, schedule.jitter) == (Managed(), timedelta(seconds=30))
    assert slots_of(simulation, "digestSchedule") == ["Mon 01:00", "Mon 02:00", "Mon 03:00"]
    delays = [(run.started_at - run.scheduled_at).total_seconds() for run in simulation.runs()]
    assert 0 < max(delays) <= 30


async def test_job_config_outside_a_cluster():
    scheduler, _ = loaded("job-config.xml")
    async with simulate(scheduler, start=MONDAY) as simulation:
        await simulation.advance(hours=3)
        assert await scheduler.list_schedules() == []
    assert simulation.runs() == []


async def test_atlassian_plugin():
    scheduler, report = loaded("atlassian-plugin.xml")
    assert report.notes == ()
    async with simulate(scheduler, start=MONDAY + timedelta(hours=1, minutes=30)) as simulation:
        schedules = await scheduler.list_schedules()
        await simulation.advance(minutes=5)
        assert runs_of(simulation, "warmCache") == []
        await simulation.advance(hours=3)

    assert {s.id: (s.job, s.per, s.paused, s.managed) for s in schedules} == {
        "space-audit": ("space-audit-runner", "cluster", False, Managed(True, False, True, False)),
        "warmCache": ("cacheWarmer", "process", True, Managed(False, False, False, True)),
        "heartbeat": ("heartbeatRunner", "process", False, None),
        "trashTrigger": ("emptyTrash", "cluster", False, Managed(False, True, False, False)),
    }
    assert "Prüfung der Bereiche" in [schedule.title for schedule in schedules]
    assert slots_of(simulation, "space-audit") == ["Mon 04:15"]
    assert slots_of(simulation, "trashTrigger") == ["Mon 02:00"]
    assert len(runs_of(simulation, "heartbeat")) == 185 * 2 + 1


@pytest.mark.parametrize("days_paused", [0, 7])
async def test_a_repeat_count_of_five_is_six_runs_once_it_is_enabled(days_paused):
    scheduler, _ = loaded("atlassian-plugin.xml")
    async with simulate(scheduler, start=MONDAY, only=["cacheWarmer"]) as simulation:
        await simulation.advance(days=days_paused)
        await scheduler.resume("warmCache")
        await simulation.advance(days=1)
    assert slots_of(simulation, "warmCache") == [f"Mon 00:{tens}0" for tens in range(6)]


async def test_quartz_jobs():
    scheduler, report = loaded("quartz_jobs.xml")
    assert report.jobs == ("finance.ledger", "stock", "reindex")
    assert [scheduler.jobs.find(name).spec.recover for name in report.jobs] == [True, False, False]
    assert [note.removeprefix(report.path).split(": ")[:2] for note in report.notes] == [
        [":4", "<delete-jobs-in-group> was ignored"],
        [":5", "<delete-triggers-in-group> was ignored"],
        [":8", "<overwrite-existing-data> was ignored"],
        [":60", "trigger 'campaign'"],
    ]
    assert "expired" in report.notes[-1]

    async with simulate(scheduler, start=MONDAY + timedelta(hours=11, minutes=59)) as simulation:
        await scheduler.run_now(job="reindex")
        await simulation.advance(minutes=9)
        morning = await scheduler.get_schedule("exports.morning")

    assert (morning.group, morning.priority, morning.misfire) == ("exports", 7, "skip")
    assert slots_of(simulation, "exports.morning") == ["Mon 12:05"]  # 06:05 in Chicago
    assert simulation.runs("finance.ledger")[0].result == ["exportJob", {"format": "pdf", "rows": "500"}]
    assert [run.result for run in runs_of(simulation, "often")] == [["exportJob", {}]] * 13
    assert [run.result for run in simulation.runs("reindex")] == [["reindexJob", {}]]
    assert runs_of(simulation, "campaign") == []


async def test_a_restart_keeps_progress_and_delete_commands_remove_nothing(sqlite_url, tmp_path):
    once = tmp_path / "once.xml"
    once.write_text(quartz(job(job_class="Report"), trigger()))

    first, _ = loaded("quartz_jobs.xml", store=sqlite_url, clock=VirtualClock(MONDAY))
    first.load(once)
    async with first.events(RunSucceeded) as successes, first:
        await first.schedule("report", Once(timedelta(days=1)), id="dynamic")
        await first.pause("exports.morning")
        for _ in ("often", "s"):
            await anext(successes)
        often = await first.get_schedule("often")

    later = VirtualClock(MONDAY + timedelta(seconds=10))
    second, _ = loaded("quartz_jobs.xml", store=sqlite_url, clock=later)
    second.load(once)
    async with second:
        schedules = {schedule.id: schedule for schedule in await second.list_schedules()}
        assert len(await second.list_runs()) == 2
    assert "dynamic" in schedules
    assert schedules["exports.morning"].paused
    assert (schedules["often"].next_at, schedules["s"].next_at) == (often.next_at, None)


async def test_toml_loaded_into_a_running_scheduler():
    path = SAMPLES / "schedules.toml"
    scheduler = scheduler_with(*SAMPLE_JOBS, **read_settings(path))
    async with simulate(scheduler, start=MONDAY) as simulation:
        report = scheduler.load(path)
        assert (report.calendars, report.notes) == (("closed",), ())
        await simulation.advance()
        morning, sync, payroll = [await scheduler.get_schedule(name) for name in report.schedules]
        await simulation.advance(days=7)

    assert slots_of(simulation, "morning") == ["Mon 05:00", "Wed 05:00", "Thu 05:00", "Fri 05:00"]
    assert simulation.runs("report")[0].result == ["report", {"pages": 3, "to": ["ada", "grace"]}]
    assert (morning.title, morning.group, morning.priority) == ("Tagesübersicht", "reports", 3)
    assert (morning.misfire, morning.misfire_grace) == ("skip", timedelta(minutes=5))
    assert (morning.overlap, morning.managed) == ("queue", Managed(editable=False))
    assert slots_of(simulation, "sync") == ["Mon 11:00", "Mon 23:00", "Tue 11:00"]
    assert (sync.per, sync.managed) == ("process", None)
    assert payroll is None  # for clusters only
