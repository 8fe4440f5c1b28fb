"""The proxy that gives MinIO the latency of S3, and what it saw."""

import json
import signal
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from bench.cluster.programs import go_program
from harness.commands import Command
from harness.minio import Minio
from harness.server import Server, free_addresses


@dataclass(frozen=True)
class Request:
    """A request to the store, as go/proxy/journal.go describes it."""

    operation: str
    kind: str
    bytes_sent: int
    latency_ms: float


def puts(requests: Iterable[Request], kind: str) -> list[Request]:
    """The PUTs of one kind of object."""
    return [each for each in requests if (each.operation, each.kind) == ("PUT", kind)]


class Proxy(Server):
    """go/proxy in front of `store`. `history` has every request that `take` has returned."""

    name = "The store's proxy"
    clean_exit_status = -signal.SIGTERM

    def __init__(self, folder: Path, store: Minio) -> None:
        super().__init__(folder)
        [self._address] = free_addresses(1)
        self._store = store
        self.history: list[Request] = []

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point an S3 client at the store through this proxy."""
        return self._store.environment | {"AWS_ENDPOINT": f"http://{self._address}"}

    def take(self) -> list[Request]:
        """The requests that were answered since the last call."""
        with closing(HTTPConnection(self._address, timeout=60)) as connection:
            connection.request("GET", "/_requests")
            requests = [Request(**entry) for entry in json.load(connection.getresponse())]
        self.history += requests
        return requests

    def _command(self) -> Command:
        return [go_program("proxy"), self._address, self._store.address]

    def _is_ready(self) -> bool:
        with suppress(ConnectionRefusedError):
            self.take()
            return True
        return False
