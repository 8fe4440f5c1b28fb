"""The orders example, as the schema and view tests use it."""

import json

from drivers.client import Record
from harness.paths import ROOT

EXAMPLE = ROOT / "examples" / "orders"
SCHEMA = EXAMPLE / "order.schema.json"
LINES = (EXAMPLE / "orders.jsonl").read_text(encoding="utf-8").splitlines()


def order(amount: object, partition: int = 0) -> Record:
    """An order that fits the schema if `amount` is a number."""
    value = json.loads(LINES[0]) | {"amount": amount}
    return Record(json.dumps(value).encode(), key=f"for-{amount}".encode(), partition=partition)


def is_big(value: str | bytes | None) -> bool:
    """Whether `amount > 100` selects a record with this value."""
    return value is not None and json.loads(value)["amount"] > 100
