"""kafka-consumer-groups, on groups of both protocols."""

import pytest

from drivers.background import Launcher
from drivers.client import Record
from drivers.kcat import Kcat
from drivers.member import Member
from drivers.tools import Tools
from harness.server import Broker


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_life_of_a_group(
    broker: Broker,
    launcher: Launcher,
    tools: Tools,
    kcat: Kcat,
    topic: str,
    group: str,
    protocol: str,
) -> None:
    tool = f"kafka-consumer-groups --group {group}"

    def listing() -> list[tuple[str, ...]]:
        rows = tools.table("kafka-consumer-groups --list --type --state", "GROUP", "TYPE", "STATE")
        return [row[1:] for row in rows if row[0] == group]

    def describe(*columns: str) -> list[tuple[str, ...]]:
        return tools.table(f"{tool} --describe", "PARTITION", *columns)

    kcat.produce(topic, [Record(b"tick", partition=partition) for partition in (0, 0, 0, 1, 1)])
    settings = {"group.id": group, "group.protocol": protocol, "client.id": "reader"}
    member = Member(launcher, broker.bootstrap, topic, settings)
    member.process.wait_until(
        lambda: len(member.reads()) == 5 and member.membership().partitions, "the records"
    )
    member_id = member.membership().member_id

    assert listing() == [(protocol.title(), "Stable")]
    assert describe("CURRENT-OFFSET", "LAG", "CONSUMER-ID") == [
        ("0", "3", "0", member_id),
        ("1", "2", "0", member_id),
    ]
    members = tools.table(f"{tool} --describe --members", "CLIENT-ID", "HOST", "#PARTITIONS")
    assert members == [("reader", "/127.0.0.1", "2")]
    assert "GroupNotEmptyException" in tools.run(f"{tool} --delete")
    assert "subscribed to it" in tools.run(f"{tool} --delete-offsets --topic {topic}:0")

    member.process.stop()
    assert listing() == [(protocol.title(), "Empty")]
    tools.run(f"{tool} --reset-offsets --topic {topic} --to-offset 1 --execute")
    tools.run(f"{tool} --delete-offsets --topic {topic}:1")
    assert describe("CURRENT-OFFSET", "LAG") == [("0", "1", "2")]

    tools.run(f"{tool} --delete")
    assert listing() == []
