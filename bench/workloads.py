"""The workloads. Each fails unless what is read back has the count and checksum that were sent."""

from bench.measure import Measurement, Run, Workload

# Wings syncs before it acknowledges, and this makes Kafka do the same.
FSYNC = {"flush.messages": "1"}

OFFERED_RECORDS_PER_S = 10_000
REPLAY_BYTES = 256 << 20


def produce(run: Run) -> Measurement:
    """One producer at its default settings sends as fast as it can."""
    outcome, figures = run.metered("produce")
    run.topic.check(outcome)
    return figures


def latency(run: Run) -> Measurement:
    """One producer with linger.ms=0 sends at a fixed rate while one consumer follows it."""
    return run.metered("latency", rate=OFFERED_RECORDS_PER_S)[1]


def replay(run: Run) -> Measurement:
    """New consumers read a topic from its start, one after another; on Wings, from segments."""
    filled = run.topic.call("produce", records=REPLAY_BYTES // run.topic.record_bytes)
    run.compact()
    return run.metered("replay", expected=filled["tally"])[1]


WORKLOADS = [
    Workload("produce-100B-1p", produce, 100, 1, FSYNC),
    Workload("produce-100B-16p", produce, 100, 16, FSYNC),
    Workload("produce-100B-100p", produce, 100, 100, FSYNC),
    Workload("produce-1KiB-1p", produce, 1024, 1, FSYNC),
    Workload("produce-1KiB-16p", produce, 1024, 16, FSYNC),
    Workload("produce-1KiB-100p", produce, 1024, 100, FSYNC),
    Workload("latency-100B-16p", latency, 100, 16, FSYNC),
    Workload("replay-1KiB-16p", replay, 1024, 16),
]
