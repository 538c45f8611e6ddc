"""What happened, kept apart from the store: one JSON line for each fact, appended by every process."""

import json
import os
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

RECORD_START = "\x1e"


class Ledger:
    """A kill loses no write that has returned, but can end one at a page's edge, in the middle of a line.

    So each line is marked where it starts. What comes before the last mark was cut off, and never happened.
    """

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()
        self._entries = defaultdict(list)
        self._read_to = 0

    def append(self, kind, **facts):
        self.append_all(kind, [facts])

    def append_all(self, kind, many):
        common = {"kind": kind, "pid": os.getpid(), "at": time.time()}
        with self.path.open("ab", buffering=0) as file:
            file.write("".join(f"{RECORD_START}{json.dumps(common | facts)}\n" for facts in many).encode())

    def entries(self, kind, **wanted):
        with self.path.open("rb") as file:
            file.seek(self._read_to)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self._read_to += len(line) + 1
            entry = json.loads(line.decode().rpartition(RECORD_START)[2])
            self._entries[entry["kind"]].append(entry)
        found = self._entries[kind]
        return [entry for entry in found if wanted.items() <= entry.items()] if wanted else list(found)

    def unfinished(self):
        """The slots that were accepted, and whose job has not reached its end."""
        return set(map(_slot, self.entries("accepted"))).difference(map(_slot, self.entries("end")))

    def tally(self):
        starts = self.entries("start")
        attempts = Counter((_slot(start), start["run_id"], start["attempt"]) for start in starts)
        runs = {attempt[:2] for attempt in attempts}
        return Tally(
            slots=len(set(map(_slot, self.entries("accepted")))),
            lost=len(self.unfinished()),
            twice=len(runs) - len({slot for slot, _ in runs}) + len(starts) - len(attempts),
            early=sum(start["now"] < start["slot"] for start in starts),
            reruns=len(attempts) - len(runs),
        )


def _slot(entry):
    return entry["token"], entry["slot"]


@dataclass(frozen=True)
class Tally:
    slots: int
    lost: int
    twice: int
    """A slot with a second run id, or an attempt that started a second time."""
    early: int
    reruns: int
    """Further attempts under the same run id."""

    @property
    def clean(self):
        return self.slots > 0 and self.lost == self.twice == self.early == 0
