"""Broker processes on FoundationDB and MinIO: routing, roles and the failover of coordinators."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from drivers.background import Launcher
from drivers.client import Record, log_of
from drivers.kcat import Kcat
from drivers.member import Member, wait_until_shared
from drivers.program import JavaProgram
from drivers.tools import Tools
from harness.cluster import Cluster
from harness.commands import wait_until
from harness.minio import Minio
from kgo_suite import check_kgo_suite
from orders import check_reads, create_view, write_both_lanes

# So many that a broker is all but sure to lead one.
PARTITIONS = 48


@pytest.fixture
def broker(cluster: Cluster) -> Cluster:
    """Points the fixtures for clients and topics at the cluster."""
    return cluster


def test_kgo_suite(cluster: Cluster, report: Callable[[str], None]) -> None:
    check_kgo_suite(cluster.bootstrap, report)


def test_light_traffic_needs_no_store(minio: Minio, kcat: Kcat, topic: str) -> None:
    minio.stop()
    written = [Record(b"small", partition=partition) for partition in (0, 1)]
    kcat.produce(topic, written)
    assert kcat.consume(topic) == log_of(written)


def test_transaction_outlives_its_coordinator(
    cluster: Cluster, java: JavaProgram, tools: Tools, topic: str, group: str, tmp_path: Path
) -> None:
    killed = tmp_path / "killed"
    steps = ["begin", "send 0 a", f"await {killed}", "send 1 b", f"offset {group} 7", "commit"]
    steps += ["begin", "send 0 undone", "abort"]
    with ThreadPoolExecutor() as pool:
        transactions = pool.submit(java.transact, topic, *steps)
        uncommitted = Kcat(cluster.bootstrap, "isolation.level=read_uncommitted")
        wait_until(lambda: uncommitted.consume(topic), "the first record")
        describe = f"kafka-transactions describe --transactional-id {topic}"
        [(coordinator, state)] = tools.table(describe, "CoordinatorId", "TransactionState")
        assert state == "Ongoing"
        cluster.broker_of(int(coordinator)).kill()
        killed.touch()
        transactions.result()

    assert java.consume_committed(topic) == log_of([Record(b"a"), Record(b"b", partition=1)])
    assert java.committed_offsets(group, topic) == {0: 7}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_group_outlives_its_coordinator(
    cluster: Cluster,
    launcher: Launcher,
    java: JavaProgram,
    tools: Tools,
    topic: str,
    group: str,
    protocol: str,
) -> None:
    settings = {"group.id": group, "group.protocol": protocol}
    members = [Member(launcher, cluster.bootstrap, topic, settings) for _ in range(2)]
    wait_until_shared(members, partitions=2)
    before = [member.membership() for member in members]
    written = [Record(b"tick", partition=partition) for partition in (0, 1)]

    def produce_and_await(end: int) -> None:
        java.produce(topic, written)
        wait_until(lambda: java.committed_offsets(group, topic) == {0: end, 1: end}, "commits")

    produce_and_await(1)
    state = tools.run(f"kafka-consumer-groups --describe --group {group} --state")
    [coordinator] = re.findall(r":\d+ +\((\d+)\)", state)
    cluster.broker_of(int(coordinator)).kill()
    assert java.committed_offsets(group, topic) == {0: 1, 1: 1}
    produce_and_await(2)

    assert [member.membership() for member in members] == before
    assert sorted(members[0].reads() + members[1].reads()) == sorted(log_of(written * 2))


def test_clients_stay_in_their_zone(cluster: Cluster, name: str) -> None:
    east = [cluster.add("--zone", "east") for _ in range(2)]
    west = cluster.add("--zone", "west")
    cluster.start()
    view = create_view(west, name, PARTITIONS)
    in_east, in_west, in_north = (
        Kcat(cluster.brokers[0].bootstrap, f"client.id=zone={zone}")
        for zone in ("east", "west", "north")
    )
    assert in_east.leaders(name) == {broker.bootstrap for broker in east}
    assert in_west.leaders(name) == {west.bootstrap}
    assert in_north.leaders(name) > in_east.leaders(name)

    written = write_both_lanes(in_east, name) + write_both_lanes(in_west, name)
    check_reads(in_east, name, view, written)
    check_reads(in_west, name, view, written)

    west.kill()
    wait_until(lambda: west.bootstrap not in in_west.leaders(name), "other zones to take over")
    check_reads(in_west, name, view, written)


def test_roles_on_separate_processes(
    new_cluster: Callable[[str, int], Cluster], minio: Minio, name: str
) -> None:
    cluster = new_cluster("roles", 0)
    front, query = cluster.add("--roles", "broker"), cluster.add("--roles", "query")

    def has_segments() -> bool:
        return any(path.endswith(".parquet") for path in minio.objects("roles"))

    with cluster:
        view = create_view(front, name, PARTITIONS)
        kcat = Kcat(front.bootstrap)
        assert kcat.leaders(name) == {front.bootstrap}
        assert kcat.leaders(view) == {query.bootstrap}
        written = write_both_lanes(kcat, name)
        check_reads(kcat, name, view, written)

        fresh = f"--entity-type topics --entity-name {name} --add-config wings.freshness.ms=1000"
        Tools(front.bootstrap).run(f"kafka-configs --alter {fresh}")
        time.sleep(5)
        assert not has_segments()
        compactor = cluster.add("--roles", "compaction")
        cluster.start()
        assert not compactor.speaks_kafka
        wait_until(has_segments, "the compaction process to write segments")

        written += write_both_lanes(kcat, name)
        front.cli("compact", name)
        check_reads(kcat, name, view, written)
