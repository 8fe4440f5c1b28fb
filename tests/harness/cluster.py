"""Several Wings processes as one Kafka cluster."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness.commands import wait_until
from harness.wings import Wings


class Cluster:
    """`size` brokers with the same `arguments`, which name the metadata and the store.

    Like a `Broker`, it has `bootstrap`, and as a context manager it runs inside the block.
    """

    name = "Wings"

    def __init__(
        self,
        folder: Path,
        binary: Path,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        size: int = 3,
    ) -> None:
        self.folder = folder
        self.arguments = arguments
        self.brokers: list[Wings] = []
        self._binary = binary
        self._environment = environment
        for _ in range(size):
            self.add()

    @property
    def bootstrap(self) -> str:
        """The address of each broker that speaks Kafka, separated by commas."""
        return ",".join(broker.bootstrap for broker in self.brokers if broker.speaks_kafka)

    def add(self, *arguments: str) -> Wings:
        """Adds a broker with further arguments of its own, without starting it."""
        folder = self.folder / f"broker-{len(self.brokers)}"
        broker = Wings(folder, self._binary, [*self.arguments, *arguments], self._environment)
        self.brokers.append(broker)
        return broker

    def broker_of(self, node_id: int) -> Wings:
        """The running broker that has this node id."""
        running = self._running()
        [address] = [node.address for node in running[0].nodes() if node.node_id == node_id]
        return next(broker for broker in running if broker.bootstrap == address)

    def start(self) -> None:
        """Starts the brokers that are not running, and waits until all know of each other."""
        for broker in self.brokers:
            if not broker.is_started:
                broker.start()
        self.wait_until_settled()

    def stop(self) -> None:
        """Stops every broker, and raises `ServerError` unless each exits cleanly."""
        with ExitStack() as stack:
            for broker in self._running():
                stack.callback(broker.stop)

    def restart(self) -> None:
        """Stops all the brokers, then starts them again."""
        self.stop()
        self.start()

    def wait_until_settled(self) -> None:
        """Waits until each running broker counts as many alive as there are running."""
        running = self._running()

        def counts_all(broker: Wings) -> bool:
            return [node.state for node in broker.nodes()].count("alive") == len(running)

        wait_until(lambda: all(map(counts_all, running)), "the brokers to see each other")

    def log_tail(self) -> str:
        """The end of each broker's log."""
        logged = [broker for broker in self.brokers if broker.stderr_path.exists()]
        return "\n".join(f"--- {each.folder.name} ---\n{each.log_tail()}" for each in logged)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            for broker in self._running():
                broker.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _running(self) -> list[Wings]:
        return [broker for broker in self.brokers if broker.is_started]
