"""The `wings` binary, as a server and as a command line."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.commands import Command, build, run, with_environment
from harness.paths import TARGET
from harness.server import LOOPBACK, Broker

READY = re.compile(r"^(?:Kafka: +(\S+)\n)?HTTP: +http://(\S+)\n", re.MULTILINE)


@cache
def wings_binary(*, release: bool = False, foundationdb: bool = False) -> Path:
    """The binary that `WINGS_BIN` names, or else one freshly built by Cargo."""
    if named := os.environ.get("WINGS_BIN"):
        return Path(named).resolve()
    features = ["--features", "foundationdb"] if foundationdb else []
    build(["cargo", "build", "--locked", *(["--release"] if release else []), *features])
    return TARGET / ("release" if release else "debug") / "wings"


@dataclass(frozen=True)
class Node:
    """The start of a line of `wings cluster`."""

    node_id: int
    state: str
    address: str


class Wings(Broker):
    """`wings serve` at its defaults, on a local folder, but for what `arguments` say."""

    name = "Wings"

    def __init__(
        self,
        folder: Path,
        binary: Path,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(folder)
        self.data_dir = folder / "data"
        self.bootstrap = self._http = f"{LOOPBACK}:0"
        self.speaks_kafka = True
        self.arguments = arguments
        self.environment = environment or {}
        self._binary = binary

    @property
    def url(self) -> str:
        return f"http://{self._http}"

    def cli(self, *arguments: str | Path) -> str:
        """Runs `wings ARGUMENTS` against this server and returns its standard output."""
        variables = {**self.environment, "WINGS_URL": self.url}
        return run(with_environment(variables, [self._binary, *arguments]), timeout_s=300)

    def nodes(self) -> list[Node]:
        """The members of the cluster, as this one sees them."""
        rows = [line.split() for line in self.cli("cluster").splitlines()[1:]]
        return [Node(int(row[0]), row[1], row[2]) for row in rows]

    def segments(self) -> set[Path]:
        """The Parquet files of every topic."""
        return set((self.data_dir / "store" / "tables").rglob("*.parquet"))

    def _command(self) -> Command:
        listeners = ["--listen", self.bootstrap, "--http-listen", self._http]
        serve: Command = [self._binary, "serve", "--data-dir", self.data_dir, *listeners]
        return with_environment(self.environment, [*serve, *self.arguments])

    def _is_ready(self) -> bool:
        if ready := READY.search(self.stdout_path.read_text()):
            kafka, self._http = ready.groups()
            self.speaks_kafka = kafka is not None
            self.bootstrap = kafka or self.bootstrap
        return ready is not None
