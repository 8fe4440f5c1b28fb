"""One run of one workload: its topic, its meters and its check."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bench.client import LoadClient, Topic
from bench.usage import Usage, cpu_seconds
from harness.server import Broker
from harness.wings import Wings

# A run's figures, under the keys that its report reads.
Measurement = dict[str, float]


@dataclass(frozen=True)
class Workload:
    """A load to measure. `kafka_configs` are topic configs that only Apache Kafka is given."""

    name: str
    drive: Callable[["Run"], Measurement]
    record_bytes: int
    partitions: int
    kafka_configs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """The steps of which workloads are made, on one topic."""

    broker: Broker
    topic: Topic
    seconds: float

    def compact(self) -> None:
        """Has Wings do now the compaction that it still owes for the topic."""
        if isinstance(self.broker, Wings):
            self.broker.cli("compact", self.topic.name)

    def metered(self, operation: str, **arguments: object) -> tuple[Any, Measurement]:
        """Runs an operation for the run's length, and returns its outcome and its figures."""
        compacts = isinstance(self.broker, Wings)
        with Usage(self.broker.pid, compacts=compacts) as usage:
            began, client_before = time.monotonic(), cpu_seconds(self.topic.client.pid)
            outcome = self.topic.call(operation, seconds=self.seconds, **arguments)
            client_cores = (cpu_seconds(self.topic.client.pid) - client_before) / (
                time.monotonic() - began
            )
            # Work that is only put off until after the run is still part of its cost.
            self.compact()
        rate = outcome["records"] / outcome["seconds"]
        figures = {
            "records_per_s": rate,
            "mib_per_s": rate * self.topic.record_bytes / 2**20,
            "cpu_us": usage.cpu_s * 1e6 / outcome["records"],
            "rss_mib": usage.peak_rss_bytes / 2**20,
            "client_cpu_percent": 100 * client_cores / len(os.sched_getaffinity(0)),
            **outcome["latencies"],
        }
        if compacts:
            figures["compaction_cpu_us"] = usage.compaction_cpu_s * 1e6 / outcome["records"]
        return outcome, figures


def measure(
    broker: Broker, client: LoadClient, workload: Workload, topic_name: str, seconds: float
) -> Measurement:
    """Runs `workload` once on a new topic, and deletes the topic."""
    topic = Topic(client, broker.bootstrap, topic_name, workload.partitions, workload.record_bytes)
    topic.call("create", configs={} if isinstance(broker, Wings) else workload.kafka_configs)
    figures = workload.drive(Run(broker, topic, seconds))
    topic.call("delete")
    return figures
