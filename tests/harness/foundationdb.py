"""FoundationDB as a single process on loopback."""

import json
import signal
import uuid
from pathlib import Path
from typing import Any

from harness.commands import Command, CommandError, run
from harness.server import Server, free_addresses


def fresh_metadata(cluster_file: Path) -> str:
    """A URL for `--metadata` under a prefix that nothing has used."""
    return f"fdb://{cluster_file.resolve()}?prefix=test-{uuid.uuid4().hex[:12]}"


class FoundationDb(Server):
    """`fdbserver` from PATH, with the ssd engine. `fdbcli` must be on PATH too."""

    name = "FoundationDB"
    clean_exit_status = -signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        [self._address] = free_addresses(1)
        self.cluster_file = folder / "fdb.cluster"
        self.cluster_file.write_text(f"wings:{uuid.uuid4().hex[:8]}@{self._address}\n")
        self._is_configured = False

    def status(self) -> Any:
        """What `status json` reports."""
        return json.loads(self._cli("status json"))

    def _command(self) -> Command:
        files: Command = ["--datadir", self.folder / "data", "--logdir", self.folder]
        return ["fdbserver", "-C", self.cluster_file, "-p", self._address, *files]

    def _is_ready(self) -> bool:
        if not self._is_configured:
            self._cli("configure new single ssd")
            self._is_configured = True
        try:
            return bool(self.status()["client"]["database_status"]["available"])
        except CommandError:
            return False

    def _cli(self, command: str) -> str:
        options: Command = ["-C", self.cluster_file, "--no-status", "--timeout", "50"]
        return run(["fdbcli", *options, "--exec", command])
