"""kcat, and through it librdkafka."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

from drivers.client import INVALID_RECORD, ClientError, Failure, Log, Record
from harness.commands import CommandError, run

DELIVERY_FAILURE = re.compile(r"Delivery failed for message: (.*)")
CODES = {
    "Broker: Broker failed to validate record": INVALID_RECORD,
    "Broker: Disk error when trying to access log file on disk": "KAFKA_STORAGE_ERROR",
    "Broker: Request timed out": "REQUEST_TIMED_OUT",
}


class Kcat:
    """A `Client` for records of one line of text. It writes empty keys and values as null."""

    def __init__(self, bootstrap: str, *settings: str) -> None:
        """`settings` are librdkafka's, each as KEY=VALUE."""
        self._command = ["kcat", "-b", bootstrap, *(f"-X{setting}" for setting in settings)]

    def run(self, *arguments: str, stdin: str = "") -> str:
        """Runs kcat against the broker and returns its standard output."""
        return run([*self._command, *arguments], stdin=stdin)

    def produce(
        self,
        topic: str,
        records: Sequence[Record],
        *,
        codec: str | None = None,
        one_batch: bool = False,
    ) -> None:
        options = ["-P", "-t", topic, "-K", "\t", "-Z"]
        if codec:
            options += ["-z", codec]
        if one_batch:
            options += ["-X", "linger.ms=500"]
        # One run of kcat gives all its records the same partition and headers.
        for (partition, headers), group in groupby(records, lambda r: (r.partition, r.headers)):
            flags = [f"-H{k}" if v is None else f"-H{k}={v.decode()}" for k, v in headers]
            lines = b"".join(b"%s\t%s\n" % (r.key or b"", r.value or b"") for r in group)
            try:
                self.run(*options, "-p", str(partition), *flags, stdin=lines.decode())
            except CommandError as error:
                if not (reasons := DELIVERY_FAILURE.findall(error.stderr)):
                    raise
                raise ClientError([Failure(CODES.get(r, r), r) for r in reasons]) from error

    def consume(self, topic: str) -> Log:
        return self._read("-C", "-t", topic)

    def consume_in_group(self, group: str, topic: str) -> Log:
        """Reads from the group's offsets to the end of every partition, and commits."""
        return self._read("-X", "auto.offset.reset=earliest", "-G", group, topic)

    def _read(self, *arguments: str) -> Log:
        log: Log = {}
        for line in self.run("-e", "-J", *arguments).splitlines():
            row = json.loads(line)
            place = row["partition"], row["offset"]
            assert place not in log, f"{place} was delivered twice"
            flat = row.get("headers", [])
            headers = tuple(zip(flat[::2], map(_encode, flat[1::2]), strict=True))
            value, key = _encode(row["payload"]), _encode(row["key"])
            log[place] = Record(value, key, headers, row["partition"], row["ts"])
        return log

    def list_offset(self, topic: str, timestamp: int) -> int:
        return int(self.run("-Q", "-t", f"{topic}:0:{timestamp}").split()[-1])

    def partition_counts(self) -> dict[str, int]:
        """How many partitions each of the broker's topics has."""
        topics = json.loads(self.run("-L", "-J"))["topics"]
        return {topic["topic"]: len(topic["partitions"]) for topic in topics}

    def leaders(self, topic: str) -> set[str | None]:
        """The addresses of the brokers that lead the topic's partitions. None stands for none."""
        metadata = json.loads(self.run("-L", "-J", "-t", topic))
        addresses = {broker["id"]: broker["name"] for broker in metadata["brokers"]}
        return {addresses.get(row["leader"]) for row in metadata["topics"][0]["partitions"]}


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()
