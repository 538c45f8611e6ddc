"""Runs the benchmarks in fresh processes, and prints Markdown tables of the medians."""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks import quartz_peer
from benchmarks.features import CASES
from benchmarks.measuring import in_fresh_process
from benchmarks.stores import STORES, empty_store, servers

PEERS = {
    "APScheduler": "apscheduler_peer.{}",
    "APScheduler, running": "apscheduler_peer.{}_while_running",
    "PgQueuer": "pgqueuer_peer.{}",
    "Quartz": "quartz_peer.{}",
    "cronsim": "cron_peer.{}",
}
IN_THREADS = {"count": 10_000, "in_thread": True}
# The work, its case, store and arguments, the peer, and the ratio that we aim for.
COMPARISONS = (
    ("Burst of 10,000, memory", "burst", "memory", {"count": 10_000}, "APScheduler", 2.5),
    ("Burst of 100,000, memory", "burst", "memory", {"count": 100_000}, "APScheduler", 5),
    ("Burst of 100,000, memory", "burst", "memory", {"count": 100_000}, "Quartz", 3),
    ("Burst of 10,000, SQLite", "burst", "SQLite", {"count": 10_000}, "APScheduler", 12),
    ("Burst of 30,000, PostgreSQL", "burst", "PostgreSQL", {"count": 30_000}, "PgQueuer", 2),
    ("Burst of 10,000 in threads, memory", "burst", "memory", IN_THREADS, "APScheduler", 2),
    ("Burst of 10,000 in threads, SQLite", "burst", "SQLite", IN_THREADS, "APScheduler", 2),
    ("schedule, memory", "schedule", "memory", {"count": 20_000}, "APScheduler", 6),
    ("schedule, memory", "schedule", "memory", {"count": 20_000}, "APScheduler, running", 6),
    ("schedule, SQLite", "schedule", "SQLite", {"count": 3000}, "APScheduler", 2),
    ("schedule, SQLite", "schedule", "SQLite", {"count": 3000}, "APScheduler, running", 2),
    ("100 callers, SQLite", "schedule", "SQLite", {"count": 5000, "callers": 100}, "APScheduler", 8),
    ("schedule, PostgreSQL", "schedule", "PostgreSQL", {"count": 3000}, "PgQueuer", 1.5),
    ("100 callers, PostgreSQL", "schedule", "PostgreSQL", {"count": 10_000, "callers": 100}, "PgQueuer", 5),
    ("Next cron instant", "next_instant", None, {"count": 50_000}, "cronsim", 10),
)


def medians(cases, store, arguments, rounds):
    """The median of each figure, for each of the cases, which take turns to go first."""
    results = {case: [] for case in cases}
    for number in range(rounds):
        for case in cases[:: -1 if number % 2 else 1]:
            with empty_store(store) as where:
                results[case].append(in_fresh_process(case, **where, **arguments))
    return [{key: median(one[key] for one in some) for key in some[0]} for some in results.values()]


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|---|{'---:|' * (len(headings) - 1)}")
    return lambda *cells: print(f"| {' | '.join(cells)} |", flush=True)


def peers(options):
    row, ratios = table("Work", "asyncsched, a second", "Peer, a second", "Ratio", "Target"), []
    for work, case, store, arguments, peer, target in COMPARISONS:
        if re.search(options.only, work) and (peer != "Quartz" or quartz_peer.AVAILABLE):
            ours, theirs = medians(
                [f"ours.{case}", PEERS[peer].format(case)], store, arguments, options.rounds
            )
            if ours.get("checksum") != theirs.get("checksum"):
                raise SystemExit(f"{work}: the answers differ")
            ratio = ours["rate"] / theirs["rate"]
            row(work, f"{ours['rate']:,.0f}", f"{peer} {theirs['rate']:,.0f}", f"{ratio:.1f}x", f"{target}x")
            ratios.append((f"{work} ({peer})", ratio, target))
    draw(ratios, options.chart)


