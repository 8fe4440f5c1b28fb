"""The `wings` binary, as a server and as a command line."""

import os
import re
from pathlib import Path

from harness.commands import Command, build, run
from harness.paths import TARGET
from harness.server import LOOPBACK, Broker

READY = re.compile(r"^Kafka: +(\S+)\nHTTP: +http://(\S+)\n", re.MULTILINE)


def wings_binary(*, release: bool = False) -> Path:
    """The binary that `WINGS_BIN` names, or else one freshly built by Cargo."""
    if named := os.environ.get("WINGS_BIN"):
        return Path(named).resolve()
    build(["cargo", "build", "--locked", *(["--release"] if release else [])])
    return TARGET / ("release" if release else "debug") / "wings"


class Wings(Broker):
    """`wings serve` at its defaults, on a local folder."""

    name = "Wings"

    def __init__(self, folder: Path, binary: Path) -> None:
        super().__init__(folder)
        self.data_dir = folder / "data"
        self.bootstrap = self._http = f"{LOOPBACK}:0"
        self._binary = binary

    @property
    def url(self) -> str:
        return f"http://{self._http}"

    def cli(self, *arguments: str | Path) -> str:
        """Runs `wings ARGUMENTS` against this server and returns its standard output."""
        return run(["env", f"WINGS_URL={self.url}", self._binary, *arguments], timeout_s=300)

    def segments(self) -> set[Path]:
        """The Parquet files of every topic."""
        return set((self.data_dir / "store" / "tables").rglob("*.parquet"))

    def _command(self) -> Command:
        listeners = ["--listen", self.bootstrap, "--http-listen", self._http]
        return [self._binary, "serve", "--data-dir", self.data_dir, *listeners]

    def _is_ready(self) -> bool:
        if ready := READY.search(self.stdout_path.read_text()):
            self.bootstrap, self._http = ready.groups()
        return ready is not None
