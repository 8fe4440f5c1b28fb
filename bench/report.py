"""The side-by-side measurements as a Markdown table."""

import os
from collections.abc import Mapping
from statistics import median

from bench.markdown import Runs, figure, table, values

COLUMNS = {
    "records_per_s": "Records/s",
    "mib_per_s": "MiB/s",
    "ack_p50_ms": "Ack p50 ms",
    "ack_p99_ms": "Ack p99 ms",
    "end_to_end_p50_ms": "End-to-end p50 ms",
    "end_to_end_p99_ms": "End-to-end p99 ms",
    "cpu_us": "Broker CPU µs/record",
    "compaction_cpu_us": "Of which compaction",
    "rss_mib": "Peak RSS MiB",
    "client_cpu_percent": "Client CPU %",
}


def report(results: Mapping[str, Mapping[str, Runs]], runs: int, seconds: float) -> str:
    """The table for `results`, which are by broker and then by workload."""
    rows = []
    for workload in next(iter(results.values())):
        measured = {broker: results[broker][workload] for broker in results}
        for broker, own in measured.items():
            rows.append([workload, broker, *(figure(own, key) for key in COLUMNS)])
        if {"Wings", "Kafka"} <= measured.keys():
            ratios = (_ratio(measured["Wings"], measured["Kafka"], key) for key in COLUMNS)
            rows.append([workload, "**Wings/Kafka**", *ratios])
    cores = len(os.sched_getaffinity(0))
    legend = (
        f"Medians of {runs} x {seconds:g} s; ± is half the range. Client CPU is a share of the "
        f"{cores} cores that client and broker both run on."
    )
    return f"{table(['Workload', 'Broker'], COLUMNS.values(), rows)}\n\n{legend}"


def _ratio(wings: Runs, kafka: Runs, key: str) -> str:
    ours, theirs = values(wings, key), values(kafka, key)
    if not ours or not theirs or median(theirs) == 0:
        return ""
    return f"**{median(ours) / median(theirs):.2f}x**"
