"""Runs the workloads on Apache Kafka and on Wings in turn, and prints a Markdown table."""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.client import load_client
from bench.measure import Measurement, Workload, measure
from bench.report import report
from bench.workloads import WORKLOADS
from harness.kafka import Kafka
from harness.paths import CACHE
from harness.server import Broker
from harness.wings import Wings, wings_binary

WARM_UP_S = 12.0
MIN_FREE_BYTES = 8 << 30


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="runs of each workload (default: 3)")
    parser.add_argument("--seconds", type=float, default=5, help="length of a run (default: 5)")
    parser.add_argument(
        "--only",
        default="",
        metavar="PATTERN",
        help="a regular expression for some of: " + ", ".join(w.name for w in WORKLOADS),
    )
    parser.add_argument("--broker", choices=["kafka", "wings"], help="measure just this one")
    options = parser.parse_args()
    if options.runs < 1 or options.seconds <= 0:
        parser.error("--runs and --seconds must be positive")
    options.workloads = [w for w in WORKLOADS if re.search(options.only, w.name)]
    if not options.workloads:
        parser.error(f"no workload matches {options.only!r}")
    return options


def measure_broker(
    broker: Broker, workloads: Sequence[Workload], runs: int, seconds: float
) -> dict[str, list[Measurement]]:
    """Warms up the broker and a new client, then measures each workload `runs` times."""
    results: dict[str, list[Measurement]] = {workload.name: [] for workload in workloads}
    with load_client(broker.bootstrap) as client:

        def once(workload: Workload, label: str, length_s: float) -> Measurement:
            print(f"{broker.name}: {workload.name}, {label}", file=sys.stderr)
            if shutil.disk_usage(broker.folder).free < MIN_FREE_BYTES:
                sys.exit(f"less than {MIN_FREE_BYTES >> 30} GiB is free under {broker.folder}")
            return measure(broker, client, workload, f"{workload.name}-{label}", length_s)

        for workload in workloads:
            once(workload, "warm-up", WARM_UP_S / len(workloads))
        # Runs are interleaved so that a slow spell of the machine shows as spread, not as bias.
        for run in range(1, runs + 1):
            for workload in workloads:
                results[workload.name].append(once(workload, f"run-{run}", seconds))
    return results


def main() -> None:
    options = parse_options()
    brokers: list[Callable[[Path], Broker]] = []
    if options.broker != "wings":
        brokers.append(Kafka)
    if options.broker != "kafka":
        brokers.append(partial(Wings, binary=wings_binary(release=True)))
    CACHE.mkdir(parents=True, exist_ok=True)
    results = {}
    for make in brokers:
        # Not the system's temporary folder, which may be in memory, where fsync is free.
        with tempfile.TemporaryDirectory(dir=CACHE) as folder, make(Path(folder)) as broker:
            try:
                results[broker.name] = measure_broker(
                    broker, options.workloads, options.runs, options.seconds
                )
            except Exception:
                print(broker.log_tail(), file=sys.stderr)
                raise
    print(report(results, options.runs, options.seconds))


if __name__ == "__main__":
    main()
