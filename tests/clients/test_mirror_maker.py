"""MirrorMaker 2 copies from Apache Kafka, with the config that docs/migrating.md gives."""

import time
from pathlib import Path

from drivers.background import Launcher
from drivers.client import Log, Record
from drivers.connect import mirror_maker
from drivers.kcat import Kcat
from drivers.program import JavaProgram, Program, franz_program, java_program
from drivers.tools import Tools
from harness.java import QUICK_START
from harness.kafka import Kafka
from harness.paths import ROOT
from harness.server import Broker

CONFIG = (ROOT / "examples" / "migrating" / "mm2.properties").read_text()
TOPIC_CONFIGS = {"retention.ms": "86400000", "max.message.bytes": "500000"}

START = int(time.time() * 1000) - 60_000
RECORDS = [
    Record(b"plain", timestamp=START),
    Record(bytes(range(256)), b"\xff\x00", (("trace", b"a1"), ("flag", None)), timestamp=START + 9),
    Record(None, b"tombstone", timestamp=START + 5),
    Record(b"", b"empty", partition=2, timestamp=START + 1),
]


def in_order(log: Log) -> list[tuple[Record, int | None]]:
    """The records and their timestamps, by partition and then by offset."""
    return [(record, record.timestamp) for _, record in sorted(log.items())]


def write_config(folder: Path, source: Broker, target: Broker) -> Path:
    config = CONFIG
    for placeholder, broker in (("kafka", source), ("wings", target)):
        config = config.replace(f"{placeholder}.example.com:9092", broker.bootstrap)
    assert "example.com" not in config
    path = folder / "mm2.properties"
    path.write_text(config)
    return path


def test_the_docs_show_the_tested_config() -> None:
    assert CONFIG in (ROOT / "docs" / "migrating.md").read_text()


def test_topics_and_group_offsets_are_copied(
    broker: Broker,
    launcher: Launcher,
    franz: Program,
    java: JavaProgram,
    kcat: Kcat,
    name: str,
    group: str,
) -> None:
    kafka = Kafka(launcher.folder / "source", QUICK_START)
    launcher.start(kafka)
    source = Program(franz_program(), kafka.bootstrap)
    source_java = JavaProgram(java_program(), kafka.bootstrap)
    source_tools = Tools(kafka.bootstrap)
    unconfigured = f"{name}-unconfigured"
    source.create_topic(unconfigured)
    source.create_topic(name, partitions=3, configs=TOPIC_CONFIGS)
    # With its first two records gone, partition 0 has other offsets in the copy.
    source.produce(name, [Record(b"deleted")] * 2 + RECORDS)
    source_java.transact(name, "begin", "send 1 undone", "abort")
    source_tools.delete_records(name, before=2, scratch=launcher.folder)
    source_tools.run(
        f"kafka-consumer-groups --group {group} --topic {name}:0,2 "
        "--reset-offsets --to-latest --execute"
    )

    config = write_config(launcher.folder, kafka, broker)
    mirror = mirror_maker(launcher.folder / "mirror-maker", config)
    launcher.start(mirror)
    mirror.wait_until(lambda: {name, unconfigured} <= kcat.partition_counts().keys(), "the topics")
    mirror.wait_until(lambda: len(franz.consume(name)) >= len(RECORDS), "the records")
    mirror.wait_until(
        lambda: java.committed_offsets(group, name) == {0: 3, 2: 1}, "the group's offsets"
    )

    later = Record(b"later", partition=1, timestamp=START + 20)
    source.produce(name, [later])
    mirror.wait_until(lambda: len(franz.consume(name)) > len(RECORDS), "a later record")
    assert in_order(franz.consume(name)) == in_order(source_java.consume_committed(name))
    assert kcat.partition_counts()[name] == 3

    copied = franz.describe_configs(name)
    assert {key: copied[key][0] for key in TOPIC_CONFIGS} == TOPIC_CONFIGS
    assert franz.describe_configs(unconfigured)["retention.ms"][1] == "DEFAULT_CONFIG"
    in_source = Kcat(kafka.bootstrap).partition_counts()
    assert {topic for topic in in_source if not topic.startswith("__")} == {name, unconfigured}
