"""What the tests ask of every Kafka client."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

# The timestamps with a special meaning in a ListOffsets request.
LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3

INVALID_RECORD = "INVALID_RECORD"


@dataclass(frozen=True)
class Record:
    """A record. Equality leaves out the timestamp, which the producer picks if it is None."""

    value: bytes | None
    key: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    partition: int = 0
    timestamp: int | None = field(default=None, compare=False)


# A topic's records by partition and offset.
Log = dict[tuple[int, int], Record]


@dataclass(frozen=True)
class Failure:
    """An error as a client reports it: the protocol's name for it, and the client's message."""

    code: str
    message: str


class ClientError(Exception):
    """A client reported errors: one for a request, or one for each record that was refused."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        super().__init__(failures)
        self.failures = failures
        self.codes = {failure.code for failure in failures}


class Client(Protocol):
    """A Kafka client at its default settings, but for what an argument asks."""

    def produce(
        self,
        topic: str,
        records: Sequence[Record],
        *,
        codec: str | None = None,
        one_batch: bool = False,
    ) -> None:
        """Writes `records`. With `one_batch`, lingers so that they share a batch."""

    def consume(self, topic: str) -> Log:
        """Reads every partition from its start, and returns only once it is at each one's end."""

    def list_offset(self, topic: str, timestamp: int) -> int:
        """The offset that partition 0 gives for `timestamp`, or -1 if it has none."""


def log_of(records: Sequence[Record]) -> Log:
    """What a new topic holds after `records` are written to it in order."""
    log: Log = {}
    for partition in {record.partition for record in records}:
        own = (record for record in records if record.partition == partition)
        log |= {(partition, offset): record for offset, record in enumerate(own)}
    return log


def check_log(found: Log, expected: Log) -> None:
    """Asserts that two logs are equal, and names places rather than values, which may be large."""
    wrong = sorted(at for at in found.keys() | expected.keys() if found.get(at) != expected.get(at))
    missing = [at for at in wrong if at not in found]
    assert not wrong, f"{len(wrong)} records differ: {wrong[:20]}; missing: {missing[:20]}"
