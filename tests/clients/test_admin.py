"""Creating, describing and deleting topics through the admin APIs."""

import pytest

from drivers.client import ClientError, Record
from drivers.kcat import Kcat
from drivers.program import Program
from harness.commands import wait_until


def test_created_topic_has_its_partitions_and_configs(
    program: Program, kcat: Kcat, name: str
) -> None:
    program.create_topic(name, partitions=3, configs={"max.message.bytes": "500000"})
    wait_until(lambda: name in kcat.partition_counts(), f"{name} to be listed")
    assert kcat.partition_counts()[name] == 3
    configs = program.describe_configs(name)
    assert configs["max.message.bytes"] == ("500000", "DYNAMIC_TOPIC_CONFIG")
    assert configs["cleanup.policy"] == ("delete", "DEFAULT_CONFIG")


def test_creating_a_topic_twice_is_refused(program: Program, topic: str) -> None:
    with pytest.raises(ClientError) as refusal:
        program.create_topic(topic)
    assert refusal.value.codes == {"TOPIC_ALREADY_EXISTS"}


def test_deleted_topic_comes_back_empty(program: Program, kcat: Kcat, topic: str) -> None:
    kcat.produce(topic, [Record(b"old"), Record(b"older")])
    program.delete_topic(topic)
    wait_until(lambda: topic not in kcat.partition_counts(), f"{topic} to go")
    kcat.produce(topic, [Record(b"new")])
    assert kcat.consume(topic) == {(0, 0): Record(b"new")}


def test_deleting_an_unknown_topic_is_refused(program: Program, name: str) -> None:
    with pytest.raises(ClientError) as refusal:
        program.delete_topic(name)
    assert refusal.value.codes == {"UNKNOWN_TOPIC_OR_PARTITION"}
