"""The latency of light traffic, alone and beside bulk traffic."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.client import Topic
from bench.cluster import bulk
from bench.cluster.rig import Deployment, Rig
from bench.cluster.section import Section, megabytes_per_s, verdict
from bench.markdown import Runs, figure, table, values
from bench.measure import Measurement

RECORDS_PER_S = 200
MIN_SAMPLES = 3000
PARTITIONS = 16

ZONES = ("a", "b")
PRODUCER, CONSUMER = ({"client.id": f"zone={zone}"} for zone in ZONES)

# Enough records for the JVM to compile the client, and few enough bytes to stay inline.
WARM_UP = {"rate": 3000, "seconds": 4}
WARM_UP_RECORD_BYTES = 100

# How long bulk traffic runs before the light traffic starts, and after it should have ended.
BULK_MARGIN_S = 3

PATHS = {"ack": "Produce", "end_to_end": "Producer to consumer"}
P99_GOALS_MS = {
    ("latency-alone", "ack"): 10,
    ("latency-alone", "end_to_end"): 25,
    ("latency-beside-bulk", "ack"): 25,
}


def alone(rig: Rig, seconds: float) -> Measurement:
    """A producer on one broker, and a consumer on another."""
    with rig.deploy(ZONES) as cluster:
        return _follow(_warm_topic(rig, cluster), seconds)


def beside_bulk(rig: Rig, seconds: float) -> Measurement:
    """The same while another JVM sends bulk traffic to another topic on the producer's broker."""
    with rig.deploy(ZONES) as cluster, ThreadPoolExecutor(1) as background:
        heavy = cluster.create_topic(rig.other_client, "bulk", bulk.PARTITION_COUNTS[0])
        light = _warm_topic(rig, cluster)
        bulk_seconds = _long_enough(seconds) + 2 * BULK_MARGIN_S
        sending = background.submit(bulk.send, heavy, bulk_seconds, PRODUCER)
        time.sleep(BULK_MARGIN_S)
        figures = _follow(light, seconds)
        if sending.done():
            sending.result()
            raise RuntimeError("the bulk traffic ended before the light traffic")
        heavy.check(outcome := sending.result())
    return figures | {"bulk_mb_per_s": megabytes_per_s(outcome, heavy.record_bytes)}


def report(results: Mapping[str, Runs]) -> str:
    """The table of percentiles against their goals."""
    rows = []
    for name, runs in results.items():
        for path, label in PATHS.items():
            keys = ["bulk_mb_per_s", f"{path}_p50_ms", f"{path}_p99_ms"]
            judgement = ["", ""]
            if goal := P99_GOALS_MS.get((name, path)):
                judgement = [str(goal), verdict([p99 < goal for p99 in values(runs, keys[-1])])]
            rows.append([name, label, *(figure(runs, key) for key in keys), *judgement])
    columns = ["Bulk MB/s", "p50 ms", "p99 ms", "Goal: p99 under", "Met"]
    legend = (
        f"A warm Java producer with `linger.ms=0` sends {RECORDS_PER_S} records a second of 1 KiB "
        f"to {PARTITIONS} partitions, at least {MIN_SAMPLES:,} a run. Each is timed from when it "
        "was due. The consumer reads through a second broker; bulk traffic shares the first."
    )
    return f"{table(['Workload', 'Path'], columns, rows)}\n\n{legend}"


def _warm_topic(rig: Rig, cluster: Deployment) -> Topic:
    """A new topic, once the client and both brokers have carried other traffic."""
    warm_up = cluster.create_topic(rig.client, "warm-up", PARTITIONS, WARM_UP_RECORD_BYTES)
    warm_up.call("latency", producer=PRODUCER, consumer=CONSUMER, **WARM_UP)
    topic = cluster.create_topic(rig.client, "light", PARTITIONS)
    for settings, broker in zip((PRODUCER, CONSUMER), cluster.brokers, strict=True):
        if (leaders := topic.call("leaders", consumer=settings)) != [broker.bootstrap]:
            raise RuntimeError(f"{settings} is sent to {leaders}, not to {broker.bootstrap}")
    return topic


def _follow(topic: Topic, seconds: float) -> Measurement:
    pace: dict[str, Any] = {"rate": RECORDS_PER_S, "seconds": _long_enough(seconds)}
    return dict(topic.call("latency", producer=PRODUCER, consumer=CONSUMER, **pace)["latencies"])


def _long_enough(seconds: float) -> float:
    return max(seconds, MIN_SAMPLES / RECORDS_PER_S)


SECTION = Section(
    "Light traffic", {"latency-alone": alone, "latency-beside-bulk": beside_bulk}, report
)
