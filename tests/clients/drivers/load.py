"""Idempotent producers that write without pause, and the check of what they wrote.

A producer takes its plan as JSON in its argument. In round N it sends each partition a record whose
key is NAME-N and whose value is the key, repeated to fill the next of the plan's sizes. It prints
the fields of an `Ack` for each acknowledgement, and exits with 1 if its client gives up a record.
"""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from drivers.background import JavaProcess, Launcher, Process
from drivers.client import Log, Record
from drivers.program import franz_program, java_main

PARTITIONS = 6
# Too large for an inline folio.
LARGE = 80_000
MIXED = (*[100] * 9, LARGE)
INTERVAL_MS = 100
# A paused broker keeps its sockets open, so only this moves a client off it.
REQUEST_TIMEOUT_MS = 5000


class Ack(NamedTuple):
    """An acknowledged record, with the times at which it was sent and acknowledged."""

    partition: int
    offset: int
    round: int
    sent_ms: int
    acked_ms: int


class Producer:
    """The running program `process`, whose keys start with `name`."""

    def __init__(self, name: str, process: Process, sizes: Sequence[int]) -> None:
        self.name = name
        self.process = process
        self._sizes = sizes
        self._acks: list[Ack] = []

    def acks(self) -> list[Ack]:
        fresh = self.process.output()[len(self._acks) :]
        self._acks += [Ack(*map(int, line.split())) for line in fresh]
        return self._acks

    def seconds_to_progress(self, since: float) -> float:
        """How long after the time `since` every partition had acknowledged a record sent later."""
        first_ms: dict[int, int] = {}

        def has_progress() -> bool:
            for ack in self.acks():
                if ack.sent_ms > since * 1000:
                    first_ms.setdefault(ack.partition, ack.acked_ms)
            return len(first_ms) == PARTITIONS

        self.process.wait_until(has_progress, f"acknowledgements to {self.name} in each partition")
        return max(first_ms.values()) / 1000 - since

    def check(self, log: Log) -> None:
        """Asserts that `log` has each acknowledged record at its offset, once and in order."""
        for ack in self.acks():
            is_whole = log.get((ack.partition, ack.offset)) == self._record(ack)
            assert is_whole, f"{self.name}'s {ack} is not in the log"
        for partition in range(PARTITIONS):
            keys = [log[at].key or b"" for at in sorted(log) if at[0] == partition]
            named = (key.decode().split("-") for key in keys)
            rounds = [int(number) for name, number in named if name == self.name]
            sent = sum(ack.partition == partition for ack in self.acks())
            assert rounds == list(range(sent)), f"{self.name}'s rounds in partition {partition}"

    def _record(self, ack: Ack) -> Record:
        key = f"{self.name}-{ack.round}".encode()
        size = self._sizes[ack.round % len(self._sizes)]
        return Record(key * (size // len(key)), key, partition=ack.partition)


class Load:
    """A Java and a franz-go producer on `topic`, which has `PARTITIONS` partitions."""

    def __init__(
        self, launcher: Launcher, bootstrap: str, topic: str, sizes: Sequence[int] = MIXED
    ) -> None:
        plan = {
            "seeds": bootstrap.split(","),
            "topic": topic,
            "partitions": PARTITIONS,
            "sizes": sizes,
            "intervalMs": INTERVAL_MS,
            "timeoutMs": REQUEST_TIMEOUT_MS,
        }
        self.producers = []
        for name, kind, program in (
            ("java", JavaProcess, java_main("Load")),
            ("franz", Process, franz_program("load")),
        ):
            command = [*program, json.dumps({**plan, "name": name})]
            process = kind(launcher.folder / f"{name}-load", command)
            launcher.start(process)
            self.producers.append(Producer(name, process, sizes))
        self.wait_for_progress()

    def wait_for_progress(self, since: float | None = None) -> dict[str, float]:
        """Each producer's `seconds_to_progress` from `since`, by default from now."""
        start = since or time.time()
        return {each.name: round(each.seconds_to_progress(start), 1) for each in self.producers}

    def acknowledged(self) -> set[tuple[int, int]]:
        """The partition and offset of each record that has been acknowledged so far."""
        return {(ack.partition, ack.offset) for each in self.producers for ack in each.acks()}

    def finish(self) -> None:
        """Stops the producers, once all that they have sent is acknowledged."""
        self.wait_for_progress()
        for producer in self.producers:
            producer.process.stop()

    def check(self, log: Log) -> None:
        """Asserts that `log` is what the finished producers wrote, and nothing else."""
        for producer in self.producers:
            producer.check(log)
        assert log.keys() == self.acknowledged()
