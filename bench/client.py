"""The load generator: one JVM with Kafka's Java client, which stays warm from run to run."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.java import java_command


class LoadClient:
    """Sends JSON requests, one a line, to java/LoadGenerator.java."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.pid = process.pid

    def call(self, operation: str, topic: str, **arguments: object) -> Any:
        """Runs one operation to its end and returns its result."""
        assert self._process.stdin and self._process.stdout
        request = json.dumps({"operation": operation, "topic": topic, **arguments})
        print(request, file=self._process.stdin, flush=True)
        if not (response := self._process.stdout.readline()):
            raise RuntimeError(f"the load generator failed on {request}")
        return json.loads(response)


@contextmanager
def load_client(bootstrap: str) -> Iterator[LoadClient]:
    """Runs a load generator for the broker at `bootstrap`."""
    command = java_command(
        "LoadGenerator",
        source_folder=Path(__file__).with_name("java"),
        jvm_options=["-Xms1G", "-Xmx1G", "-XX:+UseParallelGC"],
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, bootstrap], stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield LoadClient(process)
        finally:
            process.kill()
