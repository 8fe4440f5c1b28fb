"""What a client writes, it and the others read back unchanged."""

import time
from dataclasses import replace

import pytest

from drivers.client import Client, Record, log_of
from drivers.kcat import Kcat
from drivers.program import Program

HEADERS = (("trace", b"a1"), ("trace", b"b2"), ("flag", None))

# Long and repetitive, because clients send a batch uncompressed if that is smaller.
TEXT = [Record(f"naïve {n} ".encode() * 40, key=b"key-%d" % n) for n in range(200)]

RECORDS = [
    *TEXT,
    Record(b"no key"),
    Record(None, key=b"tombstone"),
    Record(b"with headers", key=b"k", headers=HEADERS),
    *(replace(record, partition=1) for record in TEXT[:20]),
]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_records_read_back_identical(client: Client, topic: str, codec: str) -> None:
    client.produce(topic, RECORDS, codec=codec)
    assert client.consume(topic) == log_of(RECORDS)


def test_clients_read_each_other(kcat: Kcat, franz: Program, java: Program, topic: str) -> None:
    clients: list[Client] = [kcat, franz, java]
    for writer in clients:
        writer.produce(topic, RECORDS)
    for reader in clients:
        assert reader.consume(topic) == log_of(RECORDS * len(clients))


def test_binary_empty_and_timestamps_survive(program: Program, topic: str) -> None:
    now = int(time.time() * 1000)
    records = [
        Record(bytes(range(256)), key=b"\0\xff", headers=(("raw", b"\xfe\0"),), timestamp=now),
        Record(b"", key=b"", headers=(("", b""),), timestamp=now - 60_000),
        Record(None, timestamp=now + 1),
    ]
    program.produce(topic, records)
    log = program.consume(topic)
    assert log == log_of(records)
    assert [read.timestamp for read in log.values()] == [sent.timestamp for sent in records]


def test_unknown_topic_is_created_on_first_use(client: Client, kcat: Kcat, name: str) -> None:
    client.produce(name, TEXT)
    assert kcat.partition_counts()[name] == 1
    assert client.consume(name) == log_of(TEXT)
