"""The drills with short faults and short leases. `python -m tests.faults` runs them at full length."""

import pytest

from tests.faults.real import drills
from tests.faults.real.ledger import Ledger, Tally
from tests.faults.real.storm import kill_storm

# Where a drill holds that no node is taken for dead, the lease must outlast a busy machine's hiccups.
STEADY_LEASE = 1.5


@pytest.mark.parametrize(
    ("drill", "seconds", "settings"),
    [
        (drills.three_kills, 1, {}),
        (drills.downtime, 0.3, {}),
        (drills.two_processes, 0.5, {}),
        (drills.blocked_loop, 2.2, {"lease": STEADY_LEASE}),
        (drills.renamed_job, 0.1, {}),
        (drills.locked_store, 2, {"lease": STEADY_LEASE}),
        (drills.clock_set_forward, 0.1, {}),
        (drills.shutdown, 0.5, {"shutdown_timeout": 1}),
        (drills.frozen_process, None, {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_nothing_is_lost_or_doubled(database_url, rig_on, drill, seconds, settings):
    tally, _ = drill(rig_on(database_url, **settings), seconds)
    assert tally.clean, tally


def test_a_database_crash_beyond_the_lease(own_postgres, rig_on):
    tally, _ = drills.database_crash(rig_on(own_postgres.url, lease=STEADY_LEASE), 1.6, own_postgres)
    assert tally.clean, tally


def test_a_link_stalled_beyond_the_lease(postgres_url, rig_on):
    tally, _ = drills.stalled_link(rig_on(postgres_url, lease=STEADY_LEASE), 2)
    assert tally.clean, tally


def test_claims_whose_replies_are_lost(postgres_url, rig_on):
    tally, _ = drills.lost_replies(rig_on(postgres_url), 3)
    assert tally.clean, tally


def test_kills_at_random_moments(database_url, rig_on):
    rig = rig_on(database_url)
    rig.one_offs(200, after=1, over=3, seconds=0.2)
    rig.intervals(4, slots=10, every=0.1, counts=True)
    tally, _ = kill_storm(rig, workers=3, kills=6, seed=1, pause=0.25)
    assert tally.clean, tally


def test_the_tally_tells_each_fault_from_a_rerun(tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    starts = {
        "never started": [],
        "never ended": [("a", 1, 5)],
        "two runs": [("b", 1, 5), ("c", 1, 5)],
        "one attempt twice": [("d", 1, 5), ("d", 1, 5)],
        "early": [("e", 1, 4)],
        "rerun": [("f", 1, 5), ("f", 2, 6)],
    }
    for token, attempts in starts.items():
        ledger.append("accepted", token=token, slot=5)
        for run_id, attempt, now in attempts:
            ledger.append("start", token=token, slot=5, run_id=run_id, attempt=attempt, now=now)
        if not token.startswith("never"):
            ledger.append("end", token=token, slot=5)
    assert ledger.tally() == Tally(slots=6, lost=2, twice=2, early=1, reruns=1)


def test_a_write_that_a_kill_cut_off_costs_the_ledger_no_other_line(tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    ledger.append("start", token="cut off")
    whole = ledger.path.read_bytes()
    for length in range(1, len(whole)):
        with ledger.path.open("ab") as file:
            file.write(whole[:length])
        assert len(ledger.entries("start")) == 1
        ledger.append("end", token=length)
    assert [entry["token"] for entry in ledger.entries("end")] == list(range(1, len(whole)))
    assert len(ledger.entries("start")) == 1
