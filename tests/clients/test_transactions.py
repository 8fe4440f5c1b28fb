"""Transactions from the Java producer. kcat reads committed records, and Java reads them all."""

import pytest

from drivers.client import Client, ClientError, Record
from drivers.kcat import Kcat
from drivers.program import JavaProgram
from harness.commands import wait_until

# Which of the two a fenced producer hears depends on the request that finds it out.
FENCED = {"PRODUCER_FENCED", "INVALID_PRODUCER_EPOCH"}


def values(client: Client, topic: str) -> list[bytes | None]:
    """The topic's values, by partition and then by offset."""
    return [record.value for _, record in sorted(client.consume(topic).items())]


def wait_for_values(kcat: Kcat, topic: str, expected: list[bytes]) -> None:
    """A broker may acknowledge the end of a transaction before it has written the markers."""
    wait_until(lambda: len(values(kcat, topic)) >= len(expected), f"{expected} to be readable")
    assert values(kcat, topic) == expected


def test_only_committed_records_are_read(java: JavaProgram, kcat: Kcat, topic: str) -> None:
    java.transact(
        topic,
        *("begin", "send 0 a", "send 1 b", "commit"),
        *("begin", "send 0 undone", "send 1 undone", "abort"),
        *("begin", "send 0 c", "send 1 d", "commit"),
    )
    wait_for_values(kcat, topic, [b"a", b"c", b"b", b"d"])
    assert values(java, topic) == [b"a", b"undone", b"c", b"b", b"undone", b"d"]
    assert java.consume_committed(topic) == kcat.consume(topic)


def test_open_transaction_holds_back_later_records(
    java: JavaProgram, kcat: Kcat, topic: str
) -> None:
    kcat.produce(topic, [Record(b"before")])
    java.transact(topic, "begin", "send 0 open")
    kcat.produce(topic, [Record(b"after")])
    assert values(kcat, topic) == [b"before"]
    assert values(java, topic) == [b"before", b"open", b"after"]

    # The next producer with the same id aborts what its predecessor left open.
    java.transact(topic)
    wait_for_values(kcat, topic, [b"before", b"after"])


def test_offsets_commit_and_abort_with_the_transaction(
    java: JavaProgram, topic: str, group: str
) -> None:
    java.transact(
        topic,
        *("begin", "send 1 a", f"offset {group} 7", "commit"),
        *("begin", "send 1 b", f"offset {group} 9", "abort"),
        *("begin", f"offset {group} 11"),
    )
    assert java.committed_offsets(group, topic) == {0: 7}


@pytest.mark.parametrize("step", ["send 0 late", "commit"])
def test_rival_fences_a_producer(java: JavaProgram, kcat: Kcat, topic: str, step: str) -> None:
    with pytest.raises(ClientError) as refusal:
        java.transact(topic, "begin", "send 0 fenced", "rival", step)
    assert refusal.value.codes <= FENCED
    java.transact(topic, "begin", "send 0 next", "commit")
    wait_for_values(kcat, topic, [b"next"])


def test_transaction_times_out(java: JavaProgram, kcat: Kcat, topic: str) -> None:
    with pytest.raises(ClientError) as refusal:
        java.transact(topic, "begin", "send 0 slow", "expire", "commit", timeout_ms=3000)
    assert refusal.value.codes <= {*FENCED, "INVALID_TXN_STATE"}
    kcat.produce(topic, [Record(b"after")])
    wait_for_values(kcat, topic, [b"after"])
    assert values(java, topic) == [b"slow", b"after"]
