"""Runs the suite's workloads and puts its report together."""

import os
import shutil
import sys
from collections.abc import Sequence

from bench.client import load_client
from bench.cluster import bulk, latency, metadata, producers
from bench.cluster.proxy import Request
from bench.cluster.rig import Rig
from bench.markdown import number, table
from bench.measure import Measurement
from bench.scratch import scratch_folder
from harness.foundationdb import FoundationDb
from harness.wings import wings_binary

SECTIONS = [latency.SECTION, bulk.SECTION, producers.SECTION, metadata.SECTION]
WORKLOADS = {name: measure for each in SECTIONS for name, measure in each.workloads.items()}

PROGRAMS = ("fdbserver", "fdbcli", "minio", "go", "kcat")


def run(names: Sequence[str], runs: int, seconds: float) -> str:
    """Measures each of the workloads `names` `runs` times, and returns the report."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        sys.exit(f"The cluster suite was NOT RUN: it needs {', '.join(missing)} on PATH.")
    binary = wings_binary(release=True, foundationdb=True)
    results: dict[str, list[Measurement]] = {name: [] for name in names}
    with (
        scratch_folder() as folder,
        FoundationDb(folder) as foundationdb,
        load_client() as client,
        load_client() as other_client,
    ):
        rig = Rig(binary, foundationdb, client, other_client)
        for count in range(1, runs + 1):
            for name in names:
                print(f"{name}, run {count}", file=sys.stderr)
                results[name].append(WORKLOADS[name](rig, seconds))
    parts = [
        f"Medians of {runs} x {seconds:g} s; ± is half the range. Each run has a new cluster, and "
        "every record was read back. Clients, Wings, FoundationDB and MinIO share "
        f"{len(os.sched_getaffinity(0))} cores."
    ]
    for section in SECTIONS:
        if measured := {name: results[name] for name in section.workloads if name in results}:
            parts += [f"## {section.title}", section.report(measured)]
    return "\n\n".join([*parts, "## The store's latency", _store_report(rig.requests)])


def _store_report(requests: Sequence[Request]) -> str:
    rows = []
    for operation in sorted({request.operation for request in requests}):
        times = sorted(each.latency_ms for each in requests if each.operation == operation)
        percentiles = (times[int(len(times) * share)] for share in (0.5, 0.99))
        rows.append([operation, *map(number, [len(times), *percentiles])])
    legend = (
        "What the proxy gave in all the runs, to the first byte of the response. It aims at a "
        "log-normal latency: a median of 50 ms and a p99 of 200 ms for a PUT, and half of each "
        "for the rest. It cannot be quicker than MinIO."
    )
    return f"{table(['Operation'], ['Requests', 'p50 ms', 'p99 ms'], rows)}\n\n{legend}"
