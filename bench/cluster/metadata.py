"""What a commit, and a broker with nothing to do, ask of FoundationDB."""

from collections.abc import Mapping

from bench.cluster import bulk
from bench.cluster.counters import COUNTERS, Meter
from bench.cluster.proxy import puts
from bench.cluster.rig import Rig
from bench.cluster.section import Section
from bench.markdown import Runs, figure, table
from bench.measure import Measurement

# With one record a request and one request at a time, no two records can share a commit.
ONE_BY_ONE = {"linger.ms": 0, "batch.size": 0, "max.in.flight.requests.per.connection": 1}
INLINE_PACE = {"rate": 100, "seconds": 3}

IDLE = "An idle broker, each second"
INLINE = "An inline commit of one 1 KiB record"
FOLIOS = {n: f"A folio of {n:,} partitions" for n in bulk.PARTITION_COUNTS}
SAMPLES = "Seconds or commits measured"
FOLIO_MB = "Folio MB"


def measure(rig: Rig, seconds: float) -> Measurement:
    """Meters each load in turn on one broker, with no compaction and no consumer."""
    no_broker = Meter(rig.foundationdb).lap()
    with rig.deploy(compacts=False) as cluster:
        light = cluster.create_topic(rig.client, "inline", 1)
        heavy = [cluster.create_topic(rig.client, f"folios-{n}", n) for n in FOLIOS]
        meter = Meter(rig.foundationdb)
        idle = meter.lap()
        figures = _row(IDLE, idle.beyond(no_broker), idle.seconds)

        outcomes = {light: light.call("spread", producer=ONE_BY_ONE, **INLINE_PACE)}
        figures |= _row(INLINE, meter.lap().beyond(idle), outcomes[light]["records"])
        if puts(cluster.broker_proxy.take(), "folio"):
            raise RuntimeError("light traffic was uploaded, not committed inline")

        for topic in heavy:
            outcomes[topic] = bulk.send(topic, seconds)
            work = meter.lap().beyond(idle)
            folios = puts(cluster.broker_proxy.take(), "folio")
            label = FOLIOS[topic.partitions]
            figures |= _row(label, work, len(folios))
            figures[f"{label}/{FOLIO_MB}"] = (
                sum(put.bytes_sent for put in folios) / len(folios) / 1e6
            )

        for topic, outcome in outcomes.items():
            topic.check(outcome)
    return figures


def report(results: Mapping[str, Runs]) -> str:
    """The table of operations and bytes."""
    [runs] = results.values()
    columns = [*COUNTERS, FOLIO_MB, SAMPLES]
    rows = [
        [label, *(figure(runs, f"{label}/{column}") for column in columns)]
        for label in [IDLE, INLINE, *FOLIOS.values()]
    ]
    legend = (
        "From the counters in FoundationDB's `status json`, with one broker, no compaction and no "
        "consumer. The idle row leaves out what FoundationDB does with no broker, and the others "
        "leave out the idle rate. A folio's row is all the work of the bulk traffic, divided by "
        "its PUTs, so it includes any batches that went inline meanwhile."
    )
    return f"{table(['For'], columns, rows)}\n\n{legend}"


def _row(label: str, counts: Mapping[str, float], samples: float) -> Measurement:
    averages = {f"{label}/{name}": count / samples for name, count in counts.items()}
    return averages | {f"{label}/{SAMPLES}": samples}


SECTION = Section("Metadata operations", {"metadata": measure}, report)
