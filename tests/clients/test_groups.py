"""Consumer groups, with the Java consumer under each protocol and with kcat."""

import pytest

from drivers.background import Launcher
from drivers.client import Record, log_of
from drivers.kcat import Kcat
from drivers.member import Member, wait_until_shared
from drivers.program import JavaProgram
from harness.server import Broker
from harness.wings import Wings
from orders import order

ASSIGNOR = "partition.assignment.strategy"
PROTOCOLS = {
    "eager": {ASSIGNOR: "org.apache.kafka.clients.consumer.RangeAssignor"},
    "cooperative": {ASSIGNOR: "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"},
    "static": {},
    "kip-848-regex": {"group.protocol": "consumer"},
}

ROUND = [Record(b"tick", partition=partition) for partition in (0, 0, 0, 1, 1)]


def start_pair(
    launcher: Launcher, broker: Broker, topic: str, group: str, protocol: str
) -> list[Member]:
    """Two members that have shared out the two partitions of `topic`."""
    subscription = f"^{topic[:-1]}[0-9a-f]" if protocol == "kip-848-regex" else topic
    members = []
    for instance in ("first", "second"):
        settings = {"group.id": group, **PROTOCOLS[protocol]}
        if protocol == "static":
            settings["group.instance.id"] = instance
        members.append(Member(launcher, broker.bootstrap, subscription, settings))
    wait_until_shared(members, partitions=2)
    return members


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_group_survives_a_broker_restart(
    broker: Broker,
    launcher: Launcher,
    kcat: Kcat,
    java: JavaProgram,
    topic: str,
    group: str,
    protocol: str,
) -> None:
    members = start_pair(launcher, broker, topic, group, protocol)
    member_ids = [member.membership().member_id for member in members]

    def produce_and_await(offsets: dict[int, int]) -> None:
        kcat.produce(topic, ROUND)
        members[0].process.wait_until(
            lambda: java.committed_offsets(group, topic) == offsets, f"commits at {offsets}"
        )

    produce_and_await({0: 3, 1: 2})
    broker.restart()
    assert java.committed_offsets(group, topic) == {0: 3, 1: 2}
    produce_and_await({0: 6, 1: 4})

    assert [member.membership().member_id for member in members] == member_ids
    for member in members:
        [owned] = member.membership().partitions
        assert member.reads() == sorted(at for at in log_of(ROUND * 2) if at[0] == owned)


@pytest.mark.parametrize("protocol", ["cooperative", "kip-848-regex"])
def test_member_takes_over_from_one_that_leaves(
    broker: Broker, launcher: Launcher, kcat: Kcat, topic: str, group: str, protocol: str
) -> None:
    leaver, stayer = start_pair(launcher, broker, topic, group, protocol)
    kcat.produce(topic, ROUND)
    leaver.process.wait_until(leaver.reads, "the first records")
    leaver.process.stop()
    kcat.produce(topic, ROUND)

    written = sorted(log_of(ROUND * 2))
    stayer.process.wait_until(
        lambda: set(leaver.reads() + stayer.reads()) == set(written), "every record"
    )
    assert sorted(leaver.reads() + stayer.reads()) == written


def test_static_member_comes_back_without_a_rebalance(
    broker: Broker, launcher: Launcher, topic: str, group: str
) -> None:
    members = start_pair(launcher, broker, topic, group, "static")
    before = [member.membership() for member in members]
    members[1].process.restart()
    wait_until_shared(members, partitions=2)

    assert members[0].membership() == before[0]
    assert members[1].membership().generation == before[1].generation


def test_kcat_resumes_a_topic(kcat: Kcat, topic: str, group: str) -> None:
    kcat.produce(topic, ROUND)
    assert kcat.consume_in_group(group, topic) == log_of(ROUND)
    kcat.produce(topic, [Record(b"later", partition=1)])
    assert kcat.consume_in_group(group, topic) == {(1, 2): Record(b"later", partition=1)}


def test_kcat_resumes_a_view(wings: Wings, kcat: Kcat, name: str, view: str, group: str) -> None:
    first = [order(500), order(5), order(6, partition=1)]
    kcat.produce(name, first)
    assert kcat.consume_in_group(group, view) == {(0, 0): order(500)}

    second = [order(7), order(700), order(800, partition=1), order(8, partition=1)]
    kcat.produce(name, second)
    wings.cli("compact", name)
    assert kcat.consume_in_group(group, view) == {
        (0, 3): order(700),
        (1, 1): order(800, partition=1),
    }
