"""Kafka's command-line tools for topics, configs, offsets, disks and transactions."""

import json
import re
from pathlib import Path

import pytest

from drivers.client import Record
from drivers.kcat import Kcat
from drivers.program import JavaProgram
from drivers.tools import Tools
from harness.commands import CommandError, wait_until

RECORDS = [Record(b"a"), Record(b"b"), Record(b"c"), Record(b"d", partition=1)]


def test_topics(tools: Tools, kcat: Kcat, name: str) -> None:
    topics = f"kafka-topics --topic {name}"
    tools.run(f"{topics} --create --partitions 2 --config cleanup.policy=compact")
    assert name in tools.run("kafka-topics --list").split()

    tools.run(f"{topics} --alter --partitions 3")
    described = tools.run(f"{topics} --describe")
    assert "cleanup.policy=compact" in described
    assert re.findall(r"Partition: (\d+)\s+Leader: \d+", described) == ["0", "1", "2"]

    tools.run(f"{topics} --delete")
    wait_until(lambda: name not in kcat.partition_counts(), f"{name} to go")


def test_configs(tools: Tools, topic: str) -> None:
    configs = f"kafka-configs --entity-type topics --entity-name {topic}"

    def overrides() -> dict[str, str]:
        return dict(re.findall(r"^ +(\S+?)=(\S+)", tools.run(f"{configs} --describe"), re.M))

    tools.run(f"{configs} --alter --add-config retention.ms=3600000,max.message.bytes=2000")
    assert overrides() == {"retention.ms": "3600000", "max.message.bytes": "2000"}
    tools.run(f"{configs} --alter --delete-config retention.ms")
    with pytest.raises(CommandError, match="InvalidConfigurationException"):
        tools.run(f"{configs} --alter --add-config retention.ms=soon")
    assert overrides() == {"max.message.bytes": "2000"}


def test_get_offsets_and_delete_records(
    tools: Tools, kcat: Kcat, topic: str, tmp_path: Path
) -> None:
    def offsets(time: str) -> list[str]:
        return tools.run(f"kafka-get-offsets --topic {topic} --time {time}").split()

    kcat.produce(topic, RECORDS)
    assert "low_watermark: 2" in tools.delete_records(topic, before=2, scratch=tmp_path)
    assert offsets("earliest") == [f"{topic}:0:2", f"{topic}:1:0"]
    assert offsets("latest") == [f"{topic}:0:3", f"{topic}:1:1"]
    assert kcat.consume(topic) == {(0, 2): RECORDS[2], (1, 0): RECORDS[3]}


def test_log_dirs(tools: Tools, kcat: Kcat, topic: str) -> None:
    kcat.produce(topic, [Record(b"x" * 1000)] * 10)
    report = tools.run(f"kafka-log-dirs --describe --topic-list {topic}").splitlines()[-1]
    [broker] = json.loads(report)["brokers"]
    [folder] = broker["logDirs"]
    sizes = {row["partition"]: row["size"] for row in folder["partitions"]}
    assert folder["error"] is None
    assert 10_000 < sizes[f"{topic}-0"] < 20_000
    assert sizes[f"{topic}-1"] == 0


def test_transactions(tools: Tools, java: JavaProgram, kcat: Kcat, topic: str) -> None:
    def describe(*columns: str) -> list[tuple[str, ...]]:
        return tools.table(f"kafka-transactions describe --transactional-id {topic}", *columns)

    kcat.produce(topic, RECORDS)
    java.transact(topic, "begin", "send 0 open", timeout_ms=120_000)
    listed = tools.table("kafka-transactions list", "TransactionalId", "TransactionState")
    assert (topic, "Ongoing") in listed
    [(producer, *details)] = describe("ProducerId", "TransactionTimeoutMs", "TopicPartitions")
    assert details == ["120000", f"{topic}-0"]
    producers = f"kafka-transactions describe-producers --topic {topic} --partition 0"
    assert tools.table(producers, "ProducerId", "CurrentTransactionStartOffset") == [
        (producer, "3")
    ]

    tools.run(f"kafka-transactions forceTerminateTransaction --transactionalId {topic}")
    assert tools.table(producers, "CurrentTransactionStartOffset") == [("None",)]
