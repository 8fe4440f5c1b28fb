"""The orders example, as the schema and view tests use it."""

import json
from dataclasses import replace

from drivers.client import Client, Record, check_log, log_of
from drivers.load import LARGE
from harness.paths import ROOT
from harness.wings import Wings

EXAMPLE = ROOT / "examples" / "orders"
SCHEMA = EXAMPLE / "order.schema.json"
LINES = (EXAMPLE / "orders.jsonl").read_text(encoding="utf-8").splitlines()


def order(amount: object, partition: int = 0) -> Record:
    """An order that fits the schema if `amount` is a number."""
    value = json.loads(LINES[0]) | {"amount": amount}
    return Record(json.dumps(value).encode(), key=f"for-{amount}".encode(), partition=partition)


def create_view(wings: Wings, name: str, partitions: int = 4) -> str:
    """Creates the topic `name` of orders and its view `amount > 100`, and returns the view."""
    wings.cli("topic", "create", name, "--partitions", str(partitions), "--schema", SCHEMA)
    wings.cli("view", "create", f"big-{name}", "--from", name, "--where", "amount > 100")
    return f"big-{name}"


def is_big(value: str | bytes | None) -> bool:
    """Whether `amount > 100` selects a record with this value."""
    return value is not None and json.loads(value)["amount"] > 100


def padded(record: Record) -> Record:
    """The same order, with so much white space that it does not fit in an inline folio."""
    return replace(record, value=(record.value or b"") + b" " * LARGE)


def write_both_lanes(client: Client, topic: str) -> list[Record]:
    """Writes orders that a broker uploads, then orders that it keeps inline, and returns all."""
    small = [order(amount, partition) for partition in (0, 1) for amount in (5, 500, 50)]
    large = [padded(record) for record in small]
    client.produce(topic, large)
    client.produce(topic, small)
    return large + small


def check_reads(client: Client, source: str, view: str, written: list[Record]) -> None:
    """Asserts that `source` holds `written`, and `view` the big orders among them."""
    log = log_of(written)
    check_log(client.consume(source), log)
    big = {at: record for at, record in log.items() if is_big(record.value)}
    check_log(client.consume(view), big)
