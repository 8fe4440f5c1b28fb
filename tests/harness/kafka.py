"""Apache Kafka as a single KRaft node."""

from collections.abc import Sequence
from pathlib import Path

from harness.commands import Command, run
from harness.java import QUICK_START, SIGTERM_STATUS, java_command
from harness.server import Broker, free_addresses

CLUSTER_ID = "d2luZ3MtaGFybmVzcy0wMQ"

# The heap and collector that kafka-server-start.sh chooses.
JVM_OPTIONS = (
    "-Xms1G",
    "-Xmx1G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
)
LOG_START = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"


class Kafka(Broker):
    """Apache Kafka at its defaults, but for what a single short-lived node needs."""

    name = "Kafka"
    clean_exit_status = SIGTERM_STATUS

    def __init__(self, folder: Path, jvm_options: Sequence[str] = JVM_OPTIONS) -> None:
        super().__init__(folder)
        self._jvm_options = [*jvm_options, LOG_START]
        self.bootstrap, controller = free_addresses(2)
        self._starts = 0
        self._properties = folder / "server.properties"
        settings = self._settings(controller)
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        storage_tool = java_command("kafka.tools.StorageTool", jvm_options=QUICK_START)
        run([*storage_tool, "format", "--cluster-id", CLUSTER_ID, "--config", self._properties])

    def _settings(self, controller: str) -> dict[str, object]:
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.bootstrap},CONTROLLER://{controller}",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            # A deleted topic's files would otherwise stay on the disk for a minute.
            "log.segment.delete.delay.ms": 500,
            "log.initial.task.delay.ms": 500,
        }

    def start(self) -> None:
        self._starts = self._starts_logged()
        super().start()

    def _command(self) -> Command:
        return [*java_command("kafka.Kafka", jvm_options=self._jvm_options), self._properties]

    def _is_ready(self) -> bool:
        return self._starts_logged() > self._starts

    def _starts_logged(self) -> int:
        if not self.stderr_path.exists():
            return 0
        return self.stderr_path.read_bytes().count(b"Kafka Server started")
