"""How long `Scheduler.load` takes for 100 and 10,000 schedules in each format. The target is 2 s.

python -m benchmarks config_load
"""

import statistics
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from asyncsched import Scheduler

SIZES = (100, 10_000)
ROUNDS = 3
TARGET_SECONDS = 2


def expression(n: int) -> str:
    """Another one for each schedule, so that no cache helps."""
    return f"{n % 60} {n // 60 % 60} {n // 3600} ? * MON-FRI"


def toml(count: int) -> str:
    return "".join(
        f'[schedules.s{n}]\njob = "export"\ncron = "{expression(n)}"\ntitle = "Export {n}"\n'
        f"priority = {n % 10}\ndata = {{ account = {n} }}\n\n"
        for n in range(count)
    )


def atlassian(count: int) -> str:
    modules = "".join(
        f'<job-config key="s{n}" name="Export {n}">\n<job key="export" perClusterJob="true"/>\n'
        f'<schedule cron-expression="{expression(n)}" jitterSecs="10"/>\n'
        '<managed editable="true" keepingHistory="true" canRunAdhoc="true"/>\n</job-config>\n'
        for n in range(count)
    )
    return f"<atlassian-plugin>\n{modules}</atlassian-plugin>\n"


def quartz(count: int) -> str:
    pairs = "".join(
        f"<job><name>j{n}</name><job-class>com.example.Export</job-class>\n"
        f"<job-data-map><entry><key>account</key><value>{n}</value></entry></job-data-map></job>\n"
        f"<trigger><cron><name>s{n}</name><description>Export {n}</description><job-name>j{n}</job-name>\n"
        f"<cron-expression>{expression(n)}</cron-expression></cron></trigger>\n"
        for n in range(count)
    )
    return f"<job-scheduling-data><schedule>\n{pairs}</schedule></job-scheduling-data>\n"


async def export() -> None:
    """Never runs: the scheduler isn't started."""


def cpu_seconds_to_load(path: Path, count: int) -> float:
    scheduler = Scheduler()
    scheduler.job()(export)
    began = time.process_time()
    report = scheduler.load(path)
    elapsed = time.process_time() - began
    assert len(report.schedules) == count
    return elapsed


def main() -> int:
    files = [
        ("TOML", "schedules.toml", toml),
        ("Atlassian", "atlassian-plugin.xml", atlassian),
        ("Quartz, with a job for each trigger", "quartz_jobs.xml", quartz),
    ]
    print(f"| Format | Schedules | File | CPU time to load, median of {ROUNDS} |\n|---|---:|---:|---:|")
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for (label, name, text), count in product(files, SIZES):
            path = Path(folder, name)
            size = path.write_text(text(count), encoding="utf-8")
            seconds = statistics.median(cpu_seconds_to_load(path, count) for _ in range(ROUNDS))
            slowest = max(slowest, seconds)
            print(f"| {label} | {count:,} | {size / 1024:,.0f} KiB | {seconds:.3f} s |")
    return int(slowest >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
