"""The CPU time and memory of a process, from /proc."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

SAMPLE_INTERVAL_S = 0.05
COMPACTION_THREAD_PREFIX = "compaction"


def cpu_seconds(pid: int) -> float:
    """The user and system time of a process so far, its finished threads included."""
    return _name_and_cpu(Path(f"/proc/{pid}"))[1]


class Usage:
    """What a process uses inside a `with` block."""

    def __init__(self, pid: int, *, compacts: bool) -> None:
        self.cpu_s = 0.0
        self.compaction_cpu_s = 0.0
        self.peak_rss_bytes = 0
        self._pid = pid
        self._compacts = compacts
        self._compaction_threads: dict[str, float] = {}
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample_until_done)

    def __enter__(self) -> Self:
        self._sample()
        self._cpu_before = cpu_seconds(self._pid)
        self._compaction_before = sum(self._compaction_threads.values())
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()
        self._sample()
        self.cpu_s = cpu_seconds(self._pid) - self._cpu_before
        self.compaction_cpu_s = sum(self._compaction_threads.values()) - self._compaction_before

    def _sample_until_done(self) -> None:
        while not self._done.wait(SAMPLE_INTERVAL_S):
            self._sample()

    def _sample(self) -> None:
        process = Path(f"/proc/{self._pid}")
        resident_pages = int((process / "statm").read_text().split()[1])
        self.peak_rss_bytes = max(self.peak_rss_bytes, resident_pages * os.sysconf("SC_PAGESIZE"))
        if not self._compacts:
            return
        # A thread's own counter goes when it exits, so its last reading is kept.
        for thread in (process / "task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                name, cpu_s = _name_and_cpu(thread)
                if name.startswith(COMPACTION_THREAD_PREFIX):
                    self._compaction_threads[thread.name] = cpu_s


def _name_and_cpu(task: Path) -> tuple[str, float]:
    head, _, tail = (task / "stat").read_text().rpartition(")")
    user_ticks, system_ticks = tail.split()[11:13]
    return head.partition("(")[2], (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
