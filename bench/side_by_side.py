"""The default suite: the same workloads on Apache Kafka and on Wings in turn."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.client import load_client
from bench.measure import Measurement, Workload, measure
from bench.report import report
from bench.scratch import logs_on_failure, require_room, scratch_folder
from harness.kafka import Kafka
from harness.server import Broker
from harness.wings import Wings, wings_binary

WARM_UP_S = 12.0


def run(workloads: Sequence[Workload], runs: int, seconds: float, only_broker: str | None) -> str:
    """Measures both brokers, or `only_broker`, and returns the report."""
    brokers: list[Callable[[Path], Broker]] = []
    if only_broker != "wings":
        brokers.append(Kafka)
    if only_broker != "kafka":
        brokers.append(partial(Wings, binary=wings_binary(release=True)))
    results = {}
    for make in brokers:
        with scratch_folder() as folder, make(folder) as broker, logs_on_failure(broker):
            results[broker.name] = _measure_broker(broker, workloads, runs, seconds)
    return report(results, runs, seconds)


def _measure_broker(
    broker: Broker, workloads: Sequence[Workload], runs: int, seconds: float
) -> dict[str, list[Measurement]]:
    """Warms up the broker and a new client, then measures each workload `runs` times."""
    results: dict[str, list[Measurement]] = {workload.name: [] for workload in workloads}
    with load_client() as client:

        def once(workload: Workload, label: str, length_s: float) -> Measurement:
            print(f"{broker.name}: {workload.name}, {label}", file=sys.stderr)
            require_room()
            return measure(broker, client, workload, f"{workload.name}-{label}", length_s)

        for workload in workloads:
            once(workload, "warm-up", WARM_UP_S / len(workloads))
        # Runs are interleaved so that a slow spell of the machine shows as spread, not as bias.
        for run in range(1, runs + 1):
            for workload in workloads:
                results[workload.name].append(once(workload, f"run-{run}", seconds))
    return results
