"""franz-go and the Java client, each through a small program of ours.

A program takes the brokers' addresses as its argument, reads one JSON request from standard input
and writes one JSON object: `result`, or `failures` if the client reported errors. Bytes are base64.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from drivers.client import ClientError, Failure, Log, Record
from harness.commands import Command, build, run
from harness.java import QUICK_START, java_command
from harness.paths import CACHE

SOURCES = Path(__file__).parents[1]


@cache
def franz_program(subfolder: str = "") -> Command:
    """Builds the franz-go program, or the one in `subfolder`, and returns its command."""
    source = SOURCES / "franz" / subfolder
    binary = CACHE / source.name
    build(["go", "build", "-o", binary, "."], cwd=source)
    return [binary]


@cache
def java_program() -> Command:
    """Builds the Java program and returns its command."""
    return java_main("Driver")


def java_main(main_class: str) -> list[str]:
    """The command that starts a class of ours or of Kafka's quickly."""
    return java_command(main_class, source_folder=SOURCES / "java", jvm_options=QUICK_START)


class Program:
    """A `Client` that also has an admin API."""

    def __init__(self, command: Command, bootstrap: str) -> None:
        self._command = [*command, bootstrap]

    def produce(
        self,
        topic: str,
        records: Sequence[Record],
        *,
        codec: str | None = None,
        one_batch: bool = False,
    ) -> None:
        rows = [_to_row(record) for record in records]
        self._call("produce", topic, records=rows, codec=codec, oneBatch=one_batch)

    def consume(self, topic: str) -> Log:
        return _to_log(self._call("consume", topic))

    def list_offset(self, topic: str, timestamp: int) -> int:
        return int(self._call("listOffset", topic, timestamp=timestamp))

    def create_topic(
        self, topic: str, partitions: int = 1, configs: Mapping[str, str] | None = None
    ) -> None:
        self._call("createTopic", topic, partitions=partitions, configs=configs or {})

    def delete_topic(self, topic: str) -> None:
        self._call("deleteTopic", topic)

    def describe_configs(self, topic: str) -> dict[str, tuple[str | None, str]]:
        """The value and the source of each of the topic's configs."""
        rows = self._call("describeConfigs", topic)
        return {row["name"]: (row["value"], row["source"]) for row in rows}

    def _call(self, operation: str, topic: str, **arguments: object) -> Any:
        request = json.dumps({"operation": operation, "topic": topic, **arguments})
        response = json.loads(run(self._command, stdin=request))
        if failures := response.get("failures"):
            raise ClientError([Failure(**failure) for failure in failures])
        return response["result"]


class JavaProgram(Program):
    """A `Program` with the operations that only the Java one has."""

    def consume_committed(self, topic: str) -> Log:
        """Like `consume`, with `isolation.level=read_committed`."""
        return _to_log(self._call("consume", topic, configs={"isolation.level": "read_committed"}))

    def committed_offsets(self, group: str, topic: str) -> dict[int, int]:
        """The group's committed offset in each partition of `topic` for which it has one."""
        offsets = self._call("committedOffsets", topic, group=group)
        return {int(partition): offset for partition, offset in offsets.items()}

    def transact(self, topic: str, *steps: str, timeout_ms: int = 60_000) -> None:
        """Runs `steps` (see Transactions.java) with `topic` as the transactional id too."""
        self._call("transact", topic, steps=steps, timeoutMs=timeout_ms)


def _to_row(record: Record) -> dict[str, object]:
    return {
        "partition": record.partition,
        "timestamp": record.timestamp,
        "key": _encode(record.key),
        "value": _encode(record.value),
        "headers": [{"key": key, "value": _encode(value)} for key, value in record.headers],
    }


def _to_log(rows: list[dict[str, Any]]) -> Log:
    log = {(row["partition"], row["offset"]): _from_row(row) for row in rows}
    assert len(log) == len(rows), "a record was delivered twice"
    return log


def _from_row(row: dict[str, Any]) -> Record:
    headers = tuple((header["key"], _decode(header["value"])) for header in row["headers"] or ())
    value, key = _decode(row["value"]), _decode(row["key"])
    return Record(value, key, headers, row["partition"], row["timestamp"])


def _encode(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()


def _decode(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)
