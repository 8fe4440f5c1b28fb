"""Running a command to its end, and waiting for a condition."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.paths import ROOT

Command = Sequence[str | Path]


class CommandError(Exception):
    """A command exited with a status other than 0."""

    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        super().__init__(
            f"{result.args} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
        self.status = result.returncode
        self.stdout = result.stdout
        self.stderr = result.stderr


def run(command: Command, *, stdin: str = "", cwd: Path = ROOT, timeout_s: float = 60) -> str:
    """Runs `command` and returns its standard output, or raises `CommandError`."""
    result = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        cwd=cwd,
        timeout=timeout_s,
        capture_output=True,
        encoding="utf-8",
    )
    if result.returncode != 0:
        raise CommandError(result)
    return result.stdout


def with_environment(variables: Mapping[str, str], command: Command) -> Command:
    """`command` with more environment variables, and without any AWS settings of the caller's."""
    # Inherited, they could send a test to a real bucket.
    unset = [f"--unset={name}" for name in os.environ if name.startswith("AWS_")]
    return ["env", *unset, *(f"{name}={value}" for name, value in variables.items()), *command]


def build(command: Command, *, cwd: Path = ROOT) -> None:
    """Runs a build tool, with time to download and compile from nothing."""
    run(command, cwd=cwd, timeout_s=3600)


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
    """Polls `condition` until it is true, or raises `TimeoutError` naming `what`."""
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.02)
