"""Moving a single node into a cluster, and backing a cluster up and restoring it."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from drivers.background import Launcher
from drivers.client import Record, check_log, log_of
from drivers.kcat import Kcat
from drivers.load import PARTITIONS, Load
from drivers.program import JavaProgram, java_program
from drivers.tools import Tools
from harness.cluster import Cluster
from harness.minio import Minio
from harness.wings import Wings, wings_binary
from orders import check_reads, create_view, write_both_lanes


def producers(bootstrap: str, topic: str) -> list[tuple[str, ...]]:
    """The state of each producer that has written to partition 0."""
    describe = f"kafka-transactions describe-producers --topic {topic} --partition 0"
    return Tools(bootstrap).table(describe, "ProducerId", "ProducerEpoch", "LastSequence")


def test_single_node_moves_into_a_cluster(
    new_cluster: Callable[[str, int], Cluster], tmp_path: Path, name: str, group: str
) -> None:
    with Wings(tmp_path / "single", wings_binary()) as single:
        view = create_view(single, name)
        java = JavaProgram(java_program(), single.bootstrap)
        read = write_both_lanes(java, name)
        check_log(Kcat(single.bootstrap).consume_in_group(group, name), log_of(read))
        single.cli("compact", name)
        written = read + write_both_lanes(java, name)
        before = producers(single.bootstrap, name)
        assert len(before) == 4

    cluster = new_cluster("grown", 3)
    cluster.brokers[0].cli("move", "--from-data-dir", single.data_dir, *cluster.arguments)
    with cluster:
        kcat = Kcat(cluster.bootstrap)
        check_reads(kcat, name, view, written)
        assert producers(cluster.bootstrap, name) == before

        written += write_both_lanes(JavaProgram(java_program(), cluster.bootstrap), name)
        assert len(producers(cluster.bootstrap, name)) == 6, "a producer id was used again"
        unread = {at: record for at, record in log_of(written).items() if at not in log_of(read)}
        check_log(kcat.consume_in_group(group, name), unread)
        cluster.brokers[0].cli("compact", name)
        check_reads(kcat, name, view, written)


def test_backup_under_load_is_restored(
    cluster: Cluster,
    new_cluster: Callable[[str, int], Cluster],
    minio: Minio,
    launcher: Launcher,
    name: str,
) -> None:
    wings, backup = cluster.brokers[0], minio.url("backup")
    # Compaction then replaces and deletes objects while they are being copied.
    fresh = ["--set", "wings.freshness.ms=1000"]
    wings.cli("topic", "create", name, "--partitions", str(PARTITIONS), *fresh)
    load = Load(launcher, cluster.bootstrap, name)
    wings.wait_until(lambda: len(load.acknowledged()) > 1000, "ten seconds of records")
    acknowledged = load.acknowledged()
    wings.cli("backup", "--to", backup, *cluster.arguments)
    load.finish()
    whole = Kcat(cluster.bootstrap).consume(name)
    load.check(whole)
    cluster.stop()

    restored = new_cluster("restored", 3)
    restored.brokers[0].cli("restore", "--from", backup, *restored.arguments)
    with restored:
        kcat = Kcat(restored.bootstrap)
        log = kcat.consume(name)
        assert acknowledged <= log.keys()
        ends = Counter(partition for partition, _ in log)
        check_log(log, {at: record for at, record in whole.items() if at[1] < ends[at[0]]})
        assert "is off" in restored.brokers[0].cli("gc", "status")

        kcat.produce(name, [Record(b"next")])
        assert kcat.consume(name)[0, ends[0]] == Record(b"next")
