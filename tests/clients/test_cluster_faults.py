"""A cluster under load loses, doubles and reorders nothing, whatever is killed or paused."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from drivers.background import Launcher
from drivers.kcat import Kcat
from drivers.load import PARTITIONS, REQUEST_TIMEOUT_MS, Load
from drivers.member import Member, wait_until_shared
from harness.cluster import Cluster
from harness.commands import wait_until
from harness.foundationdb import FoundationDb
from harness.minio import Minio

TOPIC = "loaded"
RECOVERY_S = 10
PAUSE_S = 30
# Long enough for every broker's heartbeat to be overdue.
OUTAGE_S = 20

Report = Callable[[str], None]


@contextmanager
def under_load(cluster: Cluster, launcher: Launcher) -> Iterator[tuple[Load, Member]]:
    """Runs producers and a group's consumer inside the block, then checks what each of them saw."""
    create_on_every_broker(cluster)
    settings = {"group.id": "follower", "request.timeout.ms": str(REQUEST_TIMEOUT_MS)}
    member = Member(launcher, cluster.bootstrap, TOPIC, settings)
    load = Load(launcher, cluster.bootstrap, TOPIC)
    wait_until_shared([member], PARTITIONS)
    yield load, member

    cluster.wait_until_settled()
    load.finish()
    kcat = Kcat(cluster.bootstrap)
    log = kcat.consume(TOPIC)
    load.check(log)
    member.process.wait_until(lambda: set(member.reads()) >= log.keys(), "the group to catch up")
    # A stable sort, so this compares the order within each partition too.
    assert sorted(member.reads(), key=lambda read: read[0]) == sorted(log)
    cluster.brokers[0].cli("compact", TOPIC)
    load.check(kcat.consume(TOPIC))


def create_on_every_broker(cluster: Cluster) -> None:
    """Leaders follow from the topic's random id, so it is made again until each broker is one."""
    first = cluster.brokers[0]
    while True:
        first.cli("topic", "create", TOPIC, "--partitions", str(PARTITIONS))
        if len(Kcat(first.bootstrap).leaders(TOPIC)) == len(cluster.brokers):
            return
        first.cli("topic", "delete", TOPIC)


def consumer_recovery_s(load: Load, member: Member, since: float) -> float:
    """How long after `since` the consumer has, in each partition, a record that was sent later."""

    def has_progress() -> bool:
        acks = (ack for producer in load.producers for ack in producer.acks())
        later = {(ack.partition, ack.offset) for ack in acks if ack.sent_ms > since * 1000}
        return len({partition for partition, _ in later.intersection(member.reads())}) == PARTITIONS

    member.process.wait_until(has_progress, "the consumer to move in each partition")
    return round(time.time() - since, 1)


def recovery_s(load: Load, report: Report, event: str, since: float | None = None) -> float:
    """Reports how long each producer takes to move in all partitions, and returns the longest."""
    seconds = load.wait_for_progress(since)
    report(f"seconds to recover from {event}: {seconds}")
    return max(seconds.values())


def test_each_broker_is_killed_in_turn(
    cluster: Cluster, launcher: Launcher, report: Report
) -> None:
    recoveries = []
    with under_load(cluster, launcher) as (load, member):
        for broker in cluster.brokers:
            cluster.wait_until_settled()
            assert broker.bootstrap in Kcat(cluster.bootstrap).leaders(TOPIC)
            broker.kill()
            since = time.time()
            consumer_s = consumer_recovery_s(load, member, since)
            report(f"seconds for the consumer to move again: {consumer_s}")
            recoveries += [consumer_s, recovery_s(load, report, "a leader's death", since)]
            cluster.start()
            load.wait_for_progress()
    assert max(recoveries) <= RECOVERY_S


def test_broker_is_paused(cluster: Cluster, launcher: Launcher, report: Report) -> None:
    with under_load(cluster, launcher) as (load, _):
        paused, witness = cluster.brokers[:2]
        paused.pause()
        since = time.time()
        time.sleep(PAUSE_S)
        listed = [node.address for node in witness.nodes()]
        paused.resume()
        seconds = recovery_s(load, report, "a pause", since)
    assert paused.bootstrap not in listed
    assert seconds <= RECOVERY_S


def test_broker_leaves(cluster: Cluster, launcher: Launcher, report: Report) -> None:
    with under_load(cluster, launcher) as (load, _):
        leaver, witness = cluster.brokers[:2]
        leaver.stop()
        since = time.time()
        # Sooner than silence alone would have it suspected.
        wait_until(lambda: len(witness.nodes()) == 2, "the leave to be seen", timeout_s=2)
        seconds = recovery_s(load, report, "a leave", since)
        cluster.start()
    assert seconds <= RECOVERY_S


def test_minio_restarts(cluster: Cluster, launcher: Launcher, minio: Minio, report: Report) -> None:
    with under_load(cluster, launcher) as (load, _):
        assert any(name.endswith(".folio") for name in minio.objects("main"))
        minio.stop()
        time.sleep(OUTAGE_S)
        minio.start()
        recovery_s(load, report, "MinIO's return")


class TestOwnFoundationDb:
    """With a server that the test may restart in place of the one that is already running."""

    @pytest.fixture
    def foundationdb(self, tmp_path: Path) -> Iterator[FoundationDb]:
        with FoundationDb(tmp_path / "foundationdb") as server:
            yield server

    @pytest.fixture
    def cluster_file(self, cluster_file: Path, foundationdb: FoundationDb) -> Path:
        # Asks for the fixture that it replaces so as to be skipped when that one is.
        return foundationdb.cluster_file

    @pytest.mark.parametrize("outage_s", [0, OUTAGE_S])
    def test_fdbserver_restarts(
        self,
        cluster: Cluster,
        launcher: Launcher,
        foundationdb: FoundationDb,
        report: Report,
        outage_s: int,
    ) -> None:
        with under_load(cluster, launcher) as (load, _):
            foundationdb.kill()
            time.sleep(outage_s)
            foundationdb.start()
            recovery_s(load, report, f"FoundationDB's return after {outage_s} s")
