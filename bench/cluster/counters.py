"""The work that FoundationDB does over a stretch of time, from its `status json`."""

import math
import time
from dataclasses import dataclass

from harness.foundationdb import FoundationDb

# Each counter's heading, and where it is under `cluster.workload`.
COUNTERS = {
    "Transactions started": ("transactions", "started"),
    "Transactions committed": ("transactions", "committed"),
    "Conflicts": ("transactions", "conflicted"),
    "Reads": ("operations", "reads"),
    "Writes": ("operations", "writes"),
    "Bytes read": ("bytes", "read"),
    "Bytes written": ("bytes", "written"),
}

# FoundationDB's processes publish their counters this often.
REFRESH_S = 5


@dataclass(frozen=True)
class Work:
    """How far each counter moved in `seconds`."""

    seconds: float
    counts: dict[str, float]

    def beyond(self, background: "Work") -> dict[str, float]:
        """The counts, less what `background` would have added in the same time."""
        scale = self.seconds / background.seconds
        return {name: self.counts[name] - background.counts[name] * scale for name in COUNTERS}


class Meter:
    """Measures laps, back to back. Work done before it was made is in none of them."""

    def __init__(self, foundationdb: FoundationDb) -> None:
        self._foundationdb = foundationdb
        time.sleep(REFRESH_S)
        self._read_at = time.monotonic()
        self._reading = self._read()

    def lap(self) -> Work:
        """Waits for the counters to show all that has been done, and returns the lap's work."""
        # Readings a whole number of refreshes apart are equally stale, so the lap's length is
        # also the time that its counts cover.
        seconds = REFRESH_S * math.ceil((time.monotonic() - self._read_at) / REFRESH_S + 1)
        self._read_at += seconds
        time.sleep(self._read_at - time.monotonic())
        before, self._reading = self._reading, self._read()
        return Work(seconds, {name: self._reading[name] - before[name] for name in COUNTERS})

    def _read(self) -> dict[str, float]:
        workload = self._foundationdb.status()["cluster"]["workload"]
        return {name: workload[group][key]["counter"] for name, (group, key) in COUNTERS.items()}
