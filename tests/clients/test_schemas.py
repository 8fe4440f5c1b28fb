"""A topic with a JSON Schema refuses records that do not fit it."""

import pytest

from drivers.client import INVALID_RECORD, Client, ClientError, log_of
from drivers.program import Program
from harness.wings import Wings
from orders import SCHEMA, order


@pytest.fixture
def orders(wings: Wings, name: str) -> str:
    wings.cli("topic", "create", name, "--partitions", "1", "--schema", SCHEMA)
    return name


def test_bad_record_is_refused_with_its_whole_batch(client: Client, orders: str) -> None:
    client.produce(orders, [order(1)])
    with pytest.raises(ClientError) as refusal:
        client.produce(orders, [order(2), order("plenty"), order(3)], one_batch=True)
    assert INVALID_RECORD in refusal.value.codes
    assert len(refusal.value.failures) == 3
    client.produce(orders, [order(4)])
    assert client.consume(orders) == log_of([order(1), order(4)])


def test_java_shows_the_record_the_field_and_the_reason(java: Program, orders: str) -> None:
    with pytest.raises(ClientError) as refusal:
        java.produce(orders, [order("plenty")])
    [failure] = refusal.value.failures
    assert failure.code == INVALID_RECORD
    for part in ("record 0", "amount", "number"):
        assert part in failure.message
