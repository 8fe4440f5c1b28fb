"""Measurements as a Markdown table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from bench.measure import Measurement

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

Runs = Sequence[Measurement]


def report(results: Mapping[str, Mapping[str, Runs]], runs: int, seconds: float) -> str:
    """The table for `results`, which are by broker and then by workload."""
    lines = [
        _row(["Workload", "Broker", *COLUMNS.values()]),
        _row(["---", "---", *["---:"] * len(COLUMNS)]),
    ]
    for workload in next(iter(results.values())):
        measured = {broker: results[broker][workload] for broker in results}
        for broker, own in measured.items():
            lines.append(_row([workload, broker, *(_figure(own, key) for key in COLUMNS)]))
        if {"Wings", "Kafka"} <= measured.keys():
            ratios = (_ratio(measured["Wings"], measured["Kafka"], key) for key in COLUMNS)
            lines.append(_row([workload, "**Wings/Kafka**", *ratios]))
    cores = len(os.sched_getaffinity(0))
    legend = (
        f"Medians of {runs} x {seconds:g} s; ± is half the range. Client CPU is a share of the "
        f"{cores} cores that client and broker both run on."
    )
    return "\n".join([*lines, "", legend])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _values(runs: Runs, key: str) -> list[float]:
    return [run[key] for run in runs if key in run]


def _figure(runs: Runs, key: str) -> str:
    if not (values := _values(runs, key)):
        return ""
    middle = median(values)
    text = f"{middle:,.0f}" if middle >= 100 else f"{middle:.3g}"
    if len(values) > 1 and middle > 0:
        text += f" ±{(max(values) - min(values)) / 2 / middle:.0%}"
    return text


def _ratio(wings: Runs, kafka: Runs, key: str) -> str:
    ours, theirs = _values(wings, key), _values(kafka, key)
    if not ours or not theirs or median(theirs) == 0:
        return ""
    return f"**{median(ours) / median(theirs):.2f}x**"
