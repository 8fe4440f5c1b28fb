"""Clients that run beside a test until it ends."""

from collections.abc import Mapping
from pathlib import Path

from drivers.program import java_main
from harness.commands import Command
from harness.java import SIGTERM_STATUS
from harness.server import Server


class Process(Server):
    """A program that runs until it is stopped."""

    def __init__(self, folder: Path, command: Command) -> None:
        super().__init__(folder)
        self.name = folder.name
        self._words = command

    def output(self) -> list[str]:
        """The lines that the program has printed since it last started."""
        return whole_lines(self.stdout_path)

    def _command(self) -> Command:
        return self._words

    def _is_ready(self) -> bool:
        # So that several can start at once. Each test waits for what it needs of them.
        return True


class JavaProcess(Process):
    """A `Process` on the JVM."""

    clean_exit_status = SIGTERM_STATUS


class Launcher:
    """Starts a test's processes, each with a folder under `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._started: list[Server] = []

    def start(self, server: Server) -> None:
        self._started.append(server)
        server.start()

    def java(self, main_class: str, *arguments: str | Path) -> JavaProcess:
        """Starts one of our Java programs."""
        folder = self.folder / f"{main_class}-{len(self._started)}"
        process = JavaProcess(folder, [*java_main(main_class), *arguments])
        self.start(process)
        return process

    def close(self) -> None:
        """Kills what still runs, and puts the end of each log in the report of a failed test."""
        for server in reversed(self._started):
            if server.is_started:
                server.kill()
            print(f"--- {server.name} ---\n{server.log_tail()}")


def whole_lines(path: Path) -> list[str]:
    """The finished lines of a file that another process is writing, or has yet to create."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


def assignments(settings: Mapping[str, object]) -> list[str]:
    """Each setting as KEY=VALUE."""
    return [f"{key}={value}" for key, value in settings.items()]