def draw(ratios, path):
    from matplotlib.figure import Figure

    labels, reached, targets = zip(*ratios[::-1], strict=True)
    figure = Figure(figsize=(8.5, 1.2 + 0.34 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.barh(labels, reached, color="#3567b7")
    for label, ratio, target in ratios:
        axes.text(max(ratio, target) + 0.3, label, f"{ratio:.1f}x", va="center")
    axes.margins(x=0.08)
    axes.scatter(targets, labels, marker="|", s=250, color="#d9730d", label="target", zorder=3)
    axes.set_xlabel("times the peer's rate, in the same run")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)


def steady(options):
    sides = ("asyncsched", "APScheduler")
    modules = ("ours", "apscheduler_peer")
    firing = medians([f"{module}.steady" for module in modules], None, {"count": 20_000}, options.rounds)
    memory = medians([f"{module}.cron_memory" for module in modules], None, {"count": 50_000}, 1)
    row = table("", "Slots fired", "p99 lateness", "Early", "CPU", "Bytes for each cron schedule")
    for side, fired, used in zip(sides, firing, memory, strict=True):
        early = f"{fired['early']:.0f}" if side == "asyncsched" else "not measured"
        figures = (
            f"{fired['fired_percent']:.0f}%",
            f"{fired['p99_ms']:.1f} ms",
            early,
            f"{fired['cpu_percent']:.0f}%",
        )
        row(side, *figures, f"{used['bytes']:,.0f}")


def stalls(options):
    row = table("Burst", "p99 stall", "Longest stall")
    for store, count in zip(STORES, (100_000, 30_000, 30_000), strict=True):
        [result] = medians(["ours.burst"], store, {"count": count}, options.rounds)
        row(f"{count:,}, {store}", f"{result['stall_p99_ms']:.1f} ms", f"{result['stall_max_ms']:.1f} ms")


def scale(options):
    row = table("Waiting schedules", "Start-up", "Idle CPU", "Resident memory", "A run", "A schedule call")
    for store in (store for store in STORES if re.search(options.only, store)):
        for waiting in (10_000, 1_000_000):
            calls = 20_000 if store == "memory" else 2000
            with empty_store(store) as where:
                if store != "memory":
                    in_fresh_process("ours.fill", **where, waiting=waiting)
                got = in_fresh_process("ours.crowded", **where, waiting=waiting, runs=20_000, calls=calls)
            figures = (
                f"{got['start_ms']:.0f} ms",
                f"{got['idle_percent']:.2f}%",
                f"{got['resident_mb']:.0f} MB",
            )
            row(f"{waiting:,}, {store}", *figures, f"{got['run_us']:.1f} µs", f"{got['schedule_us']:.1f} µs")


def features(options):
    columns = [(store, size) for store in STORES for size in options.sizes]
    row = table("Feature, a second", *(f"{store}, {size:,}" for store, size in columns))
    cases = [(case.__name__, {}) for case in CASES] + [("one_offs", {"loop": "asyncio"})]
    for name, extra in (case for case in cases if re.search(options.only, case[0])):
        results = [
            medians([f"features.{name}"], store, {"count": size, **extra}, 1)[0] for store, size in columns
        ]
        row(
            name.replace("_", " ") + (", on asyncio's loop" if extra else ""),
            *(f"{result['rate']:,.0f}" for result in results),
        )
    print(f"\n`import asyncsched` takes {medians(['features.import_time'], None, {}, 5)[0]['ms']:.0f} ms.")


def script(name):
    return lambda options: subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)


PARTS = {part.__name__: part for part in (peers, steady, stalls, scale, features)} | {
    name: script(name) for name in ("postgres_scaling", "config_load", "admin_timings", "cli_timings")
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 50_000], help="of the features' cases")
    parser.add_argument("--only", default="", help="only the rows whose name matches this pattern")
    parser.add_argument("--chart", type=Path, default=Path("build/peers.png"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    with servers:
        for name in options.parts or PARTS:
            PARTS[name](options)


if __name__ == "__main__":
    main()
