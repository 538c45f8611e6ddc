"""A few records among many, and the operations whose cost must not depend on the many."""

from operator import methodcaller

from asyncsched.model.records import DECLARED, ROUTINE, RUNNING
from asyncsched.stores import RunQuery, ScheduleQuery
from asyncsched.stores.contract.harness import Returned, options, run, running, schedule


async def put_few(transaction):
    await transaction.put_schedules(
        [
            schedule("m1", due=5, lane="few"),
            schedule("m2", kind=DECLARED, options=options(group="few")),
            schedule("m3", fault="broken"),
            schedule("m4", last_at=100),
        ]
    )
    await transaction.put_runs(
        [
            running("m1", key="m4", job="few", closes=True),
            running("m2", key="m1", job="few", cancelling=True),
            run("m3", key="m1", job="few", lane="few runs", due=5),
            run("m4", key="m1", job="few", shelf=ROUTINE, finished_at=1),
        ]
    )


async def put_many(transaction, count):
    """They sort both before and after the few, and are due earlier in other lanes and later in the same."""
    ids = [f"{'az'[number % 2]}{number}" for number in range(count)]
    lanes = [("few", 1000), ("unknown", 1), ("few", None)]
    await transaction.put_schedules(
        [schedule(id, lane=lanes[n % 3][0], due=lanes[n % 3][1]) for n, id in enumerate(ids)]
    )
    await transaction.put_runs(
        [
            run(id, key=id, shelf=ROUTINE) if n % 3 else run(id, key=id, lane="unknown runs", due=1)
            for n, id in enumerate(ids)
        ]
    )


# Each with the SQLite index that it should search.
OPERATIONS = [
    ("schedules_due", methodcaller("heads")),
    ("schedules_due", methodcaller("due_schedules", ["absent", "few"], 10, 100)),
    ("runs_due", methodcaller("due_runs", ["few runs", "absent"], 10, 100)),
    ("schedules_id", methodcaller("get_schedules", ["m1", "m2"])),
    ("schedules_id", methodcaller("advance_schedules", [schedule("m1", due=5), schedule("m2")])),
    ("schedules_id", methodcaller("add_schedules", [schedule("m1"), schedule("m2")])),
    ("schedules_id", methodcaller("delete_schedules", ["m8", "m9"])),
    ("schedules_id", methodcaller("find_schedules", ScheduleQuery(after="m", limit=3))),
    ("schedules_kind", methodcaller("find_schedules", ScheduleQuery(kinds=[DECLARED]))),
    ("schedules_group", methodcaller("find_schedules", ScheduleQuery(group="few"))),
    ("schedules_fault", methodcaller("count_schedules", ScheduleQuery(faulty=True))),
    ("runs_id", methodcaller("get_runs", ["m1", "m2"])),
    ("runs_live", methodcaller("first_live_runs", ["m1", "m9"], held=False)),
    ("runs_id", methodcaller("find_runs", RunQuery(after="n", limit=3))),
    ("runs_schedule", methodcaller("find_runs", RunQuery(schedule_id="m1", limit=3))),
    ("runs_shelf", methodcaller("find_runs", RunQuery(jobs=["job"], limit=3))),
    ("runs_shelf", methodcaller("find_runs", RunQuery(shelves=[RUNNING], node="node"))),
    ("runs_shelf", methodcaller("find_runs", RunQuery(shelves=[RUNNING], cancelling=True))),
    ("runs_shelf", methodcaller("count_runs", RunQuery(shelves=[RUNNING], jobs=["job"]))),
    ("runs_shelf", methodcaller("history_jobs")),
    ("runs_shelf", methodcaller("trim_runs", "few", ROUTINE, 0, None, 100)),
    ("runs_id", methodcaller("complete_runs", [Returned(running("m1", key="m4", closes=True))])),
    ("runs_id", methodcaller("delete_runs", ["m8", "m9"])),
]
