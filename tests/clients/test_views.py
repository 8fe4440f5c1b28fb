"""A view gives the matching records under its source's offsets, from folios and from segments."""

from dataclasses import replace

from drivers.client import Client, Record
from harness.wings import Wings
from orders import check_reads, order

# Partition 0 ends in records that do not match, 1 ends in a match, 2 has no match and 3 is empty.
RECORDS = [
    replace(order(900), headers=(("trace", b"a1"), ("flag", None))),
    *(order(amount) for amount in (5, 100, 100.01, 250, 99.99, 101, 1, 2)),
    Record(None, key=b"tombstone"),
    *(order(amount, partition=1) for amount in (3, 4, 5000)),
    *(order(amount, partition=2) for amount in (6, 7)),
]


def test_view_of_live_records(client: Client, name: str, view: str) -> None:
    client.produce(name, RECORDS)
    check_reads(client, name, view, RECORDS)


def test_view_after_compaction(client: Client, wings: Wings, name: str, view: str) -> None:
    segments = wings.segments()
    client.produce(name, RECORDS)
    wings.cli("compact", name)
    assert wings.segments() - segments
    check_reads(client, name, view, RECORDS)


def test_view_of_segments_then_live_records(
    client: Client, wings: Wings, name: str, view: str
) -> None:
    client.produce(name, RECORDS)
    wings.cli("compact", name)
    client.produce(name, RECORDS)
    check_reads(client, name, view, RECORDS * 2)
