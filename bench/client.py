"""The load generator: one JVM with Kafka's Java client, which stays warm from run to run."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.java import java_command


class LoadClient:
    """Sends JSON requests, one a line, to java/LoadGenerator.java."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.pid = process.pid

    def call(self, **fields: object) -> Any:
        """Runs one request to its end and returns its result."""
        assert self._process.stdin and self._process.stdout
        request = json.dumps(fields)
        print(request, file=self._process.stdin, flush=True)
        if not (response := self._process.stdout.readline()):
            raise RuntimeError(f"the load generator failed on {request}")
        return json.loads(response)


@dataclass(frozen=True)
class Topic:
    """A topic on which a load generator works, and the size of the values that it makes up."""

    client: LoadClient
    bootstrap: str
    name: str
    partitions: int
    record_bytes: int = 1024

    def call(self, operation: str, **arguments: object) -> Any:
        """Runs an operation of the load generator and returns its result."""
        return self.client.call(
            operation=operation,
            bootstrap=self.bootstrap,
            topic=self.name,
            partitions=self.partitions,
            recordBytes=self.record_bytes,
            **arguments,
        )

    def check(self, outcome: Any) -> None:
        """Reads the topic, and fails unless it has the count and checksum of what was produced."""
        self.call("replay", expected=outcome["tally"])


@contextmanager
def load_client() -> Iterator[LoadClient]:
    """Runs a load generator."""
    command = java_command(
        "LoadGenerator",
        source_folder=Path(__file__).with_name("java"),
        jvm_options=["-Xms1G", "-Xmx1G", "-XX:+UseParallelGC"],
    )
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield LoadClient(process)
        finally:
            process.kill()
