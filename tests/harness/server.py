"""The life cycle of a server process."""

import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness.commands import Command, wait_until

LOOPBACK = "127.0.0.1"


class ServerError(Exception):
    """A server exited when it should not have, or with the wrong status."""


class Server(ABC):
    """A process with its files in `folder`. As a context manager, it runs inside the block.

    A server that is started again keeps its files and its ports.
    """

    name: str
    clean_exit_status = 0

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.stdout_path = folder / "stdout.log"
        self.stderr_path = folder / "stderr.log"
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> Command:
        """The command that runs the server."""

    @abstractmethod
    def _is_ready(self) -> bool:
        """Whether the running process takes requests yet."""

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def is_started(self) -> bool:
        return self._process is not None

    def peak_rss_bytes(self) -> int:
        """The most memory that the process has had resident since it started."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def start(self) -> None:
        """Starts the server and waits until it is ready."""
        with self.stdout_path.open("wb") as stdout, self.stderr_path.open("ab") as stderr:
            self._process = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        try:
            self.wait_until(self._is_ready, f"{self.name} to start")
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Sends SIGTERM, and raises `ServerError` unless the server then exits cleanly."""
        process = self._started()
        process.terminate()
        self.resume()
        try:
            status = process.wait(timeout=60)
        finally:
            self.kill()
        if status != self.clean_exit_status:
            raise ServerError(f"{self.name} exited with {status}\n{self.log_tail()}")

    def kill(self) -> None:
        """Sends SIGKILL, and waits for the process to end."""
        process = self._started()
        process.kill()
        process.wait()
        self._process = None

    def pause(self) -> None:
        """Freezes the process with SIGSTOP. Its sockets stay open."""
        self._started().send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        """Lets a paused process go on."""
        self._started().send_signal(signal.SIGCONT)

    def restart(self) -> None:
        """Stops the server cleanly and starts it again."""
        self.stop()
        self.start()

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Polls `condition` until it is true, or raises `ServerError` if the server exits first."""

        def poll() -> object:
            if (status := self._started().poll()) is not None:
                raise ServerError(
                    f"{self.name} exited with {status} in the wait for {what}\n{self.log_tail()}"
                )
            return condition()

        wait_until(poll, what, timeout_s=120)

    def log_tail(self) -> str:
        """The end of the server's log."""
        return "\n".join(self.stderr_path.read_text(errors="replace").splitlines()[-40:])

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_started:
            self.stop()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise ServerError(f"{self.name} is not running")
        return self._process


class Broker(Server):
    """A server that speaks the Kafka protocol at `bootstrap`, a HOST:PORT on loopback."""

    bootstrap: str


def free_addresses(count: int) -> list[str]:
    """Distinct loopback HOST:PORT addresses on which nothing listens now."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [f"{LOOPBACK}:{listener.getsockname()[1]}" for listener in sockets]
