"""What steady bulk traffic asks of the store, and what S3 would charge for it."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from bench.client import Topic
from bench.cluster.proxy import puts
from bench.cluster.rig import Rig
from bench.cluster.section import Section, describe, megabytes_per_s, verdict
from bench.markdown import Runs, figure, table
from bench.measure import Measurement

BYTES_PER_S = 20_000_000
PARTITION_COUNTS = (10, 1000)

FOLIOS_PER_S = 4
FOLIO_BYTES = 8 << 20

# S3 Standard's list prices, in dollars for 1,000 requests.
PRICES = {"PUT": 0.005, "LIST": 0.005, "GET": 0.0004, "DELETE": 0.0}

LOAD_COLUMNS = {
    "mb_per_s": "MB/s reached",
    "ack_p50_ms": "Ack p50 ms",
    "ack_p99_ms": "Ack p99 ms",
    "seconds": "Seconds",
    "folio_puts": "Broker's folio PUTs",
    "bound": "Goal: at most",
}
COST_COLUMNS = {
    "broker_puts_per_gib": "Broker's PUTs",
    "copied_puts_per_gib": "Compaction's folio PUTs",
    "segment_puts_per_gib": "Segment PUTs",
    **{f"{operation}_per_gib": f"All {operation}s" for operation in PRICES},
    "dollars_per_gib": "Dollars",
}


def producer_settings(partitions: int) -> dict[str, int]:
    """Settings with which five requests in flight cover the time to an acknowledgement."""
    return {
        "linger.ms": 100,
        # The client sets a whole batch's memory aside for each partition.
        "batch.size": min(512 << 10, (16 << 20) // partitions),
        "max.request.size": 16 << 20,
        "buffer.memory": 256 << 20,
    }


def send(topic: Topic, seconds: float, settings: Mapping[str, object] | None = None) -> Any:
    """Sends at the bulk rate to each partition in turn, and returns the outcome."""
    producer = {**producer_settings(topic.partitions), **(settings or {})}
    rate = round(BYTES_PER_S / topic.record_bytes)
    return topic.call("spread", seconds=seconds, rate=rate, producer=producer)


def measure(partitions: int, rig: Rig, seconds: float) -> Measurement:
    """Counts the store's requests from the first record until every folio is deleted."""
    with rig.deploy() as cluster:
        topic = cluster.create_topic(rig.client, "bulk", partitions)
        cluster.broker_proxy.take()
        cluster.compaction_proxy.take()
        outcome = send(topic, seconds)
        cluster.compact_fully(topic)
        by_broker, by_compaction = cluster.broker_proxy.take(), cluster.compaction_proxy.take()
        topic.check(outcome)
    folios = puts(by_broker, "folio")
    full_folios = sum(put.bytes_sent for put in folios) / FOLIO_BYTES
    counts = Counter(request.operation for request in by_broker + by_compaction)
    totals = {
        "broker_puts": len(folios),
        "copied_puts": len(puts(by_compaction, "folio")),
        "segment_puts": len(puts(by_compaction, "segment")),
        **{operation: counts[operation] for operation in PRICES},
        "dollars": sum(PRICES[operation] * count / 1000 for operation, count in counts.items()),
    }
    gibibytes = outcome["records"] * topic.record_bytes / 2**30
    return {
        "mb_per_s": megabytes_per_s(outcome, topic.record_bytes),
        **outcome["latencies"],
        "seconds": outcome["seconds"],
        "folio_puts": len(folios),
        "bound": FOLIOS_PER_S * outcome["seconds"] + full_folios,
        **{f"{name}_per_gib": total / gibibytes for name, total in totals.items()},
    }


def report(results: Mapping[str, Runs]) -> str:
    """The table of PUTs against their bound, and the table of requests for each GiB."""
    loads, costs = [], []
    for name, runs in results.items():
        met = verdict([run["folio_puts"] <= run["bound"] for run in runs])
        loads.append([name, *(figure(runs, key) for key in LOAD_COLUMNS), met])
        costs.append([name, *(figure(runs, key) for key in COST_COLUMNS)])
    settings = (f"On {n:,} partitions: {describe(producer_settings(n))}." for n in PARTITION_COUNTS)
    prices = ", ".join(f"{operation} ${price:g}" for operation, price in PRICES.items())
    paragraphs = [
        table(["Workload"], [*LOAD_COLUMNS.values(), "Met"], loads),
        f"One Java producer offers {BYTES_PER_S / 1e6:g} MB/s of 1 KiB records to each partition "
        "in turn, through one broker. The time runs to the last acknowledgement, so the rate reads "
        f"a little under what was offered. The goal is {FOLIOS_PER_S} PUTs a second plus one for "
        f"each {FOLIO_BYTES >> 20} MiB. {' '.join(settings)}",
        table(["Requests for each GiB"], COST_COLUMNS.values(), costs),
        "These run until `wings compact` has ended and every folio is deleted, with no consumer. "
        "That gives each partition a segment however little it holds, so a short run overstates "
        f"the segments. S3 Standard's list prices for 1,000 requests: {prices}.",
    ]
    return "\n\n".join(paragraphs)


SECTION = Section(
    "Bulk traffic", {f"bulk-{n}p": partial(measure, n) for n in PARTITION_COUNTS}, report
)
